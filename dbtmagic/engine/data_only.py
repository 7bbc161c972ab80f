"""Variables for a compilation that the user did not ask for, which must neither change nor call them."""

import datetime as dt
import uuid
from collections import Counter, OrderedDict
from collections.abc import Iterator, Mapping
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from pathlib import PosixPath, WindowsPath
from types import FunctionType
from typing import Any

import agate
import numpy as np
import pandas as pd
from dbt.adapters.base.column import Column
from dbt.adapters.base.relation import BaseRelation
from dbt_common.clients.jinja import BaseMacroGenerator
from jinja2 import StrictUndefined, Undefined
from jinja2.utils import Namespace
from markupsafe import Markup

from dbtmagic.engine.purity import not_incremental
from dbtmagic.errors import NeedsWarehouseError
from dbtmagic.results.tables import is_table

# By exact type, since a subclass of the user's can run any code when it is printed or read.
_PLAIN_TYPES = frozenset(
    {str, Markup, bytes, bool, int, float, complex, Decimal, Fraction, range, type(None)}
    | {dt.date, dt.datetime, dt.time, dt.timedelta, uuid.UUID, PosixPath, WindowsPath}
    | {pd.Timestamp, pd.Timedelta, type(pd.NA), type(pd.NaT)}
)
_DICT_VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()))
_LIBRARIES = frozenset({"pandas", "polars", "pyarrow", "numpy", "agate", "dbt", "dbtmagic", "jinja2"})
_LIBRARY_VALUES = (
    np.generic,
    BaseRelation,
    Column,
    agate.MappedSequence,
    Undefined,
    Enum,
    BaseMacroGenerator,
)


def undefined_model_variables() -> dict[str, object]:
    """What a model's text sees before its cell has run, when it has no node and no relation."""
    unknown = StrictUndefined(
        hint="This is known only once the model is defined. Run the cell to see it.",
        exc=NeedsWarehouseError,  # type: ignore[arg-type]
    )
    return {"is_incremental": not_incremental, "this": unknown, "model": unknown}


class DataOnlyVariables(Mapping[str, object]):
    """Gives only data, since any other object could run any code, and copies what Jinja could change."""

    def __init__(self, variables: Mapping[str, object]) -> None:
        self._variables = variables
        self._copies: dict[str, object] = {}

    def __getitem__(self, name: str) -> object:
        if name not in self._copies:
            self._copies[name] = _copy(self._variables[name], name)
        return self._copies[name]

    def __contains__(self, name: object) -> bool:
        return name in self._variables

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)


def _copy(value: Any, name: str) -> object:
    kind = type(value)
    if kind in _PLAIN_TYPES or kind is FunctionType:  # A call is checked when it is made.
        return value
    if kind in (dict, OrderedDict, Counter):
        return kind({_copy(key, name): _copy(item, name) for key, item in value.items()})
    if kind in (list, tuple, set, frozenset):
        return kind(_copy(item, name) for item in value)
    if kind in _DICT_VIEWS:
        return [_copy(item, name) for item in value]
    if kind is Namespace:
        return Namespace(_copy(value._Namespace__attrs, name))
    if kind.__module__.partition(".")[0] in _LIBRARIES:
        if isinstance(value, pd.DataFrame | pd.Series | pd.Index | np.ndarray):
            _refuse_objects_inside(value, name)
            return value
        if isinstance(value, _LIBRARY_VALUES) or is_table(value) or kind.__name__ == "Series":
            return value
    raise NeedsWarehouseError(f"Using {name} could run Python code. Run the cell to see it.")


def _refuse_objects_inside(values: Any, name: str) -> None:
    columns = [column for _, column in values.items()] if isinstance(values, pd.DataFrame) else [values]
    for column in columns:
        if column.dtype == object:
            items = np.asarray(column).ravel()
            if not set(map(type, items)) <= _PLAIN_TYPES:
                _copy(list(items), name)

"""Variables for a compilation that the user did not ask for, which must neither change nor call them."""

import datetime as dt
import numbers
import uuid
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

import pandas as pd
from jinja2.utils import Namespace

from dbtmagic.errors import NeedsWarehouseError
from dbtmagic.results.tables import is_table

_INERT = (str, bytes, numbers.Number, Decimal, dt.date, dt.time, dt.timedelta, uuid.UUID, range, type(None))


class Untouched(Mapping[str, Any]):
    """Gives copies. Of Python's variables it gives only data, since any other object could run any code."""

    def __init__(self, variables: Mapping[str, Any], *, is_python: bool = False) -> None:
        self._variables = variables
        self._is_python = is_python

    def __getitem__(self, name: str) -> Any:
        return self._copy(self._variables[name], name)

    def __contains__(self, name: object) -> bool:
        return name in self._variables

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)

    def _copy(self, value: Any, name: str) -> Any:
        if isinstance(value, _INERT):
            return value
        if isinstance(value, dict):
            return {key: self._copy(item, name) for key, item in value.items()}
        if type(value) in (list, tuple, set, frozenset):
            return type(value)(self._copy(item, name) for item in value)
        if isinstance(value, Namespace):
            return Namespace(self._copy(value._Namespace__attrs, name))
        if isinstance(value, pd.DataFrame | pd.Series):
            return value.copy(deep=False)
        if self._is_python and not is_table(value):
            raise NeedsWarehouseError(f"Using {name} could run Python code. Run the cell to see it.")
        return value

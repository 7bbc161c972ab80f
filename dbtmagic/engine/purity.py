"""What Jinja may call in a compilation that the user did not ask for. objectthing not listed here is refused.

Methods that change a list, dict or set are allowed, since the invocation undoes them.
"""

from __future__ import annotations

import datetime as dt
import inspect
import re
import uuid
from collections import ChainMap, OrderedDict
from decimal import Decimal
from functools import partial

import agate
import jinja2
from dbt.adapters.base.column import Column
from dbt.adapters.base.impl import BaseAdapter
from dbt.adapters.base.relation import BaseRelation
from dbt.adapters.contracts.relation import Path, Policy
from dbt.context.base import BaseContext, Var
from dbt.context.providers import BaseDatabaseWrapper, BaseResolver, RelationProxy, RuntimeConfigObject
from dbt_common.clients.jinja import BaseMacroGenerator
from dbt_common.utils.dict import AttrDict
from jinja2 import runtime, sandbox, utils
from markupsafe import Markup

from dbtmagic.engine.additions import NamedResults
from dbtmagic.errors import NeedsWarehouseError
from dbtmagic.results.result import Result


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Macros are among these because each call inside one is checked in its turn.
_PURE_CALLABLES = (
    *(BaseMacroGenerator, runtime.Macro, runtime.LoopContext, runtime.BlockReference, utils.Joiner),
    *(jinja2.Undefined, BaseResolver, Var, RuntimeConfigObject),
)
_VALUE_TYPES = (
    *(str, bytes, int, float, bool, Decimal, uuid.UUID, tuple, frozenset, range, re.Pattern, re.Match),
    *(dt.date, dt.datetime, dt.time, dt.timedelta, dt.timezone),
)
_JINJA_TYPES = (utils.Namespace, utils.Cycler, utils.Joiner, runtime.LoopContext, Markup)
_CONTAINER_TYPES = (list, dict, set, OrderedDict, AttrDict)
# Every method of these and of their subclasses only reads.
_READ_ONLY_BASES = (
    *(BaseRelation, Column, Policy, Path, RelationProxy, RuntimeConfigObject, Var),
    *(Result, agate.MappedSequence, dt.tzinfo),
)
_MAPPING_READS = _names("get keys values items copy")
_SOME_METHODS: dict[type, frozenset[str]] = {
    dict: _MAPPING_READS,
    ChainMap: _MAPPING_READS,
    BaseContext: _names("env_var render try_or_compiler_error"),
    BaseDatabaseWrapper: _names("dispatch type"),
    BaseAdapter: _names(
        "quote quote_as_configured quote_seed_column convert_type date_function "
        "render_raw_columns_constraints render_raw_model_constraints"
    ),
    NamedResults: _names("load store store_raw run_statement"),
    agate.Table: _names("select exclude where find limit order_by distinct rename"),
}
# Of DataFrames, their columns and their values. None takes a path, or the name of another method.
_TABLE_LIBRARIES = _names("pandas polars pyarrow numpy")
_TABLE_READS = _names(
    "tolist to_list to_pylist to_pydict to_dict to_dicts as_py item items keys get column get_column row "
    "rows iterrows itertuples iter_rows head tail unique nunique n_unique dropna drop_nulls drop_duplicates "
    "sort_values value_counts astype isin isna notna is_empty len count "
    "date time isoformat strftime to_pydatetime lower upper strip"
)
# NumPy's take an array to write into.
_TABLE_SUMMARIES = _names("min max sum mean median any all round")
_PURE_FUNCTIONS = {
    "dbt.context.base": _names(
        "_return fromjson tojson fromyaml toyaml _set set_strict _zip zip_strict log print "
        "diff_of_two_dicts local_md5 deprecation_wrapper_inner"
    ),
    "dbt.context.providers": _names("validate_any inner"),
    "dbtmagic.engine.context": _names("log"),
    __name__: _names("not_incremental"),
    "re": _names("match fullmatch search sub subn split findall finditer compile escape"),
    "pytz": _names("timezone FixedOffset"),
    sandbox.__name__: _names("safe_range"),
    utils.__name__: _names("generate_lorem_ipsum"),
}
_RAISES_OR_WARNS = "dbt.context.exceptions_jinja"


def not_incremental() -> bool:
    """`is_incremental` of a model that has not been run."""
    return False


def refuse_unless_pure(callee: object, args: tuple[object, ...], kwargs: dict[str, object]) -> None:
    # A function that is handed to anything but a macro is called where Jinja does not see it.
    is_macro = isinstance(callee, BaseMacroGenerator | runtime.Macro)
    for function in (callee, *(() if is_macro else filter(callable, (*args, *kwargs.values())))):
        if callable(function) and not (_is_pure(function) and not _changes_in_place(function, kwargs)):
            raise _refusal(function)


def _changes_in_place(function: object, kwargs: dict[str, object]) -> bool:
    return _library(getattr(function, "__self__", None)) in _TABLE_LIBRARIES and "inplace" in kwargs


def _is_pure(function: object) -> bool:
    if isinstance(function, _PURE_CALLABLES):
        return True
    if isinstance(function, type):
        return function in (*_VALUE_TYPES, *_JINJA_TYPES, dict) or issubclass(
            function, (BaseRelation, Column)
        )
    if isinstance(function, partial):
        return _is_pure(function.func)
    if inspect.ismethoddescriptor(function):  # As in `datetime.strftime(day, …)`.
        return getattr(function, "__objclass__", None) in _VALUE_TYPES
    if inspect.ismethod(function) or inspect.isbuiltin(function):
        return _is_pure_method(function.__self__, function.__name__)
    if not inspect.isfunction(function):
        return False
    if inspect.isbuiltin(wrapped := inspect.unwrap(function)):  # As Jinja's `str.format`.
        return _is_pure(wrapped)
    module = function.__module__
    return module == _RAISES_OR_WARNS or function.__name__ in _PURE_FUNCTIONS.get(module, ())


def _is_pure_method(owner: object, name: str) -> bool:
    kind = owner if isinstance(owner, type) else type(owner)
    if kind in (*_VALUE_TYPES, *_JINJA_TYPES, *_CONTAINER_TYPES) or issubclass(kind, _READ_ONLY_BASES):
        return True
    if (library := _library(owner)) in _TABLE_LIBRARIES:
        return name in _TABLE_READS or (name in _TABLE_SUMMARIES and library != "numpy")
    return any(issubclass(kind, base) and name in names for base, names in _SOME_METHODS.items())


def _library(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def _refusal(function: object) -> NeedsWarehouseError:
    if isinstance(getattr(function, "__self__", None), BaseAdapter):
        return NeedsWarehouseError("This needs an answer from the warehouse. Run the cell to see it.")
    name = getattr(function, "__name__", type(function).__name__)
    return NeedsWarehouseError(f"Calling {name}() could change something. Run the cell to see it.")

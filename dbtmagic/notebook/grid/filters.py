"""The grid's filter box: conditions joined by `and`, each on one column or a search of them all."""

import datetime as dt
import re
from collections.abc import Callable
from contextlib import suppress
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from dbtmagic.errors import UsageError
from dbtmagic.notebook.grid.columns import GridColumn
from dbtmagic.wording import did_you_mean

_QUOTED = r"""'(?:[^']|'')*'|"(?:[^"]|"")*\""""
_COMPARISON = re.compile(
    r'(?P<column>"(?:[^"]|"")+"|\w+)'
    r"(?:\s+is\s+(?P<not>not\s+)?null|\s*(?P<operator><=|>=|<>|!=|==|[=<>~])\s*(?P<value>.*))",
    re.IGNORECASE,
)
_IN_NUMBER_OR_TIME = re.compile(r"[-+.:\d e]*|-?inf\w*|nan", re.IGNORECASE)
_FUNCTIONS = {
    "=": "equal",
    "==": "equal",
    "!=": "not_equal",
    "<>": "not_equal",
    "<": "less",
    "<=": "less_equal",
    ">": "greater",
    ">=": "greater_equal",
}


def matching(columns: list[GridColumn], text: str) -> pa.ChunkedArray:
    """Whether each row passes."""
    return reduce(pc.and_kleene, (_mask(columns, condition) for condition in _conditions(text)))


def _conditions(text: str) -> list[str]:
    conditions = [""]
    for part in re.split(rf"({_QUOTED})|\s+and\s+", text, flags=re.IGNORECASE):
        if part is None:
            conditions.append("")
        else:
            conditions[-1] += part
    return [condition.strip() for condition in conditions]


def _mask(columns: list[GridColumn], condition: str) -> pa.ChunkedArray:
    comparison = _COMPARISON.fullmatch(condition)
    if not comparison:
        return reduce(pc.or_kleene, (_contains(column, _unquoted(condition)) for column in columns))
    column = _named(columns, _unquoted(comparison["column"]))
    if not comparison["operator"]:
        return pc.is_valid(column.values) if comparison["not"] else pc.is_null(column.values)
    value = _unquoted(comparison["value"])
    if comparison["operator"] == "~":
        return _contains(column, value)
    return pc.call_function(_FUNCTIONS[comparison["operator"]], _operands(column, value))


def _contains(column: GridColumn, text: str) -> pa.ChunkedArray:
    if column.is_ordered and not _IN_NUMBER_OR_TIME.fullmatch(text):
        return pa.chunked_array([pa.repeat(False, len(column.values))])
    # Ignoring case costs a regular expression, which is several times slower.
    return pc.match_substring(column.texts, text, ignore_case=text.lower() != text.upper())


def _operands(column: GridColumn, text: str) -> list[object]:
    """The column and the value in one type: the column's own where the value fits it, so no digit is lost."""
    values, value = column.comparable, pa.scalar(text)
    attempts: list[Callable[[], list[object]]] = [lambda: [values, value.cast(values.type)]]
    if column.kind == "number":
        attempts.append(lambda: [values.cast(pa.float64(), safe=False), value.cast(pa.float64())])
    elif pa.types.is_time(values.type):
        attempts = [lambda: [values, pa.scalar(dt.time.fromisoformat(text), values.type)]]
    elif zone := getattr(values.type, "tz", None):
        attempts.append(lambda: [values, pc.assume_timezone(value.cast(pa.timestamp("us")), zone)])
    for attempt in attempts:
        with suppress(pa.ArrowException, ValueError):
            return attempt()
    example = GridColumn(column.values.drop_null()[:1], column.field).shown()
    raise UsageError(
        f"{column.name} cannot be compared with {text!r}.", *(f"Write it like {e}" for e in example)
    )


def _named(columns: list[GridColumn], name: str) -> GridColumn:
    near = [column for column in columns if column.name.lower() == name.lower()]
    if not near:
        hint = did_you_mean(name, (column.name for column in columns))
        raise UsageError(f"There is no column {name}.", hint or "To search for this text, put it in quotes.")
    return next((column for column in near if column.name == name), near[0])


def _unquoted(text: str) -> str:
    return text[1:-1].replace(text[0] * 2, text[0]) if re.fullmatch(_QUOTED, text) else text

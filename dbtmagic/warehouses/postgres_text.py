"""Between Arrow columns and the text forms that PostgreSQL writes and reads."""

from __future__ import annotations

import datetime as dt
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from psycopg2 import extensions

from dbtmagic.results import columns
from dbtmagic.results.columns import Values, beyond_python, interval_text, native_kind, python_values
from dbtmagic.warehouses import uploads
from dbtmagic.warehouses.literals import Literals, seconds

_CAST = {
    "int2": pa.int16(),
    "int4": pa.int32(),
    "int8": pa.int64(),
    "oid": pa.int64(),
    "float4": pa.float32(),
    "float8": pa.float64(),
}
_NATIVE = {"uuid": "uuid", "timetz": "time", "numeric": "decimal"}
# Built-in types that come as text, and go back as themselves. Another database may lack any other.
_AS_FETCHED = re.compile(
    r"inet|cidr|macaddr8?|jsonb?|xml|money|tsvector|tsquery|point|line|lseg|path|polygon|circle"
    r"|(int4|int8|num|ts|tstz|date)(multi)?range"
)
_INTERVAL = re.compile(
    r"(?:([+-]?\d+) years? ?)?(?:([+-]?\d+) mons? ?)?(?:([+-]?\d+) days? ?)?"
    r"(?:([+-]?)(\d+):(\d\d):(\d\d)(?:\.(\d+))?)?"
)
_INFINITIES = pa.array(["infinity", "-infinity"])
_MOST_DIGITS, _MOST_NARROW_DIGITS = 76, 38


@dataclass(frozen=True)
class Type:
    """A PostgreSQL type, by its names in the catalog."""

    shown: str
    name: str
    element: str | None
    """The name of the type of its items, if it is an array."""


@cache
def as_sent() -> object:
    """A psycopg2 converter that leaves every type as text."""
    return extensions.new_type(tuple(extensions.string_types), "AS_SENT", lambda text, _: text)


def parse(
    texts: pa.ChunkedArray, kind: Type, described: extensions.Column, zone: str
) -> tuple[Values, str, str | None]:
    """A column for `table_of`. If Arrow cannot hold one of its values, such as a date BC, it stays text."""
    try:
        if kind.element:
            return _arrays(texts, kind.element, zone), kind.shown, None
        if kind.name == "numeric" and (digits := described.precision or 0) <= _MOST_DIGITS and digits:
            scale = described.scale
            if 0 <= scale <= digits:
                return texts.cast(_decimal(digits, scale)), f"numeric({digits},{scale})", None
        values = _scalars(texts, kind.name, zone)
    except (ValueError, OverflowError, pa.ArrowException):
        values = texts
    return values, kind.shown, _NATIVE.get(kind.name) if values is texts else None


def _scalars(texts: Values, name: str, zone: str) -> Values:
    if name in _CAST:
        return texts.cast(_CAST[name])
    match name:
        case "bool":
            return pc.equal(texts, "t")
        case "numeric":
            return _numerics(texts)
        case "date":
            return _instants(texts, pa.date32())
        case "timestamp" | "timestamptz":
            return _instants(texts, pa.timestamp("us", zone if name == "timestamptz" else None))
        case "time":
            on_a_day = pc.binary_join_element_wise("1970-01-01", texts, " ")
            return on_a_day.cast(pa.timestamp("us")).cast(pa.time64("us"))
        case "interval":
            return _each(texts, _interval, pa.month_day_nano_interval())
        case "bytea":
            return _each(texts, lambda text: bytes(extensions.string_types[17](text, None)), pa.binary())
    return texts


def _each(texts: Values, convert: Callable[[str], object], kind: pa.DataType | None) -> pa.Array:
    return pa.array([None if text is None else convert(text) for text in texts.to_pylist()], kind)


def _decimal(digits: int, scale: int) -> pa.DataType:
    return pa.decimal128(digits, scale) if digits <= _MOST_NARROW_DIGITS else pa.decimal256(digits, scale)


def _numerics(texts: Values) -> Values:
    """With no declared precision, each value has its own scale. The widest holds them all."""
    lengths, points = pc.binary_length(texts), pc.find_substring(texts, ".")
    whole = pc.if_else(pc.less(points, 0), lengths, points)
    scale = max((pc.max(pc.subtract(lengths, whole)).as_py() or 0) - 1, 0)
    digits = (pc.max(whole).as_py() or 0) + scale
    return texts.cast(_decimal(max(digits, _MOST_NARROW_DIGITS), scale))


def _instants(texts: Values, kind: pa.DataType) -> Values:
    try:
        return texts.cast(kind)
    except pa.ArrowInvalid:
        pass
    # Infinities become the last ticks, as in DuckDB. Python also reads the offsets of old, which had seconds.
    finite = pc.if_else(pc.is_in(texts, _INFINITIES), None, texts)
    read = dt.date.fromisoformat if pa.types.is_date(kind) else dt.datetime.fromisoformat
    last = 2 ** (kind.bit_width - 1) - 1
    ends = pa.array([last, -last], kind).take(pc.index_in(texts, _INFINITIES))
    return pc.coalesce(_each(finite, read, kind), ends)


def _interval(text: str) -> tuple[int, int, int]:
    if not (parts := _INTERVAL.fullmatch(text)):
        raise ValueError(text)
    years, months, days, hours, minutes, whole = (int(part or 0) for part in parts.group(1, 2, 3, 5, 6, 7))
    nanoseconds = (hours * 3600 + minutes * 60 + whole) * 10**9 + int((parts[8] or "").ljust(9, "0"))
    return years * 12 + months, days, -nanoseconds if parts[4] == "-" else nanoseconds


def _arrays(texts: pa.ChunkedArray, element: str, zone: str) -> pa.Array:
    if element == "box":  # The one type whose items are set apart by semicolons.
        texts = pc.replace_substring_regex(texts, r"(\([^()]*\),\([^()]*\))", r'"\1"')
        texts = pc.replace_substring(texts, ";", ",")
    lists = _each(texts, lambda text: _array_reader()(text, None), None)
    return _typed_items(
        lists if pa.types.is_list(lists.type) else lists.cast(pa.list_(pa.string())), element, zone
    )


@cache
def _array_reader() -> Any:
    return extensions.new_array_type((0,), "AS_SENT_ARRAY", as_sent())


def _typed_items(values: pa.Array, element: str, zone: str) -> pa.Array:
    if not pa.types.is_list(values.type):
        return _scalars(values.cast(pa.string()), element, zone)
    items = _typed_items(values.values, element, zone)
    return pa.ListArray.from_arrays(values.offsets, items, mask=values.is_null())


def type_name(field: pa.Field, literals: Literals) -> str:
    """The type to give a column of a DataFrame."""
    kind = field.type
    if pa.types.is_list(kind) and not pa.types.is_nested(kind.value_type):
        return type_name(field.with_type(kind.value_type), literals) + "[]"
    if pa.types.is_nested(kind):
        return "jsonb"
    if kind == pa.string() and (native := native_kind(field)):
        return {"uuid": "uuid", "time": "timetz"}.get(native, "numeric")
    fetched_as = columns.type_name(field).removesuffix("[]")
    if kind == pa.string() and fetched_as == "character":
        return "bpchar"  # With no length, `character` would mean one character.
    if kind == pa.string() and _AS_FETCHED.fullmatch(fetched_as):
        return fetched_as
    return uploads.type_name(field, literals)


def writable(table: pa.Table) -> pa.Table:
    """`table` with text in the place of what Arrow cannot write as CSV that PostgreSQL reads."""
    return pa.table(
        list(map(_writable, table.columns, table.schema)), list(map(str, range(table.num_columns)))
    )


def _writable(column: pa.ChunkedArray, field: pa.Field) -> Values:
    kind = field.type
    is_span = pa.types.is_duration(kind) or pa.types.is_interval(kind)
    if not (is_span or pa.types.is_nested(kind) or pa.types.is_binary(kind) or beyond_python(column)):
        return column
    is_json = pa.types.is_nested(kind) and not (
        pa.types.is_list(kind) and not pa.types.is_nested(kind.value_type)
    )
    write = _json if is_json else _text
    return pa.array(
        [None if value is None else write(value) for value in python_values(column, field)], pa.string()
    )


def _text(value: object) -> str:
    if isinstance(value, pa.MonthDayNano):
        return interval_text(value)
    if isinstance(value, list):
        quoted = (
            "NULL" if item is None else '"' + re.sub(r'["\\]', r"\\\g<0>", _text(item)) + '"'
            for item in value
        )
        return "{" + ",".join(quoted) + "}"
    if isinstance(value, dt.timedelta):
        return f"{seconds(value)} seconds"
    return "\\x" + value.hex() if isinstance(value, bytes) else str(value)


def _json(value: object) -> str:
    if isinstance(value, dict):  # `json` refuses keys such as dates.
        return (
            "{" + ",".join(f"{json.dumps(_text(key))}:{_json(inner)}" for key, inner in value.items()) + "}"
        )
    if isinstance(value, list):
        return "[" + ",".join(map(_json, value)) + "]"
    return json.dumps(value, default=_text)

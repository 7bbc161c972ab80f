"""Arrow columns as Python values, and what a field says about its warehouse type."""

from __future__ import annotations

import datetime as dt
import uuid
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbtmagic.base.garbage import collector_paused

_MANY_VALUES = 10_000
_TYPE_NAME = b"dbtmagic.type"
_NATIVE = b"dbtmagic.native"
Values = pa.Array | pa.ChunkedArray
_NATIVE_READERS: dict[str, Callable[[Any], object]] = {
    "integer": int,
    "decimal": Decimal,
    "uuid": uuid.UUID,
    "time": dt.time.fromisoformat,
}
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896  # 0001-01-01 and 9999-12-31, in days since 1970


def typed_field(name: str, arrow_type: pa.DataType, type_name: str, native: str | None = None) -> pa.Field:
    """A field that remembers its warehouse type.

    `native` names what Arrow has no type for: an "integer" held as a decimal or text, or a "decimal",
    a "uuid" or a "time" with a zone held as text.
    """
    metadata = {_TYPE_NAME: type_name, _NATIVE: native} if native else {_TYPE_NAME: type_name}
    return pa.field(name, arrow_type, metadata=metadata)


def type_name(field: pa.Field) -> str:
    name: bytes | None = (field.metadata or {}).get(_TYPE_NAME)
    return name.decode() if name else str(field.type)


def native_kind(field: pa.Field) -> str:
    kind: bytes = (field.metadata or {}).get(_NATIVE, b"")
    return kind.decode()


def widened(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Small integers in 64 bits, since NumPy and Polars silently wrap a large product around."""
    is_small = pa.types.is_integer(column.type) and column.type.bit_width < 64
    return column.cast(pa.int64()) if is_small else column


def distinct_names(names: Iterable[str]) -> list[str]:
    """Number repeated names as dbt does (`a`, `a_2`), but never take the name of another column."""
    given = list(names)
    taken = set(given)
    if len(taken) == len(given):
        return given
    uses: dict[str, int] = {}
    result = []
    for name in given:
        uses[name] = uses.get(name, 0) + 1
        if uses[name] == 1:
            result.append(name)
            continue
        while f"{name}_{uses[name]}" in taken:
            uses[name] += 1
        result.append(f"{name}_{uses[name]}")
        taken.add(result[-1])
    return result


def python_values(column: pa.ChunkedArray, field: pa.Field) -> list[Any]:
    """Native values. A date or time that Python cannot hold, such as infinity, comes as text."""
    with collector_paused() if len(column) > _MANY_VALUES else nullcontext():
        return _python_values(column, field)


def _python_values(column: pa.ChunkedArray, field: pa.Field) -> list[Any]:
    kind = column.type
    values: list[Any]
    if not column.null_count and (pa.types.is_integer(kind) or pa.types.is_float64(kind)):
        values = column.to_numpy().tolist()
    elif pa.types.is_float32(kind):
        # By way of text, so that 0.1 stays 0.1.
        values = column.cast(pa.string()).cast(pa.float64()).to_pylist()
    elif beyond_python(column):
        values = [_python_value(scalar) for scalar in column]
    else:
        try:
            values = _with_maps_as_dicts(column)
        except (OverflowError, ValueError, TypeError, KeyError):
            values = [_python_value(scalar) for scalar in column]
    if read := _NATIVE_READERS.get(native_kind(field)):
        return [None if value is None else read(value) for value in values]
    return values


def _with_maps_as_dicts(column: pa.ChunkedArray) -> list[Any]:
    # Arrow's own option for this takes twenty times as long, so it is left for maps inside other values.
    kind = column.type
    if pa.types.is_map(kind) and not _holds_map(kind.key_type) and not _holds_map(kind.item_type):
        return [None if pairs is None else dict(pairs) for pairs in column.to_pylist()]
    values: list[Any] = column.to_pylist(maps_as_pydicts="strict" if _holds_map(kind) else None)
    return values


def _holds_map(kind: pa.DataType) -> bool:
    return pa.types.is_map(kind) or any(_holds_map(kind.field(i).type) for i in range(kind.num_fields))


def beyond_python(column: pa.ChunkedArray) -> bool:
    """Whether a column of dates or times holds one outside Python's range."""
    bounds = _python_range(column.type)
    if bounds is None or column.null_count == len(column):
        return False
    extremes = pc.min_max(column)
    return bool(extremes[0].value < bounds[0] or extremes[1].value > bounds[1])


def _python_range(kind: pa.DataType) -> tuple[int, int] | None:
    if pa.types.is_date32(kind):
        return _FIRST_DAY, _LAST_DAY
    if pa.types.is_time(kind):
        return 0, 86_400 * _PER_SECOND[kind.unit] - 1
    if pa.types.is_timestamp(kind):
        day, finite = 86_400 * _PER_SECOND[kind.unit], 2**63 - 2
        return max(_FIRST_DAY * day, -finite), min((_LAST_DAY + 1) * day - 1, finite)
    return None


def _python_value(scalar: pa.Scalar) -> object:
    kind = scalar.type
    if not scalar.is_valid:
        return None
    if pa.types.is_map(kind):
        pairs = [(_python_value(pair[0]), _python_value(pair[1])) for pair in scalar.values]
        return pairs if pa.types.is_nested(kind.key_type) else dict(pairs)
    if pa.types.is_struct(kind):
        return {field.name: _python_value(scalar[index]) for index, field in enumerate(kind)}
    if pa.types.is_union(kind):
        return _python_value(scalar.value)
    if pa.types.is_nested(kind):
        return [_python_value(item) for item in scalar.values]
    bounds = _python_range(kind)
    if bounds is None or bounds[0] <= scalar.value <= bounds[1]:
        try:
            return scalar.as_py()
        except OverflowError:  # In range as an instant, but not in the column's zone.
            pass
    return _temporal_text(scalar.value, kind)


def _temporal_text(ticks: int, kind: pa.DataType) -> str:
    if pa.types.is_time(kind):
        return "24:00:00"
    if abs(ticks) >= 2 ** (kind.bit_width - 1) - 1:
        return "infinity" if ticks > 0 else "-infinity"
    if pa.types.is_date32(kind):
        return str(np.datetime64(ticks, "D"))
    return str(np.datetime64(ticks, kind.unit)).replace("T", " ") + ("+00:00" if kind.tz else "")


def interval_text(interval: pa.MonthDayNano) -> str:
    """An interval as SQL writes it: months and days have no fixed length, so they stay apart."""
    sign = -1 if interval.months < 0 else 1
    years, months = (sign * part for part in divmod(abs(interval.months), 12))
    units = ((years, "year"), (months, "month"), (interval.days, "day"))
    parts = [f"{number} {unit}{'' if abs(number) == 1 else 's'}" for number, unit in units if number]
    if interval.nanoseconds or not parts:
        seconds, fraction = divmod(abs(interval.nanoseconds), 10**9)
        clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{fraction:09}"
        parts.append(("-" if interval.nanoseconds < 0 else "") + clock.rstrip("0").rstrip("."))
    return " ".join(parts)


def interval_as_timedelta(interval: pa.MonthDayNano) -> dt.timedelta:
    return dt.timedelta(days=interval.days, microseconds=interval.nanoseconds // 1000)

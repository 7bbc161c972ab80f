"""A real `agate.Table` over Arrow that builds Python values only for what is read."""

from __future__ import annotations

import datetime as dt
from decimal import Decimal
from functools import cached_property
from typing import Any

import agate
import pyarrow as pa
from dbt_common.clients.agate_helper import Integer, Number
from dbt_common.utils.encoding import ForgivingJSONEncoder

from dbtmagic.results import columns

# Making an agate type loads a locale or a calendar, so each is made once.
_INTEGER, _NUMBER = Integer(), Number()
_BOOLEAN, _DATE, _DATETIME = agate.Boolean(), agate.Date(), agate.DateTime()
_TEXT = agate.Text(null_values=())
_JSON = ForgivingJSONEncoder()
_INFINITIES: dict[agate.DataType, dict[str, Any]] = {
    _DATE: {"infinity": dt.date.max, "-infinity": dt.date.min},
    _DATETIME: {"infinity": dt.datetime.max, "-infinity": dt.datetime.min},
}


class ArrowTable(agate.Table):  # type: ignore[misc]
    """Holds the values that dbt's own conversion would give, except where that loses data or crashes."""

    _row_names = None

    def __init__(self, arrow: pa.Table) -> None:
        self.arrow = arrow
        self._column_names = tuple(arrow.column_names)

    def __len__(self) -> int:
        return int(self.arrow.num_rows)

    def __reduce__(self) -> tuple[object, ...]:
        return ArrowTable, (self.arrow,)

    @cached_property
    def _columns(self) -> agate.MappedSequence:
        names = self._column_names
        return agate.MappedSequence([_ArrowColumn(self, index) for index in range(len(names))], names)

    @cached_property
    def _column_types(self) -> tuple[agate.DataType, ...]:
        return tuple(column.data_type for column in self._columns)

    @cached_property
    def _rows(self) -> agate.MappedSequence:
        names = self._column_names
        values = zip(*(column.values() for column in self._columns), strict=True)
        return agate.MappedSequence([agate.Row(row, names) for row in values], None)


class _ArrowColumn(agate.Column):  # type: ignore[misc]
    def __init__(self, table: ArrowTable, index: int) -> None:
        self._index = index
        self._field = table.arrow.field(index)
        self._arrow = table.arrow.column(index)
        self._name = self._field.name
        self._keys = None

    def __len__(self) -> int:
        return len(self._arrow)

    def __reduce__(self) -> tuple[object, ...]:
        return agate.Column, (0, self._name, self._data_type, [(value,) for value in self.values()])

    def values(self) -> tuple[object, ...]:
        return self._converted

    @cached_property
    def _data_type(self) -> agate.DataType:
        kind, native = self._field.type, columns.native_kind(self._field)
        if pa.types.is_integer(kind) or native == "integer":
            return _INTEGER
        if pa.types.is_floating(kind) or pa.types.is_decimal(kind) or native == "decimal":
            return _NUMBER
        if pa.types.is_boolean(kind):
            return _BOOLEAN
        if not (pa.types.is_date(kind) or pa.types.is_timestamp(kind)):
            return _TEXT
        data_type = _DATE if pa.types.is_date(kind) else _DATETIME
        if columns.beyond_python(self._arrow):
            values = columns.python_values(self._arrow, self._field)
            if any(isinstance(value, str) and value not in _INFINITIES[data_type] for value in values):
                return _TEXT
        return data_type

    @cached_property
    def _converted(self) -> tuple[object, ...]:
        kind, data_type = self._field.type, self._data_type
        values = columns.python_values(self._arrow, self._field)
        if pa.types.is_floating(kind):
            return tuple([None if value is None else Decimal(repr(value)) for value in values])
        if data_type is _TEXT:
            return tuple([v if v is None or type(v) is str else _text(v) for v in values])
        if data_type in _INFINITIES and columns.beyond_python(self._arrow):
            ends = _INFINITIES[data_type]
            if getattr(kind, "tz", None):
                ends = {name: end.replace(tzinfo=dt.UTC) for name, end in ends.items()}
            return tuple([ends.get(value, value) for value in values])
        return tuple(values)


def _text(value: object) -> str:
    if isinstance(value, pa.MonthDayNano):
        return columns.interval_text(value) if value.months else str(columns.interval_as_timedelta(value))
    if isinstance(value, dict | list | tuple):
        return str(_JSON.encode(_jsonable(value)))
    return str(value)


def _jsonable(value: object) -> object:
    """Mends what dbt's encoder would crash on or round: keys that are not text, and long decimals."""
    if type(value) in (int, str):
        return value
    if isinstance(value, pa.MonthDayNano):
        return _text(value)
    if isinstance(value, dict):
        plain = str | int | float
        return {k if isinstance(k, plain) else str(k): _jsonable(inner) for k, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(inner) for inner in value]
    if isinstance(value, Decimal) and Decimal(repr(float(value))) != value:
        return int(value) if value == value.to_integral_value() else str(value)
    return value

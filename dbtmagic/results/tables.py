"""Any table that a user holds, as Arrow."""

from __future__ import annotations

import datetime as dt
import sys
import uuid
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import agate
import pandas as pd
import pyarrow as pa
from dbt_common.clients.agate_helper import Integer

from dbtmagic.errors import UsageError
from dbtmagic.results import origins
from dbtmagic.results.agate_view import ArrowTable
from dbtmagic.results.columns import distinct_names
from dbtmagic.results.frames import to_frame

_EMPTY_AGATE_TYPES = (
    (Integer, pa.int64()),
    (agate.Number, pa.float64()),
    (agate.Boolean, pa.bool_()),
    (agate.Date, pa.date32()),
    (agate.DateTime, pa.timestamp("us")),
    (agate.TimeDelta, pa.duration("us")),
)


def is_table(value: object) -> bool:
    """Whether `value` is a pandas or Polars DataFrame, an Arrow or agate table, or a stored result."""
    if isinstance(value, pd.DataFrame | pa.Table | pa.RecordBatch | agate.Table):
        return True
    return _is_polars(value) or isinstance(getattr(type(value), "arrow", None), property)


def to_arrow(value: Any) -> pa.Table:
    """The present contents of a table, under distinct column names.

    In the DataFrame of a result, each column that the user has not changed is as the warehouse gave it.
    """
    if isinstance(value, ArrowTable):
        return value.arrow
    if isinstance(value, agate.Table):
        table = pa.Table.from_arrays([_from_agate(c) for c in value.columns], names=list(value.column_names))
    elif isinstance(value, pd.DataFrame):
        table = _from_pandas(value)
    elif _is_polars(value):
        table = _from_polars(value)
    elif isinstance(value, pa.Table | pa.RecordBatch):
        table = pa.table(value)
    elif is_table(value):
        return value.arrow
    else:
        raise UsageError(
            f"A value of type {type(value).__name__} is not a table.",
            "Use a pandas or Polars DataFrame, an Arrow or agate table, or a stored result.",
        )
    names = distinct_names(table.column_names)
    return table if names == table.column_names else table.rename_columns(names)


def same_contents(one: Any, other: Any) -> bool:
    """Whether two tables hold the same names and values."""
    try:
        first, second = to_arrow(one), to_arrow(other)
    except UsageError:
        return False
    # Arrow finds a NaN unequal to itself, which pandas' NumPy columns do not.
    return first.equals(second) or (
        first.shape == second.shape and _comparable(first).equals(_comparable(second))
    )


def _comparable(table: pa.Table) -> pd.DataFrame:
    frame = to_frame(table, "exact")
    return frame.astype({field.name: float for field in table.schema if pa.types.is_floating(field.type)})


def from_values(name: str, values: Sequence[Any]) -> pa.Array:
    """A column of Python values. Arrow's own inference would cut some mixtures short without a word."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {uuid.UUID}:
        return pa.array([value and value.bytes for value in values], pa.uuid())
    if dt.date in kinds and len(kinds) > 1:
        values = [dt.datetime.combine(v, dt.time()) if type(v) is dt.date else v for v in values]
    if Decimal in kinds and not all(value.is_finite() for value in values if isinstance(value, Decimal)):
        values = [None if value is None else float(value) for value in values]
    try:
        zoned = {value.tzinfo is None for value in values if isinstance(value, dt.datetime)}
        if len(zoned) > 1 or {str, bytes} <= kinds or (bool in kinds and len(kinds) > 1):
            raise TypeError("its values are of different kinds")
        try:
            return pa.array(values)
        except OverflowError:
            return pa.array([None if value is None else Decimal(value) for value in values])
    except (pa.ArrowException, TypeError, ValueError, ArithmeticError) as error:
        held = ", ".join(sorted(kind.__name__ for kind in kinds))
        raise UsageError(
            f"Column {name!r} ({held}) has no one SQL type: {error}",
            f"Convert it first, for example with df[{name!r}].astype(str).",
        ) from None


def _is_polars(value: object) -> bool:
    polars = sys.modules.get("polars")
    return polars is not None and isinstance(value, polars.DataFrame | polars.LazyFrame)


def _from_polars(frame: Any) -> pa.Table:
    present = frame.lazy().collect()
    table = present.to_arrow()
    for index, series in enumerate(present):
        if fetched := origins.unchanged(frame, series.name, series):
            table = table.set_column(index, *fetched)
    return table


def _from_agate(column: agate.Column) -> pa.Array:
    array = from_values(column.name, column.values())
    if not pa.types.is_null(array.type):
        return array
    declared = (arrow for kind, arrow in _EMPTY_AGATE_TYPES if isinstance(column.data_type, kind))
    return array.cast(next(declared, pa.string()))


def _from_pandas(frame: pd.DataFrame) -> pa.Table:
    # A named index is data, as after `groupby`; an unnamed one is only a position.
    index = frame.index
    named = [
        (name, pd.Series(index.get_level_values(level)))
        for level, name in enumerate(index.names)
        if name is not None and name not in frame.columns
    ]
    fields, arrays = [], []
    for label, series in [*named, *frame.items()]:
        name = "_".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)
        fetched = origins.unchanged(frame, name, series)
        arrays.append(fetched[1] if fetched else _from_series(name, series))
        fields.append(fetched[0] if fetched else pa.field(name, arrays[-1].type))
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def _from_series(name: str, series: pd.Series) -> pa.Array:
    if isinstance(series.dtype, pd.PeriodDtype | pd.IntervalDtype):
        series = series.astype(str).where(series.notna())
    if series.dtype == object or isinstance(series.dtype, pd.SparseDtype) or series.dtype.kind == "c":
        values = [None if null else value for value, null in zip(series, series.isna(), strict=True)]
        array = from_values(name, values)
        return array.cast(pa.string()) if pa.types.is_null(array.type) else array
    # A copy, since Arrow would otherwise share memory that the user can still write to.
    array = pa.array(series.copy(), from_pandas=True)
    return array.cast(pa.float32()) if pa.types.is_float16(array.type) else array

"""Arrow to pandas, with every value kept. Plain `to_pandas()` makes floats of nullable integers."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dbtmagic.results import columns, origins
from dbtmagic.results.arrow_array import ArrowArray
from dbtmagic.results.decimals import converted, is_decimal

_TEXT = pd.StringDtype("pyarrow", na_value=np.nan)
_INTERVAL = np.dtype([("months", np.int32), ("days", np.int32), ("nanoseconds", np.int64)])  # Arrow's layout.
_FEW_ROWS = 10_000
"""Up to here, copying columns into blocks costs nothing."""
_MOST_DAYS = 100_000_000
"""More would overflow 64 bits of microseconds."""

PandasValues = np.ndarray | pd.api.extensions.ExtensionArray | pd.Series


def to_frame(table: pa.Table, decimals: str = "auto") -> pd.DataFrame:
    """A DataFrame that shares nothing writable with `table`."""
    pairs = zip(table.columns, table.schema, strict=True)
    arrays = [_pandas_array(column, field, decimals) for column, field in pairs]
    names, index = tuple(table.schema.names), pd.RangeIndex(table.num_rows)
    if table.num_rows <= _FEW_ROWS and arrays:
        # The constructor checks what is known here, and would take a fifth of a small cell's time.
        frame: pd.DataFrame = pd.DataFrame._from_arrays(  # type: ignore[attr-defined]
            list(map(_as_stored, arrays)), _column_index(names).copy(), index, verify_integrity=False
        )
    else:
        # A copy joins columns into blocks. Past 100 loose ones, pandas warns whenever the user adds another.
        frame = pd.DataFrame(dict(zip(names, arrays, strict=True)), index=index, copy=len(names) > 50)
    origins.remember(frame, table, partial(_matches, decimals))
    return frame


@lru_cache(maxsize=32)
def _column_index(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(list(names))


def _as_stored(values: PandasValues) -> np.ndarray | pd.api.extensions.ExtensionArray:
    array = values.array if isinstance(values, pd.Series) else values
    return np.asarray(array) if type(array) is pd.arrays.NumpyExtensionArray else array


def exact_columns(table: pa.Table, frame: Any) -> list[str]:
    """The decimal columns of `table` that are neither floats nor integers in its pandas or Polars `frame`."""

    def is_exact(dtype: Any) -> bool:
        return (
            dtype.kind == "O"
            if isinstance(frame, pd.DataFrame)
            else not (dtype.is_float() or dtype.is_integer())
        )

    return [field.name for field in table.schema if is_decimal(field) and is_exact(frame[field.name].dtype)]


def _matches(decimals: str, series: pd.Series, column: pa.ChunkedArray, field: pa.Field) -> bool:
    as_made = pd.Series(_pandas_array(column, field, decimals), copy=False)
    return as_made.set_axis(series.index).equals(series)


def _pandas_array(column: pa.ChunkedArray, field: pa.Field, decimals: str) -> PandasValues:
    if is_decimal(field):
        column = converted(column, decimals)
    kind = column.type
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return _whole_numbers(columns.widened(column))
    if pa.types.is_floating(kind):
        values = _numpy(column)
        # NumPy has one NaN for both, so a column with a real NaN stays in Arrow.
        has_nan = np.count_nonzero(np.isnan(values)) > column.null_count
        return ArrowArray(column) if has_nan else values
    if pa.types.is_decimal(kind):
        return ArrowArray(column)
    if pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        if not columns.native_kind(field):
            return _TEXT.__from_arrow__(column.cast(pa.large_string()))  # type: ignore[attr-defined, no-any-return]
    elif pa.types.is_interval(kind):
        spans = time_spans(column)
        return _objects([each and _offset(each) for each in column.to_pylist()]) if spans is None else spans
    elif pa.types.is_temporal(kind) and not columns.beyond_python(column):
        return _temporals(column)
    elif pa.types.is_dictionary(kind):
        return pd.Series(column.to_pandas()).array.copy()
    return _objects(columns.python_values(column, field))


def _numpy(column: pa.ChunkedArray) -> np.ndarray:
    values: np.ndarray = column.to_numpy()
    return values if values.flags.writeable else values.copy()


def _objects(values: list[object]) -> pd.Series:
    # A Series, since a DataFrame would guess a new dtype for a bare array of objects.
    return pd.Series(np.fromiter(values, dtype=object, count=len(values)), dtype=object, copy=False)


def _whole_numbers(column: pa.ChunkedArray) -> PandasValues:
    if not column.null_count:
        return _numpy(column)
    nulls = _numpy(column.is_null())
    if pa.types.is_boolean(column.type):
        return pd.arrays.BooleanArray(_numpy(column.fill_null(False)), nulls)
    return pd.arrays.IntegerArray(_numpy(column.fill_null(0)), nulls)


def _temporals(column: pa.ChunkedArray) -> PandasValues:
    kind = column.type
    if pa.types.is_date(kind) or pa.types.is_time(kind):
        return ArrowArray(column)
    if pa.types.is_timestamp(kind) and kind.tz:
        return pd.DatetimeIndex(_numpy(column), tz="UTC").tz_convert(kind.tz).array
    return _numpy(column)


def time_spans(column: pa.ChunkedArray) -> np.ndarray | None:
    """Intervals as microseconds, or None if one has months or does not fit."""
    whole, is_null = column.combine_chunks(), _numpy(column.is_null())
    parts = np.frombuffer(whole.buffers()[1] or b"", _INTERVAL)[whole.offset :][: len(whole)][~is_null]
    is_too_long = np.abs(parts["days"].astype(np.int64)) > _MOST_DAYS
    if parts["months"].any() or (parts["nanoseconds"] % 1000).any() or is_too_long.any():
        return None
    spans = np.full(len(whole), np.timedelta64("NaT", "us"))
    spans[~is_null] = parts["days"].astype("m8[D]") + (parts["nanoseconds"] // 1000).astype("m8[us]")
    return spans


def _offset(interval: pa.MonthDayNano) -> pd.DateOffset:
    microseconds, nanoseconds = divmod(interval.nanoseconds, 1000)
    parts = {"months": interval.months, "days": interval.days}
    parts |= {"microseconds": microseconds, "nanoseconds": nanoseconds}
    return pd.DateOffset(**({unit: size for unit, size in parts.items() if size} or {"days": 0}))

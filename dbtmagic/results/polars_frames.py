"""Arrow to Polars, with every value kept. What Polars has no type for comes as text."""

from __future__ import annotations

from functools import partial

import polars as pl
import pyarrow as pa

from dbtmagic.results import columns, origins
from dbtmagic.results.decimals import converted, is_decimal
from dbtmagic.results.frames import time_spans
from dbtmagic.results.texts import texts

_MOST_DIGITS = 38


def to_polars(table: pa.Table, decimals: str) -> pl.DataFrame:
    pairs = zip(table.columns, table.schema, strict=True)
    frame = pl.DataFrame({field.name: _series(column, field, decimals) for column, field in pairs})
    origins.remember(frame, table, partial(_matches, decimals))
    return frame


def _matches(decimals: str, series: pl.Series, column: pa.ChunkedArray, field: pa.Field) -> bool:
    return series.equals(_series(column, field, decimals), check_dtypes=True)


def _series(column: pa.ChunkedArray, field: pa.Field, decimals: str) -> pl.Series:
    if is_decimal(field):
        column = converted(column, decimals)
    elif pa.types.is_interval(column.type) and (spans := time_spans(column)) is not None:
        return pl.Series(spans)
    if not _polars_holds(column.type) or columns.beyond_python(column):
        return pl.Series(texts(column, field), dtype=pl.String)
    return pl.Series(columns.widened(column))


def _polars_holds(kind: pa.DataType) -> bool:
    if pa.types.is_decimal(kind):
        return bool(pa.types.is_decimal128(kind) and 0 <= kind.scale <= kind.precision <= _MOST_DIGITS)
    if pa.types.is_interval(kind) or pa.types.is_union(kind):
        return False
    return all(_polars_holds(kind.field(index).type) for index in range(kind.num_fields))

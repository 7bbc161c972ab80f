"""The type that a column of decimals takes in a DataFrame."""

from __future__ import annotations

from contextlib import suppress
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbtmagic.results.columns import native_kind

_FLOAT_DIGITS = 15
"""Any number of this many significant digits reads back from a float as it was written."""
_FITS_A_FLOAT = rf"^-?[0.]*(\d\.?){{0,{_FLOAT_DIGITS}}}[0.]*(E|$)"
_LARGEST_EXACT_POWER = 22  # Of ten, in a float.
_LARGEST_EXPONENT = 307
_FIRST_ROWS = 1000


def is_decimal(field: pa.Field) -> bool:
    return pa.types.is_decimal(field.type) or native_kind(field) == "decimal"


def converted(column: pa.ChunkedArray, decimals: str) -> pa.ChunkedArray:
    """Integers if the type is whole and they fit, floats if the setting allows, or else `column`."""
    if not pa.types.is_decimal(column.type):
        return column if decimals == "exact" else _from_text(column, decimals)
    if column.type.scale <= 0:
        for integer_type in (pa.int64(), pa.uint64()):
            with suppress(pa.ArrowInvalid):
                return column.cast(integer_type)
        if decimals != "float":
            return column
    if decimals == "exact" or (
        decimals == "auto" and not _fit_floats(column[:_FIRST_ROWS].cast(pa.string()))
    ):
        return column
    with suppress(pa.ArrowInvalid):
        return _by_division(column)
    # By way of text, since Arrow's direct cast does not give the nearest float.
    texts = column.cast(pa.string())
    return texts.cast(pa.float64()) if decimals == "float" or _fit_floats(texts) else column


def _fit_floats(texts: pa.ChunkedArray) -> bool:
    return bool(pc.all(pc.match_substring_regex(texts, _FITS_A_FLOAT), min_count=0).as_py())


def _by_division(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The quick way, for values that have 15 digits at one common scale. Raises `ArrowInvalid` for others.

    The digits and the power of ten are both exact as floats, so their quotient is the nearest float.
    """
    largest = max((end.as_py().copy_abs() for end in pc.min_max(column).values() if end.is_valid), default=0)
    scale = min(column.type.scale, _FLOAT_DIGITS - 1 - Decimal(largest).adjusted(), _LARGEST_EXACT_POWER)
    if scale < 0:
        raise pa.ArrowInvalid("The whole part is too long.")
    if scale != column.type.scale or not pa.types.is_decimal128(column.type):
        column = column.cast(pa.decimal128(38, scale))
    chunks = []
    for chunk in filter(len, column.chunks):
        low_words = np.frombuffer(chunk.buffers()[1], np.int64, 2 * len(chunk), 16 * chunk.offset)[::2]
        nulls = np.asarray(chunk.is_null()) if chunk.null_count else None
        chunks.append(pa.array(low_words / float(10**scale), mask=nulls))
    return pa.chunked_array(chunks, pa.float64())


def _from_text(column: pa.ChunkedArray, decimals: str) -> pa.ChunkedArray:
    """Decimals come as text if one is NaN, infinite, or longer than Arrow's."""
    values = [None if text is None else Decimal(text) for text in column.to_pylist()]
    finite = [value for value in values if value and value.is_finite()]
    if decimals == "auto" and not (
        all(abs(value.adjusted()) <= _LARGEST_EXPONENT for value in finite)
        and _fit_floats(pa.array(map(str, finite), pa.string()))
    ):
        return column
    return pa.chunked_array([[None if value is None else float(value) for value in values]], pa.float64())

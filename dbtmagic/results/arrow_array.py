"""pandas' Arrow array, mended where everyday work on dates and long decimals would raise or mislead."""

from __future__ import annotations

import datetime as dt
import decimal
import itertools
import operator
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

Operator = Callable[[Any, Any], Any]
_MOST_DIGITS = 76
_NO_ROUNDING = decimal.Context(prec=2 * _MOST_DIGITS, traps=[decimal.Inexact, decimal.InvalidOperation])
_MEAN = decimal.Context(prec=38)
_IN_FLOATS = ("median", "std", "var", "sem")
_DATE_TESTS = (
    "leap_year",
    "month_start",
    "month_end",
    "quarter_start",
    "quarter_end",
    "year_start",
    "year_end",
)
_RUNNING: dict[str, Operator] = {
    "cumsum": operator.add,
    "cumprod": operator.mul,
    "cummin": min,
    "cummax": max,
}
_Base: Any = pd.arrays.ArrowExtensionArray  # pandas' stubs leave out the methods that subclasses override.


class ArrowArray(_Base):  # type: ignore[misc]
    """Its dtype is a plain `ArrowDtype`, and it pickles as pandas' own array."""

    def __reduce__(self) -> tuple[object, ...]:
        return _Base, (self.__arrow_array__().combine_chunks(),)

    @property
    def _is_decimal(self) -> bool:
        return bool(pa.types.is_decimal(self.dtype.pyarrow_dtype))

    @property
    def _is_date(self) -> bool:
        return bool(pa.types.is_date(self.dtype.pyarrow_dtype))

    def fillna(self, value: object, *arguments: object, **options: object) -> object:
        if isinstance(value, str) and self._is_date:
            value = dt.date.fromisoformat(value)
        elif isinstance(value, float) and self._is_decimal:
            value = decimal.Decimal(repr(value))
        return super().fillna(value, *arguments, **options)

    def _dt_as_unit(self, unit: str) -> object:
        """`to_json` asks for this."""
        if self._is_date:
            return _Base(self.__arrow_array__().cast(pa.timestamp(unit)))
        return super()._dt_as_unit(unit)

    def _groupby_op(self, *, how: str, **options: object) -> object:
        """Arrow would round a group's mean to the column's scale."""
        if self._is_decimal and how in ("mean", *_IN_FLOATS):
            return self._as_floats()._groupby_op(how=how, **options)
        return super()._groupby_op(how=how, **options)

    def _cmp_method(self, other: object, op: Operator) -> pd.arrays.BooleanArray:
        """A mask of pandas' nullable kind, since that cannot combine with an Arrow mask that has a NULL."""
        values = self.__arrow_array__()
        # pandas finds a date unequal to its own text, and to its own midnight.
        if isinstance(other, str):
            with suppress(ValueError):
                if pa.types.is_date(values.type):
                    other = pd.Timestamp(other)
                elif pa.types.is_time(values.type):
                    other = dt.time.fromisoformat(other)
        if pa.types.is_date(values.type) and _holds_timestamps(other):
            values = _midnights(values, other)
        return _nullable(_Base(values)._cmp_method(other, op))

    def _arith_method(self, other: object, op: Operator) -> object:
        """Sums, differences and products of decimals are exact. Quotients and powers are floats."""
        name = op.__name__.removeprefix("r")
        if self._is_date and _holds_timestamps(other):
            return op(_midnights(self.__arrow_array__(), other).to_pandas().array, other)
        if not self._is_decimal:
            is_missing_in_arrow = name == "mod" and self.dtype.kind in "iuf"
            return op(self._to_masked(), other) if is_missing_in_arrow else super()._arith_method(other, op)
        operand = self._box_pa(other)
        if name in ("truediv", "pow") or pa.types.is_floating(operand.type):
            return op(as_floats(self.__arrow_array__()), as_floats(operand))
        if name in ("add", "sub", "mul"):
            # Arrow refuses by the declared digits, which for any sum from a warehouse are all there are.
            with suppress(pa.ArrowInvalid):
                narrowed = _Base(_narrowed(self.__arrow_array__()))
                return type(self)(narrowed._arith_method(_narrowed(operand), op).__arrow_array__())
        others = [operand.as_py()] * len(self) if isinstance(operand, pa.Scalar) else operand.to_pylist()
        pairs = zip(self.__arrow_array__().to_pylist(), others, strict=True)
        return self._computed(None if a is None or b is None else op(a, b) for a, b in pairs)

    def _accumulate(self, name: str, *, skipna: bool = True, **options: object) -> object:
        if not self._is_decimal:
            return super()._accumulate(name, skipna=skipna, **options)
        values = self.__arrow_array__().to_pylist()
        is_missing = self.isna() if skipna else np.logical_or.accumulate(self.isna())
        running = itertools.accumulate((value for value in values if value is not None), _RUNNING[name])
        return self._computed(None if missing else next(running) for missing in is_missing)

    def _reduce(self, name: str, *, skipna: bool = True, keepdims: bool = False, **options: object) -> object:
        array: Any = super()
        if self._is_decimal and (name in _IN_FLOATS or _is_describing()):
            array = self._as_floats()
        elif self._is_decimal and name == "sum":  # Arrow's sum wraps around past its type's digits.
            total = _Base(_widened(self.__arrow_array__()))._reduce(name, skipna=skipna, **options)
            return self._computed([None if total is pd.NA else total]) if keepdims else total
        elif self._is_decimal and name == "mean":  # Arrow's is rounded to the column's scale.
            total = self._reduce("sum", skipna=skipna, min_count=1)
            mean = (
                _MEAN.divide(total, int((~self.isna()).sum())) if isinstance(total, decimal.Decimal) else None
            )
            return self._computed([mean]) if keepdims else pd.NA if mean is None else mean
        return array._reduce(name, skipna=skipna, keepdims=keepdims, **options)

    def _quantile(self, *arguments: object, **options: object) -> object:
        array: Any = self._as_floats() if self._is_decimal else super()
        return array._quantile(*arguments, **options)

    def _as_floats(self) -> _Base:
        return _Base(pa.array(as_floats(self.__arrow_array__()), from_pandas=True))

    def _computed(self, values: Iterable[decimal.Decimal | None]) -> ArrowArray:
        with decimal.localcontext(_NO_ROUNDING):
            array = pa.array(list(values))
        return type(self)(array.cast(self.dtype.pyarrow_dtype) if pa.types.is_null(array.type) else array)


def _nullable(mask: pd.api.extensions.ExtensionArray) -> pd.arrays.BooleanArray:
    return pd.arrays.BooleanArray(mask.to_numpy(bool, copy=True, na_value=False), mask.isna())


def _date_test(name: str) -> property:
    return property(lambda array: _nullable(getattr(_Base, name).fget(array)))


for _name in (f"_dt_is_{test}" for test in _DATE_TESTS):
    setattr(ArrowArray, _name, _date_test(_name))


def _midnights(dates: pa.ChunkedArray, timestamps: object) -> pa.ChunkedArray:
    """The start of each day, in the zone of `timestamps`."""
    midnights = dates.cast(pa.timestamp("us"))
    zone = getattr(timestamps, "tz", None) or getattr(timestamps, "tzinfo", None)
    if zone is None:
        return midnights
    name = pa.timestamp("us", zone).tz
    return pc.assume_timezone(midnights, name, ambiguous="earliest", nonexistent="latest")


def as_floats(values: pa.Array | pa.ChunkedArray | pa.Scalar) -> Any:
    """The nearest floats, as a NumPy array or one number, with NaN for NULL."""
    if pa.types.is_decimal(values.type):  # Arrow's direct cast does not give the nearest.
        values = values.cast(pa.string())
    floats = pc.fill_null(values.cast(pa.float64(), safe=False), np.nan)
    return floats.as_py() if isinstance(floats, pa.Scalar) else np.array(floats)


def _narrowed(values: pa.Array | pa.ChunkedArray | pa.Scalar) -> pa.Array | pa.ChunkedArray | pa.Scalar:
    """Decimals in a type that declares no more digits than they have, and has room to grow."""
    if not pa.types.is_decimal(values.type):
        return values
    ends = [values] if isinstance(values, pa.Scalar) else pc.min_max(values).values()
    whole_digits = max((end.as_py().adjusted() + 1 for end in ends if end.is_valid), default=1)
    scale = values.type.scale
    return values.cast(pa.decimal256(min(max(whole_digits, 1) + scale, _MOST_DIGITS), scale))


def _widened(values: pa.ChunkedArray) -> pa.ChunkedArray:
    return values.cast(pa.decimal256(_MOST_DIGITS, values.type.scale))


def _is_describing() -> bool:
    """`describe` puts its statistics into an Arrow array of floats, and raises if one is a `Decimal`."""
    return any(frame.f_code.co_name == "describe_numeric_1d" for frame, _ in traceback.walk_stack(None))


def _holds_timestamps(value: object) -> bool:
    dtype = getattr(value, "dtype", None)
    return isinstance(value, dt.datetime) or (
        isinstance(dtype, np.dtype | pd.DatetimeTZDtype) and dtype.kind == "M"
    )

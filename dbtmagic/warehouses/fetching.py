"""Rows into Arrow, up to the limit on rows and the limit on memory."""

from __future__ import annotations

import datetime as dt
import itertools
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any, TypeVar

import pyarrow as pa
from dbt_common.exceptions.base import DbtBaseException

from dbtmagic.errors import LimitError, UsageError
from dbtmagic.results.columns import Values, distinct_names, typed_field
from dbtmagic.results.tables import from_values
from dbtmagic.warehouses import interrupts
from dbtmagic.warehouses.interfaces import Cursor, Row

Batch = TypeVar("Batch", pa.Table, pa.RecordBatch)
_BATCH_ROWS = 2000
_MOST_ROWS = 2**63 - 1
# A batch is sized as if each row were this large, so that it cannot pass the limit on memory by much.
_LARGE_ROW_BYTES = 250_000
_FEWEST_BATCH_ROWS = 64
# For a column with no value to tell its type by. The first that fits the driver's name for the type counts.
_TYPES_BY_NAME = (
    ("array|struct|map|range|point", pa.string()),
    ("bool", pa.bool_()),
    ("interval", pa.duration("us")),
    ("int|long", pa.int64()),
    ("float|double|real", pa.float64()),
    ("dec|num|fixed", pa.decimal128(38, 9)),
    ("(timestamp|datetime).*(tz|with time zone)", pa.timestamp("us", "UTC")),
    ("timestamp|datetime", pa.timestamp("us")),
    ("date", pa.date32()),
    ("time", pa.time64("us")),
    ("binary|byte|blob", pa.binary()),
    ("", pa.string()),
)


class Budget:
    """What one fetch may still take."""

    def __init__(self, limit: int | None, most_bytes: int) -> None:
        self.limit, self.most_bytes = limit and min(limit, _MOST_ROWS), most_bytes
        self.rows = self._bytes = 0

    def spend(self, rows: int, size: int) -> None:
        interrupts.give_up_if_waiting()
        self.rows += rows
        self._bytes += size
        if self._bytes > self.most_bytes:
            raise self.exceeded()

    def batch_rows(self, most: int) -> int:
        """How many rows to ask for at once, where their size is not known."""
        return min(max(self.most_bytes // _LARGE_ROW_BYTES, _FEWEST_BATCH_ROWS), most)

    def exceeded(self) -> LimitError:
        return LimitError(
            f"The result passed the limit of {self.most_bytes:,} bytes.",
            "Fetch fewer rows with --limit, or raise %config DbtMagics.max_result_bytes.",
        )

    def take(self, batches: Iterable[Batch]) -> list[Batch]:
        kept = []
        for batch in batches:
            kept.append(batch if self.limit is None else batch.slice(0, self.limit - self.rows))
            self.spend(kept[-1].num_rows, kept[-1].nbytes)
            if self.rows == self.limit:
                break
        return kept


def table_of(names: Iterable[str], columns: Iterable[tuple[Values, str, str | None]]) -> pa.Table:
    """Each column is its values, and the arguments of `typed_field`: its type's name and its native kind."""
    fields, arrays = [], []
    for name, (values, type_name, native) in zip(distinct_names(names), columns, strict=True):
        fields.append(typed_field(name, values.type, type_name, native))
        arrays.append(values)
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def from_cursor(cursor: Cursor, budget: Budget, name_of_type: Callable[[int | str], str]) -> pa.Table:
    """The rows of any DB-API cursor."""
    description = cursor.description or []
    columns: list[list[Any]] = [[] for _ in description]
    for rows in _batches(cursor, budget) if description else ():
        budget.spend(len(rows), sum(map(sys.getsizeof, itertools.chain.from_iterable(rows))))
        for column, values in zip(columns, zip(*rows, strict=True), strict=True):
            column += values
    type_names = [_type_name(name_of_type, described[1]) for described in description]
    return table_of((described[0] for described in description), map(_column, columns, type_names))


def _batches(cursor: Cursor, budget: Budget) -> Iterator[Sequence[Row]]:
    if not hasattr(cursor, "fetchmany"):
        if rows := cursor.fetchall()[: budget.limit]:
            yield rows
        return
    size = budget.batch_rows(_BATCH_ROWS)
    while wanted := size if budget.limit is None else min(size, budget.limit - budget.rows):
        if not (rows := cursor.fetchmany(wanted)):
            return
        yield rows


def _type_name(name_of_type: Callable[[int | str], str], code: int | str) -> str:
    try:
        return str(name_of_type(code))
    except (
        DbtBaseException,
        NotImplementedError,
        LookupError,
        TypeError,
        AttributeError,
        ValueError,
    ):  # An adapter need not know the names.
        return getattr(code, "__name__", str(code))


def _column(values: list[Any], type_name: str) -> tuple[pa.Array, str, str | None]:
    kinds = set(map(type, values)) - {type(None)}
    if not kinds:
        kind = next(kind for pattern, kind in _TYPES_BY_NAME if re.search(pattern, type_name, re.I))
        return pa.nulls(len(values), kind), type_name, None
    if kinds & {memoryview, bytearray}:
        values = [None if value is None else bytes(value) for value in values]
    is_zoned_time = kinds == {dt.time} and any(value and value.tzinfo for value in values)
    # Arrow would give every object the keys of all the others, drop the zone, and round the decimals.
    is_endless = Decimal in kinds and any(type(v) is Decimal and not v.is_finite() for v in values)
    if not (is_zoned_time or is_endless or any(map(_holds_object, values if kinds & {dict, list} else ()))):
        try:
            return from_values("", values), type_name, None
        except UsageError:
            pass
    native = "time" if is_zoned_time else "decimal" if is_endless and len(kinds) == 1 else None
    return pa.array(map(_as_text, values), pa.string()), type_name, native


def _holds_object(value: object) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(map(_holds_object, value)))


def _as_text(value: object) -> str | None:
    if isinstance(value, dict | list):
        return json.dumps(value, default=str, ensure_ascii=False)
    return None if value is None else str(value)

"""Which result each DataFrame was made from, so that it can go back to a warehouse with its types."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sized
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa

Matches = Callable[[Any, pa.ChunkedArray, pa.Field], bool]
"""Whether a Series of the frame still holds just what a column was converted to."""


@dataclass(frozen=True)
class Origin:
    """The columns that a DataFrame was made from."""

    table: pa.Table
    matches: Matches
    watcher: weakref.ref[object]
    """Removes this entry when the DataFrame ends."""

    def unchanged(self, name: str, series: Sized) -> tuple[pa.Field, pa.ChunkedArray] | None:
        """The column as it was fetched, unless the user has changed it since."""
        index = self.table.schema.get_field_index(name)
        if index < 0 or len(series) != self.table.num_rows:
            return None
        field, column = self.table.field(index), self.table.column(index)
        return (field, column) if self.matches(series, column, field) else None


_ORIGINS: dict[int, Origin] = {}


def remember(frame: object, table: pa.Table, matches: Matches) -> None:
    """Keep `table` as long as `frame` lives, but for plain numbers, which go back as they came."""
    kept = [index for index, kind in enumerate(table.schema.types) if not _is_plain_number(kind)]
    if kept:
        # The callback is all C. Python would drop an interrupt that came inside one written in Python.
        watcher = weakref.ref(frame, partial(_ORIGINS.pop, id(frame)))
        _ORIGINS[id(frame)] = Origin(table.select(kept), matches, watcher)


def unchanged(frame: object, name: str, series: Sized) -> tuple[pa.Field, pa.ChunkedArray] | None:
    origin = _ORIGINS.get(id(frame))
    return origin.unchanged(name, series) if origin else None


def _is_plain_number(kind: pa.DataType) -> bool:
    return bool(kind in (pa.int64(), pa.uint64()) or pa.types.is_floating(kind) or pa.types.is_boolean(kind))

"""One named result: dbt's `response`, `data` and `table`, over Arrow."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import agate
import pyarrow as pa

from dbtmagic.results.agate_view import ArrowTable
from dbtmagic.results.frames import to_frame
from dbtmagic.results.tables import to_arrow
from dbtmagic.settings import Settings

_KEYS = ("response", "data", "table", "agate_table", "status", "df")
NO_ROWS = pa.table({})


class Result(Mapping[str, object]):
    """What `load_result` gives. Keys and attributes both work."""

    def __init__(
        self,
        table: agate.Table | None,
        response: object,
        settings: Settings,
        *,
        status: str = "success",
        seconds: float | None = None,
        limit: int | None = None,
        cut_short: bool = False,
    ) -> None:
        self.table = ArrowTable(NO_ROWS) if table is None else table
        self.response = response
        self.status = status
        self.seconds = seconds
        self.limit = limit
        self.cut_short = cut_short
        self.cell: str | None = None
        self._settings = settings
        self._arrow: pa.Table | None = None
        self._data: list[tuple[object, ...]] | None = None

    @property
    def arrow(self) -> pa.Table:
        if self._arrow is None:
            self._arrow = to_arrow(self.table)
        return self._arrow

    @property
    def agate_table(self) -> agate.Table:
        return self.table

    @property
    def data(self) -> list[tuple[object, ...]]:
        if self._data is None:
            self._data = list(zip(*(column.values() for column in self.table.columns), strict=True))
        return self._data

    @property
    def df(self) -> Any:
        """A new pandas or Polars DataFrame each time, so that changing one leaves the result as it was."""
        if self._settings.frames == "polars":
            from dbtmagic.results.polars_frames import to_polars  # Polars is optional.

            return to_polars(self.arrow, self._settings.decimals)
        return to_frame(self.arrow, self._settings.decimals)

    def __getitem__(self, key: str) -> object:
        if key not in _KEYS:
            raise KeyError(key)
        return getattr(self, key)

    def __contains__(self, key: object) -> bool:
        return key in _KEYS

    def __iter__(self) -> Iterator[str]:
        return iter(_KEYS)

    def __len__(self) -> int:
        return len(_KEYS)

    # Mapping would compare every view of both results.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<Result {self.status}: {len(self.table):,} rows of {list(self.table.column_names)}>"

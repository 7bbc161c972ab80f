"""The results that grids in the browser may still ask about."""

from __future__ import annotations

from typing import NamedTuple

from dbtmagic.notebook.grid.payload import GridResult
from dbtmagic.settings import Settings

MOST_RESULTS = 500


class _Kept(NamedTuple):
    result: GridResult
    size: int
    cell: str | None
    run: int


class GridCache:
    """Bounded, since nothing tells the kernel that an output was cleared. The oldest results go first."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._kept: dict[str, _Kept] = {}

    def keep(self, result: GridResult, cell: str | None = None, run: int = 0) -> None:
        """Keep a result, in place of those that an earlier `run` of the same cell showed."""
        room = self._settings.max_result_bytes // 2
        newest = _Kept(result, result.table.get_total_buffer_size(), cell, run)
        others = [
            kept for kept in list(self._kept.values()) if not cell or kept.cell != cell or kept.run == run
        ]
        size = newest.size + sum(kept.size for kept in others)
        while others and (size > room or len(others) >= MOST_RESULTS):
            size -= others.pop(0).size
        # Replaced whole, because a grid's requests are answered on another thread.
        self._kept = {kept.result.id: kept for kept in (*others, newest)}

    def find(self, id: str) -> GridResult | None:
        kept = self._kept.get(id)
        return kept.result if kept else None

    def drop(self, id: str) -> None:
        self._kept.pop(id, None)

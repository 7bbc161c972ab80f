"""The results that grids in the browser may still ask about."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from dbtmagic.settings import Settings

if TYPE_CHECKING:
    from dbtmagic.notebook.lab.payload import Shown

MOST_RESULTS = 500


class _Kept(NamedTuple):
    shown: Shown
    size: int
    cell: str | None
    run: int


class Shelf:
    """Bounded, since nothing tells the kernel that an output was cleared. The oldest results go first."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._kept: dict[str, _Kept] = {}

    def keep(self, shown: Shown, cell: str | None = None, run: int = 0) -> None:
        """Keep a result, in place of those that an earlier `run` of the same cell showed."""
        room = self._settings.max_result_bytes // 2
        newest = _Kept(shown, shown.table.get_total_buffer_size(), cell, run)
        others = [
            kept for kept in list(self._kept.values()) if not cell or kept.cell != cell or kept.run == run
        ]
        size = newest.size + sum(kept.size for kept in others)
        while others and (size > room or len(others) >= MOST_RESULTS):
            size -= others.pop(0).size
        # Replaced whole, because a grid's requests are answered on another thread.
        self._kept = {kept.shown.id: kept for kept in (*others, newest)}

    def find(self, id: str) -> Shown | None:
        kept = self._kept.get(id)
        return kept.shown if kept else None

    def drop(self, id: str) -> None:
        self._kept.pop(id, None)

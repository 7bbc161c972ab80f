"""Follows a notebook's cells, so that what a cell defined ends when the cell does.

The extension lists the cells that exist. Without it there is only JupyterLab's `deletedCells`, which comes
with each request to run a cell, and counts a cell that was cut and pasted back.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult, InteractiveShell

from dbtmagic.base.cell_run import CellRun
from dbtmagic.notebook.ipython import current_request

if TYPE_CHECKING:
    from dbtmagic.session import Session

_DELETED = "Forgot {}, whose cell is gone."
_REWRITTEN = "This cell no longer defines {}."


@dataclass
class _Batch:
    """Requests that were sent together, as by Run All. Each of them repeats the same deletions."""

    sent: datetime
    deleted: set[str]
    started: float
    seconds: float = 0


class CellTracker:
    """Tells the session which cell is running, and which are gone or rewritten."""

    def __init__(self, shell: InteractiveShell, started_session: Callable[[], Session | None]) -> None:
        self.run: CellRun | None = None
        self._shell = shell
        self._session = started_session
        self._info: ExecutionInfo | None = None
        self._notebooks: dict[str | None, str] = {}
        """By client, for those that have the extension."""
        self._listings: dict[str, dict[str, str]] = {}
        self._batch: _Batch | None = None

    def list_cells(self, client: str, notebook: str, cells: dict[str, str]) -> None:
        """Take the ids of a notebook's code cells, with the text of its dbt cells, until a cell runs."""
        self._notebooks[client] = notebook
        self._listings[notebook] = cells

    def start(self, info: ExecutionInfo) -> None:
        cell_id = getattr(info, "cell_id", None)
        if self.run and not cell_id:  # A magic such as %%capture runs its body as a cell within the cell.
            return
        request = current_request(self._shell)
        header = request.get("header", {})
        client = header.get("session")
        run = CellRun(cell_id, info.raw_cell or "", client, self._notebooks.get(client)) if cell_id else None
        self.run, self._info = run, info
        metadata = getattr(info, "cell_meta", None) or request.get("metadata") or {}
        deleted = self._newly_deleted(set(metadata.get("deletedCells") or ()), header.get("date"))
        listings, self._listings = self._listings, {}
        if not (session := self._session()):
            return
        session.cell = run
        runs = session.defining_cells()
        gone = self._unlisted(runs, listings) if listings else []
        if deleted and client not in self._notebooks:
            gone += [each for each in runs if each.cell_id in deleted and each.cell_id != cell_id]
        session.end_cells(gone, _DELETED)
        if run and runs and not run.is_dbt_cell:
            session.end_cells([each for each in runs if run.repeats(each) and each.is_dbt_cell], _REWRITTEN)

    def finish(self, result: ExecutionResult | None) -> None:
        if result is not None and result.info is not self._info:
            return
        run, self.run, self._info = self.run, None, None
        if self._batch:
            self._batch.seconds = time.monotonic() - self._batch.started
        if session := self._session():
            session.cell = None
            if run and result is not None and result.success and not run.is_dbt_cell:
                session.end_cells(list(filter(run.repeats, session.defining_cells())), _REWRITTEN)

    def _newly_deleted(self, deleted: set[str], sent: object) -> set[str]:
        batch = self._batch
        if not deleted or not isinstance(sent, datetime):
            self._batch = None
        elif batch and (sent - batch.sent).total_seconds() < batch.seconds:
            return deleted - batch.deleted  # It was sent before the request ahead of it had its reply.
        else:
            self._batch = _Batch(sent, deleted, time.monotonic())
        return deleted

    def _unlisted(self, runs: Collection[CellRun], listings: dict[str, dict[str, str]]) -> list[CellRun]:
        gone, in_use = [], {run.cell_id for run in runs}
        for run in runs:
            run.notebook = run.notebook or self._notebooks.get(run.client)
            cells = listings.get(run.notebook or "")
            if cells is None or run.cell_id in cells:
                continue
            # Pasting, splitting and reloading can give a cell a new id.
            same_text = (key for key, text in cells.items() if text.strip() == run.text.strip())
            if new_id := next((key for key in same_text if key not in in_use), None):
                run.cell_id = new_id
            else:
                gone.append(run)
        return gone

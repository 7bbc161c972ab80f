"""What front ends need beyond a user's methods: following cells, completion, previews and the panel."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from dbtmagic.base.cell_run import CellRun
from dbtmagic.core.definitions.blocks import take_definitions
from dbtmagic.core.querying import Query
from dbtmagic.engine.data_only import DataOnlyVariables, undefined_model_variables
from dbtmagic.session.state import SessionState

if TYPE_CHECKING:
    from dbtmagic.explore.catalog import Catalog


class FrontEndMethods(SessionState):
    """The part of `Session` that is for front ends. None of it shows progress."""

    _catalog: Catalog | None = None

    @property
    def project_root(self) -> Path:
        return self.workspace.project.root

    def warm_up(self) -> None:
        """Do the work that the first cell would wait for."""
        with self.workspace.working(None) as project:
            project.cell_context()

    def release_database(self) -> None:
        """Unlock an idle DuckDB file now, for code that is about to open it."""
        project = self.workspace.project
        if project.is_open:
            project.connection.release()

    def defining_cells(self) -> set[CellRun]:
        """The runs of cells that have a definition in the session."""
        return self.workspace.definitions.runs()

    def end_cells(self, runs: Sequence[CellRun], wording: str) -> None:
        """Drop what these runs defined. `wording` is a sentence with a place for that."""
        if runs:
            with self.workspace.working(None, opened=False) as project:
                self.workspace.definitions.end_runs(project, runs, wording)

    def dry_compile(self, query: Query, *, as_node: bool = False) -> str:
        """Compile, and change nothing. Raises `NeedsWarehouseError` where a statement would be sent.

        `as_node` is for the text of a model or a test, which sees none of the session's variables.
        """
        with self.workspace.working(None) as project:
            definitions, rest = take_definitions(query.text)
            drafts = "\n".join(definition.text for definition in definitions if definition.kind == "macro")
            query = replace(query, text=rest, python=DataOnlyVariables({} if as_node else query.python))
            cells = self.workspace.cells
            sets = cells.sets
            cells.sets = undefined_model_variables() if as_node else DataOnlyVariables(sets)  # type: ignore[assignment]
            try:
                return self.scrub(cells.preview(project, query, drafts).sql)
            finally:
                cells.sets = sets

    @contextmanager
    def catalog(self, cell_number: int, *, may_connect: bool = True) -> Iterator[Catalog]:
        """The project's parts and the session's names, as plain values. Use it inside the `with` only.

        The warehouse's columns are kept until `cell_number` changes, since any cell may alter a table.
        """
        with self.workspace.working(None) as project:
            from dbtmagic.explore.catalog import Catalog  # It loads sqlglot's optimizer.

            if self._catalog is None or not self._catalog.describes(project):
                self._catalog = Catalog(self.workspace, self.python)
            self._catalog.prepare(cell_number, may_connect=may_connect)
            yield self._catalog

"""Follows all that a session builds and reads, on any of its targets."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from dbtmagic.engine.builds.history import BuildHistory
from dbtmagic.engine.builds.ownership import ProjectRelations
from dbtmagic.engine.builds.record import BuildRecord, digest
from dbtmagic.results.outcomes import Statement
from dbtmagic.warehouses.base import Warehouse
from dbtmagic.warehouses.managers import NOTEBOOK
from dbtmagic.warehouses.sqltext import Effect

if TYPE_CHECKING:
    from dbtmagic.engine.project import Project
    from dbtmagic.engine.tasks import Job

_BUILDING_COMMANDS = ("build", "run", "seed", "snapshot")


class BuildTracker:
    def __init__(self) -> None:
        self.project_relations = ProjectRelations()
        self._records: WeakKeyDictionary[Warehouse, BuildRecord] = WeakKeyDictionary()
        self._latest: tuple[Project, int, BuildHistory] | None = None
        self._last_warning = ""

    def history(self, project: Project) -> BuildHistory:
        if self._latest is None or self._latest[:2] != (project, project.version):
            warehouse = project.connection.warehouse
            if warehouse not in self._records:
                self._records[warehouse] = BuildRecord(warehouse.identity and digest(warehouse.identity))
            self._latest = project, project.version, BuildHistory(project, self._records[warehouse])
        return self._latest[2]

    def note_job(self, job: Job) -> None:
        """Record what a command has built, even if it then failed or was interrupted."""
        built = [result.node for result in job.progress.results if str(result.status) == "success"]
        built = [node for node in built if getattr(node, "is_refable", False)]
        if built and job.flags.WHICH in _BUILDING_COMMANDS:
            self.history(job.project).note_built([node.unique_id for node in built])
        elif built and job.flags.WHICH == "clone":
            self.history(job.project).note_unknown(built)

    @contextmanager
    def watching(self, project: Project) -> Iterator[None]:
        """Spans a cell, and then warns of the out-of-date relations that it has read."""
        warehouse = project.connection.warehouse
        with project.connection.gate.recording() as sent:
            try:
                yield
            finally:
                own = [warehouse.judge(each.sql) for each in sent if each.connection == NOTEBOOK]
                if (writes := [each for each in own if each.is_lasting_write]) and project.manifest:
                    self.history(project).note_written(writes)
        if sent and (stale := self._out_of_date(project, sent)):
            warning = self.history(project).describe(stale)
            # Python may run one query many times over.
            if project.registry.cell or warning != self._last_warning:
                project.console.warn(warning)
            self._last_warning = warning

    def _out_of_date(self, project: Project, sent: list[Statement]) -> list[Any]:
        history, judge = self.history(project), project.connection.warehouse.judge
        stale = {
            node.unique_id: node
            for statement in sent
            if statement.connection == NOTEBOOK or judge(statement.sql).effect is Effect.READ
            for node in history.read_by(statement.sql)
        }
        return [stale[unique_id] for unique_id in sorted(stale)]

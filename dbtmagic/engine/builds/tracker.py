"""Follows all that a session builds and reads, on any of its targets."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from dbt.contracts.graph.nodes import (
    GenericTestNode,
    ManifestNode,
    ModelNode,
    SeedNode,
    SingularTestNode,
    SnapshotNode,
)
from dbt_common.exceptions.base import DbtRuntimeError

from dbtmagic.engine.builds.history import BuildHistory, digest_of_columns, is_incremental
from dbtmagic.engine.builds.ownership import ProjectRelations, is_overlaid
from dbtmagic.engine.builds.record import BuildRecord, digest
from dbtmagic.engine.node_types import RefableNode
from dbtmagic.results.outcomes import Statement
from dbtmagic.results.result import Result
from dbtmagic.warehouses import interrupts
from dbtmagic.warehouses.base import Warehouse
from dbtmagic.warehouses.managers import NOTEBOOK
from dbtmagic.warehouses.sqltext import DML, Effect
from dbtmagic.wording import listing

if TYPE_CHECKING:
    from dbtmagic.engine.project import Project
    from dbtmagic.engine.tasks import Job

_WRITERS = (ModelNode, SeedNode, SnapshotNode, SingularTestNode, GenericTestNode)
_BUILDING_COMMANDS = ("build", "run", "seed", "snapshot")


class BuildTracker:
    """Keeps the build records up to date, and answers from them before and after a cell."""

    def __init__(self) -> None:
        self.project_relations = ProjectRelations()
        self._records: WeakKeyDictionary[Warehouse, BuildRecord] = WeakKeyDictionary()
        self._latest: tuple[Project, int, BuildHistory] | None = None
        self._last_warning = ""
        self._claimed: list[ManifestNode] = []
        self._sent: list[Statement] = []
        self._compared: set[str] = set()

    def history(self, project: Project) -> BuildHistory:
        if self._latest is None or self._latest[:2] != (project, project.version):
            warehouse = project.connection.warehouse
            if warehouse not in self._records:
                self._records[warehouse] = BuildRecord(warehouse.identity and digest(warehouse.identity))
                if warehouse.empty_at:
                    self._records[warehouse].forget_before(warehouse.empty_at)
            self._latest = project, project.version, BuildHistory(project, self._records[warehouse])
        return self._latest[2]

    def unvouched(self, job: Job, written: Iterable[object]) -> list[ManifestNode]:
        """The nodes whose relations, if they exist, may be someone else's."""
        project = job.project
        nodes = [node for node in written if isinstance(node, _WRITERS) and node.relation_name]
        if not nodes:
            return []
        history = self.history(project)
        chosen = {node.unique_id for node in self.project_relations.chosen_by_cells(project, list(nodes))}
        return [
            node
            for node in nodes
            if history.was_refused(node)
            or (node.unique_id in chosen and not self._is_vouched_for(job, node))
            or (is_overlaid(project, node) and history.may_be_of_a_query(node))
        ]

    def _is_vouched_for(self, job: Job, node: ManifestNode) -> bool:
        """Whether the record vouches for a node's relation."""
        build = self.history(job.project).last_build(node)
        if build is None or build.columns is None:
            return build is not None
        # Another program may have put a table of its own in its place.
        with job.adapter.connection_named("master"):
            relation = job.adapter.Relation.create_from(job.adapter.config, node)  # type: ignore[arg-type]
            columns = job.adapter.get_columns_in_relation(relation)
        return digest_of_columns(column.name for column in columns) == build.columns

    def claim(self, job: Job, nodes: list[ManifestNode]) -> None:
        """These relations do not exist yet. A build that fails or is interrupted may still leave them."""
        self._claimed = nodes
        self.history(job.project).note_unknown(nodes)

    def note_job(self, job: Job) -> None:
        """Record what a command has built, even if it then failed or was interrupted."""
        done = (getattr(each, "node", None) for each in job.progress.results if str(each.status) == "success")
        built: list[ManifestNode] = [node for node in done if isinstance(node, RefableNode)]
        claimed, self._claimed = self._claimed, []
        flags = job.flags
        if built and flags.WHICH in _BUILDING_COMMANDS:
            in_part = bool(getattr(flags, "EMPTY", None) or getattr(flags, "SAMPLE", None))
            if not in_part and not getattr(flags, "FULL_REFRESH", None):
                self._warn_of_earlier_rows(job.project, built)
            self.history(job.project).note_built([node.unique_id for node in built], in_part=in_part)
        elif built and flags.WHICH == "clone":
            self.history(job.project).note_unknown(built)
        built_ids = {node.unique_id for node in built}
        if (
            unbuilt := [node for node in claimed if node.unique_id not in built_ids]
        ) and not interrupts.has_come():
            self._release(job, unbuilt)

    def _warn_of_earlier_rows(self, project: Project, built: list[ManifestNode]) -> None:
        stale = self.history(project).out_of_date(filter(is_incremental, built))
        if stale := [node for node in stale if self._was_added_to(project, node)]:
            project.console.note(
                f"Built incrementally, so earlier rows may still come from a former definition: "
                f"{listing([node.name for node in stale])}. Only --full-refresh makes them again."
            )

    def _was_added_to(self, project: Project, node: ManifestNode) -> bool:
        """A first build, with no table yet, makes all rows."""
        own = (
            project.connection.warehouse.judge(s.sql) for s in self._sent if s.connection == node.unique_id
        )
        return any(step.verb in DML for statement in own for step in statement.parts or [statement])

    def note_compared(self, node: ManifestNode) -> None:
        """This cell compares a model with its table, which is why that is out of date."""
        self._compared.add(node.unique_id)

    def _release(self, job: Job, unbuilt: list[ManifestNode]) -> None:
        try:
            job.adapter.cache.clear()
            unbuilt = [node for node in unbuilt if not job.exists(node)]
        except DbtRuntimeError:  # The build's own error says what is wrong.
            pass
        finally:
            job.adapter.cleanup_connections()
        self.history(job.project).note_absent(unbuilt)

    def note_columns(self, project: Project, node: ManifestNode, rows: Result | None) -> None:
        """`rows` are the first of a relation that a cell has just built."""
        if rows is not None and node.relation_name:
            self.history(project).note_columns(node, rows.arrow.column_names)

    @contextmanager
    def watching(self, project: Project) -> Iterator[None]:
        """Spans a cell, and then warns of the out-of-date relations that it has read."""
        gate = project.connection.gate
        with gate.recording() as sent:
            self._sent, self._compared = sent, set()
            try:
                yield
            finally:
                writes, gate.kept_writes, self._sent = gate.kept_writes, [], []
                if writes and project.has_manifest:
                    self.history(project).note_written(writes)
        if sent and (stale := self._out_of_date(project, sent)):
            warning = self.history(project).describe(stale)
            # Python may run one query many times over.
            if project.registry.cell or warning != self._last_warning:
                project.console.warn(warning)
            self._last_warning = warning

    def _out_of_date(self, project: Project, sent: list[Statement]) -> list[ManifestNode]:
        history, judge = self.history(project), project.connection.warehouse.judge
        stale = {
            node.unique_id: node
            for statement in sent
            if statement.connection == NOTEBOOK or judge(statement.sql).effect is Effect.READ
            for node in history.read_by(statement.sql)
        }
        return [stale[unique_id] for unique_id in sorted(stale.keys() - self._compared)]

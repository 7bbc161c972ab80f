"""Makes a model, a source, a result or a DataFrame something that SQL can read, and sends that SQL."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa

from dbtmagic.core.querying import Query
from dbtmagic.core.workspace import Workspace
from dbtmagic.engine import graph, nodes
from dbtmagic.engine.context import CellContext
from dbtmagic.engine.node_types import ModelNode, RelationNode, SnapshotNode, SourceDefinition
from dbtmagic.engine.project import Project
from dbtmagic.errors import UsageError
from dbtmagic.explore.dialects import SqlColumn, dialect_of
from dbtmagic.explore.names import InMemory, Names
from dbtmagic.results.columns import type_name
from dbtmagic.results.result import Result

_ALWAYS_BUILT_WHOLE = ("view", "table", "ephemeral")


@dataclass(frozen=True)
class Subject:
    """A table to profile or compare."""

    label: str
    sql: str
    """What stands after `from`."""
    columns: list[SqlColumn]
    node: RelationNode | None = None


class Explorer:
    """The notebook's connection, for the statements of one profile, diff or count."""

    def __init__(
        self, workspace: Workspace, project: Project, context: CellContext, python: Mapping[str, object]
    ) -> None:
        self.project = project
        self.dialect = dialect_of(project.connection.warehouse)
        self._workspace = workspace
        self._context = context
        self.names = Names(project, workspace.cells.sets, python)

    def fetch(self, sql: str) -> pa.Table:
        result = self.project.connection.fetch(sql)[1]
        assert result is not None, "a select gives rows"
        return result.arrow

    def count(self, sql: str) -> int:
        return int(self.fetch(sql).column(0)[0].as_py())

    def rows_of(self, subject: Subject) -> int:
        return self.count(f"select count(*) from {subject.sql} as counted")

    def columns_of(self, sql: str) -> list[SqlColumn]:
        query = f"select * from {sql} as probed"
        fields = self.fetch(f"{query} limit 0").schema
        if all(field.metadata for field in fields):
            return [SqlColumn(field.name, type_name(field)) for field in fields]
        # dbt's own fetch infers types from values, so the adapter is asked.
        described = self.project.connection.adapter.get_column_schema_from_query(f"{query} where 1 = 0")
        return [SqlColumn(column.name, column.dtype) for column in described]

    def subject(self, given: object) -> Subject:
        """`given` is a name, one of dbt's relations, or any table."""
        if not isinstance(given, str):
            if graph.is_relation(given):
                return self.relation(str(given), str(given))
            return self._upload(f"the {type(given).__name__}", given)
        found = self.names.table(given)
        if isinstance(found, str):
            return self.relation(given, found)
        if isinstance(found, InMemory):
            return self._upload(given, found.table)
        if isinstance(found, ModelNode) and found.is_ephemeral_model:
            return self.definition(found, given)
        return self.relation(graph.label(found), self.referred(found), found)

    def referred(self, node: RelationNode) -> str:
        """What `ref` or `source` gives, which with --defer may be production's relation."""
        if isinstance(node, SourceDefinition):
            return str(node.relation_name)
        self.project.refuse_if_broken(node)
        self._context.refs[node.unique_id] = node  # So that an error says how to build it.
        if not self.project.location.defer:
            return str(node.relation_name)
        version = getattr(node, "version", None)
        return str(self._context.values["builtins"]["ref"](node.package_name, node.name, version=version))

    def relation(self, label: str, sql: str, node: RelationNode | None = None) -> Subject:
        return Subject(label, sql, self.columns_of(sql), node)

    def built_and_defined(
        self, name: object, state: str | os.PathLike[str] | None
    ) -> tuple[Subject, Subject]:
        """A model as it is built, here or in the run at `state`, and as it is defined now."""
        if not isinstance(name, str) or (
            name in self.names.in_memory() and not graph.named(self.project, name)
        ):
            raise UsageError(
                "Only a model can be compared with itself.", "Name a second table to compare with."
            )
        node = self.names.model(name)
        label = graph.label(node)
        if node.is_ephemeral_model:
            raise UsageError(f"{label} is ephemeral, so it has no built relation to compare with.")
        if state is None:
            self._context.refs[node.unique_id] = node
            self._workspace.builds.note_compared(node)
            built, flags = self.relation(f"{label} as built", str(node.relation_name), node), []
        else:
            folder = self.project.location.with_flags(state=state).state
            assert folder
            built = self.relation(
                f"{label} in production", graph.relation_in_state(self.project, node, folder)
            )
            flags = ["--defer", f"--state={folder}"]
        return built, self.definition(node, f"{label} as defined now", *flags)

    def definition(self, node: ModelNode, label: str, *flags: str) -> Subject:
        return self.relation(label, f"(\n{self.model_sql(node, *flags)}\n)", node)

    def compiled(self, node: ModelNode | SnapshotNode, *flags: str) -> str:
        """All rows of a model as it is defined now, even if it is incremental."""
        builder = self._workspace.builder
        # The flag is passed only where it is needed, since a model can read it as `flags.FULL_REFRESH`.
        if isinstance(node, ModelNode) and node.config.materialized not in _ALWAYS_BUILT_WHOLE:
            with graph.refreshable(node):
                return builder.compiled_sql(self.project, node, "--full-refresh", *flags)
        return builder.compiled_sql(self.project, node, *flags)

    def model_sql(self, node: ModelNode, *flags: str) -> str:
        """A model's query, ready to be sent."""
        project = self.project
        split = project.connection.warehouse.split
        statements = split(self.compiled(node, *flags))
        if len(statements) != 1:
            raise UsageError(
                f"{graph.label(node)} compiles to {len(statements)} statements, not to one query."
            )
        self._context.refs.update((parent.unique_id, parent) for parent in nodes.inputs_of(project, node))
        for header in split(node.config.get("sql_header") or ""):
            project.connection.fetch(header.sql)
        return statements[0].sql

    def _upload(self, label: str, table: object) -> Subject:
        if isinstance(table, Result) and table.status == "error":
            raise UsageError(f"The statement behind {label} failed, so it has no rows.")
        if isinstance(table, Result) and table.cut_short:
            label += f" (cut short by --limit {table.limit})"
        return self.relation(label, self.project.connection.relation_for(table))


@contextmanager
def exploring(
    workspace: Workspace, work: str, activity: str, python: Mapping[str, object] | None = None
) -> Iterator[Explorer]:
    """`work` names it in the refusal of a write, as "A diff" does."""
    # With no transaction, so that a statement that may fail does not take the later ones with it.
    with (
        workspace.working(activity) as project,
        project.connection.gate.read_only(work),
        workspace.cells.cell(project, Query("", autocommit=True)) as context,
    ):
        yield Explorer(workspace, project, context, python or {})

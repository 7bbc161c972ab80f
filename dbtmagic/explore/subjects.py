"""What a name stands for: a model, a source, a result or a DataFrame, as something that SQL can read."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from dbt.adapters.base import BaseRelation

from dbtmagic.core.querying import Query
from dbtmagic.core.workspace import Workspace
from dbtmagic.engine import graph, nodes
from dbtmagic.engine.context import CellContext
from dbtmagic.engine.project import Project
from dbtmagic.errors import UsageError
from dbtmagic.explore.dialects import Column, dialect_for
from dbtmagic.results.columns import type_name
from dbtmagic.results.result import Result
from dbtmagic.results.tables import is_table, same_contents, to_arrow
from dbtmagic.wording import did_you_mean

_NODE_KINDS = ("model", "seed", "snapshot", "source")
_KINDS = (*_NODE_KINDS, "result", "variable", "py", "table")


@dataclass(frozen=True)
class Subject:
    label: str
    sql: str
    """What stands after `from`."""
    columns: list[Column]
    node: Any = None


class Explorer:
    """The notebook's connection, for the statements of one profile, diff or count."""

    def __init__(
        self, workspace: Workspace, project: Project, context: CellContext, python: Mapping[str, Any]
    ) -> None:
        self.project = project
        self.dialect = dialect_for(project.adapter_type)
        self._workspace = workspace
        self._context = context
        self._python = python
        self._holders: dict[str, Mapping[str, Any]] = {
            "result": project.registry,
            "variable": workspace.cells.sets,
            "py": python,
        }

    def fetch(self, sql: str) -> pa.Table:
        result = self.project.connection.fetch(sql)[1]
        assert result is not None, "a select gives rows"
        return result.arrow

    def count(self, sql: str) -> int:
        return int(self.fetch(sql).column(0)[0].as_py())

    def rows_of(self, subject: Subject) -> int:
        return self.count(f"select count(*) from {subject.sql} as counted")

    def columns_of(self, sql: str) -> list[Column]:
        query = f"select * from {sql} as probed"
        fields = self.fetch(f"{query} limit 0").schema
        if all(field.metadata for field in fields):
            return [Column(field.name, type_name(field)) for field in fields]
        # dbt's own fetch infers types from values, so the adapter is asked.
        described = self.project.connection.adapter.get_column_schema_from_query(f"{query} where 1 = 0")
        return [Column(column.name, column.dtype) for column in described]

    def subject(self, given: Any) -> Subject:
        """`given` is a name, one of dbt's relations, or any table."""
        label, found = (given, self._meaning(given)) if isinstance(given, str) else ("", given)
        if isinstance(found, BaseRelation | str):
            return self.relation(label or str(found), str(found))
        if is_table(found) or not label:
            return self._upload(label or f"the {type(found).__name__}", found)
        if found.is_ephemeral_model:
            return self.definition(found, label)
        return self.relation(graph.label(found), self.referred(found), found)

    def referred(self, node: Any) -> str:
        """What `ref` or `source` gives, which with --defer may be production's relation."""
        if node.resource_type == "source":
            return str(node.relation_name)
        self.project.refuse_if_broken(node)
        self._context.refs[node.unique_id] = node  # So that an error says how to build it.
        if not self.project.location.defer:
            return str(node.relation_name)
        version = getattr(node, "version", None)
        return str(self._context.values["builtins"]["ref"](node.package_name, node.name, version=version))

    def relation(self, label: str, sql: str, node: Any = None) -> Subject:
        return Subject(label, sql, self.columns_of(sql), node)

    def built_and_defined(self, name: Any, state: Any) -> tuple[Subject, Subject]:
        """A model as it is built, here or in the run at `state`, and as it is defined now."""
        if not isinstance(name, str) or (name in self._tables() and not graph.named(self.project, name)):
            raise UsageError(
                "Only a model can be compared with itself.", "Name a second table to compare with."
            )
        node = self.model(name)
        label = graph.label(node)
        if node.is_ephemeral_model:
            raise UsageError(f"{label} is ephemeral, so it has no built relation to compare with.")
        if state is None:
            self._context.refs[node.unique_id] = node
            built, flags = self.relation(f"{label} as built", node.relation_name, node), []
        else:
            folder = self.project.location.with_flags(state=state).state
            assert folder
            built = self.relation(
                f"{label} in production", graph.relation_in_state(self.project, node, folder)
            )
            flags = ["--defer", f"--state={folder}"]
        return built, self.definition(node, f"{label} as defined now", *flags)

    def definition(self, node: Any, label: str, *flags: str) -> Subject:
        return self.relation(label, f"(\n{self.model_sql(node, *flags)}\n)", node)

    def compiled(self, node: Any, *flags: str) -> str:
        """All rows of a model as it is defined now, even if it is incremental."""
        with graph.refreshable(node):
            return self._workspace.builder.compiled_sql(self.project, node, "--full-refresh", *flags)

    def model_sql(self, node: Any, *flags: str) -> str:
        """A model's query, ready to be sent."""
        project = self.project
        split = project.connection.warehouse.split
        statements = split(self.compiled(node, *flags))
        if len(statements) != 1:
            raise UsageError(
                f"{graph.label(node)} compiles to {len(statements)} statements, not to one query."
            )
        self._context.refs.update((parent.unique_id, parent) for parent in nodes.parents(project, node))
        for header in split(node.config.get("sql_header") or ""):
            project.connection.fetch(header.sql)
        return statements[0].sql

    def model(self, name: str) -> Any:
        """The model of that name, where nothing but a model will do."""
        found = graph.named(self.project, name.removeprefix("model:"))
        models = [node for node in found if node.resource_type == "model"]
        if len(models) == 1:
            return models[0]
        if models:
            raise UsageError(f"{name!r} names more than one model.", _choose(map(_spelling, models)))
        if found:
            raise UsageError(f"{name!r} is a {found[0].resource_type}, and this needs a model's SQL.")
        known = [graph.label(n) for n in graph.relational(self.project) if n.resource_type == "model"]
        raise UsageError(f"There is no model named {name!r}.", did_you_mean(name, known))

    def _tables(self) -> list[str]:
        return [name for values in self._holders.values() for name in values if is_table(values[name])]

    def _upload(self, label: str, table: Any) -> Subject:
        if isinstance(table, Result) and table.status == "error":
            raise UsageError(f"The statement behind {label} failed, so it has no rows.")
        if isinstance(table, Result) and table.cut_short:
            label += f" (cut short by --limit {table.limit})"
        return self.relation(label, self.project.connection.relation_for(table))

    def _meaning(self, given: str) -> Any:
        kind, _, name = given.replace("py.", "py:", given.startswith("py.")).partition(":")
        if kind not in _KINDS or not name:
            kind, name = "", given
        if kind == "table":
            return name
        meanings: dict[str, Any] = {}
        for holder, values in self._holders.items():
            value = values.get(name) if kind in ("", holder) else None
            if is_table(value) and not any(_same(value, other) for other in meanings.values()):
                meanings[f"py.{name}" if holder == "py" else f"{holder}:{name}"] = value
        found = graph.named(self.project, name) if kind in ("", *_NODE_KINDS) else []
        found = [node for node in found if kind in ("", node.resource_type)]
        for node in found:
            meanings[_spelling(node) if len(found) > 1 else f"{node.resource_type}:{name}"] = node
        if len(meanings) > 1:
            raise UsageError(f"{given!r} names more than one thing.", _choose(meanings))
        for meaning in meanings.values():
            return meaning
        if name in self._python and kind in ("", "py"):
            to_arrow(self._python[name])  # Says what kind of value it is.
        known = [*map(graph.label, graph.relational(self.project)), *self._tables()]
        raise UsageError(
            f"There is no {kind or 'model, source, result or DataFrame'} named {name!r}.",
            did_you_mean(name, set(known) - {name})
            or f"For a table that dbt does not know, write table:{name}.",
        )


@contextmanager
def exploring(
    workspace: Workspace, work: str, activity: str, python: Mapping[str, Any] | None = None
) -> Iterator[Explorer]:
    """`work` names it in the refusal of a write, as "A diff" does."""
    # With no transaction, so that a statement that may fail does not take the later ones with it.
    with (
        workspace.working(activity) as project,
        project.connection.gate.read_only(work),
        workspace.cells.cell(project, Query("", autocommit=True)) as context,
    ):
        yield Explorer(workspace, project, context, python or {})


def _spelling(node: Any) -> str:
    return f"{node.resource_type}:{node.package_name}.{graph.label(node)}"


def _choose(spellings: Any) -> str:
    return f"Write {' or '.join(spellings)}."


def _same(value: Any, other: Any) -> bool:
    """Whether a variable holds just what a result does, as after `-o NAME`."""
    return value is other or (isinstance(other, Result) and same_contents(value, other))

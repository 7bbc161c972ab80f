"""dbt's Jinja context for query cells. It is kept from cell to cell, until it or the manifest changes."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable
from typing import Any

import jinja2
from dbt.clients.jinja import MacroGenerator
from dbt.context.providers import ModelContext, RuntimeProvider, RuntimeRefResolver
from dbt.contracts.graph.nodes import ManifestNode
from dbt.parser.sql import SqlBlockParser, SqlMacroParser

from dbtmagic.engine.additions import named_results_of
from dbtmagic.engine.configuration import give_macros
from dbtmagic.engine.ephemerals import Ephemerals
from dbtmagic.engine.isolation import Containers, copy_containers
from dbtmagic.engine.manifests import working_copy
from dbtmagic.engine.state import ProjectState

_THIS = jinja2.StrictUndefined(
    hint="A query cell has no `this`. Use it in a model cell: %%dbt model NAME", name="this"
)


class _CellRefResolver(RuntimeRefResolver):
    """A cell is not parsed first, so any `ref` is allowed."""

    on_use: Callable[[ManifestNode], None]

    def validate(self, resolved: ManifestNode, *_: object, **__: object) -> None:
        self.on_use(resolved)


class _CellProvider(RuntimeProvider):
    ref = _CellRefResolver


class CellContext:
    """The names that dbt gives to a model, for a query cell: `values` holds them."""

    def __init__(self, project: ProjectState, drafts: str = "") -> None:
        """`drafts` holds macros that only this context knows."""
        self._project = project
        config = project.configuration.config
        self._manifest = working_copy(project.manifest)
        if project.state_manifest:
            self._manifest.merge_from_artifact(project.state_manifest)
        give_macros(project.connection.adapter, self._manifest)
        self._node = SqlBlockParser(config, self._manifest, config).parse_remote("", "inline_query")
        self._manifest.nodes.pop(self._node.unique_id, None)
        self._node.compiled = True  # Or `env_var` would note a parse-time dependency.
        context = ModelContext(self._node, config, self._manifest, _CellProvider(), None)
        self.values: dict[str, Any] = context.to_dict()
        self._named_results = named_results_of(context)
        self.refs: dict[str, ManifestNode] = {}
        """The nodes that this cell has referred to."""
        self.ephemerals = Ephemerals(project, config, self._manifest, self._node, self.refs)
        self.values["builtins"]["ref"].on_use = self._note_ref
        dbt_log = self.values["log"]

        def log(msg: object, info: bool = False) -> object:
            return dbt_log(msg, info or self._named_results.called_by_user())

        self.values["log"] = log
        self.values["this"] = _THIS
        vars(context.db_wrapper)["commit"] = self._commit
        for macro in SqlMacroParser(config, self._manifest).parse_remote(drafts) if drafts else ():
            self.values[macro.name] = MacroGenerator(macro, self.values, self._node, context.macro_stack)
        self.values["selected_resources"] = self.values["builtins"]["selected_resources"] = []
        # A `set` variable may keep a part of `target`, which must not be the profile's own list or dict.
        context.target_dict.update(copy_containers(context.target_dict, {}))
        graph = Containers(inside_objects=True)  # From 1.12 on, it is a view of nodes.
        self.containers = Containers(self.values, context.namespace, inside_objects=False), graph
        """What a cell can change in this context."""
        vars(self._manifest.flat_graph)["on_fill"] = graph.add  # That of a working copy is filled late.

    def _note_ref(self, node: ManifestNode) -> None:
        self._project.refuse_if_broken(node)
        self.refs[node.unique_id] = node

    def _commit(self) -> str:
        self._project.connection.adapter.commit_if_has_connection()
        return ""

    def start_cell(self) -> None:
        self.refs.clear()
        self.ephemerals.start_cell()
        self._named_results.forget()
        self.values["run_started_at"] = dt.datetime.now(dt.UTC)

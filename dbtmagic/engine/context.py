"""dbt's Jinja context for query cells. It is kept from cell to cell, until the manifest changes."""

from __future__ import annotations

import datetime as dt
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import jinja2
from dbt.clients.jinja import MacroGenerator
from dbt.context.providers import ModelContext, RuntimeProvider, RuntimeRefResolver
from dbt.parser.sql import SqlBlockParser, SqlMacroParser

from dbtmagic.engine.configuration import give_macros
from dbtmagic.engine.ephemerals import Ephemerals
from dbtmagic.engine.manifests import working_copy

if TYPE_CHECKING:
    from dbtmagic.engine.project import Project

_THIS = jinja2.StrictUndefined(
    hint="A query cell has no `this`. Use it in a model cell: %%dbt model NAME", name="this"
)


class _Refs(RuntimeRefResolver):  # type: ignore[misc]
    """A cell is not parsed first, so any `ref` is allowed."""

    used: dict[str, Any]
    project: Project

    def validate(self, resolved: Any, *_: Any) -> None:
        self.project.refuse_if_broken(resolved)
        self.used[resolved.unique_id] = resolved


class _Provider(RuntimeProvider):  # type: ignore[misc]
    ref = _Refs


class CellContext:
    def __init__(
        self, project: Project, variables: Mapping[str, Any] | None = None, drafts: str = ""
    ) -> None:
        """`variables` are added to `var`. `drafts` holds macros that only this context knows."""
        self._project = project
        config = project.configuration.config
        if variables:
            config = project.configuration.variant(cli_vars={**config.cli_vars, **variables})
        self._manifest = project.deferred(working_copy(project.manifest))
        give_macros(project.link.adapter, self._manifest)
        self._node = SqlBlockParser(config, self._manifest, config).parse_remote("", "inline_query")
        self._manifest.nodes.pop(self._node.unique_id, None)
        self._node.compiled = True  # Or `env_var` would note a parse-time dependency.
        self._context = context = ModelContext(self._node, config, self._manifest, _Provider(), None)
        self.values: dict[str, Any] = context.to_dict()
        self.refs: dict[str, Any] = {}
        """The nodes that this cell has referred to."""
        self.ephemerals = Ephemerals(project, config, self._manifest, self._node, self.refs)
        refs = self.values["builtins"]["ref"]
        refs.used, refs.project = self.refs, project
        log = self.values["log"]
        self.values["log"] = lambda msg, info=False: log(msg, info or context.named_results.called_by_user())
        self.values["this"] = _THIS
        context.db_wrapper.commit = self._commit
        for macro in SqlMacroParser(config, self._manifest).parse_remote(drafts) if drafts else ():
            self.values[macro.name] = MacroGenerator(macro, self.values, self._node, context.macro_stack)

    def _commit(self) -> str:
        self._project.link.adapter.commit_if_has_connection()
        return ""

    def start_cell(self) -> None:
        self.refs.clear()
        self.ephemerals.start_cell()
        self._context.named_results.forget()
        self.values["run_started_at"] = dt.datetime.now(dt.UTC)

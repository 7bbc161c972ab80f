"""dbt's Jinja context for query cells. It is kept from cell to cell, until the manifest changes."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import jinja2
from dbt.clients.jinja import MacroGenerator
from dbt.compilation import Compiler
from dbt.context.providers import ModelContext, RuntimeProvider, RuntimeRefResolver
from dbt.contracts.graph.nodes import InjectedCTE
from dbt.parser.sql import SqlBlockParser, SqlMacroParser

from dbtmagic import sqltext
from dbtmagic.engine.configuration import give_macros
from dbtmagic.engine.manifests import fresh, working_copy

if TYPE_CHECKING:
    from dbtmagic.engine.project import Project

_THIS = jinja2.StrictUndefined(
    hint="A query cell has no `this`. Use it in a model cell: %%dbt model NAME", name="this"
)
_HOLDS_A_QUERY = frozenset({"create", "describe", "summarize", "explain", "insert", "copy"})
_QUERY_HEAD = re.compile(r"(?:with\s+(?:recursive\s+)?)?(?:\w+|\S)", re.I)


class _Refs(RuntimeRefResolver):  # type: ignore[misc]
    """A cell is not parsed first, so any `ref` is allowed."""

    used: dict[str, Any]
    project: Project

    def validate(self, resolved: Any, *_: Any) -> None:
        self.project.refuse_if_broken(resolved)
        self.used[resolved.unique_id] = resolved


class _Provider(RuntimeProvider):  # type: ignore[misc]
    ref = _Refs


class _InMemoryCompiler(Compiler):  # type: ignore[misc]
    def _write_node(self, node: Any, *_: Any, **__: Any) -> Any:
        return node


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
        self._compiler = _InMemoryCompiler(config)
        self._context = context = ModelContext(self._node, config, self._manifest, _Provider(), None)
        self.values: dict[str, Any] = context.to_dict()
        self.refs: dict[str, Any] = {}
        """The nodes that this cell has referred to."""
        self._compiled_ephemerals: dict[str, Any] | None = None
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
        self._node.extra_ctes.clear()
        self._compiled_ephemerals = None
        self._context.named_results.forget()
        self.values["run_started_at"] = dt.datetime.now(dt.UTC)

    @cached_property
    def _ephemerals(self) -> dict[str, str]:
        return {
            self._compiler.add_ephemeral_prefix(node.identifier): unique_id
            for unique_id, node in self._manifest.nodes.items()
            if node.is_ephemeral_model
        }

    @cached_property
    def _ephemeral_name(self) -> re.Pattern[str]:
        return re.compile(rf"({re.escape(self._compiler.add_ephemeral_prefix(''))}\w+)( as \()?")

    def ephemeral_ctes(self, sql: str, *, is_whole_cell: bool) -> tuple[int, str]:
        """The CTEs that one statement needs for its ephemeral models, and the offset where they go."""
        mentions = self._ephemeral_name.findall(sql)
        defined = {name for name, definition in mentions if definition}  # As in SQL compiled earlier.
        named = [self._ephemerals.get(name) for name, _ in mentions if name not in defined]
        referred = [cte.id for cte in self._node.extra_ctes if is_whole_cell or cte.id in named]
        needed = dict.fromkeys([*referred, *filter(None, named)])
        if not needed:
            return 0, ""
        # dbt gets only the first words, since its SQL parser is slow and refuses long statements.
        start = _query_start(sql, self._project.link.warehouse.dialect)
        word = _QUERY_HEAD.match(sql, start + sqltext.lead(sql[start:]))
        head = sql[start : word.end() if word else None]
        holder = fresh(self._node)
        holder.compiled_code, holder.extra_ctes = head, [InjectedCTE(id=key, sql="") for key in needed]
        manifest = working_copy(self._manifest)
        manifest.nodes.update(self._fresh_ephemerals(list(needed)))
        injected: str = self._compiler._recursively_prepend_ctes(holder, manifest, {})[0].compiled_code
        added = len(injected) - len(head)
        at = next(
            i for i in range(len(head) + 1) if injected == head[:i] + injected[i : i + added] + head[i:]
        )
        return start + at, injected[at : at + added]

    def _fresh_ephemerals(self, unique_ids: list[str]) -> dict[str, Any]:
        """Copies of these ephemeral models and those under them, each compiled at most once in a cell."""
        if self._compiled_ephemerals is None:
            self._compiled_ephemerals = {}
        copies = self._compiled_ephemerals
        while unique_ids:
            node = self._manifest.nodes.get(unique_ids.pop())
            if node is None or node.unique_id in copies:
                continue
            self._project.refuse_if_broken(node)
            self.refs[node.unique_id] = node
            if node.is_ephemeral_model:
                copies[node.unique_id] = fresh(node)
                unique_ids += node.depends_on_nodes
        return copies


def _query_start(sql: str, dialect: str | None) -> int:
    if sqltext.verb(sql, dialect) not in _HOLDS_A_QUERY:
        return 0
    query = re.compile(r"\b(?:select|with)\b|(?<=\bas\s)\s*from\b", re.I).search(sql, sqltext.lead(sql))
    return query.start() if query else 0

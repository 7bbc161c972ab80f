"""Puts the CTEs of ephemeral models into the statements of a query cell."""

from __future__ import annotations

import re
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dbt.compilation import Compiler
from dbt.contracts.graph.nodes import InjectedCTE

from dbtmagic import sqltext
from dbtmagic.engine.manifests import fresh, working_copy

if TYPE_CHECKING:
    from dbtmagic.engine.project import Project

_HOLDS_A_QUERY = frozenset({"create", "describe", "summarize", "explain", "insert", "copy"})
_QUERY_HEAD = re.compile(r"(?:with\s+(?:recursive\s+)?)?(?:\w+|\S)", re.I)


class _InMemoryCompiler(Compiler):  # type: ignore[misc]
    def _write_node(self, node: Any, *_: Any, **__: Any) -> Any:
        return node


class Ephemerals:
    def __init__(self, project: Project, config: Any, manifest: Any, node: Any, refs: dict[str, Any]) -> None:
        """`node` stands for the cell. The models that are inlined, and their parents, are added to `refs`."""
        self._project = project
        self._manifest = manifest
        self._node = node
        self._refs = refs
        self._compiler = _InMemoryCompiler(config)
        self._compiled: dict[str, Any] = {}

    def start_cell(self) -> None:
        self._node.extra_ctes.clear()
        self._compiled = {}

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

    def ctes_for(self, sql: str, *, is_whole_cell: bool) -> tuple[int, str]:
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
        copies = self._compiled
        while unique_ids:
            node = self._manifest.nodes.get(unique_ids.pop())
            if node is None or node.unique_id in copies:
                continue
            self._project.refuse_if_broken(node)
            self._refs[node.unique_id] = node
            if node.is_ephemeral_model:
                copies[node.unique_id] = fresh(node)
                unique_ids += node.depends_on_nodes
        return copies


def _query_start(sql: str, dialect: str | None) -> int:
    if sqltext.verb(sql, dialect) not in _HOLDS_A_QUERY:
        return 0
    query = re.compile(r"\b(?:select|with)\b|(?<=\bas\s)\s*from\b", re.I).search(sql, sqltext.lead(sql))
    return query.start() if query else 0

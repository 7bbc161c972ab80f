"""Puts the CTEs of ephemeral models into the statements of a query cell."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from dbt.artifacts.resources.v1.components import InjectedCTE
from dbt.compilation import Compiler
from dbt.config.runtime import RuntimeConfig
from dbt.contracts.graph.manifest import Manifest
from dbt.contracts.graph.nodes import ManifestNode, ManifestSQLNode, SqlNode

from dbtmagic.engine.manifests import fresh, working_copy
from dbtmagic.engine.state import ProjectState
from dbtmagic.warehouses import sqltext


class _InMemoryCompiler(Compiler):
    def _write_node(self, node: ManifestSQLNode, *_: object, **__: object) -> ManifestSQLNode:
        return node


class Ephemerals:
    """Compiles the ephemeral models that one cell reads."""

    def __init__(
        self,
        project: ProjectState,
        config: RuntimeConfig,
        manifest: Manifest,
        node: SqlNode,
        refs: dict[str, ManifestNode],
    ) -> None:
        """`node` stands for the cell. The models that are inlined, and their parents, are added to `refs`."""
        self._project = project
        self._manifest = manifest
        self._node = node
        self._refs = refs
        self._compiler = _InMemoryCompiler(config)
        self._compiled: dict[str, ManifestNode] = {}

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
    def _prefix(self) -> str:
        return str(self._compiler.add_ephemeral_prefix(""))

    def _named_in(self, sql: str, dialect: str | None) -> list[str]:
        """The ephemeral models that `sql` reads and does not define, as SQL compiled earlier does."""
        if self._prefix not in sql:
            return []
        found = [*sqltext.lex(sql, dialect)]
        words = [token.word for token in found]
        names = [sqltext.unquoted(sql[token.start : token.end]) for token in found]
        mentions = [(name, i) for i, name in enumerate(names) if name in self._ephemerals]
        defined = {name for name, i in mentions if words[i + 1 : i + 3] == ["as", "("]}
        return [self._ephemerals[name] for name, _ in mentions if name not in defined]

    def ctes_for(self, sql: str, *, is_whole_cell: bool) -> tuple[int, str]:
        """The CTEs that one statement needs for its ephemeral models, and the offset where they go."""
        dialect = self._project.connection.warehouse.dialect
        named = self._named_in(sql, dialect)
        referred = [cte.id for cte in self._node.extra_ctes if is_whole_cell or cte.id in named]
        needed = dict.fromkeys([*referred, *named])
        if not needed:
            return 0, ""
        start = sqltext.query_start(sql, dialect)
        cursor = sqltext.Cursor(sql, dialect, start)
        # dbt gets only a first word, since its SQL parser is slow and refuses long statements.
        if sql.startswith(self._prefix, cursor.token.start):  # `describe NAME` takes a query too.
            return start, f"{self._injected('select', needed)} * from "
        if cursor.word != "with":
            return _past_blanks(sql, start), self._injected("select", needed).removesuffix("select")
        while cursor.word in ("with", "recursive"):
            start = cursor.token.end
            cursor.take()
        return _past_blanks(sql, start), self._injected("with x", needed)[len("with ") : -1]

    def _injected(self, head: str, needed: Iterable[str]) -> str:
        holder = fresh(self._node)
        holder.compiled_code, holder.extra_ctes = head, [InjectedCTE(id=key, sql="") for key in needed]
        manifest = working_copy(self._manifest)
        manifest.nodes.update(self._fresh_ephemerals(list(needed)))
        return str(self._compiler._recursively_prepend_ctes(holder, manifest, {})[0].compiled_code)

    def _fresh_ephemerals(self, unique_ids: list[str]) -> dict[str, ManifestNode]:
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


def _past_blanks(sql: str, start: int) -> int:
    return len(sql) - len(sql[start:].lstrip())

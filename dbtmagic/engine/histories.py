"""The tables that cannot be rebuilt: those of incremental models and snapshots."""

from __future__ import annotations

from typing import NamedTuple

from dbt.contracts.graph.nodes import ManifestNode, SnapshotNode

from dbtmagic.engine.project import Project


class HistoryOwner(NamedTuple):
    """The model or snapshot that keeps its history in a table."""

    unique_id: str
    name: str
    is_snapshot: bool


class Histories:
    """Which node keeps history in which table, in the project as it is parsed now."""

    def __init__(self, project: Project) -> None:
        nodes = project.manifest.nodes.values()
        self._owners = {_table_of(node): _as_owner(node) for node in nodes if _keeps_history(node)}
        self._broken_files = {problem.entry.file_id for problem in project.problems}

    def owner_of_table(self, node: ManifestNode) -> HistoryOwner | None:
        """`node` may come from a later parse."""
        if node.file_id in self._broken_files and _keeps_history(node):
            return _as_owner(node)  # How the broken file was built is unknown, so assume the same way.
        return self._owners.get(_table_of(node))


def _keeps_history(node: ManifestNode) -> bool:
    return isinstance(node, SnapshotNode) or node.config.materialized == "incremental"


def _as_owner(node: ManifestNode) -> HistoryOwner:
    return HistoryOwner(node.unique_id, node.name, isinstance(node, SnapshotNode))


def _table_of(node: ManifestNode) -> str:
    return f"{node.database}.{node.schema}.{node.alias}".lower()

"""Finds the builds in which the session's definitions would change a table that cannot be rebuilt."""

from __future__ import annotations

from pathlib import PurePath
from weakref import WeakKeyDictionary

from dbtmagic.core.definitions import usage
from dbtmagic.core.definitions.definition import Definition
from dbtmagic.core.definitions.layout import Home, Layout
from dbtmagic.engine.files import ProjectFiles, Stamp
from dbtmagic.engine.histories import Histories, HistoryOwner
from dbtmagic.engine.node_types import ManifestNode, SnapshotNode
from dbtmagic.engine.project import Project
from dbtmagic.engine.reach import reach


class ProjectHistories:
    """Which tables keep history by the project's own files. A definition can hide that from the manifest."""

    def __init__(self) -> None:
        # Each target has its own `ProjectFiles`, and so has each change of dbt_project.yml.
        self._noted: WeakKeyDictionary[ProjectFiles, tuple[list[Stamp | None], Histories]]
        self._noted = WeakKeyDictionary()

    def is_current(self, project: Project) -> bool:
        return project.files in self._noted and self._noted[project.files][0] == _stamps(project.files)

    def note(self, project: Project) -> None:
        """`project` must be parsed without any definition."""
        self._noted[project.files] = _stamps(project.files), Histories(project)

    def at_risk(
        self, project: Project, node: ManifestNode, definitions: list[Definition], layout: Layout
    ) -> HistoryOwner | None:
        owner = self._noted[project.files][1].owner_of_table(node)
        if owner is None or owner.unique_id != node.unique_id:
            return owner
        if any(_changes(project, each, layout.homes[each.key], node) for each in definitions):
            return owner
        macros = [each for each in definitions if _changes_macro(project, each, layout.homes[each.key])]
        called = reach(project, [node] if macros else [])
        return owner if any(usage.is_needed(called, macro, []) for macro in macros) else None


def _stamps(files: ProjectFiles) -> list[Stamp | None]:
    return [files.stamp(entry) for entry in files.entries()]


def _changes(project: Project, definition: Definition, home: Home, node: ManifestNode) -> bool:
    """Whether a definition changes the node's own code or config."""
    if node.package_name != (definition.package or project.name):
        return False
    if isinstance(node, SnapshotNode):
        return node.name in home.changed_snapshots
    name = PurePath(node.original_file_path).stem if definition.kind == "model" else node.name
    return name in home.changed_models


def _changes_macro(project: Project, definition: Definition, home: Home) -> bool:
    if not home.changes_block or definition.kind not in ("macro", "materialization"):
        return False
    return bool(home.shadows) or not usage.is_unchanged_override(project, definition)

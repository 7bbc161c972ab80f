"""Whether a node's relation is one that the project's own files name, or one that a cell has chosen."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from dbt.contracts.graph.nodes import ManifestNode

if TYPE_CHECKING:
    from dbtmagic.engine.project import Project

_NAMING_MACRO = re.compile(r"\bmacro\s+\w*generate_(?:alias|schema|database)_name")


class _Naming(NamedTuple):
    relation: str | None
    config: tuple[object, ...]
    """What the name is made of, which is the same on every target."""


class ProjectRelations:
    """Remembers how the project's files name each relation, since a cell's definition hides that."""

    def __init__(self) -> None:
        self._namings: dict[str, _Naming] = {}

    def note(self, project: Project) -> None:
        """Call it before the session's definitions change."""
        if not _renames_all(project.overlay):
            for node in project.manifest.nodes.values():
                if node.relation_name and not is_overlaid(project, node):
                    self._namings[node.unique_id] = _naming(node)

    def chosen_by_cells(self, project: Project, nodes: list[ManifestNode]) -> list[ManifestNode]:
        renames_all = _renames_all(project.overlay)

        def is_chosen(node: ManifestNode) -> bool:
            if not renames_all and not is_overlaid(project, node):
                return False
            own, now = self._namings.get(node.unique_id), _naming(node)
            return not own or (own.relation != now.relation and (renames_all or own.config != now.config))

        return list(filter(is_chosen, nodes)) if project.overlay else []


def _naming(node: ManifestNode) -> _Naming:
    config = node.config
    return _Naming(
        node.relation_name, (config.alias, config.schema, config.database, config.get("target_schema"))
    )


def _renames_all(overlay: Mapping[str, str | None]) -> bool:
    return any(_NAMING_MACRO.search(text) for text in overlay.values() if text and "generate_" in text)


def is_overlaid(project: Project, node: ManifestNode) -> bool:
    for file_id in (node.file_id, node.patch_path) if project.overlay else ():
        package, _, path = (file_id or "").partition("://")
        if (os.path.normpath(path) if package == project.name else file_id) in project.overlay:
            return True
    return False

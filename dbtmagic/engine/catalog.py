"""The project's models, sources and macros as plain values."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dbtmagic.engine.project import Project


@dataclass(frozen=True)
class RelationInfo:
    """A model, seed, snapshot or source. A source's name is `source.table`."""

    unique_id: str
    kind: str
    name: str
    package: str
    path: str
    description: str
    relation: str | None


@dataclass(frozen=True)
class MacroInfo:
    unique_id: str
    name: str
    package: str
    path: str
    description: str
    source: str


def relations(project: Project) -> list[RelationInfo]:
    manifest = project.manifest
    found = [_relation(node, node.name) for node in manifest.nodes.values() if node.is_refable]
    return found + [
        _relation(source, f"{source.source_name}.{source.name}") for source in manifest.sources.values()
    ]


def _relation(node: Any, name: str) -> RelationInfo:
    return RelationInfo(
        node.unique_id,
        str(node.resource_type),
        name,
        node.package_name,
        node.original_file_path,
        node.description,
        node.relation_name,
    )


def macros(project: Project) -> list[MacroInfo]:
    return [
        MacroInfo(m.unique_id, m.name, m.package_name, m.original_file_path, m.description, m.macro_sql)
        for m in project.manifest.macros.values()
    ]

"""Between files and the manifest: which nodes some files hold, and which files and macros a build reads."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from dbt.contracts.files import SchemaSourceFile, SourceFile
from dbt.contracts.graph.nodes import BaseNode, Macro, ManifestNode
from dbt.parser.partial import special_override_macros

from dbtmagic.engine.project import Project

_CALL = re.compile(r"\b(\w+)\s*\(")


def nodes_in_files(project: Project, paths: list[str]) -> list[ManifestNode]:
    """The enabled nodes that files make. A package's file goes by its dbt file id."""
    manifest = project.manifest
    files = [manifest.files.get(path if "://" in path else f"{project.name}://{path}") for path in paths]
    if not all(files):  # dbt keeps a folder as it is written, such as `./models`.
        own = (file for file in manifest.files.values() if file.project_name == project.name)
        files = [file for file in own if os.path.normpath(file.path.original_file_path) in paths]
    keys: list[str] = []
    for file in files:
        if isinstance(file, SchemaSourceFile):
            keys += [*file.get_all_test_ids(), *file.ndp, *file.snapshots]
        elif isinstance(file, SourceFile):
            keys += file.nodes
    return [manifest.nodes[key] for key in keys if key in manifest.nodes]


def affects_every_node(macro_name: str) -> bool:
    """Whether dbt calls a macro of this name by itself, as it does `generate_schema_name`."""
    return macro_name in special_override_macros


@dataclass
class Reach:
    """What building some nodes reads: their files, their parents' files, and macros."""

    files: set[str] = field(default_factory=set)
    property_files: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    macros: set[str] = field(default_factory=set)
    """A materialization is `materialization_NAME`, without its adapter."""


def reach(project: Project, start: Iterable[BaseNode]) -> Reach:
    manifest = project.manifest
    found = Reach()
    # With each node, whether its code runs. Of a parent that is not ephemeral, only the relation is read.
    pending: list[tuple[BaseNode | None, bool]] = [(node, True) for node in start]
    seen = set()
    own_macros = manifest.get_macros_by_package().get(project.name, {})
    materializations: dict[str, list[Macro]] = {}
    for name, macro in own_macros.items():
        if name.startswith("materialization_"):
            materializations.setdefault(name.partition("_")[2].rpartition("_")[0], []).append(macro)
    while pending:
        node, is_run = pending.pop()
        if node is None or (node.unique_id, is_run) in seen:
            continue
        seen.add((node.unique_id, is_run))
        if isinstance(node, Macro):
            found.macros.add(node.name)
        elif node.package_name != project.name:
            found.names.add(node.name)
            found.files.add(node.file_id)
        else:
            found.names.add(node.name)
            found.files.add(os.path.normpath(node.original_file_path))
            if patch := getattr(node, "patch_path", None):
                found.property_files.add(os.path.normpath(patch.partition("://")[2]))
        if not is_run:
            continue
        if materialized := getattr(getattr(node, "config", None), "materialized", None):
            found.macros.add(f"materialization_{materialized}")
            pending += [(macro, True) for macro in materializations.get(materialized, ())]
        # dbt notes only the calls made while parsing, so those behind `if execute` are found by name.
        pending += [(own_macros.get(name), True) for name in _CALL.findall(getattr(node, "raw_code", ""))]
        depends_on = getattr(node, "depends_on", None)
        pending += [(manifest.macros.get(key), True) for key in getattr(depends_on, "macros", ())]
        for key in getattr(depends_on, "nodes", ()):
            parent = manifest.nodes.get(key) or manifest.sources.get(key)
            pending.append((parent, bool(parent and parent.is_ephemeral_model)))
    return found

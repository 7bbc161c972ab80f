"""Questions about the manifest: which nodes a definition made, and what those nodes use."""

from __future__ import annotations

import graphlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

from dbt.contracts.graph.nodes import GenericTestNode, SingularTestNode
from dbt.parser.partial import special_override_macros

from dbtmagic.engine.node_types import GraphMemberNode, Macro, ManifestNode, ModelNode, SelectedNode
from dbtmagic.engine.state import ProjectState

_CALL = re.compile(r"\b(\w+)\s*\(")
_DESCRIBED_TYPES = {"models": "model", "seeds": "seed", "snapshots": "snapshot", "analyses": "analysis"}
_MACRO_NAMES = {"macro": "{0}", "generic test": "test_{0}", "materialization": "materialization_{0}_{1}"}


class CellDefinition(Protocol):
    """What a cell defines, as far as is needed to find it in the manifest."""

    @property
    def kind(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def package(self) -> str | None: ...
    @property
    def adapter(self) -> str | None: ...


def package_names(project: ProjectState) -> set[str]:
    return set(project.configuration.config.load_dependencies())


def default_schema(project: ProjectState) -> str:
    credentials = project.configuration.config.credentials
    return ".".join(filter(None, (credentials.database, credentials.schema)))


def hooks(node: SelectedNode) -> list[str]:
    config = getattr(node, "config", None)
    return [hook.sql for name in ("pre_hook", "post_hook") for hook in getattr(config, name, ())]


def undefined_in(project: ProjectState, made: Iterable[ManifestNode | Macro]) -> Iterator[str]:
    """What these nodes use and dbt's parser does not insist on: tests, materializations, a test's parents."""
    manifest = project.manifest
    for node in made:
        if about := getattr(node, "test_metadata", None):
            if not manifest.find_macro_by_name(f"test_{about.name}", project.name, about.namespace):
                yield f"the test {about.name}"
        elif isinstance(node, ModelNode) and not node.is_ephemeral_model:
            kind = node.config.materialized
            if not manifest.find_materialization_macro_by_name(project.name, kind, project.adapter_type):
                yield f"the materialization {kind}"
        # dbt disables a test that lacks a parent.
        if isinstance(node, GenericTestNode | SingularTestNode) and not node.config.enabled:
            scope = (project.name, node.package_name)
            for ref in node.refs:
                if not manifest.resolve_ref(node, ref.name, ref.package, ref.version, *scope):
                    yield f"the model {ref.name}"
            for source, table in node.sources:
                if not manifest.resolve_source(source, table, *scope):
                    yield f"the source {source}.{table}"


def can_describe(project: ProjectState, section: str, name: str) -> bool:
    """Whether a YAML entry has something to describe. In other sections, the entry is the thing itself."""
    manifest = project.manifest
    if section == "macros":
        return f"macro.{project.name}.{name}" in manifest.macros
    if not (kind := _DESCRIBED_TYPES.get(section)):
        return True
    disabled = (node for group in manifest.disabled.values() for node in group)
    return any(n.name == name and n.resource_type == kind for n in (*manifest.nodes.values(), *disabled))


def relation_names(project: ProjectState) -> set[tuple[str, str]]:
    """The schema and name of each relation that the project builds, in lower case."""
    built = (node for node in project.manifest.nodes.values() if node.relation_name)
    return {(node.schema.lower(), node.alias.lower()) for node in built}


@dataclass
class Reach:
    """What building some nodes reads: their files, their parents' files, and macros."""

    files: set[str] = field(default_factory=set)
    property_files: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    macros: set[str] = field(default_factory=set)

    def includes(self, definition: CellDefinition, paths: list[str], *, described: bool = True) -> bool:
        """`described` also counts YAML that only describes a node."""
        if pattern := _MACRO_NAMES.get(definition.kind):
            name = pattern.format(definition.name, definition.adapter)
            if definition.kind == "materialization":
                return f"materialization_{definition.name}" in self.macros
            is_override = described and name in special_override_macros
            return is_override or name in self.macros or name.split("__", 1)[-1] in self.macros
        if definition.kind == "snapshot" and definition.name not in self.names:
            return False
        return not (self.files | self.property_files if described else self.files).isdisjoint(paths)


def reach(project: ProjectState, start: Iterable[Any]) -> Reach:
    manifest, found = project.manifest, Reach()
    pending = [(node, True) for node in start]
    seen = set()
    own_macros = manifest.get_macros_by_package().get(project.name, {})
    materializations: dict[str, list[Any]] = {}
    for name, macro in own_macros.items():
        if name.startswith("materialization_"):
            materializations.setdefault(name.partition("_")[2].rpartition("_")[0], []).append(macro)
    while pending:
        node, is_run = pending.pop()
        if node is None or (node.unique_id, is_run) in seen:
            continue
        seen.add((node.unique_id, is_run))
        is_own = node.package_name == project.name
        if node.resource_type == "macro":
            found.macros.add(node.name)
        elif not is_own:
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


def parents(project: ProjectState, node: GraphMemberNode) -> list[ManifestNode]:
    """The nodes whose relations or SQL go into `node`: its parents, and those of ephemeral parents."""
    found: dict[str, ManifestNode] = {}
    pending = list(getattr(node, "depends_on_nodes", ()))
    while pending:
        parent = project.manifest.nodes.get(pending.pop())
        if parent and parent.unique_id not in found:
            found[parent.unique_id] = parent
            if parent.is_ephemeral_model:
                pending += parent.depends_on_nodes
    return list(found.values())


def find_cycle(project: ProjectState, start: Iterable[str] | None = None) -> str:
    """A cycle of refs above `start`, or anywhere, in words; empty if there is none."""
    nodes = project.manifest.nodes
    graph: dict[str, list[str]] = {}
    pending = list(nodes if start is None else start)
    while pending:
        if (key := pending.pop()) in nodes and key not in graph:
            graph[key] = nodes[key].depends_on_nodes
            pending += graph[key]
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return " → ".join(nodes[key].name for key in error.args[1])
    return ""

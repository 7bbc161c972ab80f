"""Questions about the manifest: what its nodes use, and what it lacks."""

from __future__ import annotations

import graphlib
from collections.abc import Iterable, Iterator

from dbt.contracts.graph.nodes import GenericTestNode, SingularTestNode

from dbtmagic.engine.node_types import GraphMemberNode, Macro, ManifestNode, ModelNode, SelectedNode
from dbtmagic.engine.state import ProjectState

_DESCRIBED_TYPES = {"models": "model", "seeds": "seed", "snapshots": "snapshot", "analyses": "analysis"}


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


def inputs_of(project: ProjectState, node: GraphMemberNode) -> list[ManifestNode]:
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

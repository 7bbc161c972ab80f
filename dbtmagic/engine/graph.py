"""The project's graph: nodes by name, their keys, their parents, and where production built them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import networkx
from dbt.adapters.base.relation import BaseRelation
from dbt.contracts.files import SchemaSourceFile
from dbt.contracts.graph.nodes import GenericTestNode
from dbt.contracts.state import PreviousState
from dbt.graph.cli import parse_difference
from dbt.graph.graph import Graph
from dbt.graph.selector import NodeSelector
from dbt_common.events.contextvars import task_contextvars

from dbtmagic.engine.node_types import (
    GraphMemberNode,
    ModelNode,
    RefableNode,
    RelationNode,
    ResultNode,
    SnapshotNode,
    SourceDefinition,
)
from dbtmagic.engine.state import ProjectState
from dbtmagic.errors import UsageError


def relational(project: ProjectState) -> list[RelationNode]:
    """Every model, seed, snapshot and source."""
    manifest = project.manifest
    refable = (node for node in manifest.nodes.values() if isinstance(node, RefableNode))
    return [*refable, *manifest.sources.values()]


def is_relation(value: object) -> bool:
    """Whether a value is one of dbt's relations, as `ref` gives."""
    return isinstance(value, BaseRelation)


def label(node: GraphMemberNode) -> str:
    """`orders`, `orders.v2`, or for a source `shop.orders`."""
    return str(node.search_name)


def named(project: ProjectState, name: str) -> list[RelationNode]:
    """The nodes that a name stands for. As in `ref`, the project's own come first.

    It may have a package, a folder, a version or a file's ending: `shop.orders`, `marts/orders`, `orders.v2`.
    """
    stem = re.sub(r"\.(?:sql|py|csv)$", "", name.replace("\\", "/"), flags=re.I)
    last = stem.rpartition("/")[2]
    suspects = [node for node in relational(project) if node.name in last or last in node.path]
    found = [node for node in suspects if name in _names_of(node)]
    found = found or [node for node in suspects if stem in _paths_of(node)]
    return [node for node in found if node.package_name == project.name] or found


def _names_of(node: RelationNode) -> set[str]:
    own = {label(node), node.name} if getattr(node, "is_latest_version", False) else {label(node)}
    if version := getattr(node, "version", None):
        own.add(f"{node.name}_v{version}")  # As dbt prints it.
    return {*own, *(f"{node.package_name}.{name}" for name in own), node.unique_id, ".".join(node.fqn)}


def _paths_of(node: RelationNode) -> set[str]:
    """Its file's path, with any of the first folders left out, and the same with its name for the file's."""
    if isinstance(node, SourceDefinition):
        return set()
    path = Path(node.original_file_path)
    endings = {label(node), node.name} & _names_of(node)
    if not isinstance(node, SnapshotNode):  # One file can hold several.
        endings.add(path.stem)
    folders = path.parent.parts
    paths = {"/".join([*folders[i:], ending]) for i in range(len(folders) + 1) for ending in endings}
    return paths | {f"{node.package_name}.{each}" for each in paths}


def parent_ids(node: GraphMemberNode) -> list[str]:
    return list(dict.fromkeys(getattr(getattr(node, "depends_on", None), "nodes", ())))


def parents(project: ProjectState, node: GraphMemberNode) -> list[ResultNode]:
    manifest = project.manifest
    return list(filter(None, (manifest.nodes.get(k) or manifest.sources.get(k) for k in parent_ids(node))))


def snapshot_columns(node: RelationNode) -> list[str]:
    """The columns that a snapshot adds to its query, the id of a row's version first."""
    if not isinstance(node, SnapshotNode):
        return []
    added = ["dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to"]
    if node.config.get("hard_deletes") == "new_record":
        added.append("dbt_is_deleted")
    return [getattr(node.config.snapshot_meta_column_names, name) or name for name in added]


def declared_keys(project: ProjectState, node: RelationNode) -> Iterator[list[str]]:
    """What the project says is unique in a node: its `unique_key`, then its unique tests and constraints."""
    if isinstance(node, SnapshotNode):  # Its `unique_key` comes once for each version of a row.
        yield snapshot_columns(node)[:1]
    elif key := node.config.get("unique_key"):
        yield [part.strip() for part in key.split(",")] if isinstance(key, str) else list(key)
    for test in project.manifest.nodes.values():
        if not isinstance(test, GenericTestNode) or test.config.where:
            continue
        about = test.test_metadata
        if (test.attached_node or next(iter(test.depends_on_nodes), None)) != node.unique_id:
            continue
        if about.name == "unique" and about.kwargs.get("column_name"):
            yield [about.kwargs["column_name"]]
        elif about.name == "unique_combination_of_columns":
            yield list(about.kwargs.get("combination_of_columns", ()))
    if primary_key := getattr(node, "primary_key", None):
        yield list(primary_key)


def relation_in_state(project: ProjectState, node: RelationNode, state: Path) -> str:
    """The relation that another run's manifest has for `node`."""
    manifest = _state(project, state).manifest
    if manifest is None:
        raise UsageError(f"There is no manifest.json in {state}.")
    if not (relation := getattr(manifest.nodes.get(node.unique_id), "relation_name", None)):
        raise UsageError(f"The manifest in {state} has no relation for {label(node)}.")
    return str(relation)


@contextmanager
def refreshable(node: ModelNode) -> Iterator[None]:
    """Let `--full-refresh` compile a model whole, which `full_refresh: false` would overrule."""
    configured, node.config.full_refresh = node.config.full_refresh, None
    try:
        yield
    finally:
        node.config.full_refresh = configured


def selected(
    project: ProjectState, selectors: Sequence[str], exclude: Sequence[str], named: str | None
) -> list[str]:
    """The unique ids that selectors choose, or one `named` in selectors.yml. Tests are left out."""
    manifest, config = project.manifest, project.configuration.config
    members: dict[str, GraphMemberNode] = {
        **manifest.nodes,
        **manifest.sources,
        **manifest.exposures,
        **manifest.functions,
    }
    linked = networkx.DiGraph()
    for key, node in members.items():
        if node.resource_type != "test":
            linked.add_node(key)
            linked.add_edges_from((parent, key) for parent in parent_ids(node) if parent in members)
    state = config.args.STATE and _state(project, Path(config.args.STATE))
    spec = config.get_selector(named) if named else parse_difference([*selectors] or None, [*exclude] or None)
    assert not isinstance(spec, bool), "a selector is a selection"
    with task_contextvars(project_root=config.project_root):
        chosen = NodeSelector(Graph(linked), manifest, state, include_empty_nodes=True).get_selected(spec)
    return [key for key in members if key in chosen]


def declared_in(project: ProjectState, paths: list[str]) -> list[str]:
    """The unique ids of the sources, exposures and snapshots in the project's YAML files at `paths`."""
    found = (project.manifest.files.get(f"{project.name}://{path}") for path in paths)
    files = (file for file in found if isinstance(file, SchemaSourceFile))
    return [key for file in files for key in (*file.sources, *file.exposures, *file.snapshots)]


def _state(project: ProjectState, folder: Path) -> PreviousState:
    return PreviousState(folder, project.configuration.own_target, project.root)

"""The project's graph: nodes by name, their keys, their parents, and where production built them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import networkx
from dbt.contracts.state import PreviousState
from dbt.graph import Graph, NodeSelector, parse_difference
from dbt_common.events.contextvars import task_contextvars

from dbtmagic.errors import UsageError

if TYPE_CHECKING:
    from dbtmagic.engine.project import Project


def relational(project: Project) -> list[Any]:
    """Every model, seed, snapshot and source."""
    manifest = project.manifest
    return [*(node for node in manifest.nodes.values() if node.is_refable), *manifest.sources.values()]


def label(node: Any) -> str:
    """`orders`, `orders.v2`, or for a source `shop.orders`."""
    return str(node.search_name)


def named(project: Project, name: str) -> list[Any]:
    """The nodes that `name` or `package.name` stands for. As in `ref`, the project's own come first."""
    found = []
    for node in relational(project):
        own = node.name if getattr(node, "is_latest_version", False) else label(node)
        if name.removeprefix(f"{node.package_name}.") in (own, label(node)) or name == label(node):
            found.append(node)
    return [node for node in found if node.package_name == project.name] or found


def parent_ids(node: Any) -> list[str]:
    return list(dict.fromkeys(getattr(getattr(node, "depends_on", None), "nodes", ())))


def parents(project: Project, node: Any) -> list[Any]:
    manifest = project.manifest
    return list(filter(None, (manifest.nodes.get(k) or manifest.sources.get(k) for k in parent_ids(node))))


def declared_keys(project: Project, node: Any) -> Iterator[list[str]]:
    """What the project says is unique in a node: its `unique_key`, then its unique tests and constraints."""
    if node.resource_type == "snapshot":  # Its `unique_key` comes once for each version of a row.
        yield [node.config.snapshot_meta_column_names.dbt_scd_id or "dbt_scd_id"]
    elif key := node.config.get("unique_key"):
        yield [part.strip() for part in key.split(",")] if isinstance(key, str) else list(key)
    for test in project.manifest.nodes.values():
        about = getattr(test, "test_metadata", None)
        if about is None or test.config.where:
            continue
        if (test.attached_node or next(iter(test.depends_on_nodes), None)) != node.unique_id:
            continue
        if about.name == "unique" and about.kwargs.get("column_name"):
            yield [about.kwargs["column_name"]]
        elif about.name == "unique_combination_of_columns":
            yield list(about.kwargs.get("combination_of_columns", ()))
    if primary_key := getattr(node, "primary_key", None):
        yield list(primary_key)


def relation_in_state(project: Project, node: Any, state: Path) -> str:
    """The relation that another run's manifest has for `node`."""
    manifest = _state(project, state).manifest
    if manifest is None:
        raise UsageError(f"There is no manifest.json in {state}.")
    if not (relation := getattr(manifest.nodes.get(node.unique_id), "relation_name", None)):
        raise UsageError(f"The manifest in {state} has no relation for {label(node)}.")
    return str(relation)


@contextmanager
def refreshable(node: Any) -> Iterator[None]:
    """Let `--full-refresh` compile a model whole, which `full_refresh: false` would overrule."""
    configured, node.config.full_refresh = node.config.full_refresh, None
    try:
        yield
    finally:
        node.config.full_refresh = configured


def selected(project: Project, selectors: Sequence[str], exclude: Sequence[str]) -> list[str]:
    """The unique ids that dbt's selectors choose. Tests are left out of the graph, which halves the time."""
    manifest, config = project.manifest, project.configuration.config
    members = {**manifest.nodes, **manifest.sources, **manifest.exposures, **manifest.functions}
    linked = networkx.DiGraph()
    for key, node in members.items():
        if node.resource_type != "test":
            linked.add_node(key)
            linked.add_edges_from((parent, key) for parent in parent_ids(node) if parent in members)
    state = config.args.STATE and _state(project, Path(config.args.STATE))
    spec = parse_difference(list(selectors) or None, list(exclude) or None)
    with task_contextvars(project_root=config.project_root):
        chosen = NodeSelector(Graph(linked), manifest, state, include_empty_nodes=True).get_selected(spec)
    return [key for key in members if key in chosen]


def declared_in(project: Project, paths: list[str]) -> list[str]:
    """The unique ids of the sources, exposures and snapshots in the project's YAML files at `paths`."""
    files = (project.manifest.files.get(f"{project.name}://{path}") for path in paths)
    return [key for file in files if file for key in (*file.sources, *file.exposures, *file.snapshots)]


def _state(project: Project, folder: Path) -> Any:
    return PreviousState(folder, project.configuration.own_target, project.root)

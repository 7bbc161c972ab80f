"""From a name as the user types it to the definitions and files that it stands for."""

from __future__ import annotations

from dataclasses import replace
from pathlib import PurePath

from dbtmagic.core.definitions.definition import KINDS, Definition
from dbtmagic.core.definitions.store import Definitions
from dbtmagic.engine import graph, nodes
from dbtmagic.engine.node_types import RelationNode, SnapshotNode
from dbtmagic.engine.project import Project
from dbtmagic.errors import UsageError
from dbtmagic.wording import did_you_mean


def is_of_kind(kind: str, wanted: str) -> bool:
    """`wanted` is what stands before the colon of `kind:name`, if anything."""
    return wanted in ("", kind, KINDS[kind].tag)


def refuse_ambiguous(name: str, choices: set[str]) -> None:
    if len(choices) > 1:
        raise UsageError(f"{name!r} names more than one thing.", f"Write {' or '.join(sorted(choices))}.")


def exact_name(definition: Definition) -> str:
    """A name that stands for this definition alone, or for a materialization's several."""
    name = definition.full_name if definition.package or definition.kind == "yaml" else definition.name
    return f"{KINDS[definition.kind].tag or definition.kind}:{name}"


def definitions_named(project: Project, store: Definitions, typed: str) -> list[Definition]:
    """The definitions that `name`, `folder/name`, `name.v2`, `package.name` or `kind:name` means."""
    wanted, _, name = typed.rpartition(":")
    candidates = [definition for definition in store if is_of_kind(definition.kind, wanted)]
    by_name = [d for d in candidates if name == d.full_name or (name == d.name and not d.package)]
    if by_name or not candidates:
        return by_name
    if project.has_manifest:
        files = {file_of(project, node) for node in _file_nodes(project, name)}
        snapshots = {node.name for node in graph.named(project, name) if isinstance(node, SnapshotNode)}
        own = name.removeprefix(f"{project.name}.")
        by_name = [
            d
            for d in candidates
            if (d.kind, d.package, d.name) in files
            or (d.kind == "snapshot" and d.name in snapshots)
            or (not d.package and own in (d.name, *_paths_of(store, d)))
        ]
    return by_name or [definition for definition in candidates if name == definition.name]


def file_of(project: Project, node: RelationNode) -> tuple[str, str, str]:
    """The kind, package and name of the definition that would shadow a model's or seed's file."""
    package = "" if node.package_name == project.name else node.package_name
    return str(node.resource_type), package, PurePath(node.original_file_path).stem


def in_package(project: Project, definition: Definition, package: str | None) -> Definition:
    if not package or package == project.name:
        return definition
    if package not in (known := nodes.package_names(project)):
        raise UsageError(f"There is no package named {package!r}.", did_you_mean(package, known))
    return replace(definition, package=package, folder="")


def as_shadow(project: Project, store: Definitions, model: Definition) -> Definition:
    """A model cell named `orders.v2` or `package.orders` defines that model's file, not a new one."""
    if model.folder or store.layout.file_named("model", model.name):
        return model
    for node in _file_nodes(project, model.name):
        kind, package, name = file_of(project, node)
        is_named = model.name.startswith(f"{node.package_name}.")
        # A bare name that only a package has makes a model of the root project, as a file would.
        if kind == "model" and (is_named or not package):
            return replace(model, name=name, package=package)
    return model


def _file_nodes(project: Project, name: str) -> list[RelationNode]:
    return [node for node in graph.named(project, name) if node.resource_type in ("model", "seed")]


def _paths_of(store: Definitions, definition: Definition) -> list[str]:
    """`models/marts/orders` and `marts/orders`, with and without the suffix."""
    home = store.layout.homes.get(definition.key)
    if not home or not home.paths or KINDS[definition.kind].tag or definition.kind == "yaml":
        return []
    path = PurePath(home.paths[0])
    return ["/".join(each.parts[start:]) for each in (path, path.with_suffix("")) for start in (0, 1)]

"""The graph of a selection."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from dbtmagic.core.definitions.usage import defined_by
from dbtmagic.core.workspace import Workspace
from dbtmagic.engine import graph, nodes
from dbtmagic.engine.node_types import GraphMemberNode, ModelNode
from dbtmagic.engine.project import Project
from dbtmagic.errors import UsageError
from dbtmagic.explore.displayable import Displayable
from dbtmagic.wording import did_you_mean

_DRAWN_TYPES = ("model", "seed", "snapshot", "source", "exposure")
_GRAPH_OPERATORS = re.compile(r"^(?:@|\d*\+)|\+\d*$")


@dataclass(frozen=True)
class Node:
    """A node of the project, or one of its columns."""

    name: str
    kind: str
    """A model's materialization, or `seed`, `snapshot`, `source` or `exposure`."""
    path: str = ""
    session: bool = False
    expression: str = ""
    """In the lineage of a column, how it is worked out."""
    note: str = ""
    """In the lineage of a column, why it cannot be followed further."""


@dataclass(repr=False, eq=False)
class Lineage(Displayable):
    """Nodes, or columns, and which reads which. `nodes` and `edges` have them as DataFrames."""

    title: str
    members: dict[str, Node]
    """By unique id."""
    links: list[tuple[str, str]]
    """Parent and child. They may reach into `neighbours`."""
    focus: list[str] = field(default_factory=list)
    """What was asked for by name, or else what the session defined. A large picture centres on these."""
    neighbours: dict[str, Node] = field(default_factory=dict)
    """Parents and children outside the selection, which are drawn faintly around a small one."""
    of_column: bool = False

    @cached_property
    def nodes(self) -> pd.DataFrame:
        columns = ["name", "kind", "path", "session"]
        if self.of_column:
            columns += ["expression", "note"]
        frame = pd.DataFrame([vars(node) for node in self.members.values()], columns=columns)
        return frame.assign(unique_id=list(self.members))

    @cached_property
    def edges(self) -> pd.DataFrame:
        members = self.members
        named = [(members[p].name, members[c].name) for p, c in self.links if p in members and c in members]
        return pd.DataFrame(named, columns=["parent", "child"], dtype="str")


def select(
    workspace: Workspace,
    project: Project,
    selectors: Sequence[str],
    exclude: Sequence[str],
    named: str | None,
) -> Lineage:
    manifest = project.manifest
    everything: dict[str, GraphMemberNode] = {**manifest.nodes, **manifest.sources, **manifest.exposures}
    drawable = {key: node for key, node in everything.items() if node.resource_type in _DRAWN_TYPES}
    chosen = list(drawable)
    if selectors or exclude or named:
        chosen = [key for key in graph.selected(project, selectors, exclude, named) if key in drawable]
    words = [_GRAPH_OPERATORS.sub("", word) for each in selectors for word in re.split(r"[\s,]+", each)]
    title = " ".join(selectors) or named or project.name
    if not chosen:
        hint = did_you_mean(words[0], map(graph.label, drawable.values())) if words else ""
        raise UsageError(f"{title!r} selects no model, seed, snapshot or source.", hint)
    defined = defined_in_session(workspace, project)
    members = {key: node_of(drawable[key], defined) for key in chosen}
    links = [
        (parent, key)
        for key, node in drawable.items()
        for parent in graph.parent_ids(node)
        if parent in drawable and (parent in members or key in members)
    ]
    if cycle := nodes.find_cycle(project):
        raise UsageError(f"These models depend on each other in a circle: {cycle}")
    names = {word.rpartition(":")[2] for word in words}
    focus = [key for key in chosen if not names.isdisjoint((drawable[key].name, members[key].name))]
    outside = {end: node_of(drawable[end], defined) for link in links for end in link if end not in members}
    return Lineage(title, members, links, focus or [key for key in chosen if key in defined], outside)


def defined_in_session(workspace: Workspace, project: Project) -> set[str]:
    store, defined = workspace.definitions, set[str]()
    for definition in store:
        paths = store.layout.homes[definition.key].paths[:1]
        if definition.kind in _DRAWN_TYPES:
            defined.update(node.unique_id for node in defined_by(project, definition, paths))
        elif definition.kind == "yaml":
            defined.update(graph.declared_in(project, paths))
    return defined


def node_of(node: GraphMemberNode, defined: set[str]) -> Node:
    kind = node.config.materialized if isinstance(node, ModelNode) else node.resource_type
    return Node(graph.label(node), str(kind), node.original_file_path, node.unique_id in defined)

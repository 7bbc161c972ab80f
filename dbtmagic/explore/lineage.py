"""The graph of a selection, and how a large one is folded to fit a picture."""

from __future__ import annotations

import itertools
import math
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import networkx
import pandas as pd

from dbtmagic.core.definitions.usage import defined_by
from dbtmagic.core.workspace import Workspace
from dbtmagic.display.graph import Box
from dbtmagic.display.view import View
from dbtmagic.display.viewed import Viewed
from dbtmagic.engine import graph, nodes
from dbtmagic.engine.project import Project
from dbtmagic.errors import UsageError
from dbtmagic.wording import count, did_you_mean, listing

MOST_BOXES = 48
_NEAREST = 30
"""How many nodes keep a box of their own in a graph that is folded."""
_MOST_FOLDS = 12
_DRAWN_TYPES = ("model", "seed", "snapshot", "source", "exposure")
_GRAPH_OPERATORS = re.compile(r"^(?:@|\d*\+)|\+\d*$")


@dataclass(frozen=True)
class Node:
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
class Lineage(Viewed):
    title: str
    members: dict[str, Node]
    """By unique id."""
    links: list[tuple[str, str]]
    """Parent and child. They may reach into `neighbours`."""
    focus: list[str] = field(default_factory=list)
    """What was asked for by name, or else what the session defined. Folding spares what is near these."""
    neighbours: dict[str, Node] = field(default_factory=dict)
    """Parents and children outside the selection, which are drawn faintly around a small one."""
    of_column: bool = False

    @cached_property
    def nodes(self) -> pd.DataFrame:
        columns = ["name", "kind", "path", "session", *["expression", "note"] * self.of_column]
        frame = pd.DataFrame([vars(node) for node in self.members.values()], columns=columns)
        return frame.assign(unique_id=list(self.members))

    @cached_property
    def edges(self) -> pd.DataFrame:
        members = self.members
        named = [(members[p].name, members[c].name) for p, c in self.links if p in members and c in members]
        return pd.DataFrame(named, columns=["parent", "child"], dtype="str")

    def view(self) -> View:
        from dbtmagic.display.lineage import lineage_view

        return lineage_view(self)

    def boxes(self, room: float = 1) -> tuple[dict[str, Box], list[tuple[str, str]]]:
        """What to draw, in a share of the usual room."""
        nearest = int(_NEAREST * room)
        is_small = len(self.members) <= nearest
        shown = self.members | self.neighbours if is_small else self.members
        whole = networkx.DiGraph()
        whole.add_nodes_from(shown)
        whole.add_edges_from(link for link in self.links if link[0] in shown and link[1] in shown)
        if len(shown) <= MOST_BOXES * room:
            return {key: self._box(key, node) for key, node in shown.items()}, list(whole.edges)
        layers = networkx.bfs_layers(whole.to_undirected(as_view=True), self.focus)
        near = shown if is_small else itertools.chain.from_iterable(layers)
        boxes = {key: self._box(key, shown[key]) for key in itertools.islice(near, nearest)}
        home = dict(zip(boxes, boxes, strict=True))
        for number, (box, keys) in enumerate(self._folds(whole, shown, set(boxes))):
            boxes[f"fold {number}"] = box
            home.update(dict.fromkeys(keys, f"fold {number}"))
        links = dict.fromkeys((home[p], home[c]) for p, c in whole.edges if home[p] != home[c])
        return boxes, _untangled(boxes, list(links))

    def _box(self, key: str, node: Node) -> Box:
        detail = node.note or node.expression or node.kind
        return Box(
            node.name,
            " · ".join(["session"] * node.session + [detail]),
            "\n".join(filter(None, (node.name, node.path, node.expression, node.note))),
            "stuck" if node.note else "session" if node.session else node.kind,
            is_focus=key in self.focus,
            is_faint=key not in self.members,
        )

    def _folds(self, whole: Any, shown: dict[str, Node], kept: set[str]) -> list[tuple[Box, list[str]]]:
        """The rest, by its side of the focus and by folder, from the sources onward."""
        depth = {key: n for n, layer in enumerate(networkx.topological_generations(whole)) for key in layer}
        upstream, downstream = (
            set(itertools.chain.from_iterable(networkx.bfs_layers(direction, self.focus)))
            for direction in (whole.reverse(copy=False), whole)
        )
        sides: dict[str, dict[str, list[str]]] = {"upstream": {}, "": {}, "downstream": {}}
        for key, node in shown.items():
            if key not in kept:
                side = "upstream" if key in upstream else "downstream" if key in downstream else ""
                folder = "sources" if node.kind == "source" else os.path.dirname(node.path)
                sides[side].setdefault(folder, []).append(key)
        folds = []
        for side, folders in sides.items():
            room = _MOST_FOLDS // 4 if kept else _MOST_FOLDS
            groups = _fewer(folders, room)
            ordered = sorted(
                groups, key=lambda name: sum(map(depth.__getitem__, groups[name])) / len(groups[name])
            )
            size = len(ordered) if kept and len(ordered) > room else math.ceil(len(ordered) / room) or 1
            for names in (ordered[start : start + size] for start in range(0, len(ordered), size)):
                keys = [key for name in names for key in groups[name]]
                folds.append((self._fold(names, {key: shown[key] for key in keys}, side), keys))
        return folds

    def _fold(self, folders: list[str], keys: dict[str, Node], side: str) -> Box:
        inside = keys.values()
        defined = sum(node.session for node in inside)
        where = folders[0] + (f" and {len(folders) - 1:,} more" if folders[1:] else "")
        return Box(
            f"{len(keys):,} {side or 'more'}" if self.focus else where,
            (where if self.focus else count(len(keys), "node")) + f" · {defined} session" * bool(defined),
            f"{listing(folders)}\n{listing([node.name for node in inside], 20)}",
            "fold",
            is_faint=self.members.keys().isdisjoint(keys),
            holds=len(keys),
        )


def _fewer(folders: dict[str, list[str]], most: int) -> dict[str, list[str]]:
    """Subfolders merged into their parents until few enough are left, but never all into `models`."""
    for levels in range(max((name.count(os.sep) for name in folders), default=0), 1, -1):
        if len(folders) <= most:
            break
        merged: dict[str, list[str]] = defaultdict(list)
        for name, keys in folders.items():
            merged[os.sep.join(name.split(os.sep)[:levels])] += keys
        folders = merged
    return folders


def _untangled(boxes: dict[str, Box], links: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Folds can feed each other both ways, and nearly all feed nearly all. Keep the lines that say most."""
    order = {key: place for place, key in enumerate(boxes)}
    drawn = networkx.DiGraph()
    drawn.add_nodes_from(boxes)

    def rank(link: tuple[str, str]) -> tuple[int, bool]:
        return sum(bool(boxes[end].holds) for end in link), order[link[0]] > order[link[1]]

    for parent, child in sorted(links, key=rank):
        if not networkx.has_path(drawn, child, parent):
            drawn.add_edge(parent, child)
    needed = networkx.transitive_reduction(drawn)
    return [link for link in drawn.edges if needed.has_edge(*link) or not rank(link)[0]]


def select(
    workspace: Workspace,
    project: Project,
    selectors: Sequence[str],
    exclude: Sequence[str],
    named: str | None,
) -> Lineage:
    manifest = project.manifest
    everything = {**manifest.nodes, **manifest.sources, **manifest.exposures}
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


def node_of(node: Any, defined: set[str]) -> Node:
    kind = node.config.materialized if node.resource_type == "model" else node.resource_type
    return Node(graph.label(node), str(kind), node.original_file_path, node.unique_id in defined)

"""The boxes of a lineage's picture. In a large graph, far nodes are folded into a box for each folder."""

from __future__ import annotations

import itertools
import math
import os
from collections import defaultdict

import networkx

from dbtmagic.display.graph import Box
from dbtmagic.explore.lineage import Lineage, Node
from dbtmagic.wording import count, listing

MOST_BOXES = 48
_NEAREST = 30
"""How many nodes keep a box of their own in a graph that is folded."""
_MOST_FOLDS = 12


def boxes_of(lineage: Lineage, scale: float = 1) -> tuple[dict[str, Box], list[tuple[str, str]]]:
    """The boxes to draw and the lines between them. `scale` shrinks the limits on their number."""
    nearest = int(_NEAREST * scale)
    is_small = len(lineage.members) <= nearest
    shown = lineage.members | lineage.neighbours if is_small else lineage.members
    whole = networkx.DiGraph()
    whole.add_nodes_from(shown)
    whole.add_edges_from(link for link in lineage.links if link[0] in shown and link[1] in shown)
    if len(shown) <= MOST_BOXES * scale:
        return {key: _box(lineage, key, node) for key, node in shown.items()}, list(whole.edges)
    layers = networkx.bfs_layers(whole.to_undirected(as_view=True), lineage.focus)
    near = shown if is_small else itertools.chain.from_iterable(layers)
    boxes = {key: _box(lineage, key, shown[key]) for key in itertools.islice(near, nearest)}
    box_of = dict(zip(boxes, boxes, strict=True))
    for number, (box, keys) in enumerate(_folds(lineage, whole, shown, set(boxes))):
        boxes[f"fold {number}"] = box
        box_of.update(dict.fromkeys(keys, f"fold {number}"))
    links = dict.fromkeys((box_of[p], box_of[c]) for p, c in whole.edges if box_of[p] != box_of[c])
    return boxes, _main_links(boxes, list(links))


def _box(lineage: Lineage, key: str, node: Node) -> Box:
    detail = node.note or node.expression or node.kind
    return Box(
        node.name,
        f"session · {detail}" if node.session else detail,
        "\n".join(filter(None, (node.name, node.path, node.expression, node.note))),
        "unfollowed" if node.note else "session" if node.session else node.kind,
        is_focus=key in lineage.focus,
        is_faint=key not in lineage.members,
    )


def _folds(
    lineage: Lineage, whole: networkx.DiGraph, shown: dict[str, Node], kept: set[str]
) -> list[tuple[Box, list[str]]]:
    """The rest, by its side of the focus and by folder, from the sources onward."""
    depth = {key: n for n, layer in enumerate(networkx.topological_generations(whole)) for key in layer}
    upstream, downstream = (
        set(itertools.chain.from_iterable(networkx.bfs_layers(direction, lineage.focus)))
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
        most = _MOST_FOLDS // 4 if kept else _MOST_FOLDS
        groups = _merged_folders(folders, most)
        ordered = sorted(
            groups, key=lambda name: sum(map(depth.__getitem__, groups[name])) / len(groups[name])
        )
        size = len(ordered) if kept and len(ordered) > most else math.ceil(len(ordered) / most) or 1
        for names in (ordered[start : start + size] for start in range(0, len(ordered), size)):
            keys = [key for name in names for key in groups[name]]
            folds.append((_fold(lineage, names, {key: shown[key] for key in keys}, side), keys))
    return folds


def _fold(lineage: Lineage, folders: list[str], keys: dict[str, Node], side: str) -> Box:
    inside = keys.values()
    defined = sum(node.session for node in inside)
    where = folders[0] + (f" and {len(folders) - 1:,} more" if folders[1:] else "")
    detail = where if lineage.focus else count(len(keys), "node")
    return Box(
        f"{len(keys):,} {side or 'more'}" if lineage.focus else where,
        f"{detail} · {defined} session" if defined else detail,
        f"{listing(folders)}\n{listing([node.name for node in inside], 20)}",
        "fold",
        is_faint=lineage.members.keys().isdisjoint(keys),
        folded_nodes=len(keys),
    )


def _merged_folders(folders: dict[str, list[str]], most: int) -> dict[str, list[str]]:
    """Subfolders merged into their parents until few enough are left, but never all into `models`."""
    for levels in range(max((name.count(os.sep) for name in folders), default=0), 1, -1):
        if len(folders) <= most:
            break
        merged: dict[str, list[str]] = defaultdict(list)
        for name, keys in folders.items():
            merged[os.sep.join(name.split(os.sep)[:levels])] += keys
        folders = merged
    return folders


def _main_links(boxes: dict[str, Box], links: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """The links without cycles, and without those of folds that a longer path implies."""
    order = {key: place for place, key in enumerate(boxes)}
    drawn = networkx.DiGraph()
    drawn.add_nodes_from(boxes)

    def rank(link: tuple[str, str]) -> tuple[int, bool]:
        return sum(bool(boxes[end].folded_nodes) for end in link), order[link[0]] > order[link[1]]

    for parent, child in sorted(links, key=rank):
        if not networkx.has_path(drawn, child, parent):
            drawn.add_edge(parent, child)
    needed = networkx.transitive_reduction(drawn)
    return [link for link in drawn.edges if needed.has_edge(*link) or not rank(link)[0]]

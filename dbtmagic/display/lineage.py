"""The view of a lineage: a picture, and the same graph as a list."""

from __future__ import annotations

from collections import defaultdict

from dbtmagic.display.folding import boxes_of
from dbtmagic.display.graph import Box, columns_of, picture
from dbtmagic.display.view import (
    View,
    ViewOptions,
    caption,
    code,
    within_size_limit,
)
from dbtmagic.explore.lineage import Lineage
from dbtmagic.wording import count, cut, listing

_MOST_NOTES = 10


def lineage_view(lineage: Lineage, options: ViewOptions) -> View:
    return within_size_limit(lambda scale: _draw(lineage, scale))


def _draw(lineage: Lineage, scale: float) -> View:
    boxes, links = boxes_of(lineage, scale)
    members = lineage.members.values()
    folded = sum(box.folded_nodes for box in boxes.values() if not box.is_faint)
    defined = sum(node.session for node in members)
    faint = sum(box.folded_nodes or 1 for box in boxes.values() if box.is_faint)
    notes = [f"{node.name}: {cut(node.note, 300)}" for node in members if node.note]
    listed = _listing(boxes, links)
    return View.joined(
        View(listed, picture(boxes, links, code(listed, len(listed)).html)),
        caption(
            cut(lineage.title, 200),
            count(len(members), "column" if lineage.of_column else "node"),
            f"{defined:,} defined in the session" if defined else "",
            f"{count(faint, 'neighbour')} outside the selection" if faint else "",
            f"{folded:,} folded, with only their main lines; all are in .nodes and .edges" if folded else "",
        ),
        *map(caption, notes[:_MOST_NOTES]),
    )


def _listing(boxes: dict[str, Box], links: list[tuple[str, str]]) -> str:
    parents = defaultdict(list)
    for parent, child in links:
        parents[child].append(cut(boxes[parent].title, 80))
    column = columns_of(list(boxes), links)
    lines = []
    for key, box in sorted(boxes.items(), key=lambda item: column[item[0]]):
        detail = cut(box.detail, 200) + (", not selected" if box.is_faint else "")
        reads = f" ← {listing(parents[key])}" if parents[key] else ""
        lines.append(f"{cut(box.title, 80)} [{detail}]{reads}")
    return "\n".join(lines)

"""The view of a lineage: a picture, and the same graph as a list."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING

from dbtmagic.display.graph import Box, columns_of, picture
from dbtmagic.display.view import View, caption, code
from dbtmagic.display.viewed import fitted
from dbtmagic.wording import count, cut, listing

if TYPE_CHECKING:
    from dbtmagic.explore.lineage import Lineage

_MOST_NOTES = 10


def lineage_view(lineage: Lineage) -> View:
    return fitted(lambda room: _draw(lineage, room))


def _draw(lineage: Lineage, room: float) -> View:
    boxes, links = lineage.boxes(room)
    members = lineage.members.values()
    held = sum(box.holds for box in boxes.values() if not box.is_faint)
    defined = sum(node.session for node in members)
    faint = sum(box.holds or 1 for box in boxes.values() if box.is_faint)
    notes = [f"{node.name}: {cut(node.note, 300)}" for node in members if node.note]
    listed = _listing(boxes, links)
    return View.joined(
        View(listed, picture(boxes, links, code(listed, len(listed)).html)),
        caption(
            cut(lineage.title, 200),
            count(len(members), "column" if lineage.of_column else "node"),
            f"{defined:,} defined in the session" * bool(defined),
            f"{count(faint, 'neighbour')} outside the selection" * bool(faint),
            f"{held:,} folded, with only their main lines; all are in .nodes and .edges" * bool(held),
        ),
        *map(caption, notes[:_MOST_NOTES]),
    )


def _listing(boxes: dict[str, Box], links: list[tuple[str, str]]) -> str:
    parents = defaultdict(list)
    for parent, child in links:
        parents[child].append(cut(boxes[parent].title, 80))
    column = columns_of(list(boxes), links)
    return "\n".join(
        f"{cut(box.title, 80)} [{cut(box.detail, 200)}{', not selected' * box.is_faint}]"
        + f" ← {listing(parents[key])}" * bool(parents[key])
        for key, box in sorted(boxes.items(), key=lambda item: column[item[0]])
    )

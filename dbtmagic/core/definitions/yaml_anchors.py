"""Keeps each alias's meaning when parts of a cell and a file are put together in one text."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import chain, count

from dbtmagic.core.definitions.yaml_tree import Edit, Node, apply_edits, compose, one_line

_FROM_CELL = "--from-cell"


def anchor_values(root: Node | None) -> dict[str, object]:
    return {node.anchor: node.value for node in root.walk() if node.anchor} if root else {}


def with_marked_anchors(cell: Node) -> str:
    """A cell's text with names for its anchors that no file has. `mend_aliases` gives the old ones back."""
    named = ((node, node.anchor or node.alias) for node in cell.walk())
    return apply_edits(cell.source, (_renamed(node, name + _FROM_CELL) for node, name in named if name))


def mend_aliases(text: str, meanings: Mapping[str, object]) -> str:
    """Write out the value of each alias whose anchor is missing, comes later, or has been changed."""
    root = compose(text, meanings) if meanings else None
    if root is None:
        return text
    own_names = {name for name in anchor_values(root) if not name.endswith(_FROM_CELL)}
    defined: dict[str, object] = {}
    new_names: dict[str, str] = {}
    edits: list[Edit] = []

    def define(name: str, value: object, *, keeps_name: bool) -> str:
        plain = name.removesuffix(_FROM_CELL)
        taken = defined.keys() | (own_names - {plain} if keeps_name else own_names)
        free = next(n for n in chain([plain], (f"{plain}_{i}" for i in count(2))) if n not in taken)
        defined[free], new_names[name] = value, free
        return free

    def visit(node: Node) -> None:
        if name := node.alias or node.anchor:
            candidates = (new_names.get(name, ""), name.removesuffix(_FROM_CELL))
            equal = next((n for n in candidates if n in defined and defined[n] == node.value), None)
            if equal and not node.is_block:
                edits.append(Edit(node.start, node.end, f"*{equal}"))
                return
            free = define(name, node.value, keeps_name=node.anchor in own_names)
            written_out = Edit(node.start, node.end, f"&{free} {one_line(node.value)}")
            edits.append(written_out if node.alias else _renamed(node, free))
        for child in node.children:
            visit(child)

    visit(root)
    return apply_edits(text, edits)


def _renamed(node: Node, name: str) -> Edit:
    written = f"*{node.alias}" if node.alias else f"&{node.anchor}"
    start = node.source.index(written, node.start)
    return Edit(start + 1, start + len(written), name)

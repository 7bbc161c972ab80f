"""A graph as boxes in columns, parents to the left.

The boxes are HTML and only the lines are SVG, so that the names stay where a page strips SVG.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from dataclasses import dataclass

import networkx
from markupsafe import Markup

from dbtmagic.display.html import BREAK, element, style_sheet
from dbtmagic.display.view import (
    AMBER,
    BLUE,
    GREEN,
    GREY,
    RED,
)
from dbtmagic.wording import cut

_COLOURS = {
    "source": GREEN,
    "seed": GREEN,
    "session": AMBER,
    "unfollowed": RED,
    "fold": GREY,
    "exposure": GREY,
}
_HEIGHT, _ROW_GAP, _COLUMN_GAP, _LANE = 38, 10, 36, 2
_LONGEST_TITLE, _LONGEST_DETAIL = 36, 44
_SWEEPS = 4
_STYLE = (
    ".dbtmagic-graph>div{box-sizing:border-box;padding:2px 6px;border-radius:4px}"
    ".dbtmagic-graph small{font-size:10px;opacity:.8}"
    ".dbtmagic-graph path{fill:none;stroke:currentColor;opacity:.4}"
    ".dbtmagic-graph:has(>div:hover) path{opacity:.15}"
    ".dbtmagic-without-lines{display:none}"
)
# Of fixed width, so that the size of a box is known here.
_TEXT = "font-family:monospace;font-size:12px;line-height:16px;white-space:nowrap;text-align:left"


@dataclass(frozen=True)
class Box:
    """A node of the picture, or a fold: one box that stands for many nodes."""

    title: str
    detail: str
    tooltip: str
    kind: str
    is_focus: bool = False
    is_faint: bool = False
    folded_nodes: int = 0


def columns_of(keys: list[str], links: list[tuple[str, str]]) -> dict[str, int]:
    """Each box comes after its parents, and one with no parents just before its first child."""
    graph = networkx.DiGraph()
    graph.add_nodes_from(keys)
    graph.add_edges_from(links)
    column = {key: n for n, layer in enumerate(networkx.topological_generations(graph)) for key in layer}
    for key in reversed(list(column)):
        if graph.out_degree(key) > graph.in_degree(key):
            column[key] = min(column[child] for child in graph.successors(key)) - 1
    return column


def picture(boxes: dict[str, Box], links: list[tuple[str, str]], fallback: Markup) -> Markup:
    """`fallback` shows only where the page strips styles and SVG."""
    column = columns_of(list(boxes), links)
    # A line that passes a column takes a lane in it, so that it runs through no box. Siblings share lanes.
    routes = [
        [parent, *(f"{parent} lane {n}" for n in range(column[parent] + 1, column[child])), child]
        for parent, child in links
    ]
    for route in routes:
        column.update((lane, column[route[0]] + step) for step, lane in enumerate(route[1:-1], 1))
    layers: list[list[str]] = [[] for _ in range(max(column.values()) + 1)]
    for key, index in column.items():
        layers[index].append(key)
    middle = _arranged(layers, routes, {key: _HEIGHT if key in boxes else _LANE for key in column})
    widths = [max((_width(boxes[key]) for key in layer if key in boxes), default=0) for layer in layers]
    lefts = [0, *itertools.accumulate(width + _COLUMN_GAP for width in widths)]
    number = {key: index for index, key in enumerate(boxes)}
    paths = []
    for route in routes:
        steps = [f"M{lefts[column[route[0]] + 1] - _COLUMN_GAP} {middle[route[0]]}"]
        for start, end in itertools.pairwise(route):
            rise, half = middle[end] - middle[start], _COLUMN_GAP // 2
            steps.append(f"c{half} 0 {half} {rise} {_COLUMN_GAP} {rise}")
            steps.append("m-4-3l4 3-4 3" if end in boxes else f"h{widths[column[end]]}")
        paths.append(element("path", class_=f"e{number[route[0]]} e{number[route[-1]]}", d="".join(steps)))
    width, height = lefts[-1] - _COLUMN_GAP, max(middle.values()) + _HEIGHT // 2 + 4
    drawn = [
        _box(box, number[key], lefts[column[key]], middle[key] - _HEIGHT // 2, widths[column[key]])
        for key, box in sorted(boxes.items(), key=lambda item: (column[item[0]], middle[item[0]]))
    ]
    hovered = ",".join(f".dbtmagic-graph:has(>.b{index}:hover) .e{index}" for index in number.values())
    lines = element("svg", *paths, width=width, height=height, style="display:block;max-width:none")
    style = f"position:relative;width:{width}px;height:{height}px;{_TEXT}"
    return (
        style_sheet(f"{_STYLE}{hovered}{{opacity:1;stroke-width:2}}")
        + element(
            "div", element("div", lines, *drawn, class_="dbtmagic-graph", style=style), style="overflow:auto"
        )
        + element("div", fallback, class_="dbtmagic-without-lines")
    )


def _arranged(layers: list[list[str]], routes: list[list[str]], heights: dict[str, int]) -> dict[str, int]:
    """The vertical middle of each box and lane: near its neighbours', which leaves few lines crossing."""
    before, after = defaultdict(set), defaultdict(set)
    for start, end in itertools.chain.from_iterable(map(itertools.pairwise, routes)):
        before[end].add(start)
        after[start].add(end)
    middle = dict.fromkeys(heights, 0.0)
    for sweep in range(2 * _SWEEPS + 1):
        neighbours = after if sweep % 2 else before
        for layer in reversed(layers) if sweep % 2 else layers:
            wanted = {
                key: sum(middle[other] for other in near) / len(near)
                if (near := neighbours[key])
                else middle[key]
                for key in layer
            }
            layer.sort(key=wanted.__getitem__)
            bottom = float("-inf")
            for key in layer:
                middle[key] = max(wanted[key], bottom + heights[key] / 2)
                bottom = middle[key] + heights[key] / 2 + (_ROW_GAP if heights[key] == _HEIGHT else 4)
            pushed = sum(middle[key] - wanted[key] for key in layer) / (len(layer) or 1)
            middle.update((key, middle[key] - pushed) for key in layer)
    top = min(middle[key] - heights[key] / 2 for key in middle)
    return {key: round(value - top) for key, value in middle.items()}


def _width(box: Box) -> int:
    return (
        round(max(min(len(box.title), _LONGEST_TITLE) * 7.3, min(len(box.detail), _LONGEST_DETAIL) * 6.1))
        + 16
    )


def _box(box: Box, number: int, left: int, top: int, width: int) -> Markup:
    colour = _COLOURS.get(box.kind, BLUE)
    line = "dashed" if box.kind in ("ephemeral", "fold") else "solid"
    style = (
        f"position:absolute;left:{left}px;top:{top}px;width:{width}px;height:{_HEIGHT}px;"
        f"border:{1 + box.is_focus}px {line} {colour};background:{colour}{'44' if box.is_focus else '1a'}"
    )
    if box.is_faint:
        style += ";opacity:.55"
    label = (cut(box.title, _LONGEST_TITLE), BREAK, element("small", cut(box.detail, _LONGEST_DETAIL)))
    return element("div", *label, class_=f"b{number}", style=style, title=cut(box.tooltip, 400))

"""What the views of traces, profiles, diffs and graphs share."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from html import escape
from typing import Any

from dbtmagic.display import values
from dbtmagic.display.view import View
from dbtmagic.wording import cut

# Middle tones, which read on white and on black.
GREEN, RED, BLUE, AMBER, GREY = "#2e9e4f", "#e0505f", "#3b8fd9", "#c98a12", "#888888"
_MOST_BYTES = 64_000
"""Leaves room for a result beside the view, under 100 kB in all."""
_LEAST_ROOM = 0.01


class Viewed(ABC):
    """A value that shows as its own view, in a notebook and in a terminal."""

    @abstractmethod
    def view(self) -> View: ...

    def __repr__(self) -> str:
        return self.view().text

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return self.view().bundle()


def fitted(draw: Callable[[float], View]) -> View:
    """The fullest view that is small enough to save. `draw` takes the share of its usual limits to use."""
    room = 1.0
    while len(json.dumps((view := draw(room)).bundle())) > _MOST_BYTES and room > _LEAST_ROOM:
        room *= 0.7
    return view


def shown_value(value: Any, length: int) -> str:
    return values.NULL if value is None else values.unmistakable(cut(values.value_text(value), length))


def text(content: str, style: str = "") -> View:
    """A table cell, or another piece of a line."""
    escaped = escape(content, quote=False)
    return View(content, f'<span style="{style}">{escaped}</span>' if style and content else escaped)


def bar(share: float, colour: str = BLUE) -> View:
    style = f"display:inline-block;height:.7em;width:{max(share * 80, 1):.0f}px;background-color:{colour}"
    return View("", f'<span style="{style}"></span>' if share else "")


def grid(headings: Sequence[str], rows: Sequence[Sequence[View]], right: Sequence[int] = ()) -> View:
    """A table. The columns at `right` are aligned as numbers."""
    table = [[text(heading) for heading in headings], *rows]
    widths = [max(len(cell.text) for cell in column) for column in zip(*table, strict=True)]
    lines = [
        "  ".join(
            (cell.text.rjust if index in right else cell.text.ljust)(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
            if width
        ).rstrip()
        for row in table
    ]

    def html(row: Sequence[View], tag: str) -> str:
        aligns = ("" if index in right else ' style="text-align:left"' for index in range(len(row)))
        return f"<tr>{''.join(f'<{tag}{a}>{c.html}</{tag}>' for a, c in zip(aligns, row, strict=True))}</tr>"

    head, body = html(table[0], "th"), "".join(html(row, "td") for row in rows)
    markup = (
        f'<table style="margin:.3em 0;white-space:nowrap"><thead>{head}</thead><tbody>{body}</tbody></table>'
    )
    return View("\n".join(lines), f'<div style="overflow-x:auto">{markup}</div>')

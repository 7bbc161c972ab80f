"""A piece of output as both text and HTML, and the small pieces that views are made of."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from markupsafe import Markup, escape

from dbtmagic.display.html import element
from dbtmagic.wording import shorten

MUTED = "opacity:.65;font-size:.9em"
CODE = "margin:.3em 0;white-space:pre-wrap;text-align:left"
# Middle tones, which read on white and on black.
GREEN, RED, BLUE, AMBER, GREY = "#2e9e4f", "#e0505f", "#3b8fd9", "#c98a12", "#888888"
NO_HTML = Markup()
# MathJax would typeset any text between two dollar signs, outside these classes.
_CLASSES = "dbtmagic tex2jax_ignore mathjax_ignore"
_MOST_BYTES = 64_000
"""Leaves room for a result beside the view, under 100 kB in all."""
_LEAST_SCALE = 0.01


@dataclass(slots=True)
class View:
    """The same output for a terminal and for a page."""

    text: str = ""
    html: Markup = NO_HTML

    @classmethod
    def joined(cls, *views: View) -> View:
        """The views one below another."""
        lines = "\n".join(view.text for view in views if view.text)
        return cls(lines, Markup("".join([view.html for view in views])))

    def bundle(self) -> dict[str, str]:
        """By MIME type, as IPython takes it."""
        return {"text/plain": self.text, "text/html": str(element("div", self.html, class_=_CLASSES))}


@dataclass(frozen=True)
class ViewOptions:
    """What a front end asks of a view. Each view reads the options that apply to it."""

    rows: int = 10
    """The most rows of data to show."""
    notes: tuple[str, ...] = ()
    """For the caption."""
    line_offset: int = 0
    """How many lines the editor shows above a cell's body."""


# These take `str(content)`, since Jinja's `safe` filter can make the user's own text `Markup`.


def text(content: str, style: str = "") -> View:
    """A table cell, or another piece of a line."""
    content = str(content)
    return View(content, element("span", content, style=style) if style and content else escape(content))


def line(content: str, style: str = "margin:.3em 0") -> View:
    return View(content, element("div", str(content), style=style))


def code(content: str, longest: int, *, wrap: bool = True) -> View:
    content = shorten(str(content).strip("\n"), longest)
    style = CODE if wrap else f"{CODE};white-space:pre;overflow-x:auto;line-height:1.2"
    return View(content, element("pre", content, style=style))


def caption(*parts: str) -> View:
    """A line of small print. Empty parts are left out."""
    return line(" · ".join(filter(None, parts)), f"margin:.3em 0;{MUTED}")


def inline(pieces: Iterable[View], separator: str) -> View:
    texts, htmls = zip(*((piece.text, piece.html) for piece in pieces), strict=True)
    return View(separator.join(texts), escape(separator).join(htmls))


def bar(share: float, colour: str = BLUE) -> View:
    style = f"display:inline-block;height:.7em;width:{max(share * 80, 1):.0f}px;background-color:{colour}"
    return View("", element("span", style=style)) if share else View()


def collapsed(title: str, inner: View) -> View:
    """Opens on a click in HTML, and is left out of text."""
    summary = element("summary", title, style=f"cursor:pointer;{MUTED}")
    return View("", element("details", summary, inner.html))


def within_size_limit(draw: Callable[[float], View]) -> View:
    """The fullest view that is small enough to save. `draw` takes a scale for its limits, from 1 down."""
    scale = 1.0
    while len(json.dumps((view := draw(scale)).bundle())) > _MOST_BYTES and scale > _LEAST_SCALE:
        scale *= 0.7
    return view


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.{1 if seconds < 0.01 else 0}f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds // 60:.0f} min {seconds % 60:.0f} s"

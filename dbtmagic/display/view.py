"""A piece of output in both of its forms."""

from __future__ import annotations

from dataclasses import dataclass
from html import escape

from dbtmagic.wording import shorten

# MathJax would typeset any text between two dollar signs, outside these classes.
_FRAME = '<div class="dbtmagic tex2jax_ignore mathjax_ignore">{}</div>'
MUTED = "opacity:.65;font-size:.9em"
CODE = "margin:.3em 0;white-space:pre-wrap;text-align:left"


@dataclass(frozen=True)
class View:
    text: str = ""
    html: str = ""

    @classmethod
    def joined(cls, *views: View) -> View:
        return cls("\n".join(view.text for view in views if view.text), "".join(view.html for view in views))

    def bundle(self) -> dict[str, str]:
        return {"text/plain": self.text, "text/html": _FRAME.format(self.html)}


def line(text: str, style: str = "margin:.3em 0") -> View:
    return View(text, f'<div style="{style}">{escape(text)}</div>')


def caption(*parts: str) -> View:
    return line(" · ".join(filter(None, parts)), f"margin:.3em 0;{MUTED}")


def code(text: str, longest: int, *, wrap: bool = True) -> View:
    text = shorten(text.strip("\n"), longest)
    style = CODE if wrap else f"{CODE};white-space:pre;overflow-x:auto;line-height:1.2"
    return View(text, f'<pre style="{style}">{escape(text, quote=False)}</pre>')


def folded(title: str, inner: View) -> View:
    """Folded away in HTML, and left out of text."""
    summary = f'<summary style="cursor:pointer;{MUTED}">{escape(title)}</summary>'
    return View("", f"<details>{summary}{inner.html}</details>")


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.{1 if seconds < 0.01 else 0}f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds // 60:.0f} min {seconds % 60:.0f} s"

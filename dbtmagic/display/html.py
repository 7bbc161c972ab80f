"""HTML elements. A `str` is escaped wherever it goes, and only `Markup` is taken as HTML."""

from __future__ import annotations

from collections.abc import Iterable

from markupsafe import Markup, escape

BREAK = Markup("<br>")


def element(tag: str, *children: str, **attributes: str | int | None) -> Markup:
    """An attribute that is `None` is left out. Write `class_` for `class`."""
    # `Markup.format` would escape the same, but is several times slower, and every result is shown.
    opening = tag
    for name, value in attributes.items():
        if value is not None:
            opening += f' {name.removesuffix("_")}="{escape(value)}"'
    inside = [child if type(child) is Markup else escape(child) for child in children]
    return Markup(f"<{opening}>{''.join(inside)}</{tag}>")


def repeated(template: Markup, rows: Iterable[Iterable[Markup]]) -> Markup:
    """`template` once for each row, whose pieces take the places of its `{}`s."""
    return Markup("".join(str.format(template, *row) for row in rows))


def style_sheet(css: str) -> Markup:
    """Browsers read no escapes in a style sheet, so `css` must hold none of the user's text."""
    return element("style", Markup(css))

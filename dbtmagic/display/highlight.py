"""SQL and diffs in colours that suit both light and dark pages."""

from __future__ import annotations

from markupsafe import escape

from dbtmagic.display.html import element
from dbtmagic.display.view import CODE, View
from dbtmagic.wording import shorten

# JupyterLab's own colours where it is the page, and middle tones elsewhere.
_COLOURS = {
    "Keyword": "var(--jp-mirror-editor-keyword-color,#2e9e4f)",
    "String": "var(--jp-mirror-editor-string-color,#d1495b)",
    "Number": "var(--jp-mirror-editor-number-color,#2a8fbd)",
    "Comment": "var(--jp-mirror-editor-comment-color,#7a8c8c)",
    "Inserted": "var(--jp-success-color1,#2e9e4f)",
    "Deleted": "var(--jp-error-color1,#d1495b)",
    "Subheading": "var(--jp-info-color1,#2a8fbd)",
}
_MOST_COLOURED = 30_000


def highlighted(text: str, language: str = "sql", longest: int = 8000) -> View:
    from pygments.lexers import get_lexer_by_name

    text = shorten(str(text).strip("\n"), longest)
    pieces, size = [], 0
    for kind, token in get_lexer_by_name(language, ensurenl=False).get_tokens(text):
        colour = next((_COLOURS[name] for name in kind if name in _COLOURS), None)
        is_coloured = colour and size < _MOST_COLOURED
        pieces.append(element("span", token, style=f"color:{colour}") if is_coloured else escape(token))
        size += len(pieces[-1])
    return View(text, element("pre", *pieces, style=CODE))

"""The line ends of a seed's CSV, between a cell and a file."""

from __future__ import annotations

import re

from dbtmagic.engine.seed_csv import QUOTED_OR_LINE_END, line_ends

_BLANK_END = re.compile(r"\n *\Z")


def tidied(text: str) -> str:
    """Pasted CSV with one kind of line end, and with no lines of only spaces. Quoted values stay."""
    lines = QUOTED_OR_LINE_END.sub(lambda match: match[1] or "\n", text.removeprefix("\ufeff"))
    return _BLANK_END.sub("", lines.lstrip("\n")).rstrip("\n")


def with_line_ends_of(original: str, text: str) -> str:
    """Tidied CSV with the line ends of `original`. Those inside a quoted value are data, and stay."""
    end = next(line_ends(original), "\n")
    return QUOTED_OR_LINE_END.sub(lambda match: match[1] or end, text)

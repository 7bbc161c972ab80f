"""Gives a cell's text the line ends and byte order mark of the file that it goes into."""

from __future__ import annotations

from dbtmagic.core.definitions import seeds
from dbtmagic.core.definitions.definition import Definition
from dbtmagic.engine.seed_csv import mixes_line_ends

BYTE_ORDER_MARK = "\ufeff"


def in_line_endings_of(file_text: str, text: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", "\r\n") if "\r\n" in file_text else text


def as_in_a_cell(kind: str, text: str) -> str:
    """A file's text without what an editor or a notebook would change in it."""
    if kind == "seed":
        return seeds.tidied(text)
    return _with_newlines(text.removeprefix(BYTE_ORDER_MARK)).rstrip()


def is_same_text(kind: str, one: str, other: str) -> bool:
    first, second = (_with_newlines(as_in_a_cell(kind, text)).lstrip("\n") for text in (one, other))
    return first == second


def in_form_of(original: str, definition: Definition) -> str:
    """The text of the file that held `original`. It stays as it is unless the definition differs."""
    is_broken = definition.kind == "seed" and mixes_line_ends(original)
    if is_same_text(definition.kind, original, definition.text) and not is_broken:
        return original
    convert = seeds.with_line_ends_of if definition.kind == "seed" else in_line_endings_of
    mark = BYTE_ORDER_MARK if original.startswith(BYTE_ORDER_MARK) else ""
    return mark + convert(original, definition.text)


def _with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")

"""Finds `macro`, `materialization`, `test`, `snapshot` and `docs` blocks, as dbt does."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from dbtmagic.core.definitions.definition import KINDS, Definition
from dbtmagic.engine.jinja_syntax import top_level_blocks
from dbtmagic.errors import CELL, CompilationError, Place

_KIND_OF_TAG = {kind.tag: name for name, kind in KINDS.items() if kind.tag}
_OPENING_TAG = re.compile(rf"{{%[-+]?\s*(?:{'|'.join(_KIND_OF_TAG)})\b")
_ADAPTER = re.compile(r"""[^%]*%[^%]*\badapter\s*=\s*["'](\w+)""")
_LINE_IN_MESSAGE = re.compile(r"(\d+):\d+")


@dataclass(frozen=True)
class Block:
    """A definition, and where it stands in a text. Its comment comes right before `start`."""

    definition: Definition
    start: int
    end: int


def find_blocks(text: str) -> Iterator[Block]:
    """The top-level blocks of `text`. Raises `CompilationError` where tags do not pair up."""
    previous_end = 0
    for tag, name, start, end in top_level_blocks(text, _KIND_OF_TAG):
        kind, body = _KIND_OF_TAG[tag], text[start:end]
        named = _ADAPTER.match(body)
        adapter = (named[1] if named else "default") if kind == "materialization" else ""
        line, comment = text.count("\n", 0, start) + 1, _last_comment(text[previous_end:start])
        if not name:
            raise CompilationError(f"A {tag} needs a name.", places=[Place.within(CELL, text, line)])
        definition = Definition(kind, name, body, "", KINDS[kind].suffix, adapter, line, comment=comment)
        yield Block(definition, start, end)
        previous_end = end


def _last_comment(text: str) -> str:
    """The comment that ends `text`, if it starts a line and no empty line follows it."""
    before, opening, rest = text.rpartition("{#")
    _, closing, after = rest.partition("#}")
    starts_line = not before.rpartition("\n")[2].strip(" \t\ufeff")
    is_adjacent = not after.strip() and after.count("\n") <= 1
    return opening + rest if opening and closing and starts_line and is_adjacent else ""


def take_definitions(text: str) -> tuple[list[Definition], str]:
    """The definitions in a query cell, and the rest of it with every line in its place."""
    text = text.removeprefix("\ufeff")
    if not (opening := _OPENING_TAG.search(text)):
        return [], text
    try:
        blocks = list(find_blocks(text))
    except CompilationError as error:
        if error.places:
            raise
        stated = _LINE_IN_MESSAGE.search(error.message)
        line = int(stated[1]) if stated else text.count("\n", 0, opening.start()) + 1
        raise CompilationError(error.message, places=[Place.within(CELL, text, line)]) from None
    seen = set()
    for definition in (block.definition for block in blocks):
        if definition.key in seen:
            place = Place.within(CELL, text, definition.line)
            raise CompilationError(f"The cell defines {definition} twice.", places=[place])
        seen.add(definition.key)
    for block in reversed(blocks):
        body = block.definition.text
        left = "-" if body.startswith("{%-") else ""
        right = "-" if body.endswith("-%}") else ""
        comment = f"{{#{left} " + "\n" * body.count("\n") + f" {right}#}}"
        text = text[: block.start] + comment + text[block.end :]
    return [block.definition for block in blocks], text

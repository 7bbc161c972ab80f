"""Finds `macro`, `materialization`, `test`, `snapshot` and `docs` blocks, as dbt does."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from dbt_common.clients.jinja import extract_toplevel_blocks
from dbt_common.exceptions import DbtRuntimeError

from dbtmagic.core.definitions.definition import KINDS, Definition
from dbtmagic.errors import CELL, CompilationError, Place

_KIND_OF_TAG = {kind.tag: name for name, kind in KINDS.items() if kind.tag}
_OPENING_TAG = re.compile(rf"{{%[-+]?\s*(?:{'|'.join(_KIND_OF_TAG)})\b")
_ADAPTER = re.compile(r"""[^%]*%[^%]*\badapter\s*=\s*["'](\w+)""")
_LINE_IN_MESSAGE = re.compile(r"(\d+):\d+")


@dataclass(frozen=True)
class Block:
    definition: Definition
    start: int
    end: int


def find_blocks(text: str) -> Iterator[Block]:
    """The top-level blocks of `text`. Raises dbt's error where tags do not pair up."""
    position = 0
    for part in extract_toplevel_blocks(text, allowed_blocks=set(_KIND_OF_TAG), collect_raw_data=True):
        body = part.full_block.strip()
        start = text.index(body, position)
        position = start + len(body)
        if kind := _KIND_OF_TAG.get(part.block_type_name):
            named = _ADAPTER.match(body)
            adapter = (named[1] if named else "default") if kind == "materialization" else ""
            line = text.count("\n", 0, start) + 1
            definition = Definition(kind, part.block_name, body, "", KINDS[kind].suffix, adapter, line)
            yield Block(definition, start, position)


def take_definitions(text: str) -> tuple[list[Definition], str]:
    """The definitions in a query cell, and the rest of it with every line in its place."""
    text = text.removeprefix("\ufeff")
    if not (opening := _OPENING_TAG.search(text)):
        return [], text
    try:
        blocks = list(find_blocks(text))
    except DbtRuntimeError as error:
        stated = _LINE_IN_MESSAGE.search(error.msg)
        line = int(stated[1]) if stated else text.count("\n", 0, opening.start()) + 1
        raise CompilationError(error.msg, places=[Place.within(CELL, text, line)]) from None
    seen = set()
    for definition in (block.definition for block in blocks):
        if definition.key in seen:
            place = Place.within(CELL, text, definition.line)
            raise CompilationError(f"The cell defines {definition} twice.", places=[place])
        seen.add(definition.key)
    for block in reversed(blocks):
        body = block.definition.text
        left, right = "-" * body.startswith("{%-"), "-" * body.endswith("-%}")
        comment = f"{{#{left} " + "\n" * body.count("\n") + f" {right}#}}"
        text = text[: block.start] + comment + text[block.end :]
    return [block.definition for block in blocks], text

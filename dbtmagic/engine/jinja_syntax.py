"""Reads Jinja as dbt's parser does, without rendering it."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

from dbt_common.clients._jinja_blocks import BlockTag
from dbt_common.clients.jinja import extract_toplevel_blocks, get_environment
from dbt_common.exceptions import DbtRuntimeError
from jinja2.nodes import Template

from dbtmagic.errors import CompilationError


class BlockSpan(NamedTuple):
    """Where a block such as `{% macro NAME() %}…{% endmacro %}` stands in a text."""

    tag: str
    name: str
    start: int
    end: int


def top_level_blocks(text: str, tags: Collection[str]) -> Iterator[BlockSpan]:
    """Raises `CompilationError` where tags do not pair up."""
    try:
        parts = extract_toplevel_blocks(text, allowed_blocks=set(tags), collect_raw_data=True)
    except DbtRuntimeError as error:
        raise CompilationError(error.msg) from None
    end = 0
    for part in parts:
        body = (part.full_block or "").strip()
        start = text.index(body, end)
        end = start + len(body)
        if isinstance(part, BlockTag):
            yield BlockSpan(part.block_type_name, part.block_name, start, end)


def parse_template(text: str) -> Template:
    """The syntax tree, with dbt's own tags understood."""
    return get_environment().parse(text)

"""Lines as the editor numbers them. The session counts from the first line of a cell's body."""

from __future__ import annotations

from dataclasses import replace

from dbtmagic.errors import CELL, Place

MAGIC_LINE_OFFSET = 1
"""The `%%dbt` line stands above the body."""


def in_editor(place: Place, line_offset: int = MAGIC_LINE_OFFSET) -> Place:
    return replace(place, line=place.line + line_offset) if place.label == CELL and place.line else place

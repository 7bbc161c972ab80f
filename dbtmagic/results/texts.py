"""Values as text, with every digit."""

from __future__ import annotations

from collections.abc import Callable
from decimal import Decimal

import pyarrow as pa

from dbtmagic.results import columns

NULL = "NULL"
Mask = Callable[[str], str]
"""Hides the secrets in a piece of text, before any quotes are put around it."""


def texts(column: pa.ChunkedArray, field: pa.Field, mask: Mask = str) -> list[str | None]:
    """The exact text of each value; `None` for NULL."""
    values = columns.python_values(column, field)
    return [None if value is None else value_text(value, mask) for value in values]


def value_text(value: object, mask: Mask = str) -> str:
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, pa.MonthDayNano):
        return columns.interval_text(value)
    if isinstance(value, bytes):
        return mask(repr(value)[2:-1])
    if isinstance(value, dict):
        pairs = (f"{_inner(key, mask)}: {_inner(item, mask)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(_inner(item, mask) for item in value) + "]"
    return str(value)


def _inner(value: object, mask: Mask) -> str:
    if value is None:
        return NULL
    return repr(mask(value)) if isinstance(value, str) else value_text(value, mask)

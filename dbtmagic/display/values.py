"""Values as text, with every digit."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

import pyarrow as pa

from dbtmagic.display.masking import masked
from dbtmagic.results import columns

NULL = "NULL"


def texts(column: pa.ChunkedArray, field: pa.Field) -> list[str | None]:
    """The exact text of each value; `None` for NULL."""
    return [None if value is None else value_text(value) for value in columns.python_values(column, field)]


def value_text(value: Any) -> str:
    if isinstance(value, str):
        return masked(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, pa.MonthDayNano):
        return columns.interval_text(value)
    if isinstance(value, bytes):
        return masked(repr(value)[2:-1])
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_inner(key)}: {_inner(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_inner, value)) + "]"
    return str(value)


def _inner(value: Any) -> str:
    return NULL if value is None else repr(masked(value)) if isinstance(value, str) else value_text(value)


def unmistakable(text: str) -> str:
    """Quote text that would otherwise pass for NULL, for nothing, or for other text."""
    is_plain = text and text.isprintable() and text == text.strip() and text.upper() != NULL
    return text if is_plain else repr(text)


def is_numeric(field: pa.Field) -> bool:
    kind = field.type
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    return is_number or columns.native_kind(field) == "integer"

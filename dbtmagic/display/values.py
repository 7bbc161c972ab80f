"""Values as a view shows them: with every digit, and with secrets masked."""

from __future__ import annotations

import pyarrow as pa

from dbtmagic.display.masking import masked
from dbtmagic.results import columns
from dbtmagic.results.quoting import quoted_if_ambiguous
from dbtmagic.results.texts import NULL, texts, value_text
from dbtmagic.wording import cut


def masked_texts(column: pa.ChunkedArray, field: pa.Field) -> list[str | None]:
    """The whole text of each value; `None` for NULL."""
    return texts(column, field, masked)


def short_text(value: object, length: int) -> str:
    return NULL if value is None else quoted_if_ambiguous(cut(value_text(value, masked), length))


def is_numeric(field: pa.Field) -> bool:
    kind = field.type
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    return is_number or columns.native_kind(field) == "integer"

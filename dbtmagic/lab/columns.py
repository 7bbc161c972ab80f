"""A result's column in the forms that the grid needs: as text to show, and as values to order."""

from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from dbtmagic.display.values import is_numeric, texts, unmistakable
from dbtmagic.results.columns import beyond_python, type_name

LONGEST_SHOWN = 200


class Column:
    def __init__(self, values: pa.ChunkedArray, field: pa.Field) -> None:
        self.values = values
        self.field = field
        self.name: str = field.name

    @cached_property
    def kind(self) -> str:
        held = self.field.type
        if is_numeric(self.field):
            return "number"
        if pa.types.is_date(held) or pa.types.is_timestamp(held) or pa.types.is_time(held):
            return "time"
        return "other" if pa.types.is_nested(held) else "text"

    @property
    def is_ordered(self) -> bool:
        """Whether the values have an order other than that of their text."""
        return self.kind in ("number", "time")

    def describe(self) -> dict[str, str]:
        return {"name": self.name, "type": type_name(self.field), "kind": self.kind}

    def pick(self, rows: slice | pa.Array) -> "Column":
        return Column(self.values[rows] if isinstance(rows, slice) else self.values.take(rows), self.field)

    def shown(self) -> list[str | None]:
        """Each value as a table shows it: a long one cut short, and in quotes if it could be mistaken."""
        return [
            None if text is None else unmistakable(text[:LONGEST_SHOWN] + "…" * (len(text) > LONGEST_SHOWN))
            for text in texts(self.values, self.field)
        ]

    @cached_property
    def texts(self) -> pa.ChunkedArray:
        """Each value's whole text."""
        if (quick := _texts_by_arrow(self.values)) is not None:
            return quick
        return pa.chunked_array([texts(self.values, self.field)], pa.large_string())

    @cached_property
    def comparable(self) -> pa.ChunkedArray:
        if not self.is_ordered:
            return self.texts
        return self.values.cast(pa.decimal256(76)) if pa.types.is_string(self.field.type) else self.values


def _texts_by_arrow(values: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """The same text as `texts` gives, many times sooner, for the types that Arrow writes alike."""
    kind, types = values.type, pa.types
    is_text = types.is_string(kind) or types.is_large_string(kind)
    # Past six places, Arrow writes small decimals with an exponent.
    is_plain_number = types.is_integer(kind) or (types.is_decimal(kind) and 0 <= kind.scale <= 6)
    if is_text or is_plain_number or types.is_boolean(kind):
        return values.cast(pa.large_string())
    if types.is_date32(kind) and not beyond_python(values):
        return values.cast(pa.large_string())
    if kind == pa.timestamp("us") and not beyond_python(values):
        return pc.replace_substring(values.cast(pa.large_string()), ".000000", "")
    return None


def columns_of(table: pa.Table) -> list[Column]:
    return [Column(values, field) for values, field in zip(table.columns, table.schema, strict=True)]

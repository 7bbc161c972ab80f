"""A result's column in the forms that the grid needs: as text to show, and as values to order."""

from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from dbtmagic.display.masking import masked
from dbtmagic.display.values import is_numeric, masked_texts
from dbtmagic.errors import LimitError
from dbtmagic.results.columns import beyond_python, type_name
from dbtmagic.results.quoting import quoted_if_ambiguous
from dbtmagic.wording import cut

LONGEST_SHOWN = 200
_MOST_DIGITS = 76
_PLAIN_TIMESTAMPS = [pa.timestamp("us", zone) for zone in (None, "UTC", "Etc/UTC")]


class GridColumn:
    """The values of one column, with its Arrow field."""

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
        return {"name": masked(self.name), "type": type_name(self.field), "kind": self.kind}

    def pick(self, rows: slice | pa.Array) -> "GridColumn":
        return GridColumn(
            self.values[rows] if isinstance(rows, slice) else self.values.take(rows), self.field
        )

    def shown(self) -> list[str | None]:
        """Each value as a table shows it: a long one cut short, and in quotes if it could be mistaken."""
        return [
            None if text is None else quoted_if_ambiguous(cut(text, LONGEST_SHOWN + 1))
            for text in masked_texts(self.values, self.field)
        ]

    @cached_property
    def texts(self) -> pa.ChunkedArray:
        """Each value's whole text. Arrow writes it where it can, since that is ten times quicker."""
        kind = self.field.type
        if not _arrow_writes_alike(self.values):
            return pa.chunked_array([masked_texts(self.values, self.field)], pa.large_string())
        written = self.values.cast(pa.large_string())
        if pa.types.is_timestamp(kind):
            zone = "+00:00" if kind.tz else ""
            local = pc.replace_substring(
                self.values.cast(pa.timestamp("us")).cast(written.type), ".000000", ""
            )
            return pc.binary_join_element_wise(local, *(pa.scalar(end, written.type) for end in (zone, "")))
        if pa.types.is_decimal(kind) or pa.types.is_floating(kind):
            # The two differ on when to use an exponent, and on whether a whole float ends in ".0".
            differs = pc.match_substring_regex(
                written, "E" if pa.types.is_decimal(kind) else r"e|0\.0000|^[^.]*$"
            )
            mask = differs.fill_null(False).combine_chunks()
            others = pa.array(masked_texts(self.values.filter(mask), self.field), written.type)
            return pa.chunked_array([pc.replace_with_mask(written.combine_chunks(), mask, others)])
        return written

    @cached_property
    def comparable(self) -> pa.ChunkedArray:
        if not self.is_ordered:
            return self.texts
        if self.field.type not in (pa.string(), pa.large_string()):
            return self.values
        try:  # A number too wide for the warehouse's Arrow type comes as text.
            return self.values.cast(pa.decimal256(_MOST_DIGITS))
        except pa.ArrowInvalid:
            raise LimitError(
                f"The grid orders numbers of up to {_MOST_DIGITS} digits. Use SQL for {self.name}."
            ) from None


def _arrow_writes_alike(values: pa.ChunkedArray) -> bool:
    kind, types = values.type, pa.types
    if types.is_date32(kind) or kind in _PLAIN_TIMESTAMPS:
        return not beyond_python(values)
    checks = (types.is_string, types.is_large_string, types.is_integer, types.is_boolean)
    return any(check(kind) for check in (*checks, types.is_decimal, types.is_float64))


def columns_of(table: pa.Table) -> list[GridColumn]:
    return [GridColumn(values, field) for values, field in zip(table.columns, table.schema, strict=True)]

"""The first rows of a table, within a fixed size however large the table is."""

from __future__ import annotations

from dataclasses import replace

import pyarrow as pa

from dbtmagic.display import values
from dbtmagic.display.html import element
from dbtmagic.display.masking import masked
from dbtmagic.display.table import TableColumn, data_table
from dbtmagic.display.view import View, text
from dbtmagic.results.columns import type_name
from dbtmagic.results.quoting import quoted_if_ambiguous
from dbtmagic.results.texts import NULL
from dbtmagic.wording import count, cut

MOST_COLUMNS = 40
_MOST_CHARACTERS = 6000
"""Shared by all values on show."""
_VALUE_LENGTHS = (16, 300)
_LONGEST_NUMBER = 80
_LONGEST_HEADING = 64
_NULL_CELL = View(NULL, element("i", NULL, style="opacity:.5"))


class Sample:
    """The part of an Arrow table that is shown, and words for the part that is not."""

    def __init__(self, table: pa.Table, rows: int) -> None:
        self.total_rows, self.total_columns = table.num_rows, table.num_columns
        self.rows = min(rows, table.num_rows)
        self.values_cut = 0
        width = min(table.num_columns, MOST_COLUMNS)
        shortest, longest = _VALUE_LENGTHS
        length = min(max(_MOST_CHARACTERS // max(self.rows * width, 1), shortest), longest)
        self.columns = [self._column(table, index, length) for index in range(width)]

    def _column(self, table: pa.Table, index: int, length: int) -> TableColumn:
        field = table.field(index)
        is_numeric = values.is_numeric(field)
        texts = values.masked_texts(table.column(index).slice(0, self.rows), field)
        if is_numeric or pa.types.is_temporal(field.type):
            length = _LONGEST_NUMBER
        self.values_cut += sum(each is not None and len(each) > length for each in texts)
        cells = [
            _NULL_CELL if each is None else text(quoted_if_ambiguous(cut(each, length))) for each in texts
        ]
        heading = cut(masked(field.name), _LONGEST_HEADING)
        return TableColumn(heading, cells, is_numeric, cut(type_name(field), _LONGEST_HEADING))

    def size(self) -> str:
        return f"{count(self.total_rows, 'row')} × {count(self.total_columns, 'column')}"

    def left_out(self) -> str:
        if self.total_rows and not self.rows:
            return "no rows shown"
        parts = [count(self.rows, "row")] if self.rows < self.total_rows else []
        if len(self.columns) < self.total_columns:
            parts.append(count(len(self.columns), "column"))
        notes = [f"first {' and '.join(parts)} shown"] if parts else []
        if self.values_cut:
            notes.append(f"{count(self.values_cut, 'long value')} cut short")
        return ", ".join(notes)

    def view(self, *, types: bool = True) -> View:
        columns = self.columns if types else [replace(column, subheading=None) for column in self.columns]
        return data_table(columns) if columns else View()

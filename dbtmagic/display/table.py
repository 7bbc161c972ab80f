"""The first rows of a table, within a fixed size however large the table is."""

from __future__ import annotations

import shutil
from dataclasses import dataclass
from html import escape

import pyarrow as pa

from dbtmagic.display import values
from dbtmagic.display.masking import masked
from dbtmagic.display.view import MUTED, View
from dbtmagic.results.columns import type_name
from dbtmagic.wording import count, cut

MOST_COLUMNS = 40
_MOST_CHARACTERS = 6000
"""Shared by all values on show."""
_VALUE_LENGTHS = (16, 300)
_LONGEST_NUMBER = 80
_LONGEST_HEADING = 64
_LEFT = ' style="text-align:left"'
_NULL_CELL = '<i style="opacity:.5">NULL</i>'


@dataclass
class Column:
    name: str
    type: str
    is_numeric: bool
    texts: list[str | None]


class Sample:
    def __init__(self, table: pa.Table, rows: int) -> None:
        self.total_rows, self.total_columns = table.num_rows, table.num_columns
        self.rows = min(rows, table.num_rows)
        self.values_cut = 0
        width = min(table.num_columns, MOST_COLUMNS)
        shortest, longest = _VALUE_LENGTHS
        length = min(max(_MOST_CHARACTERS // max(self.rows * width, 1), shortest), longest)
        self.columns = [self._column(table, index, length) for index in range(width)]

    def _column(self, table: pa.Table, index: int, length: int) -> Column:
        field = table.field(index)
        is_numeric = values.is_numeric(field)
        texts = values.texts(table.column(index).slice(0, self.rows), field)
        if is_numeric or pa.types.is_temporal(field.type):
            length = _LONGEST_NUMBER
        self.values_cut += sum(text is not None and len(text) > length for text in texts)
        shown = [text if text is None else values.unmistakable(cut(text, length)) for text in texts]
        return Column(
            cut(masked(field.name), _LONGEST_HEADING),
            cut(type_name(field), _LONGEST_HEADING),
            is_numeric,
            shown,
        )

    def size(self) -> str:
        return f"{count(self.total_rows, 'row')} × {count(self.total_columns, 'column')}"

    def left_out(self) -> str:
        if self.total_rows and not self.rows:
            return "no rows shown"
        parts = [count(self.rows, "row")] if self.rows < self.total_rows else []
        if len(self.columns) < self.total_columns:
            parts.append(count(len(self.columns), "column"))
        notes = [f"first {' and '.join(parts)} shown"] if parts else []
        return ", ".join(
            notes + [f"{count(self.values_cut, 'long value')} cut short"] * bool(self.values_cut)
        )

    def view(self, *, types: bool = True) -> View:
        return View(self._text(types), self._html(types)) if self.columns else View()

    def _html(self, types: bool) -> str:
        heads, cells = [], []
        for column in self.columns:
            align = "" if column.is_numeric else _LEFT
            kind = (
                f'<br><span style="font-weight:normal;{MUTED}">{escape(column.type)}</span>' if types else ""
            )
            heads.append(f"<th{align}>{escape(column.name)}{kind}</th>")
            cells.append(
                [f"<td{align}>{_NULL_CELL if t is None else escape(t, False)}</td>" for t in column.texts]
            )
        body = "".join(f"<tr>{''.join(row)}</tr>" for row in zip(*cells, strict=True))
        table = f"<table><thead><tr>{''.join(heads)}</tr></thead><tbody>{body}</tbody></table>"
        return f'<div style="overflow-x:auto">{table}</div>'

    def _text(self, types: bool) -> str:
        """Columns that do not fit the terminal go on in a block below, as pandas does."""
        room = max(shutil.get_terminal_size((120, 24)).columns, 40)
        blocks: list[list[list[str]]] = []
        used = room
        for column in self.columns:
            texts = [
                column.name,
                *[column.type] * types,
                *(values.NULL if t is None else t for t in column.texts),
            ]
            width = max(map(len, texts))
            texts.insert(1 + types, "-" * width)
            if (used := used + width + 2) > room:
                blocks.append([])
                used = width
            blocks[-1].append(
                [text.rjust(width) if column.is_numeric else text.ljust(width) for text in texts]
            )
        return "\n\n".join(
            "\n".join("  ".join(row).rstrip() for row in zip(*block, strict=True)) for block in blocks
        )

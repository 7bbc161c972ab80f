"""One result's rows as the grid asks for them: filtered, sorted and a page at a time."""

from typing import TypedDict

import pyarrow as pa
import pyarrow.compute as pc

from dbtmagic.notebook.grid import spreadsheet
from dbtmagic.notebook.grid.chart import chart
from dbtmagic.notebook.grid.columns import GridColumn, columns_of
from dbtmagic.notebook.grid.filters import matching

CSV_PIECE_BYTES = 2_000_000


class SortKey(TypedDict):
    """One column of a sort order, by its index."""

    column: int
    descending: bool


class Grid:
    """A table under a filter and a sort order."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self.columns = columns_of(table)
        self._selection: tuple[str, list[SortKey]] = ("", [])
        self._order: pa.Array | None = None

    def __len__(self) -> int:
        return len(self.table if self._order is None else self._order)

    def select(self, condition: str, sort: list[SortKey]) -> None:
        if (condition, sort) == self._selection or not len(self.table):
            return
        order = pc.indices_nonzero(matching(self.columns, condition)) if condition else None
        if sort:
            keys = pa.table({str(key["column"]): self.columns[key["column"]].comparable for key in sort})
            directions = [
                (str(key["column"]), "descending" if key["descending"] else "ascending") for key in sort
            ]
            ranks = pc.sort_indices(keys if order is None else keys.take(order), directions)
            order = ranks if order is None else order.take(ranks)
        self._selection, self._order = (condition, sort), order

    def page(self, rows: list[int], columns: list[int]) -> dict[str, object]:
        shown = (self._selected(column, *rows).shown() for column in self.columns[slice(*columns)])
        return {"rowCount": len(self), "rows": list(zip(*shown, strict=True))}

    def value(self, row: int, column: int) -> str | None:
        text: str | None = self._selected(self.columns[column], row, row + 1).texts[0].as_py()
        return text

    def csv(self, start: int) -> dict[str, object]:
        """The CSV from row `start` on, as far as fits one message, and where to go on from."""
        stop = start + max(1, CSV_PIECE_BYTES * len(self.table) // max(1, self.table.nbytes))
        header = "" if start else spreadsheet.header_line(self.table.column_names)
        text = header + spreadsheet.lines([self._selected(column, start, stop) for column in self.columns])
        return {"text": text, "next": stop if stop < len(self) else None}

    def chart(self, x: int, y: int | None, aggregate: str) -> dict[str, object]:
        measure = None if y is None else self._selected(self.columns[y], 0, len(self))
        return chart(self._selected(self.columns[x], 0, len(self)), measure, aggregate)

    def _selected(self, column: GridColumn, start: int, stop: int) -> GridColumn:
        return column.pick(slice(start, stop) if self._order is None else self._order[start:stop])

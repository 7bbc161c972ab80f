"""A result as the extension gets it: a small part saved in the output, and the rest on request."""

from __future__ import annotations

import json
import uuid
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import agate
import pyarrow as pa

from dbtmagic.display.masking import masking_notes
from dbtmagic.display.plans import plan_text
from dbtmagic.display.queries import query_notes, result_notes
from dbtmagic.display.statements import statement_text
from dbtmagic.display.view import duration
from dbtmagic.notebook.grid.columns import columns_of
from dbtmagic.results.outcomes import QueryOutcome, Statement
from dbtmagic.results.result import Result
from dbtmagic.results.tables import to_arrow
from dbtmagic.wording import count, shorten

if TYPE_CHECKING:
    from dbtmagic.notebook.grid.rows import Grid

T = TypeVar("T")
MIME_TYPE = "application/vnd.dbtmagic.result.v1+json"
SAVED_ROWS = 25
_SAVED_COLUMNS = 40
_SAVED_VALUES = 600
_SAVED_BYTES = 12_000
"""For the columns, and again for the rows."""
_SAVED_STATEMENTS, _SAVED_SQL = 10, 2000
_LIVE_STATEMENTS, _LIVE_SQL = 500, 1_000_000


@dataclass
class GridResult:
    """Rows that a grid shows, with the SQL that gave them. The extension asks for more by `id`."""

    table: pa.Table
    notes: list[str] = field(default_factory=list)
    compiled: str = ""
    statements: list[Statement] = field(default_factory=list)
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def of(cls, value: object) -> GridResult | None:
        """None if the value has no columns to show, or if its rows are a query plan."""
        if isinstance(value, QueryOutcome):
            if result := cls.of(value.result):
                result.notes += query_notes(value)
                result.compiled, result.statements = value.sql.strip(), value.statements
            return result
        if not isinstance(value, Result | agate.Table | pa.Table):
            return None
        table = value if isinstance(value, pa.Table) else to_arrow(value)
        notes = result_notes(value) if isinstance(value, Result) else []
        return cls(table, notes) if table.num_columns and not plan_text(table) else None

    @cached_property
    def grid(self) -> Grid:
        from dbtmagic.notebook.grid.rows import Grid

        return Grid(self.table)

    def payload(self, visible_rows: int) -> dict[str, object]:
        table = self.table
        width = min(table.num_columns, _SAVED_COLUMNS)
        height = min(max(SAVED_ROWS, visible_rows), _SAVED_VALUES // width) if visible_rows else 0
        columns = columns_of(table.select(range(width)).slice(0, height))
        described = _within_budget([column.describe() for column in columns])
        rows = zip(*(column.shown() for column in columns[: len(described)]), strict=True)
        size = f"{count(table.num_rows, 'row')} × {count(table.num_columns, 'column')}"
        return {
            "id": self.id,
            "rowCount": table.num_rows,
            "columnCount": table.num_columns,
            "visibleRows": visible_rows,
            "summary": " · ".join([size, *self.notes, *masking_notes()]),
            "columns": described,
            "rows": _within_budget([list(row) for row in rows]),
            **self._sql(_SAVED_STATEMENTS, _SAVED_SQL),
        }

    def in_full(self) -> dict[str, object]:
        """What the payload gives only the start of, the rows aside."""
        columns = [column.describe() for column in self.grid.columns]
        return {"columns": columns, **self._sql(_LIVE_STATEMENTS, _LIVE_SQL)}

    def _sql(self, most: int, characters: int) -> dict[str, object]:
        last = self.statements[-most:]
        statements = [
            {
                "sql": shorten(statement_text(each), characters // len(last)),
                "summary": f"{duration(each.seconds)} · {shorten(each.response, 80)}",
            }
            for each in last
        ]
        earlier = len(self.statements) - len(last)
        return {
            "compiled": shorten(self.compiled, characters),
            "statements": statements,
            "earlierStatements": earlier,
        }


def _within_budget(items: list[T]) -> list[T]:
    while len(json.dumps(items)) > _SAVED_BYTES:
        items = items[: len(items) // 2]
    return items

"""Lays out a table, as text and as HTML."""

from __future__ import annotations

import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from dbtmagic.display.html import BREAK, element, repeated
from dbtmagic.display.view import MUTED, View

_GAP = "  "


@dataclass
class TableColumn:
    """A column of cells that are ready to show."""

    heading: str
    cells: Sequence[View]
    is_numeric: bool = False
    subheading: str | None = None


def data_table(columns: Sequence[TableColumn]) -> View:
    """Rows of data. Columns that do not fit the terminal go on in a block below, as in pandas."""
    room = max(shutil.get_terminal_size((120, 24)).columns, 40)
    blocks: list[list[list[str]]] = []
    used = room
    for column in columns:
        lines = _padded(column, underlined=True)
        used += len(_GAP) + len(lines[0])
        if used > room:
            blocks.append([])
            used = len(lines[0])
        blocks[-1].append(lines)
    return View("\n\n".join(map(_side_by_side, blocks)), _html(columns))


def report_table(
    headings: Sequence[str], rows: Sequence[Sequence[View]], numeric: Collection[int] = ()
) -> View:
    """A table with one line a row. Columns that have no text, such as bars, are in the HTML alone."""
    columns = [
        TableColumn(heading, [row[index] for row in rows], index in numeric)
        for index, heading in enumerate(headings)
    ]
    padded = [lines for column in columns if (lines := _padded(column))[0]]
    return View(_side_by_side(padded), _html(columns, "margin:.3em 0;white-space:nowrap"))


def _padded(column: TableColumn, *, underlined: bool = False) -> list[str]:
    """The lines of one column, all of one width."""
    head = [column.heading] if column.subheading is None else [column.heading, column.subheading]
    body = [cell.text for cell in column.cells]
    width = max(map(len, head + body))
    if underlined:
        head.append("-" * width)
    return [line.rjust(width) if column.is_numeric else line.ljust(width) for line in head + body]


def _side_by_side(columns: list[list[str]]) -> str:
    return "\n".join(_GAP.join(row).rstrip() for row in zip(*columns, strict=True))


def _html(columns: Sequence[TableColumn], style: str | None = None) -> Markup:
    headings, cells = [], []
    for column in columns:
        alignment = None if column.is_numeric else "text-align:left"
        heading = [str(column.heading)]
        if column.subheading is not None:
            heading += [BREAK, element("span", column.subheading, style=f"font-weight:normal;{MUTED}")]
        headings.append(element("th", *heading, style=alignment))
        cells.append(element("td", "{}", style=alignment))
    head = element("thead", element("tr", *headings))
    rows = zip(*([cell.html for cell in column.cells] for column in columns), strict=True)
    body = element("tbody", repeated(element("tr", *cells), rows))
    return element("div", element("table", head, body, style=style), style="overflow-x:auto")

"""The run of a notebook cell, which is what a definition belongs to."""

from __future__ import annotations

import re
from dataclasses import dataclass

_DBT_CELL = re.compile(r"^[ \t]*%%dbt\b", re.M)


@dataclass(eq=False)
class CellRun:
    """One run of one cell, as its front end identified it."""

    cell_id: str
    text: str
    client: str | None = None
    """The connection that sent it. A page gets a new one when it is reloaded."""
    notebook: str | None = None
    """Known where the extension runs. Two copies of a notebook have the same cell ids."""

    @property
    def is_dbt_cell(self) -> bool:
        return bool(_DBT_CELL.search(self.text))

    def repeats(self, other: CellRun) -> bool:
        """Whether `other` is an earlier run of the same cell."""
        same_notebook = self.notebook == other.notebook or None in (self.notebook, other.notebook)
        return other is not self and other.cell_id == self.cell_id and same_notebook

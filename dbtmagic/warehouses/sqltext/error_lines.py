"""The line numbers in a warehouse's error messages."""

from __future__ import annotations

import re

_QUOTED_LINE = re.compile(r"^LINE (\d+):", re.M)


def quoted_line(message: str) -> int | None:
    """The number of the line that an error of DuckDB's or PostgreSQL's quotes."""
    numbers = _QUOTED_LINE.findall(message)
    return int(numbers[-1]) if numbers else None


def with_lines_moved(message: str, by: int) -> str:
    """Renumber the line that an error quotes. It keeps its width, for the caret below it."""
    return _QUOTED_LINE.sub(lambda line: f"LINE {int(line[1]) + by}:".ljust(len(line[0])), message)


def blank_lines_before(sql: str) -> int:
    """Some drivers drop these, and then count an error's line without them."""
    return sql.count("\n", 0, len(sql) - len(sql.lstrip()))

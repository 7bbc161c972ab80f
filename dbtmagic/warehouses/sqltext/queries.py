"""Where a statement's query starts, which is where CTEs can be added to it."""

from __future__ import annotations

from dbtmagic.warehouses.sqltext.names import Cursor

_QUERY_STARTS = ("select", "with", "from", "values", "pivot", "unpivot")


def query_start(sql: str, dialect: str | None) -> int:
    """The offset of the query in `create … as`, `insert`, `explain` and the like. Otherwise it is 0."""
    cursor = Cursor(sql, dialect)
    first = cursor.token.start
    if cursor.skip("explain"):
        cursor.skip("analyze", "analyse", "verbose")
        if not _holds_query(sql, dialect, cursor):
            cursor.skip_brackets()
    if cursor.word == "create" and cursor.skip_to(("as",)):
        cursor.skip("as", "table")
    elif cursor.skip("insert"):
        while cursor.skip_to((*_QUERY_STARTS, "(")) and not _holds_query(sql, dialect, cursor):
            cursor.skip_brackets()
    elif cursor.skip("copy", "set"):
        cursor.skip_to(("(",))
        cursor.skip("(")
    else:
        cursor.skip("describe", "desc", "summarize")
    if _encloses_ctes(sql, dialect, cursor):
        cursor.skip("(")
    return cursor.token.start if cursor.word and cursor.token.start != first else 0


def _holds_query(sql: str, dialect: str | None, at: Cursor) -> bool:
    """Whether a query starts here, and not a list of columns or options in brackets."""
    cursor = Cursor(sql, dialect, at.token.start)
    cursor.skip("(")
    return cursor.word in _QUERY_STARTS


def _encloses_ctes(sql: str, dialect: str | None, at: Cursor) -> bool:
    """Whether the whole query is in brackets and has a `with` there. It cannot have a second one outside."""
    inside, past = Cursor(sql, dialect, at.token.start), Cursor(sql, dialect, at.token.start)
    if not inside.skip("(") or inside.word != "with":
        return False
    past.skip_brackets()
    return past.word not in ("union", "intersect", "except")

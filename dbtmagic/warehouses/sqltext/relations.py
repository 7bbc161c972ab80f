"""The tables and views that a statement reads or makes."""

from __future__ import annotations

import re

from dbtmagic.warehouses.sqltext.judging import SqlStatement
from dbtmagic.warehouses.sqltext.names import Cursor, Name

_WORD = re.compile(r"\w+")
_QUOTED = re.compile(r'"([^"]*)"|`([^`]*)`')
_BEFORE_RELATION = ("from", "join", "using", "table", "describe", "summarize", "pivot", "unpivot")
_ENDS_FROM = ("select", "where", "group", "order", "having", "qualify", "window", "set", "returning")


def possible_names(sql: str) -> set[str]:
    """In lower case, the last part of every name that `relations_read` could find, and more. It is quick."""
    sql = sql.lower()
    return {*_WORD.findall(sql), *map("".join, _QUOTED.findall(sql))}


def relations_read(sql: str, dialect: str | None) -> list[Name]:
    """The names that stand where a table can, but for those of the statement's CTEs."""
    cursor = Cursor(sql, dialect)
    found: list[Name] = []
    ctes: set[str] = set()
    in_from, before = [False], ""
    while word := cursor.word:
        is_relation = before in _BEFORE_RELATION or (before == "," and in_from[-1])
        if word in ("(", ")"):
            in_from = [*in_from, False] if word == "(" else in_from[:-1] or [False]
        elif word == "from" or word in _ENDS_FROM:
            in_from[-1] = word == "from"
        elif word not in _BEFORE_RELATION and (name := cursor.name()):
            if is_relation and cursor.word != "(":
                found.append(name)
            elif before in ("with", "recursive", ",") and cursor.word in ("as", "("):
                ctes.add(name.plain_parts[-1])
            before = word
            continue
        before = cursor.take()
    return [name for name in found if len(name.parts) > 1 or name.plain_parts[0] not in ctes]


def relations_replaced(statement: SqlStatement) -> list[Name]:
    """The names that mean another table or view after a statement, or none."""
    if not statement.is_lasting_write or statement.kind not in ("", "table", "view"):
        return []
    names = list(filter(None, statement.targets))
    if statement.verb == "drop" or (statement.verb == "create" and "if" not in statement.head[:7]):
        return names
    cursor = Cursor(statement.sql, statement.dialect)
    if statement.verb == "alter" and cursor.skip_to(("rename",)) and "to" in cursor.skip("rename", "to"):
        return [*names, *filter(None, [cursor.name()])]
    return []

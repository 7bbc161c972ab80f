"""The little that must be known about SQL text before it is sent. The text itself is never rewritten."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlglot.tokens import Token

_BLANK = r"(?:\s+|--[^\n]*|/\*.*?\*/)*+"
_LEAD = re.compile(_BLANK, re.S)
_FIRST_WORD = re.compile(rf"{_BLANK}(?:\({_BLANK})*+(\w*)", re.S)
_DML = frozenset({"insert", "update", "delete", "merge"})
_MENTIONS_DML = re.compile(rf"\b(?:{'|'.join(_DML)})\b", re.I)
_MENTIONS_RETURNING = re.compile(r"\breturning\b", re.I)
_CREATES_TEMPORARY = re.compile(
    r"create\s+(?:or\s+replace\s+)?(?:(?:local|global)\s+)?temp(?:orary)?\b", re.I
)

QUERIES = frozenset(
    {"select", "from", "values", "table", "show", "describe", "desc", "summarize", "explain"}
    | {"pivot", "unpivot"}
)
WRITES = _DML | {"create", "drop", "alter", "truncate", "copy", "grant", "revoke", "comment"}
BEGINS = frozenset({"begin", "start"})
ENDS = frozenset({"commit", "rollback", "end", "abort"})


@dataclass(frozen=True)
class Span:
    """One statement of a script, without its semicolon, and the offset at which it starts."""

    start: int
    sql: str


def tokens(sql: str, dialect: str | None) -> list[Token]:
    """The tokens of `sql`; none if it cannot be read, which is left for the warehouse to report."""
    import sqlglot

    try:
        return sqlglot.tokenize(sql, dialect=dialect)
    except sqlglot.TokenError:
        return []


def split(sql: str, dialect: str | None) -> list[Span]:
    """The statements of a script. Those that hold only comments are left out."""
    semicolons = []
    if ";" in sql:
        semicolons = [t.start for t in tokens(sql, dialect) if t.token_type.name == "SEMICOLON"]
    bounds = zip([0, *(end + 1 for end in semicolons)], [*semicolons, len(sql)], strict=True)
    spans = (Span(start, sql[start:end]) for start, end in bounds)
    return [span for span in spans if lead(span.sql) < len(span.sql)]


def lead(sql: str) -> int:
    """The length of the blanks and comments that `sql` starts with."""
    match = _LEAD.match(sql)
    return match.end() if match else 0


def verb(sql: str, dialect: str | None) -> str:
    """What one statement does, as a lower-case keyword. A `with` clause is looked past."""
    match = _FIRST_WORD.match(sql)
    word = match[1].lower() if match else ""
    if word != "with":
        return word
    if _MENTIONS_DML.search(sql):
        for token in _outermost(sql, dialect):
            if (name := token.token_type.name.lower()) in _DML or name == "select":
                return name
    return "select"


def creates_temporary(sql: str) -> bool:
    return bool(_CREATES_TEMPORARY.match(sql, lead(sql)))


def gives_only_a_count(sql: str, dialect: str | None) -> bool:
    """Whether one statement is DDL or DML without `returning`."""
    if verb(sql, dialect) not in WRITES:
        return False
    if not _MENTIONS_RETURNING.search(sql):
        return True
    return all(token.token_type.name != "RETURNING" for token in _outermost(sql, dialect))


def _outermost(sql: str, dialect: str | None) -> list[Token]:
    depth, found = 0, []
    for token in tokens(sql, dialect):
        depth += {"L_PAREN": 1, "R_PAREN": -1}.get(token.token_type.name, 0)
        if depth == 0:
            found.append(token)
    return found

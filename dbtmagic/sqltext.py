"""The little that must be known about SQL text before it is sent. The text itself is never rewritten."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlglot.tokenizer_core import Token
    from sqlglot.tokens import Tokenizer

BLANK = r"(?:\s+|--[^\n]*|/\*.*?\*/)*+"
_LEAD = re.compile(BLANK, re.S)
_FIRST_WORD = re.compile(rf"{BLANK}(?:\({BLANK})*+(\w*)", re.S)
DML = frozenset({"insert", "update", "delete", "merge"})
_MENTIONS_DML = re.compile(rf"\b(?:{'|'.join(DML)})\b", re.I)
_MENTIONS_WRITE = re.compile(rf"\b(?:into|{'|'.join(DML)})\b", re.I)
_MENTIONS_RETURNING = re.compile(r"\breturning\b", re.I)
_QUOTED_LINE = re.compile(r"^LINE (\d+):", re.M)
_CREATES_TEMPORARY = re.compile(
    r"create\s+(?:or\s+replace\s+)?(?:(?:local|global)\s+)?temp(?:orary)?\b", re.I
)

QUERIES = frozenset(
    {"select", "from", "values", "table", "show", "describe", "desc", "summarize", "explain"}
    | {"pivot", "unpivot"}
)
WRITES = DML | {"create", "drop", "alter", "truncate", "copy", "grant", "revoke", "comment"}
BEGINS = frozenset({"begin", "start"})
ENDS = frozenset({"commit", "rollback", "end", "abort"})
BLOCK = "block"
"""The verb of `begin … end`, and of any other script that is sent whole."""

_AFTER_BEGIN_OF_TRANSACTION = frozenset(
    {";", "transaction", "tran", "work", "isolation", "read", "name", "not", "deferrable"}
    | {"deferred", "immediate", "exclusive"}
)
# These close what `_statement_ends` does not count as opened.
_AFTER_END_OF_LOOP = frozenset({"if", "loop", "while", "for", "repeat"})
_ROUTINES = frozenset({"procedure", "function", "trigger", "task"})
_ONLY_ATOMIC_BLOCKS = ("duckdb", "postgres", "redshift")
# Here a variable or a temporary table lasts for one request, so a script that has one cannot be split.
_SCRIPT_SCOPED = ("bigquery", "tsql", "fabric")
_SCRIPTING = frozenset({"declare", "set", "begin", "if", "loop", "while", "for", "repeat", "case", "call"})


@dataclass(frozen=True)
class Span:
    """One statement of a script, without its semicolon, and the offset at which it starts."""

    start: int
    sql: str

    @property
    def lead(self) -> int:
        return lead(self.sql)


def tokens(sql: str, dialect: str | None) -> list[Token]:
    """The tokens of `sql`; none if it cannot be read, which is left for the warehouse to report."""
    import sqlglot

    try:
        return sqlglot.tokenize(sql, dialect=dialect)
    except sqlglot.TokenError:
        return []


def words(sql: str, dialect: str | None) -> list[tuple[str, int]]:
    """Each token in lower case, with its offset. One in quotes is a lone quote, so it is no keyword."""
    import sqlglot

    try:
        found = _tokenizer(dialect)(dialect=dialect).tokenize(sql)
    except sqlglot.TokenError:
        return []
    return [
        (word, token.start)
        for token in found
        for word in (["'"] if sql[token.end] in "'\"`$" else token.text.lower().split())
    ]


@cache
def _tokenizer(dialect: str | None) -> type[Tokenizer]:
    from sqlglot import Dialect

    # sqlglot would take all that follows a word such as `declare` for one string.
    return type("Words", (Dialect.get_or_raise(dialect).tokenizer_class,), {"COMMANDS": set()})


def split(sql: str, dialect: str | None) -> list[Span]:
    """The statements of a script. A block stays whole, and what holds only comments is left out."""
    first = sql.find(";")
    if first < 0:
        semicolons = []
    elif not sql[first + 1 :].strip():
        semicolons = [first]
    else:
        semicolons = list(_statement_ends(words(sql, dialect), dialect))
    bounds = zip([0, *(end + 1 for end in semicolons)], [*semicolons, len(sql)], strict=True)
    spans = [Span(start, sql[start:end]) for start, end in bounds]
    spans = [span for span in spans if lead(span.sql) < len(span.sql)]
    if dialect in _SCRIPT_SCOPED and len(spans) > 1 and any(_is_scripting(span.sql) for span in spans):
        return [Span(0, sql[: spans[-1].start + len(spans[-1].sql)])]
    return spans


def _is_scripting(sql: str) -> bool:
    return _first_word(sql) in _SCRIPTING or creates_temporary(sql)


def _statement_ends(found: list[tuple[str, int]], dialect: str | None) -> Iterator[int]:
    """The offsets of the semicolons that are outside brackets and blocks."""
    texts = [";", *(word for word, _ in found), ";"]
    brackets = blocks = 0
    first, is_routine, is_declaring = "", False, False
    for (word, offset), before, after in zip(found, texts, texts[2:], strict=False):
        is_first, first = not first, first or word
        if word == ";" and brackets <= 0 and not blocks and not is_declaring:
            yield offset
            first, is_routine, brackets = "", False, 0
        elif word in ("(", ")"):
            brackets += 1 if word == "(" else -1
        elif brackets > 0 or before == ".":
            continue
        elif word in _ROUTINES and first == "create":
            is_routine = True
        elif word == "declare" and dialect == "snowflake" and not blocks:
            is_declaring = is_first or is_routine
        elif word == "begin" and after not in _AFTER_BEGIN_OF_TRANSACTION:
            may_open = is_first or is_routine or is_declaring or (blocks and before != "as")
            if may_open and (after == "atomic" or dialect not in _ONLY_ATOMIC_BLOCKS):
                blocks, is_declaring = blocks + 1, False
        elif blocks and word == "case" and before != "end":
            blocks += 1
        elif blocks and word == "end" and before != "as" and after not in _AFTER_END_OF_LOOP:
            blocks -= 1


def last_apart(sql: str, dialect: str | None) -> tuple[str, str]:
    """The statements of a script but the last, and the last, padded so that its lines keep their numbers."""
    spans = split(sql, dialect)
    if not spans:
        return sql, ""
    head = sql[: spans[-1].start]
    return head if len(spans) > 1 else "", "\n" * head.count("\n") + spans[-1].sql


def lead(sql: str) -> int:
    """The length of the blanks and comments that `sql` starts with."""
    match = _LEAD.match(sql)
    return match.end() if match else 0


def without_lead(sql: str) -> str:
    return sql[lead(sql) :]


def blank_lines_before(sql: str) -> int:
    """Some drivers drop these, and then count an error's line without them."""
    return sql.count("\n", 0, len(sql) - len(sql.lstrip()))


def _first_word(sql: str) -> str:
    match = _FIRST_WORD.match(sql)
    return match[1].lower() if match else ""


def verb(sql: str, dialect: str | None) -> str:
    """What one statement does, as a lower-case keyword. A `with` clause is looked past."""
    word = _first_word(sql)
    if (word == "begin" or dialect in _SCRIPT_SCOPED) and ";" in sql and ";" in _outermost(sql, dialect):
        return BLOCK
    if word != "with":
        return word
    found = _outermost(sql, dialect) if _MENTIONS_DML.search(sql) else []
    return next((word for word in found if word in DML or word == "select"), "select")


def only_reads(sql: str, dialect: str | None) -> bool:
    """Whether one statement is a query with no write inside, such as `select … into` or DML in a CTE."""
    if verb(sql, dialect) not in QUERIES:
        return False
    if dialect == "duckdb" or not _MENTIONS_WRITE.search(sql):
        return True
    texts = [word for word, _ in words(sql, dialect)]
    pairs = itertools.pairwise(texts)
    return not any(
        word == "into" or (word in DML and before in ("(", ")", "analyze")) for before, word in pairs
    )


def creates_temporary(sql: str) -> bool:
    return bool(_CREATES_TEMPORARY.match(sql, lead(sql)))


def gives_only_a_count(sql: str, dialect: str | None) -> bool:
    """Whether one statement is DDL or DML without `returning`."""
    if verb(sql, dialect) not in WRITES:
        return False
    if not _MENTIONS_RETURNING.search(sql):
        return True
    return "returning" not in _outermost(sql, dialect)


def quoted_line(message: str) -> int | None:
    """The number of the line that an error of DuckDB's or PostgreSQL's quotes."""
    numbers = _QUOTED_LINE.findall(message)
    return int(numbers[-1]) if numbers else None


def with_lines_moved(message: str, by: int) -> str:
    """Renumber the line that an error quotes. It keeps its width, for the caret below it."""
    return _QUOTED_LINE.sub(lambda line: f"LINE {int(line[1]) + by}:".ljust(len(line[0])), message)


def _outermost(sql: str, dialect: str | None) -> list[str]:
    depth, found = 0, []
    for word, _ in words(sql, dialect):
        depth += {"(": 1, ")": -1}.get(word, 0)
        if depth == 0:
            found.append(word)
    return found

"""Where one statement of a script ends and the next begins."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from dbtmagic.warehouses.sqltext.lexing import Token, lead, lex
from dbtmagic.warehouses.sqltext.names import Cursor

AFTER_BEGIN_OF_TRANSACTION = frozenset(
    {"", ";", "transaction", "tran", "work", "isolation", "read", "name", "not", "deferrable"}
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
    """One statement of a script, without its semicolon."""

    start: int
    sql: str
    lead: int
    """The length of the blanks and comments that it starts with."""


def split(sql: str, dialect: str | None) -> list[Span]:
    """The statements of a script. A block stays whole, and what holds only comments is left out."""
    if ";" not in sql:
        return [Span(0, sql, start)] if (start := lead(sql, dialect)) < len(sql) else []
    semicolons = list(_statement_ends(lex(sql, dialect), dialect))
    spans = between(sql, [(end, end + 1) for end in semicolons], dialect)
    if dialect in _SCRIPT_SCOPED and len(spans) > 1 and any(_is_scripting(s.sql, dialect) for s in spans):
        whole = sql[: spans[-1].start + len(spans[-1].sql)]
        return [Span(0, whole, lead(whole, dialect))]
    return spans


def between(sql: str, separators: list[tuple[int, int]], dialect: str | None) -> list[Span]:
    """The pieces of `sql` around these starts and ends, but for those that hold only comments."""
    edges = [(0, 0), *separators, (len(sql), len(sql))]
    pieces = ((start, sql[start:end]) for (_, start), (end, _) in itertools.pairwise(edges))
    spans = (Span(start, text, lead(text, dialect)) for start, text in pieces)
    return [span for span in spans if span.lead < len(span.sql)]


def _is_scripting(sql: str, dialect: str | None) -> bool:
    cursor = Cursor(sql, dialect)
    if cursor.skip("create"):
        cursor.skip("or", "replace")
        return cursor.word in ("temp", "temporary")
    return cursor.word in _SCRIPTING


def _statement_ends(found: Iterator[Token], dialect: str | None) -> Iterator[int]:
    """The offsets of the semicolons that are outside brackets and blocks."""
    brackets = blocks = 0
    first, before, is_routine, is_declaring = "", ";", False, False
    for (word, offset, _), (after, _, _) in itertools.pairwise(itertools.chain(found, [Token("", 0, 0)])):
        is_first, first = not first, first or word
        if word == ";" and brackets <= 0 and not blocks and not is_declaring:
            yield offset
            first, is_routine, brackets = "", False, 0
        elif word in ("(", ")"):
            brackets += 1 if word == "(" else -1
        elif brackets > 0 or before == ".":
            pass
        elif word in _ROUTINES and first == "create":
            is_routine = True
        elif word == "declare" and dialect == "snowflake" and not blocks:
            is_declaring = is_first or is_routine
        elif word == "begin" and after not in AFTER_BEGIN_OF_TRANSACTION:
            may_open = is_first or is_routine or is_declaring or (blocks and before != "as")
            if may_open and (after == "atomic" or dialect not in _ONLY_ATOMIC_BLOCKS):
                blocks, is_declaring = blocks + 1, False
        elif blocks and word == "case" and before != "end":
            blocks += 1
        elif blocks and word == "end" and before != "as" and after not in _AFTER_END_OF_LOOP:
            blocks -= 1
        before = word


def last_apart(sql: str, dialect: str | None) -> tuple[str, str]:
    """The statements of a script but the last, and the last, padded so that its lines keep their numbers."""
    if ";" not in sql and sql[:1].isalpha():
        return "", sql
    spans = split(sql, dialect)
    if not spans:
        return sql, ""
    head = sql[: spans[-1].start]
    return head if len(spans) > 1 else "", "\n" * head.count("\n") + spans[-1].sql

"""SQL as tokens, by each dialect's rules for comments and quotes.

sqlglot's tokenizer gives up on text that it cannot read, and must read all of it. This one always answers,
and reads only as far as it is asked.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from sqlglot.tokenizer_core import Token as ParserToken

STRING = "'"
QUOTED_NAME = '"'
# DuckDB takes a byte order mark and the zero-width spaces for blanks.
_BLANK = r"[\s\ufeff\u200b-\u200f\u2060]+"
_COMMENT_EDGE = re.compile(r"/\*|\*/")


class Token(NamedTuple):
    """A word, symbol or quoted text, with its offsets."""

    word: str
    """A word in lower case, a symbol, `STRING` or `QUOTED_NAME`. So nothing in quotes is a keyword."""
    start: int
    end: int


def _quoted(quote: str, *, backslashes: bool = False) -> str:
    """Text in quotes, which are doubled within it. If it is never closed, it runs to the end."""
    inside = rf"[^{quote}\\]++|\\.?" if backslashes else rf"[^{quote}]++"
    return rf"{quote}(?:{inside}|{quote}{quote})*+{quote}?"


def _triple_quoted(quote: str) -> str:
    return rf"{quote * 3}(?:\\.|.)*?(?:{quote * 3}|\Z)"


_PLAIN, _ESCAPED = _quoted("'"), _quoted("'", backslashes=True)
_ESCAPED_DOUBLE = _quoted('"', backslashes=True)
_TAGGED_DOLLARS = r"(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?:(?P=tag)|\Z)"
_DOLLARS = r"\$\$.*?(?:\$\$|\Z)"
_BRACKETS = r"\[(?:[^\]]++|\]\])*+\]?"
_NAMES = (_quoted('"'), _quoted("`"))


@dataclass(frozen=True)
class _Syntax:
    """Each part is a regular expression."""

    strings: tuple[str, ...] = (_PLAIN,)
    names: tuple[str, ...] = _NAMES
    line_comment: str = "--"
    comments_nest: bool = False
    word: str = r"\w[\w$]*"


_POSTGRES = _Syntax((f"[eE]{_ESCAPED}", _PLAIN, _TAGGED_DOLLARS), (_quoted('"'),), comments_nest=True)
_SPARK = _Syntax(("[rR]'[^']*'?", '[rR]"[^"]*"?', _ESCAPED, _ESCAPED_DOUBLE, _DOLLARS), comments_nest=True)
_TSQL = _Syntax(names=(_quoted('"'), _BRACKETS), comments_nest=True, word=r"[\w#@][\w$#@]*")
_SYNTAX = {
    "bigquery": _Syntax(
        (_triple_quoted("'"), _triple_quoted('"'), _ESCAPED, _ESCAPED_DOUBLE),
        (_quoted("`", backslashes=True),),
        "--|#",
    ),
    "clickhouse": _Syntax(
        (_ESCAPED, _TAGGED_DOLLARS),
        (_ESCAPED_DOUBLE, _quoted("`", backslashes=True)),
        "--|//|#[ !]",
        comments_nest=True,
    ),
    "databricks": _SPARK,
    "duckdb": _Syntax(_POSTGRES.strings, comments_nest=True),
    "fabric": _TSQL,
    "mysql": _Syntax((_ESCAPED, _ESCAPED_DOUBLE), line_comment=r"--(?!\S)|#"),
    "postgres": _POSTGRES,
    "redshift": _Syntax((_ESCAPED, _TAGGED_DOLLARS), _POSTGRES.names, comments_nest=True),
    # The slashes of `file:///tmp` start no comment.
    "snowflake": _Syntax((_ESCAPED, _DOLLARS), line_comment="--|(?<![:/])//"),
    "spark": _SPARK,
    "sqlite": _Syntax(names=(*_NAMES, _BRACKETS)),
    "tsql": _TSQL,
}


@cache
def _pattern(dialect: str | None) -> re.Pattern[str]:
    syntax = _SYNTAX.get(dialect or "", _Syntax())
    block_comment = r"(?P<nesting>/\*)" if syntax.comments_nest else r"(?P<comment>/\*.*?(?:\*/|\Z))"
    parts = (
        rf"(?P<blank>{_BLANK}|(?:{syntax.line_comment})[^\r\n]*)",
        block_comment,
        f"(?P<string>{'|'.join(syntax.strings)})",
        f"(?P<name>{'|'.join(syntax.names)})",
        f"(?P<word>{syntax.word}|->>|.)",
    )
    return re.compile("|".join(parts), re.S)


def lex(sql: str, dialect: str | None, start: int = 0) -> Iterator[Token]:
    """The tokens of `sql` from the offset `start` on, without blanks and comments."""
    while start < len(sql):
        for match in _pattern(dialect).finditer(sql, start):
            kind = match.lastgroup
            if kind == "word":
                yield Token(match[0].lower(), *match.span())
            elif kind == "nesting":
                start = _end_of_nested_comment(sql, match.end())
                break
            elif kind in ("string", "name"):
                yield Token(STRING if kind == "string" else QUOTED_NAME, *match.span())
        else:
            return


def _end_of_nested_comment(sql: str, start: int) -> int:
    depth = 1
    for edge in _COMMENT_EDGE.finditer(sql, start):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    return len(sql)


def lead(sql: str, dialect: str | None = None) -> int:
    """The length of the blanks and comments that `sql` starts with."""
    return next((token.start for token in lex(sql, dialect)), len(sql))


def without_lead(sql: str, dialect: str | None = None) -> str:
    return sql[lead(sql, dialect) :]


def with_depths(found: Iterator[Token]) -> Iterator[tuple[Token, int]]:
    """Each token, and how many brackets are open around it. A bracket is outside itself."""
    depth = 0
    for token in found:
        depth -= token.word == ")"
        yield token, depth
        depth += token.word == "("


def tokens(sql: str, dialect: str | None) -> list[ParserToken]:
    """sqlglot's tokens, for what goes on to parse them. There are none if it cannot read the text."""
    import sqlglot

    try:
        return sqlglot.tokenize(without_byte_order_marks(sql, dialect), dialect=dialect)
    except sqlglot.TokenError:
        return []


def without_byte_order_marks(sql: str, dialect: str | None) -> str:
    """A model's file may start with one, which sqlglot cannot read. Blanks keep the offsets."""
    if "\ufeff" not in sql:
        return sql
    pieces, end = [], 0
    for token in lex(sql, dialect):
        pieces += [sql[end : token.start].replace("\ufeff", " "), sql[token.start : token.end]]
        end = token.end
    return "".join([*pieces, sql[end:].replace("\ufeff", " ")])

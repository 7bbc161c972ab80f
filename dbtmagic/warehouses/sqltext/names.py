"""Reads keywords and dotted names from the head of a statement."""

from __future__ import annotations

from dataclasses import dataclass, field

from dbtmagic.warehouses.sqltext.lexing import QUOTED_NAME, Token, lex


@dataclass(frozen=True)
class Name:
    """Two are equal only if they surely mean the same, so `t` is not `"t"`."""

    parts: tuple[str, ...]
    """Each in lower case, or in its quotes."""
    sql: str = field(compare=False)

    @property
    def plain_parts(self) -> list[str]:
        """In lower case and without quotes, for a warehouse whose names ignore case."""
        return [unquoted(part).lower() for part in self.parts]


def unquoted(text: str) -> str:
    quote = text[0]
    return text[1:-1].replace(quote * 2, quote) if quote in "'\"`" else text


class Cursor:
    """A place in a statement. At its end, `word` is empty."""

    def __init__(self, sql: str, dialect: str | None, start: int = 0) -> None:
        self._sql = sql
        self._tokens = lex(sql, dialect, start)
        self._end = Token("", len(sql), len(sql))
        self.token = next(self._tokens, self._end)

    @property
    def word(self) -> str:
        return self.token.word

    def take(self) -> str:
        word, self.token = self.word, next(self._tokens, self._end)
        return word

    def skip(self, *words: str) -> set[str]:
        """Step over any run of these words, and give those that were there."""
        skipped = set()
        while self.word in words:
            skipped.add(self.take())
        return skipped

    def skip_brackets(self) -> None:
        depth = 0
        while self.word == "(" or (depth and self.word):
            depth += {"(": 1, ")": -1}.get(self.take(), 0)
            if not depth:
                return

    def skip_to(self, words: frozenset[str] | tuple[str, ...]) -> bool:
        """Stop at the next of these words that is outside brackets. False if there is none."""
        while self.word and self.word not in words:
            if self.word == "(":
                self.skip_brackets()
            else:
                self.take()
        return bool(self.word)

    def name(self) -> Name | None:
        start, parts = self.token.start, []
        while self.word == QUOTED_NAME or self.word[:1].isalnum() or self.word[:1] in ("_", "#"):
            _, begins, ends = self.token
            word = self.take()
            parts.append(self._sql[begins:ends] if word == QUOTED_NAME else word)
            if not self.skip("."):
                return Name(tuple(parts), self._sql[start:ends])
        return None

    def names(self) -> list[Name | None]:
        found = [self.name()]
        while self.skip(","):
            found.append(self.name())
        return found

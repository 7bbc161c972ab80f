"""Where the CTEs and joins of a query are. The queries made from them hold the user's own text."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from dbtmagic.errors import UsageError
from dbtmagic.warehouses import sqltext
from dbtmagic.wording import did_you_mean, listing

_JOIN_WORDS = frozenset(
    {"LEFT", "RIGHT", "FULL", "INNER", "OUTER", "CROSS", "NATURAL", "SEMI", "ANTI", "ASOF", "POSITIONAL"}
)
_ENDS_FROM = frozenset(
    {"WHERE", "GROUP_BY", "HAVING", "QUALIFY", "WINDOW", "ORDER_BY", "LIMIT", "OFFSET", "FETCH", "SELECT"}
    | {"UNION", "EXCEPT", "INTERSECT", "CLUSTER_BY", "DISTRIBUTE_BY", "SORT_BY"}
)
_WRITES = frozenset({"INSERT", "UPDATE", "DELETE", "MERGE"})


@dataclass(eq=False)
class Clause:
    """One `with`. `owner` is the CTE whose body starts with it."""

    owner: Cte | None
    is_recursive: bool = False
    ctes: list[Cte] = field(default_factory=list)


@dataclass(eq=False)
class Cte:
    """Positions are indexes of tokens."""

    name: str
    clause: Clause
    whole: range
    body: range
    inner: Clause = field(init=False)
    query: range = field(init=False)
    """The body, after any `with` of its own."""

    @property
    def path(self) -> str:
        """A CTE inside another is `outer.inner`."""
        return f"{self.clause.owner.path}.{self.name}" if self.clause.owner else self.name


@dataclass(frozen=True)
class Join:
    """One join. Its ranges are indexes of tokens."""

    words: frozenset[str]
    """Such as LEFT and OUTER."""
    left: range
    """All of `from` before the join."""
    table: range
    whole: range
    """`left`, and the join with its condition."""
    has_condition: bool


class Outline:
    """The CTEs and joins of one query, found in its tokens."""

    def __init__(self, sql: str, dialect: str | None) -> None:
        self._sql = sql
        self._tokens = sqltext.tokens(sql, dialect)
        self._types = [token.token_type.name for token in self._tokens]
        self._closers = self._match_brackets()
        self.ctes: list[Cte] = []
        """In the order in which they end, so that each comes after those that it holds."""
        everything = range(len(self._tokens))
        while everything and self._closers.get(everything.start) == everything[-1]:
            everything = everything[1:-1]
        # `create table … as` may come first, and `with ordinality` or `with time zone` before it.
        for start in self._outermost(everything):
            self.clause, self.query = self._read_clause(range(start, everything.stop), None)
            if self.ctes:
                return
        self.clause, self.query = Clause(None), everything

    def find(self, name: str) -> Cte:
        wanted = name.lower()
        for matches in (
            [cte for cte in self.ctes if cte.path == name],
            [cte for cte in self.ctes if cte.path.lower() == wanted],
            [cte for cte in self.ctes if cte.name.lower() == wanted],
        ):
            if len(matches) == 1:
                return matches[0]
            if matches:
                choices = " or ".join(cte.path for cte in matches)
                raise UsageError(f"More than one CTE is named {name!r}.", f"Write {choices}.")
        paths = [cte.path for cte in self.ctes]
        hint = did_you_mean(name, paths) or (f"It has {listing(paths)}." if paths else "It has no CTEs.")
        raise UsageError(f"The last statement has no CTE named {name!r}.", hint)

    def select(self, cte: Cte, what: str = "*") -> str:
        """A query of one CTE. Each CTE that it needs stays on its line, so that errors keep their places."""
        name = cte.whole[:1]
        return self._with_needed(cte.clause, f"select {what} from {self.text(name)}", name, cte)

    def select_from(self, cte: Cte | None, what: str, tokens: range, *, is_query: bool = False) -> str:
        """A query of a part of a CTE's body, or with no CTE of the final select."""
        source = f"({self.text(tokens)}\n) as dbtmagic_final" if is_query else self.text(tokens)
        return self._with_needed(cte.inner if cte else self.clause, f"select {what} from {source}", tokens)

    def text(self, tokens: range) -> str:
        return (
            self._sql[self._tokens[tokens.start].start : self._tokens[tokens[-1]].end + 1] if tokens else ""
        )

    def is_recursive(self, cte: Cte) -> bool:
        return cte.clause.is_recursive and cte.name.lower() in self._words(cte.body)

    def joins(self, query: range) -> Iterator[Join]:
        """The joins of a query and of each branch of a union, outside its subqueries."""
        starts: list[int] = []
        for index in [*self._outermost(query), query.stop]:
            kind = self._types[index] if index < query.stop else "WHERE"
            if self._types[index - 1] == "DOT":
                continue
            if (
                kind == "FROM"
                and not starts
                and (index == query.start or self._types[index - 1] != "DISTINCT")
            ):
                starts = [index + 1]
            elif starts and kind in ("JOIN", "COMMA"):
                while kind == "JOIN" and self._types[index - 1] in _JOIN_WORDS:
                    index -= 1
                starts.append(index)
            elif starts and kind in _ENDS_FROM:
                for start, stop in zip(starts[1:], [*starts[2:], index], strict=False):
                    yield self._join(range(starts[0], start), stop)
                starts = []

    def _join(self, left: range, stop: int) -> Join:
        own = list(self._outermost(range(left.stop, stop)))
        keyword = next(index for index in own if self._types[index] in ("JOIN", "COMMA"))
        condition = next((index for index in own if self._types[index] in ("ON", "USING")), stop)
        words = frozenset(self._types[left.stop : keyword])
        stated = "".join(self.text(range(condition + 1, stop)).lower().split())
        has_condition = stated not in ("", "true", "1=1") or "NATURAL" in words
        return Join(words, left, range(keyword + 1, condition), range(left.start, stop), has_condition)

    def _with_needed(self, innermost: Clause, select: str, mentions: range, target: Cte | None = None) -> str:
        """`select`, under only the CTEs that it needs, since another may be broken or may write."""
        words, last = self._words(mentions), target
        levels: list[tuple[Clause, list[Cte]]] = []
        clause: Clause | None = innermost
        while clause:
            visible = clause.ctes
            if last and not clause.is_recursive:
                visible = visible[: visible.index(last) + (last is target)]
            needed: set[Cte] = set()
            # Only under `recursive` can a CTE read a later one, which takes another round.
            for _ in range(len(visible) if clause.is_recursive else 1):
                known = len(needed)
                for cte in reversed(visible):
                    if cte not in needed and cte.name.lower() in words:
                        needed.add(cte)
                        words |= self._words(cte.body)
                if len(needed) == known:
                    break
            levels.insert(0, (clause, [cte for cte in visible if cte in needed]))
            last = clause.owner
            clause = last.clause if last else None
        return self._assemble([level for level in levels if level[1]], select)

    def _assemble(self, levels: list[tuple[Clause, list[Cte]]], select: str) -> str:
        pieces, position = [], 0
        for depth, (clause, ctes) in enumerate(levels):
            if depth:
                pieces.append("select * from (")
            pieces.append("with recursive " if clause.is_recursive else "with ")
            for cte in ctes:
                if self._types[cte.query.start] in _WRITES:
                    raise UsageError(f"The CTE {cte.path} writes to a table, so it is not run on its own.")
                start = self._tokens[cte.whole.start].start
                pieces += ["\n" * self._sql.count("\n", position, start), self.text(cte.whole), ", "]
                position = self._tokens[cte.whole[-1]].end
            pieces[-1] = " "
        return "".join(pieces) + select + "\n) as dbtmagic_nested" * (len(levels) - 1)

    def _words(self, tokens: range) -> set[str]:
        return {token.text.lower() for token in self._tokens[tokens.start : tokens.stop]}

    def _read_clause(self, tokens: range, owner: Cte | None) -> tuple[Clause, range]:
        """The `with` that `tokens` start with, if any, and the query after it."""
        clause, index = Clause(owner), tokens.start + 1
        if len(tokens) < 3 or self._types[tokens.start] != "WITH":
            return clause, tokens
        clause.is_recursive = self._types[index] == "RECURSIVE"
        index += clause.is_recursive
        while (opening := self._body_start(range(index, tokens.stop))) is not None:
            end = self._after_search_and_cycle(self._closers[opening] + 1, tokens.stop)
            body = range(opening + 1, self._closers[opening])
            cte = Cte(self._tokens[index].text, clause, range(index, end), body)
            cte.inner, cte.query = self._read_clause(body, cte)
            clause.ctes.append(cte)
            self.ctes.append(cte)
            if end >= tokens.stop or self._types[end] != "COMMA":
                return clause, range(end, tokens.stop)
            index = end + 1
        return clause, range(index, tokens.stop) if clause.ctes else tokens

    def _body_start(self, tokens: range) -> int | None:
        """The bracket in `name (columns) using key (columns) as not materialized (`."""
        after_as = False
        for index in self._outermost(tokens[1:]):
            kind, word = self._types[index], self._tokens[index].text.lower()
            if after_as and index in self._closers:
                return index
            if kind != "L_PAREN" and word not in ("as", "not", "materialized", "using", "key", "using key"):
                return None
            after_as = after_as or kind == "ALIAS"
        return None

    def _after_search_and_cycle(self, index: int, stop: int) -> int:
        """Past PostgreSQL's `search … set COLUMN` and `cycle … using COLUMN`."""
        for first, last in (("search", "set"), ("cycle", "using")):
            if index < stop and self._tokens[index].text.lower() == first:
                index = next(
                    (i + 2 for i in range(index, stop) if self._tokens[i].text.lower() == last), index
                )
        return min(index, stop)

    def _outermost(self, tokens: range) -> Iterator[int]:
        index = tokens.start
        while index < tokens.stop:
            yield index
            index = self._closers.get(index, index) + 1

    def _match_brackets(self) -> dict[int, int]:
        closers, open_brackets = {}, []
        for index, kind in enumerate(self._types):
            if kind in ("L_PAREN", "L_BRACKET", "L_BRACE"):
                open_brackets.append(index)
            elif kind in ("R_PAREN", "R_BRACKET", "R_BRACE") and open_brackets:
                closers[open_brackets.pop()] = index
        return closers

"""The columns of two tables side by side: how each pair is compared, and which pairs are the key."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from dbtmagic.engine import graph
from dbtmagic.errors import UsageError
from dbtmagic.explore.dialects import NUMBERS, Dialect, Kind, SqlColumn
from dbtmagic.explore.explorer import Explorer, Subject
from dbtmagic.wording import did_you_mean


@dataclass(frozen=True)
class ColumnPair:
    """A column of either side or of both."""

    before: SqlColumn | None
    after: SqlColumn | None

    @property
    def name(self) -> str:
        return next(column.name for column in (self.after, self.before) if column)

    @property
    def status(self) -> str:
        if self.before and self.after:
            return "kept" if self.before.type == self.after.type else "retyped"
        return "added" if self.after else "removed"

    def forms(self, dialect: Dialect, side: str) -> list[str]:
        """Expressions over the table named `side` that are all equal on both sides if the values are."""
        assert self.before
        assert self.after
        column, other = (self.before, self.after) if side == "side_before" else (self.after, self.before)
        sql, kinds = f"{side}.{dialect.quote(column.name)}", {self.before.kind, self.after.kind}
        if kinds == {Kind.INTEGER, Kind.FLOAT}:  # Past 2^53, many integers have the same double.
            return [
                dialect.double(sql),
                f"case when {sql} between -9e18 and 9e18 then cast({sql} as bigint) end",
            ]
        if self.status == "kept":
            return [dialect.comparable(sql, column)]
        if kinds == {Kind.DATETIME} or kinds <= NUMBERS - {Kind.FLOAT}:
            return dialect.common_forms(sql, column, other)
        return [dialect.double(sql) if kinds <= NUMBERS else dialect.text(sql, column)]

    def differs(self, dialect: Dialect) -> str:
        both = zip(self.forms(dialect, "side_before"), self.forms(dialect, "side_after"), strict=True)
        return any_of([f"{before} is distinct from {after}" for before, after in both])


def paired(before: list[SqlColumn], after: list[SqlColumn]) -> list[ColumnPair]:
    """Columns are paired by name, and then by name in any case."""
    exact = {column.name: column for column in before}
    matched = {column.name: exact.pop(column.name) for column in after if column.name in exact}
    loose = {name.lower(): name for name in exact}
    for column in after:
        if column.name not in matched and (name := loose.pop(column.name.lower(), None)):
            matched[column.name] = exact.pop(name)
    return [ColumnPair(matched.get(c.name), c) for c in after] + [ColumnPair(c, None) for c in exact.values()]


def _pair_named(name: str, pairs: list[ColumnPair]) -> ColumnPair | None:
    exact = (pair for pair in pairs if pair.name == name)
    loose = (pair for pair in pairs if pair.name.lower() == name.strip('"`').lower())
    return next(exact, None) or next(loose, None)


def given_key(names: Sequence[str], pairs: list[ColumnPair]) -> list[ColumnPair]:
    keys = []
    for given in names:
        for name in [given] if _pair_named(given, pairs) else filter(None, map(str.strip, given.split(","))):
            if not (pair := _pair_named(name, pairs)):
                raise UsageError(f"There is no column {name!r}.", did_you_mean(name, (p.name for p in pairs)))
            if not (pair.before and pair.after):
                raise UsageError(f"SqlColumn {name!r} was {pair.status}, and a key must be on both sides.")
            keys.append(pair)
    return list(dict.fromkeys(keys))


def declared_key(explorer: Explorer, shared: list[ColumnPair], *subjects: Subject) -> list[ColumnPair]:
    for node in (subject.node for subject in subjects if subject.node):
        for names in graph.declared_keys(explorer.project, node):
            keys = [pair for name in names if (pair := _pair_named(name, shared))]
            if keys and len(keys) == len(names):
                return keys
    return []


def any_of(conditions: list[str]) -> str:
    """In a balanced tree, since a chain of 2,000 `or`s is deeper than some parsers go."""
    if len(conditions) == 1:
        return f"({conditions[0]})"
    half = len(conditions) // 2
    return f"({any_of(conditions[:half])} or {any_of(conditions[half:])})"

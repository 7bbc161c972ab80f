"""What differs between two tables, worked out in the warehouse."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
import pyarrow as pa

from dbtmagic.display import values
from dbtmagic.display.viewed import Viewed
from dbtmagic.engine import graph
from dbtmagic.errors import UsageError, did_you_mean, shorten
from dbtmagic.explore.dialects import NUMBERS, Column, Dialect, Kind
from dbtmagic.explore.subjects import Explorer, Subject
from dbtmagic.reporting import count, listing
from dbtmagic.results.columns import distinct_names
from dbtmagic.results.frames import to_frame

_MOST_REPEATS_SHOWN = 5
_OUTCOMES = ("added", "removed", "changed")


@dataclass(frozen=True)
class Counts:
    """Exact numbers of rows."""

    added: int
    removed: int
    changed: int
    unchanged: int

    @property
    def before(self) -> int:
        return self.removed + self.changed + self.unchanged

    @property
    def after(self) -> int:
        return self.added + self.changed + self.unchanged

    def __getitem__(self, name: str) -> int:
        return int(getattr(self, name))


@dataclass(frozen=True)
class Pair:
    """A column of either side or of both."""

    before: Column | None
    after: Column | None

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
        column = getattr(self, side.removeprefix("side_"))
        sql, kinds = f"{side}.{dialect.quote(column.name)}", {self.before.kind, self.after.kind}
        if kinds == {Kind.INTEGER, Kind.FLOAT}:  # Past 2^53, many integers have the same double.
            return [
                dialect.double(sql),
                f"case when {sql} between -9e18 and 9e18 then cast({sql} as bigint) end",
            ]
        if self.status == "kept" or kinds == {Kind.MOMENT} or kinds <= NUMBERS - {Kind.FLOAT}:
            return [dialect.comparable(sql, column)]
        return [dialect.double(sql) if kinds <= NUMBERS else dialect.text(sql, column)]

    def differs(self, dialect: Dialect) -> str:
        both = zip(self.forms(dialect, "side_before"), self.forms(dialect, "side_after"), strict=True)
        return _any([f"{before} is distinct from {after}" for before, after in both])


@dataclass(repr=False, eq=False)
class Diff(Viewed):
    """`added`, `removed` and `changed` hold the first `limit` rows of each kind. `counts` are of all rows."""

    before: str
    after: str
    key: list[str]
    limit: int
    counts: Counts
    pairs: list[Pair]
    changes: dict[str, int]
    """For each compared column, the rows in which it changed."""
    examples: dict[str, pa.Table]
    differing: dict[str, list[bool]]
    """For each column with changes, which of the `changed` rows have one."""
    decimals: str = "exact"

    @cached_property
    def added(self) -> pd.DataFrame:
        return to_frame(self.examples["added"], self.decimals)

    @cached_property
    def removed(self) -> pd.DataFrame:
        return to_frame(self.examples["removed"], self.decimals)

    @cached_property
    def changed(self) -> pd.DataFrame:
        """The key, then `NAME_before` and `NAME_after` for each column that changed in any row."""
        return to_frame(self.examples["changed"], self.decimals)

    @cached_property
    def columns(self) -> pd.DataFrame:
        """Each column's status, its types, and the number of rows in which it changed."""
        pairs, text = self.pairs, pa.string()
        table = {
            "name": pa.array([pair.name for pair in pairs], text),
            "status": pa.array([pair.status for pair in pairs], text),
            "type_before": pa.array([pair.before and pair.before.type for pair in pairs], text),
            "type_after": pa.array([pair.after and pair.after.type for pair in pairs], text),
            "changed": pa.array([self.changes.get(pair.name) for pair in pairs], pa.int64()),
        }
        return to_frame(pa.table(table))

    @property
    def identical(self) -> bool:
        counts = self.counts
        same_columns = all(pair.status == "kept" for pair in self.pairs)
        return same_columns and not (counts.added or counts.removed or counts.changed)

    def view(self) -> Any:
        from dbtmagic.display.diff import diff_view

        return diff_view(self)


def diff(explorer: Explorer, before: Subject, after: Subject, key: Sequence[str] | None, limit: int) -> Diff:
    """With no `key`, the project's is used. With an empty one, whole rows are compared."""
    pairs = _paired(before.columns, after.columns)
    shared = [pair for pair in pairs if pair.before and pair.after]
    if not shared:
        raise UsageError(f"{before.label} and {after.label} have no column in common.")
    keys = _declared_key(explorer, shared, after, before) if key is None else _given_key(key, pairs)
    found = Diff(
        before.label, after.label, [pair.name for pair in keys], limit, Counts(0, 0, 0, 0), pairs, {}, {}, {}
    )
    found.decimals = explorer.project.settings.decimals
    if keys:
        _ByKey(explorer, before, after, keys).compare(found)
    else:
        _compare_whole_rows(explorer, before, after, shared, found)
    return found


def _paired(before: list[Column], after: list[Column]) -> list[Pair]:
    """Columns are paired by name, and then by name in any case."""
    exact = {column.name: column for column in before}
    matched = {column.name: exact.pop(column.name) for column in after if column.name in exact}
    loose = {name.lower(): name for name in exact}
    for column in after:
        if column.name not in matched and (name := loose.pop(column.name.lower(), None)):
            matched[column.name] = exact.pop(name)
    return [Pair(matched.get(c.name), c) for c in after] + [Pair(c, None) for c in exact.values()]


def _pair_named(name: str, pairs: list[Pair]) -> Pair | None:
    exact = (pair for pair in pairs if pair.name == name)
    loose = (pair for pair in pairs if pair.name.lower() == name.strip('"`').lower())
    return next(exact, None) or next(loose, None)


def _given_key(names: Sequence[str], pairs: list[Pair]) -> list[Pair]:
    keys = []
    for given in names:
        for name in [given] if _pair_named(given, pairs) else filter(None, map(str.strip, given.split(","))):
            if not (pair := _pair_named(name, pairs)):
                raise UsageError(f"There is no column {name!r}.", did_you_mean(name, (p.name for p in pairs)))
            if not (pair.before and pair.after):
                raise UsageError(f"Column {name!r} was {pair.status}, and a key must be on both sides.")
            keys.append(pair)
    return list(dict.fromkeys(keys))


def _declared_key(explorer: Explorer, shared: list[Pair], *subjects: Subject) -> list[Pair]:
    for node in filter(None, (subject.node for subject in subjects)):
        for names in graph.declared_keys(explorer.project, node):
            keys = [pair for name in names if (pair := _pair_named(name, shared))]
            if keys and len(keys) == len(names):
                return keys
    return []


class _ByKey:
    def __init__(self, explorer: Explorer, before: Subject, after: Subject, keys: list[Pair]) -> None:
        self._explorer, self._dialect = explorer, explorer.dialect
        self._subjects = {"side_before": before, "side_after": after}
        self._keys = keys

    def compare(self, found: Diff) -> None:
        # Checked first, since a join on a repeated key can make more rows than a warehouse can count.
        rows = [self._count_unique(side) for side in self._subjects]
        compared = [p for p in found.pairs if p.before and p.after and p not in self._keys]
        width = self._dialect.most_columns or len(found.pairs)
        columns: dict[str, dict[str, tuple[pa.Field, pa.ChunkedArray]]] = {kind: {} for kind in "abdn"}
        for start in range(0, len(found.pairs), width):
            batch = found.pairs[start : start + width]
            table = self._explorer.fetch(self._statement(batch, compared, found.limit))
            for field, column in zip(table.schema, table.columns, strict=True):
                kind, _, index = field.name.lower().partition("_")
                if index.isdecimal():
                    columns[kind][batch[int(index)].name] = field, column
        added, removed, changed = (int(table.column(index)[0].as_py()) for index in range(3))
        found.counts = Counts(added, removed, changed, rows[0] - removed - changed)
        found.changes = {name: int(column[0].as_py()) for name, (_, column) in columns["n"].items()}

        def examples(outcome: str, chosen: list[tuple[str, str, str]]) -> pa.Table:
            names = distinct_names(title for title, _, _ in chosen)
            fields, arrays = zip(*(columns[side][name] for _, side, name in chosen), strict=True)
            schema = pa.schema(field.with_name(name) for field, name in zip(fields, names, strict=True))
            return _rows(pa.Table.from_arrays(arrays, schema=schema), outcomes, outcome)

        outcomes = table.column(3).to_pylist()
        moved = [name for name, rows in found.changes.items() if rows]
        by_before = {pair.before: pair.name for pair in found.pairs}
        old = [(c.name, "b", by_before[c]) for c in self._subjects["side_before"].columns]
        both = [(f"{name}_{when}", when[0], name) for name in moved for when in ("before", "after")]
        found.examples = {
            "added": examples("added", [(name, "a", name) for name in columns["a"]]),
            "removed": examples("removed", old),
            "changed": examples("changed", [(name, "a", name) for name in found.key] + both),
        }
        for name in moved:
            flags = zip(columns["d"][name][1].to_pylist(), outcomes, strict=True)
            found.differing[name] = [bool(flag) for flag, outcome in flags if outcome == "changed"]

    def _key_forms(self, side: str) -> list[str]:
        return [form for pair in self._keys for form in pair.forms(self._dialect, side)]

    def _count_unique(self, side: str) -> int:
        subject, dialect = self._subjects[side], self._dialect
        shown = ", ".join(f"{pair.forms(dialect, side)[0]} as k_{i}" for i, pair in enumerate(self._keys))
        groups = (
            f"(select {shown}, count(*) as n from {subject.sql} as {side}\n"
            f"group by {', '.join(self._key_forms(side))}) as keyed"
        )
        totals = self._explorer.fetch(f"select count(*), count(case when n > 1 then 1 end) from {groups}")
        rows, repeated = (int(column[0].as_py()) for column in totals.columns)
        if not repeated:
            return rows
        order = ", ".join(f"k_{index}" for index in range(len(self._keys)))
        worst = self._explorer.fetch(
            f"select * from {groups} where n > 1 order by n desc, {order} limit {_MOST_REPEATS_SHOWN}"
        )
        lines = []
        for *key, times in zip(*map(values.texts, worst.columns, worst.schema), strict=True):
            texts = (values.NULL if t is None else values.unmistakable(shorten(t, 100)) for t in key)
            named = (f"{pair.name} = {text}" for pair, text in zip(self._keys, texts, strict=True))
            lines.append(f"  {', '.join(named)}: {int(times or 0):,} rows")
        raise UsageError(
            f"The key ({listing([pair.name for pair in self._keys])}) does not tell the rows of "
            f"{subject.label} apart. It has {count(repeated, 'repeated value')}:",
            *lines,
            "Name other columns with --key, or compare whole rows with --no-key.",
        )

    def _statement(self, batch: list[Pair], compared: list[Pair], limit: int) -> str:
        """One join gives the totals, repeated beside each example row.

        For the column at each index, b and a are its values before and after, d says whether they differ,
        and n in how many rows they do.
        """
        dialect, is_compared = self._dialect, set(compared)
        keys = list(zip(*map(self._key_forms, self._subjects), strict=True))
        in_both = "side_before.dbtmagic_here = side_after.dbtmagic_here"
        selected = [f"coalesce({after}, {before}) as key{i}" for i, (before, after) in enumerate(keys)]
        totals = [f"count(case when outcome = '{outcome}' then 1 end) as {outcome}" for outcome in _OUTCOMES]
        by_column, shown = [], []
        for index, pair in enumerate(batch):
            for when, column in (("before", pair.before), ("after", pair.after)):
                if column:
                    shown.append(f"{when[0]}_{index}")
                    selected.append(f"side_{when}.{dialect.quote(column.name)} as {shown[-1]}")
            if pair in is_compared:
                selected.append(f"({in_both} and {pair.differs(dialect)}) as d_{index}")
                by_column.append(f"count(case when d_{index} then 1 end) as n_{index}")
                shown += [f"d_{index}", f"n_{index}"]
        unmatched = [f"{side}.dbtmagic_here is null" for side in self._subjects]
        order = ", ".join(f"key{index} nulls last" for index in range(len(keys)))
        examples = " union all ".join(
            f"(select * from dbtmagic_differences where outcome = '{outcome}' order by {order} limit {limit})"
            for outcome in _OUTCOMES
        )
        before, after = (
            f"(select *, 1 as dbtmagic_here from {subject.sql} as given) as {side}"
            for side, subject in self._subjects.items()
        )
        return f"""
with dbtmagic_differences as (
    select
        case when {unmatched[0]} then 'added' when {unmatched[1]} then 'removed'
        else 'changed' end as outcome,
        {", ".join(selected)}
    from {before}
    full join {after}
    on {" and ".join(dialect.same_key(*both) for both in keys)}
    where {_any(unmatched + [pair.differs(dialect) for pair in compared])}
)
select {", ".join([*_OUTCOMES, "outcome", *shown])}
from (select {", ".join(totals + by_column)} from dbtmagic_differences) as totals
left join ({examples}) as examples on 1 = 1
order by outcome, {order}
"""


def _compare_whole_rows(
    explorer: Explorer, before: Subject, after: Subject, shared: list[Pair], found: Diff
) -> None:
    """Rows are counted on each side, so that a third copy of a row that was there twice is one added row."""
    dialect, sides = explorer.dialect, []
    for side, subject, sign in (("side_before", before, -1), ("side_after", after, 1)):
        forms = {
            f"v_{index}_{number}": form
            for index, pair in enumerate(shared)
            for number, form in enumerate(pair.forms(dialect, side))
        }
        selected = ", ".join(f"{form} as {name}" for name, form in forms.items())
        sides.append(f"select {sign} as sign, {selected} from {subject.sql} as {side}")
    names = ", ".join(forms)
    examples = " union all ".join(
        f"(select * from dbtmagic_differences where surplus {sign} 0 order by {names} limit {found.limit})"
        for sign in "><"
    )
    table = explorer.fetch(f"""
with dbtmagic_differences as (
    select sum(sign) as surplus, {names} from ({" union all ".join(sides)}) as stacked
    group by {names} having sum(sign) <> 0
)
select added, removed, surplus, {", ".join(f"v_{index}_0" for index in range(len(shared)))} from (
    select
        coalesce(sum(case when surplus > 0 then surplus end), 0) as added,
        coalesce(sum(case when surplus < 0 then -surplus end), 0) as removed
    from dbtmagic_differences
) as totals
left join ({examples}) as examples on 1 = 1
order by {names}
""")
    added, removed = (int(table.column(index)[0].as_py()) for index in range(2))
    rows = explorer.count(f"select count(*) from {before.sql} as counted")
    found.counts = Counts(added, removed, 0, rows - removed)
    surpluses = [int(surplus or 0) for surplus in table.column(2).to_pylist()]
    table = table.select(range(3, table.num_columns)).rename_columns([pair.name for pair in shared])
    for outcome, sign in (("added", 1), ("removed", -1), ("changed", 0)):
        taken: list[int] = []
        for index, surplus in enumerate(surpluses):
            taken += [index] * min(surplus * sign, found.limit - len(taken))
        found.examples[outcome] = table.take(pa.array(taken, pa.int64()))


def _rows(table: pa.Table, outcomes: list[str | None], outcome: str) -> pa.Table:
    """The rows of one outcome, which lie together."""
    return table.slice(outcomes.index(outcome) if outcome in outcomes else 0, outcomes.count(outcome))


def _any(conditions: list[str]) -> str:
    """In a balanced tree, since a chain of 2,000 `or`s is deeper than some parsers go."""
    if len(conditions) == 1:
        return f"({conditions[0]})"
    half = len(conditions) // 2
    return f"({_any(conditions[:half])} or {_any(conditions[half:])})"

"""The two ways to compare tables in the warehouse: by a key, and by whole rows."""

from __future__ import annotations

from dataclasses import dataclass

import pyarrow as pa

from dbtmagic.errors import UsageError
from dbtmagic.explore.dialects import Kind
from dbtmagic.explore.explorer import Explorer, Subject
from dbtmagic.explore.pairs import ColumnPair, any_of
from dbtmagic.results.columns import distinct_names
from dbtmagic.results.quoting import quoted_if_ambiguous
from dbtmagic.results.texts import NULL, texts
from dbtmagic.wording import count, listing, shorten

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


@dataclass(frozen=True, eq=False)
class Comparison:
    """What the warehouse found."""

    counts: Counts
    examples: dict[str, pa.Table]
    """The first rows that were added, removed and changed."""
    changes: dict[str, int]
    """For each compared column, the number of rows in which it changed."""
    differing: dict[str, list[bool]]
    """For each column with changes, which of the changed examples have one."""


class ByKey:
    """Compares the rows that have the same key."""

    def __init__(self, explorer: Explorer, before: Subject, after: Subject, keys: list[ColumnPair]) -> None:
        self._explorer, self._dialect = explorer, explorer.dialect
        self._subjects = {"side_before": before, "side_after": after}
        self._keys = keys

    def compare(self, pairs: list[ColumnPair], limit: int) -> Comparison:
        # Checked first, since a join on a key that repeats on both sides can make endless rows.
        rows = self._count_unique("side_before")
        compared = [p for p in pairs if p.before and p.after and p not in self._keys]
        width = self._dialect.most_columns or len(pairs)
        columns: dict[str, dict[str, tuple[pa.Field, pa.ChunkedArray]]] = {kind: {} for kind in "abdn"}
        for start in range(0, len(pairs), width):
            batch = pairs[start : start + width]
            table = self._explorer.fetch(self._statement(batch, compared, limit))
            for field, column in zip(table.schema, table.columns, strict=True):
                kind, _, index = field.name.lower().partition("_")
                if index.isdecimal():
                    columns[kind][batch[int(index)].name] = field, column
        added, removed, changed = (int(table.column(index)[0].as_py()) for index in range(3))
        counts = Counts(added, removed, changed, rows - removed - changed)
        # `added` counts keys, so the other side has more rows than this only if a key repeats there.
        if self._explorer.rows_of(self._subjects["side_after"]) != counts.after:
            self._count_unique("side_after")
        changes = {name: int(column[0].as_py()) for name, (_, column) in columns["n"].items()}

        def examples(outcome: str, chosen: list[tuple[str, str, str]]) -> pa.Table:
            names = distinct_names(title for title, _, _ in chosen)
            fields, arrays = zip(*(columns[side][name] for _, side, name in chosen), strict=True)
            schema = pa.schema(field.with_name(name) for field, name in zip(fields, names, strict=True))
            return _rows(pa.Table.from_arrays(arrays, schema=schema), outcomes, outcome)

        outcomes = table.column(3).to_pylist()
        moved = [name for name, rows in changes.items() if rows]
        by_before = {pair.before: pair.name for pair in pairs}
        old = [(c.name, "b", by_before[c]) for c in self._subjects["side_before"].columns]
        both = [(f"{name}_{when}", when[0], name) for name in moved for when in ("before", "after")]
        key = [pair.name for pair in self._keys]
        tables = {
            "added": examples("added", [(name, "a", name) for name in columns["a"]]),
            "removed": examples("removed", old),
            "changed": examples("changed", [(name, "a", name) for name in key] + both),
        }
        differing = {name: _rows(columns["d"][name][1], outcomes, "changed").to_pylist() for name in moved}
        return Comparison(counts, tables, changes, differing)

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
        for *key, times in zip(*map(texts, worst.columns, worst.schema), strict=True):
            shown_key = (NULL if t is None else quoted_if_ambiguous(shorten(t, 100)) for t in key)
            named = (f"{pair.name} = {text}" for pair, text in zip(self._keys, shown_key, strict=True))
            lines.append(f"  {', '.join(named)}: {int(times or 0):,} rows")
        raise UsageError(
            f"The key ({listing([pair.name for pair in self._keys])}) does not tell the rows of "
            f"{subject.label} apart. It has {count(repeated, 'repeated value')}:",
            *lines,
            "Name other columns with --key, or compare whole rows with --no-key.",
        )

    def _statement(self, batch: list[ColumnPair], compared: list[ColumnPair], limit: int) -> str:
        """One join gives the totals, repeated beside each example row.

        For the column at each index, b and a are its values before and after, d says whether they differ,
        and n in how many rows they do.
        """
        dialect, is_compared = self._dialect, set(compared)
        keys = list(zip(*map(self._key_forms, self._subjects), strict=True))
        in_both = "side_before.dbtmagic_here = side_after.dbtmagic_here"
        selected = [f"coalesce({after}, {before}) as key{i}" for i, (before, after) in enumerate(keys)]
        totals = [f"count(case when outcome = '{kind}' then 1 end) as {kind}" for kind in _OUTCOMES[1:]]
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
        key_names = [f"key{index}" for index in range(len(keys))]
        order = ", ".join(f"{name} nulls last" for name in key_names)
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
    where {any_of(unmatched + [pair.differs(dialect) for pair in compared])}
)
select {", ".join([*_OUTCOMES, "outcome", *shown])}
from (select {", ".join(totals + by_column)} from dbtmagic_differences) as totals
cross join (
    select count(*) as added
    from (select distinct {", ".join(key_names)} from dbtmagic_differences where outcome = 'added') as fresh
) as additions
left join ({examples}) as examples on 1 = 1
order by outcome, {order}
"""


def compare_whole_rows(
    explorer: Explorer, before: Subject, after: Subject, shared: list[ColumnPair], limit: int
) -> Comparison:
    """Rows are counted on each side, so that a third copy of a row that was there twice is one added row."""
    dialect, sides = explorer.dialect, []
    # A retyped column is grouped in a form that both sides share, but shown as each side has it.
    originals = {
        f"{side}_{index}": (side, f"{side}.{dialect.quote(column.name)}")
        for index, pair in enumerate(shared)
        for side, column in (("side_before", pair.before), ("side_after", pair.after))
        if column and pair.status == "retyped" and column.kind not in (Kind.BOOLEAN, Kind.OTHER)
    }
    for side, subject, sign in (("side_before", before, -1), ("side_after", after, 1)):
        forms = {
            f"v_{index}_{number}": form
            for index, pair in enumerate(shared)
            for number, form in enumerate(pair.forms(dialect, side))
        }
        own = {name: sql if owner == side else "null" for name, (owner, sql) in originals.items()}
        selected = ", ".join(f"{sql} as {name}" for name, sql in (forms | own).items())
        sides.append(f"select {sign} as sign, {selected} from {subject.sql} as {side}")
    shown = [*(f"v_{index}_0" for index in range(len(shared))), *originals]
    names = ", ".join(forms)
    examples = " union all ".join(
        f"(select * from dbtmagic_differences where surplus {sign} 0 order by {names} limit {limit})"
        for sign in "><"
    )
    table = explorer.fetch(f"""
with dbtmagic_differences as (
    select sum(sign) as surplus, {names}{"".join(f", min({name}) as {name}" for name in originals)}
    from ({" union all ".join(sides)}) as stacked
    group by {names} having sum(sign) <> 0
)
select added, removed, surplus, {", ".join(shown)} from (
    select
        coalesce(sum(case when surplus > 0 then surplus end), 0) as added,
        coalesce(sum(case when surplus < 0 then -surplus end), 0) as removed
    from dbtmagic_differences
) as totals
left join ({examples}) as examples on 1 = 1
order by {names}
""")
    added, removed = (int(table.column(index)[0].as_py()) for index in range(2))
    rows = explorer.rows_of(before)
    tables = {}
    surpluses = [int(surplus or 0) for surplus in table.column(2).to_pylist()]
    position = {name: index for index, name in enumerate(shown, 3)}
    for outcome, side, sign in (("added", "after", 1), ("removed", "before", -1), ("changed", "after", 0)):
        chosen = [position.get(f"side_{side}_{index}", 3 + index) for index in range(len(shared))]
        columns = table.select(chosen).rename_columns([pair.name for pair in shared])
        taken: list[int] = []
        for index, surplus in enumerate(surpluses):
            taken += [index] * min(surplus * sign, limit - len(taken))
        tables[outcome] = columns.take(pa.array(taken, pa.int64()))
    return Comparison(Counts(added, removed, 0, rows - removed), tables, {}, {})


def _rows(
    table: pa.Table | pa.ChunkedArray, outcomes: list[str | None], outcome: str
) -> pa.Table | pa.ChunkedArray:
    """The rows of one outcome, which lie together."""
    return table.slice(outcomes.index(outcome) if outcome in outcomes else 0, outcomes.count(outcome))

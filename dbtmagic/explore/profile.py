"""A summary of each column, worked out in the warehouse."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from dbtmagic.explore.dialects import NUMBERS, Dialect, Kind, SqlColumn
from dbtmagic.explore.explorer import Explorer, Subject
from dbtmagic.results.columns import python_values

MOST_COMMON = 5
BINS = 10
_COLUMNS_AT_ONCE = 32
_LARGEST_DOUBLE = "1.7976931348623157e308"
# Sums of doubles past this could overflow. Dividing by a power of two changes no digit.
_HUGE, _SHRINK = "1e280", 2**62


@dataclass
class ColumnProfile:
    """The counts, range and distribution of one column."""

    name: str
    type: str
    rows: int = 0
    nulls: int = 0
    nans: int = 0
    distinct: int = 0
    min: Any = None
    max: Any = None
    mean: float | None = None
    most_common: list[tuple[Any, int]] = field(default_factory=list)
    histogram: list[int] | None = None


@dataclass(frozen=True)
class Profile:
    """The profile of each column of the table that `table` names."""

    table: str
    columns: list[ColumnProfile]

    def to_frame(self) -> pd.DataFrame:
        dtypes = dict.fromkeys(("rows", "nulls", "nans", "distinct"), "int64") | {"mean": "float64"}
        frame = pd.DataFrame([vars(column) for column in self.columns], dtype=object)
        frame = frame.astype(dtypes | {"name": "str", "type": "str"})
        frame.attrs["subject"] = self.table
        return frame


def profile(explorer: Explorer, subject: Subject) -> Profile:
    profiles = {column.name: ColumnProfile(column.name, column.type) for column in subject.columns}
    by_type: dict[object, list[SqlColumn]] = defaultdict(list)
    for column in subject.columns:
        has_own_scale = column.kind is Kind.DECIMAL and "(" not in column.type
        by_type[column if has_own_scale else column.type].append(column)
    for columns in by_type.values():
        for start in range(0, len(columns), _COLUMNS_AT_ONCE):
            batch = columns[start : start + _COLUMNS_AT_ONCE]
            table = explorer.fetch(_statement(explorer.dialect, subject.sql, batch))
            values = {f.name.lower(): python_values(table[f.name], f) for f in table.schema}
            parts = defaultdict(list)
            for row in zip(*values.values(), strict=True):
                part = dict(zip(values, row, strict=True))
                parts[int(part["col"])].append(part)
            for index, found in parts.items():
                _fill(profiles[batch[index].name], batch[index].kind, found)
    return Profile(subject.label, list(profiles.values()))


def _statement(dialect: Dialect, source: str, columns: list[SqlColumn]) -> str:
    """Columns of one type are stacked and grouped by value once, and all else is read from those groups.

    Each row has a column's totals, and either one of its common values or one bin.
    """
    first = columns[0]
    values = [dialect.comparable(f"profiled.{dialect.quote(column.name)}", column) for column in columns]
    stacked = f"select 0 as col, {values[0]} as val from {source} as profiled"
    if len(values) > 1:
        cases = " ".join(f"when {index} then {value}" for index, value in enumerate(values))
        indexes = " union all ".join(f"select {index} as col" for index in range(len(values)))
        stacked = (
            f"select stack.col, case stack.col {cases} end as val\n"
            f"from {source} as profiled cross join ({indexes}) as stack"
        )
    is_nan = (
        f"{dialect.double('val')} = {dialect.nan()}" if first.kind in (Kind.FLOAT, Kind.DECIMAL) else "1 = 0"
    )
    position = dialect.double(
        "val" if first.kind in NUMBERS else dialect.seconds("val") if first.kind is Kind.DATETIME else "null"
    )
    is_finite = f"{position} between -{_LARGEST_DOUBLE} and {_LARGEST_DOUBLE}"
    ranked = "null" if first.kind in (Kind.BOOLEAN, Kind.OTHER) else f"case when not {is_nan} then val end"
    ranked = dialect.double(ranked) if ranked == "null" else ranked
    return f"""
with dbtmagic_values as (
    select col, val, count(*) as n from ({stacked}) as stacked group by col, val
), dbtmagic_totals as (
    select
        col, sum(n) as n_rows, count(val) as n_distinct,
        sum(case when val is null then n else 0 end) as n_nulls,
        sum(case when {is_nan} then n else 0 end) as n_nans,
        min({ranked}) as min_val, max({ranked}) as max_val,
        min(case when {is_finite} then {position} end) as lo,
        max(case when {is_finite} then {position} end) as hi
    from dbtmagic_values group by col
), dbtmagic_ranges as (
    select *, case when hi > {_HUGE} or lo < -{_HUGE} then {_SHRINK} else 1 end as shrink from dbtmagic_totals
), dbtmagic_parts as (
    select col, val, n, place, null as bin, null as total from (
        select col, val, n, row_number() over (partition by col order by n desc, val) as place
        from dbtmagic_values join dbtmagic_ranges using (col)
        where val is not null and (n > 1 or n_distinct <= {MOST_COMMON})
    ) as common where place <= {MOST_COMMON}
    union all
    select col, null, sum(n), null, bin, sum(x * n) from (
        select col, n, {position} / shrink as x, case when lo = hi then 0 else least({BINS - 1}, floor(
            ({position} / shrink - lo / shrink) * {BINS} / (hi / shrink - lo / shrink)
        )) end as bin
        from dbtmagic_values join dbtmagic_ranges using (col) where {is_finite}
    ) as binned group by col, bin
)
select * from dbtmagic_ranges left join dbtmagic_parts using (col) order by col, place
"""


def _fill(found: ColumnProfile, kind: Kind, parts: list[dict[str, Any]]) -> None:
    totals = parts[0]
    found.rows, found.nulls, found.nans, found.distinct = (
        int(totals[name]) for name in ("n_rows", "n_nulls", "n_nans", "n_distinct")
    )
    found.min, found.max = totals["min_val"], totals["max_val"]
    found.most_common = [(part["val"], int(part["n"])) for part in parts if part["place"] is not None]
    if kind is Kind.BOOLEAN and found.most_common:
        found.min, found.max = min(found.most_common)[0], max(found.most_common)[0]
    if bins := {int(part["bin"]): part for part in parts if part["bin"] is not None}:
        width = 1 if totals["lo"] == totals["hi"] else BINS
        found.histogram = [int(bins[index]["n"]) if index in bins else 0 for index in range(width)]
    if kind not in NUMBERS or found.min is None:
        return
    if infinite := [end for end in map(float, (found.min, found.max)) if math.isinf(end)]:
        found.mean = sum(infinite)
    elif found.histogram:
        total = math.fsum(part["total"] for part in bins.values())
        found.mean = total / sum(found.histogram) * int(totals["shrink"])

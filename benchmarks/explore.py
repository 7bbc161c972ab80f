"""Times diff and profile of ten million rows beside hand-written SQL, and lineage on 2,000 models."""

import argparse
from pathlib import Path

from benchmarks.projects import write_project
from benchmarks.timing import LOAD, Kernel, medians, private_cache, shown

VALUES = ["customer", "status", "amount", "day", "score"]
TABLES = """
create table a as select
    range as id, (hash(range) % 100000)::int as customer,
    ['placed', 'shipped', 'delivered', 'returned'][1 + range % 4] as status,
    (hash(range + 1) % 100000 / 100)::decimal(10, 2) as amount,
    date '2020-01-01' + (range % 2000)::int as day,
    case when range % 50 > 0 then hash(range + 2) % 1000000 / 1e6 end as score
from range(ROWS);
create table b as select * replace (
    id + ROWS * (id % 2000 = 0)::int as id, (amount + (id % 1000 = 1)::int)::decimal(10, 2) as amount
) from a;
create table c as select * replace ((amount + 1)::decimal(10, 2) as amount) from a
"""


def counts_only(other: str) -> str:
    changes = ", ".join(f"count(*) filter (a.{name} is distinct from b.{name})" for name in VALUES)
    unmatched = "count(*) filter (a.id is null), count(*) filter (b.id is null)"
    return f"select {unmatched}, {changes} from a full join {other} as b on a.id = b.id"


def diff_by_key(other: str) -> str:
    """The same answer as `%dbt diff`, by one who knows that the key is never NULL."""
    differs = " or ".join(f"a.{name} is distinct from b.{name}" for name in ["id", *VALUES])
    changes = ", ".join(f"count(*) filter (old_{name} is distinct from {name})" for name in VALUES)
    old = ", ".join(f"a.{name} as old_{name}" for name in ["id", *VALUES])
    kinds = {"old_id is null": "id", "id is null": "old_id", "id = old_id": "id"}
    examples = " union all ".join(
        f"(from d where {kind} order by {key} limit 100)" for kind, key in kinds.items()
    )
    return f"""
        select count(*) - count(distinct id) from a;
        select count(*) - count(distinct id) from {other};
        with d as (select {old}, b.* from a full join {other} as b on a.id = b.id where {differs})
        from (select count(id), count(old_id), count(*), {changes} from d), ({examples})
    """


WHOLE_ROWS = """
with d as (select * exclude (n), sum(n) as n from (select *, -1 as n from a union all select *, 1 from b)
    group by all having sum(n) <> 0)
from (select sum(n) filter (n > 0), sum(n) filter (n < 0) from d),
    ((from d where n > 0 order by all limit 100) union all (from d where n < 0 order by all limit 100))
"""


def profile_by_groups() -> str:
    statements = []
    for name in ["id", *VALUES]:
        x = "epoch(v)" if name == "day" else "v::double"
        totals = "count(v), sum(n) filter (v is null), min(v), max(v)"
        top = "(select list((v, n)) from (from g where v is not null order by n desc, v limit 5))"
        bins = f"""(select list((bin, n)) from (select floor(({x} - lo) * 10 / (hi - lo)) as bin, sum(n) as n
            from g, (select min({x}) as lo, max({x}) as hi from g) group by bin)), sum({x} * n) / sum(n)"""
        parts = [totals, top, *[bins] * (name != "status")]
        groups = f"select {name} as v, count(*) as n from a group by v"
        statements.append(f"with g as ({groups}) select {', '.join(parts)} from g")
    return ";\n".join(statements)


def beside_sql(root: Path, rows: int) -> None:
    works = {
        "diff by key, 0.2% of rows differ": ("diff table:a table:b --key id", diff_by_key("b")),
        "the same, beside a join that only counts": ("diff table:a table:b --key id", counts_only("b")),
        "diff by key, every row differs": ("diff table:a table:c --key id", diff_by_key("c")),
        "diff of whole rows": ("diff table:a table:b", WHOLE_ROWS),
        "profile": ("profile table:a", profile_by_groups()),
    }
    print(f"| {rows:,} rows of 6 columns | dbtmagic | Hand-written SQL | Ratio |\n|---|---|---|---|")
    tables = TABLES.replace("ROWS", str(rows))
    with Kernel(
        root, LOAD, f"%%dbt\n{tables}", f"import duckdb; peer = duckdb.connect().execute({tables!r})"
    ) as kernel:
        for work, (line, sql) in works.items():
            ours, theirs = medians(
                3,
                lambda line=line: kernel.run(f"%dbt {line}"),
                lambda sql=sql: kernel.run(f"peer.execute({sql!r}).fetchall();"),
            )
            print(f"| {work} | {shown(ours)} | {shown(theirs)} | {ours / theirs:.2f} |", flush=True)


def lineage(root: Path, models: int) -> None:
    print(f"\n| {models:,} models | Through a kernel, with the picture |\n|---|---|")
    with Kernel(write_project(root, models), LOAD, "%dbt") as kernel:
        for line in ("", f"+m{models // 20}+", f"m{models - 1}", f"--column m{models - 2}.amount"):
            (seconds,) = medians(5, lambda line=line: kernel.run(f"%dbt lineage {line}"))
            print(f"| `{f'%dbt lineage {line}'.strip()}` | {shown(seconds)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="0 leaves out diff and profile")
    parser.add_argument("--models", type=int, default=2000, help="0 leaves out lineage")
    options = parser.parse_args()
    with private_cache() as folder:
        if options.rows:
            beside_sql(folder, options.rows)
        if options.models:
            lineage(folder / "large", options.models)


if __name__ == "__main__":
    main()

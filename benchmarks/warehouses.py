"""A million rows from PostgreSQL and from Spark to a DataFrame, beside dbt's own fetch of them."""

import time
from pathlib import Path
from typing import Any

from dbt.cli.main import dbtRunner

import dbtmagic
from benchmarks.timing import medians, private_cache, shown, varied
from tests.harness import write_project
from tests.servers import running_postgres, running_spark

SQL = "select * from million where id < 1000000 + #N"
FETCH = "{% macro fetch(sql) %}{% do run_query(sql) %}{% endmacro %}"
WAREHOUSES = {
    "PostgreSQL": (
        running_postgres,
        "create table million as select id, random() as amount, 'kind ' || id % 1000 as kind, "
        "timestamp '2026-01-01' + id * interval '1 second' as seen_at from generate_series(0, 999999) id",
    ),
    "Spark": (
        running_spark,
        "create table million using parquet as select id, rand() as amount, 'kind ' || id % 1000 as kind, "
        "timestamp_seconds(1767225600 + id) as seen_at from range(1000000)",
    ),
}


def compare(root: Path, target: dict[str, Any], create: str) -> list[float]:
    write_project(root, {"macros/fetch.sql": FETCH}, targets={"dev": target})
    flags = ["-q", "--project-dir", str(root), "--profiles-dir", str(root)]
    runner = dbtRunner(manifest=dbtRunner().invoke(["parse", *flags]).result)
    with dbtmagic.Session(root) as session:
        session.query(create)

        def ours() -> float:
            started = time.perf_counter()
            assert len(session.query(varied(SQL))) == 1_000_000
            return time.perf_counter() - started

        def theirs() -> float:
            outcome = runner.invoke(["run-operation", "fetch", "--args", f"sql: {varied(SQL)}", *flags])
            assert outcome.success, outcome.exception
            return outcome.result.elapsed_time

        return medians(3, ours, theirs)


def main() -> None:
    print("| A million rows of 4 columns | dbtmagic | dbt's `run_query` | Times faster |\n|---|---|---|---|")
    for name, (running, create) in WAREHOUSES.items():
        with private_cache() as folder, running() as server:
            ours, theirs = compare(folder / "project", server.target(), create)
        print(f"| {name} | {shown(ours)} | {shown(theirs)} | {theirs / ours:.1f} |", flush=True)


if __name__ == "__main__":
    main()

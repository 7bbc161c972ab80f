"""Each feature on a large input and on a tenth of it, to see that time grows no faster than the job."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.projects import HUNDRED_ROWS, write_project
from benchmarks.timing import LOAD, Kernel, medians, private_cache, shown, varied

API = "import dbtmagic; dbt = dbtmagic.current()"


class Job(NamedTuple):
    name: str
    size: int
    cell: Callable[[int], str]
    setup: Callable[[int], str] = lambda _: ""


def rows(columns: str) -> Callable[[int], str]:
    return lambda n: f"%%dbt\nselect {columns} from range(#N, #N + {n}) t(n)"


def wide_select(n: int) -> str:
    kinds = ["n + #N", "'text ' || n", "n / 7", "(n / 7)::decimal(12, 2)", "date '2026-01-01' + n::int"]
    return f"select {', '.join(f'{kinds[i % 5]} as c{i}' for i in range(n))} from range(1000) t(n)"


def seed(n: int) -> str:
    lines = (f"{i},name {i},{i % 997}.25,2026-01-{i % 28 + 1:02}" for i in range(n))
    return "%%dbt seed people\nid,name,amount,day\n#N,first,1,2026-01-01\n" + "\n".join(lines)


def store(n: int) -> str:
    call = "{% call statement('r' ~ i, fetch_result=true) %}from range(#N, #N + 100){% endcall %}"
    return f"%%dbt\n{{% for i in range({n}) %}}{call}{{% endfor %}}"


def keep(cell: Callable[[int], str]) -> Callable[[int], str]:
    return lambda n: cell(n).replace("%%dbt", "%%dbt -q -o kept")


PLAIN = rows("n, n / 7 as share, 'kind ' || n % 1000 as kind, make_timestamp(n) as seen_at")
JOBS = [
    Job("rows of 4 plain columns", 10_000_000, PLAIN),
    Job(
        "rows of decimals and NULLs",
        10_000_000,
        rows("(n / 7)::decimal(18, 2), nullif(n % 5, 0), sum(n) over ()"),
    ),
    Job("rows of a list and a struct", 1_000_000, rows("[n, n + 1], {'a': n, 'b': 'text'}")),
    Job("rows of a UUID and an interval", 1_000_000, rows("uuid(), to_seconds(n)")),
    Job("columns of 1,000 rows", 2000, lambda n: f"%%dbt\n{wide_select(n)}"),
    Job("columns, built as a model", 2000, lambda n: f"%%dbt model wide\n{wide_select(n)}"),
    Job("columns, profiled", 2000, lambda _: "%dbt profile kept", keep(lambda n: f"%%dbt\n{wide_select(n)}")),
    Job(
        "rows of a DataFrame, queried",
        10_000_000,
        lambda _: "%%dbt\nselect max(n) + #N from {{ kept }}",
        keep(PLAIN),
    ),
    Job(
        "rows, each read in Jinja",
        1_000_000,
        lambda _: "%%dbt compile\n{{ load_result('kept').data | length }}",
        keep(PLAIN),
    ),
    Job("rows of a seed cell", 100_000, seed),
    Job("results, stored", 1000, store),
    Job("results, listed", 1000, lambda _: "%dbt results", store),
    Job(
        "macro calls, traced",
        10_000,
        lambda n: (
            f"%%dbt trace\nselect #N {{% for i in range({n}) %}}/* {{{{ type_int() }}}} */{{% endfor %}}"
        ),
    ),
    Job("statements in a cell", 5000, lambda n: "%%dbt\n" + "select #N;\n" * n),
]


def as_python(cell: str) -> str | None:
    """The call that does what a query or seed cell does."""
    line, _, body = cell.partition("\n")
    calls = {
        "%%dbt": "dbt.query({!r}, kept=globals().get('kept'));",
        "%%dbt seed people": "dbt.seed('people', {!r});",
    }
    return calls[line].format(body) if line in calls else None


def time_job(folder: Path, job: Job, size: int) -> tuple[float, float | None, int]:
    """Seconds through the magic, seconds through Python, and the most memory that either added."""
    with Kernel(folder, LOAD, API, "%%dbt\nselect 1") as kernel:
        idle, cell = kernel.memory(), job.cell(size)

        def timed(text: str) -> float:
            kernel.run("%reset -f out")  # Or IPython would keep the rows of every run.
            kernel.run(job.setup(size))
            return kernel.run(text)

        (magic,) = medians(3, lambda: timed(cell), warm_up=0)
        call = as_python(cell)
        python = medians(3, lambda: timed(call), warm_up=0)[0] if call else None
        return magic, python, kernel.peak_memory() - idle


def data(folder: Path, only: str) -> None:
    print("| Job | Magic | A tenth of it | Python API | Peak memory | A tenth's |\n|---|---|---|---|---|---|")
    for job in (job for job in JOBS if only in job.name):
        (tenth, _, little), (magic, python, much) = (time_job(folder, job, job.size // n) for n in (10, 1))
        times = f"{shown(magic)} | {shown(tenth)} | {shown(python) if python else ''}"
        print(
            f"| {job.size:,} {job.name} | {times} | {much / 1e6:,.0f} MB | {little / 1e6:,.0f} MB |",
            flush=True,
        )


def project(root: Path, models: int) -> dict[str, str]:
    query = "%%dbt\nselect *, #N from {{ ref('m0') }}"
    with Kernel(write_project(root, models)) as kernel:
        found = {"First parse": shown(kernel.run(LOAD) + kernel.run("%dbt"))}
        kernel.run("%dbt run -s m0")
    with Kernel(root) as kernel:
        found["`%load_ext` to first result, seen before"] = shown(kernel.run(LOAD) + kernel.run(query))

        def save_then_cell() -> float:
            next(root.glob("models/*/m1.sql")).write_text(varied(f"{HUNDRED_ROWS} -- #N"))
            return kernel.run(query)

        cells = {
            "A query cell": query,
            "A model cell": f"%%dbt model m2\n{HUNDRED_ROWS} -- #N",
            "A macro cell": "%%dbt\n{% macro fresh() %}#N{% endmacro %}",
            "`%dbt build -s m3`": "%dbt build -s m3",
            "`%dbt ls -s +m500`": "%dbt ls -s +m500",
            "`%dbt lineage +m500`": "%dbt lineage +m500",
        }
        found["Save a model's file, then a cell"] = shown(*medians(3, save_then_cell))
        for name, cell in cells.items():
            found[name] = shown(*medians(3, lambda cell=cell: kernel.run(cell)))
        return found | {"Peak memory": f"{kernel.peak_memory() / 1e6:,.0f} MB"}


def projects(folder: Path, models: int) -> None:
    tenth, whole = (project(folder / str(n), n) for n in (models // 10, models))
    print(f"\n| Work | {models:,} models | {models // 10:,} models |\n|---|---|---|")
    for name in whole:
        print(f"| {name} | {whole[name]} | {tenth[name]} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="run the jobs whose names hold this text")
    parser.add_argument("--models", type=int, default=20_000, help="0 leaves out the projects")
    options = parser.parse_args()
    with private_cache() as folder:
        data(folder, options.only)
        if options.models:
            projects(folder, options.models)


if __name__ == "__main__":
    main()

"""Completion and help through a real kernel, on a project of 2,000 models."""

import argparse
import statistics

from benchmarks.projects import write_project
from benchmarks.timing import LOAD, Kernel, private_cache, shown

RUNS = 30
CTES = ",\n".join(
    f"step_{n} as (select *, amount + {n} as extra_{n} from step_{n - 1} where kind <> 'k{n}')"
    for n in range(1, 30)
)
COMPLETIONS = {
    "A selector": "%dbt build -s +m1¦",
    "Every model, in `ref`": "%%dbt\nselect * from {{ ref('¦') }}",
    "Every Jinja name": "%%dbt\nselect {{ ¦ }}",
    "A table, after `from`": "%%dbt\nselect * from ¦",
    "Columns through an alias": "%%dbt\nselect b.¦ from {{ ref('m0') }} a join {{ ref('m1') }} b",
    "Columns of a model that is not built": "%%dbt\nselect ¦ from {{ ref('m100') }}",
    "Columns through 30 CTEs": "%%dbt\nwith step_0 as (select * from {{ ref('m0') }}),\n"
    + f"{CTES}\nselect ¦ from step_29",
}
HELP = {"Help on a model": "%%dbt\n{{ ref('m¦1') }}", "Help on a macro": "%%dbt\n{{ shi¦ft_1('a') }}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=2000)
    models = parser.parse_args().models
    with private_cache() as folder, Kernel(write_project(folder / "large", models), LOAD) as kernel:
        kernel.run("%dbt run -s m0 m1")
        print("| Request | First | Median | Worst |\n|---|---|---|---|")
        for name, cell in (COMPLETIONS | HELP).items():
            request = "inspect" if name in HELP else "complete"
            first, *warm = (kernel.ask(request, cell) for _ in range(RUNS + 1))
            print(f"| {name} | {shown(first)} | {shown(statistics.median(warm))} | {shown(max(warm))} |")


if __name__ == "__main__":
    main()

"""Completion and help through a real kernel, on a project of 2,000 models.

python benchmarks/assist.py [MODELS]
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from jupyter_client.manager import start_new_kernel

RUNS = 30
CTES = ",\n".join(
    f"step_{n} as (select *, amount + {n} as extra_{n} from step_{n - 1} where kind <> 'k{n}')"
    for n in range(1, 30)
)
COMPLETIONS = {
    "verb": "%%dbt mo¦",
    "selector": "%dbt build -s +model_1¦",
    "every model in ref": "%%dbt\nselect * from {{ ref('¦') }}",
    "every Jinja name": "%%dbt\nselect {{ ¦ }}",
    "table after from": "%%dbt\nselect * from ¦",
    "columns through an alias": "%%dbt\nselect b.¦ from {{ ref('model_0') }} a join {{ ref('model_1') }} b",
    "columns of an unbuilt model": "%%dbt\nselect ¦ from {{ ref('model_9') }}",
    "columns through 30 CTEs": "%%dbt\nwith step_0 as (select * from {{ ref('model_0') }}),\n"
    + f"{CTES}\nselect ¦ from step_29",
}
HELP = {"help on a model": "%%dbt\n{{ ref('mod¦el_1') }}", "help on a macro": "%%dbt\n{{ sca¦le_1('a') }}"}


def write_project(root: Path, models: int) -> None:
    files = {
        "dbt_project.yml": "{name: large, profile: large}",
        "profiles.yml": "large: {target: dev, outputs: {dev: {type: duckdb, path: large.duckdb}}}",
    }
    for n in range(models):
        parent = f"{{{{ ref('model_{n // 2}') }}}}" if n else "(select 1 id, 2 amount, 'k' kind)"
        files[f"models/area_{n // 50}/model_{n}.sql"] = f"select * from {parent}"
        files[f"macros/scale_{n // 10}.sql"] = f"{{% macro scale_{n // 10}(x) %}}{{{{ x }}}}{{% endmacro %}}"
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)


def main(models: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_project(Path(folder), models)
        manager, client = start_new_kernel(
            cwd=folder, env={**os.environ, "XDG_CACHE_HOME": f"{folder}/cache"}
        )
        try:
            for cell in ("%load_ext dbtmagic", "%dbt run -s model_0 model_1"):
                reply = client.execute_interactive(cell, output_hook=lambda _: None)
                assert reply["content"]["status"] == "ok", reply["content"]
            print(f"{'ms':<30}{'first':>8}{'after a cell':>14}{'warm median':>13}{'warm worst':>12}")
            for name, cell in (COMPLETIONS | HELP).items():
                ask = client.inspect if name in HELP else client.complete

                def timed(ask=ask, cell=cell):
                    start = time.perf_counter()
                    answer = ask(cell.replace("¦", ""), cell.index("¦"), reply=True)["content"]
                    assert answer.get("found") or any(answer["matches"]), cell
                    return (time.perf_counter() - start) * 1000

                first = timed()
                client.execute_interactive("pass")
                again, *warm = (timed() for _ in range(RUNS + 1))
                print(f"{name:<30}{first:8.1f}{again:14.1f}{statistics.median(warm):13.1f}{max(warm):12.1f}")
        finally:
            client.stop_channels()
            manager.shutdown_kernel()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)

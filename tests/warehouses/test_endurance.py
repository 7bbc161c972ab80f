"""Long and unlucky sessions."""

import gc
import linecache
import random
import threading

import pandas as pd
import psutil
import pyarrow as pa
import pytest
from jupyter_client.manager import start_new_kernel

from tests.harness import soak_size, write_project

TABLE = "{{ config(materialized='table') }}\n"
NAMES = ("a", "b", "c")


class Mirror:
    """What a session should hold after each kind of cell. Every step takes a number that no other had."""

    def __init__(self, notebook, interrupted, endless, chance):
        self.nb, self.interrupted, self.endless, self.chance = notebook, interrupted, endless, chance
        self.rows, self.results = [], {}
        notebook.query("create table {{ s }}.t (n integer)")
        self.define_macro(0)
        self.build_model(0)

    def insert(self, n):
        self.nb.query(f"insert into {{{{ s }}}}.t values ({n})")
        self.rows.append(n)

    def insert_and_fail(self, n):
        write = f"{{% do run_query('insert into ' ~ s ~ '.t values ({n})') %}}"
        fault = self.chance.choice(["select * from nowhere", "{{ nothing }}", "select 'pear'::int"])
        self.nb.fails(f"%%dbt\n{write}{fault}")

    def commit_and_fail(self, n):
        self.nb.fails(f"%%dbt --autocommit\ninsert into {{{{ s }}}}.t values ({n}); select * from nowhere")
        self.rows.append(n)

    def store(self, n):
        name = self.chance.choice(NAMES)
        self.nb.query(f"{{% call statement('{name}', fetch_result=true) %}}select {n}{{% endcall %}}")
        self.results[name] = n

    def store_and_fail(self, n):
        kept, lost = self.chance.sample(NAMES, 2)
        store = f"{{% call statement('{kept}', fetch_result=true) %}}select {n}{{% endcall %}}"
        self.nb.fails(f"%%dbt -o {lost}\n{store} select * from nowhere")
        self.results |= {kept: n, lost: "error"}

    def define_macro(self, n):
        self.nb(f"%%dbt\n{{% macro number() %}}{n}{{% endmacro %}}", id="macro")
        self.macro = n

    def break_macro(self, n):
        self.nb.fails(f"%%dbt\n{{% macro number() %}}{{% if {n} %}}{{% endmacro %}}", id="macro")

    def build_model(self, n):
        self.nb(f"%%dbt model m\n{TABLE}select {n} as n, {{{{ number() }}}} as seen", id="model")
        self.model = n, self.macro

    def break_model(self, n):
        fault = self.chance.choice(["nowhere", "{{ ref('nowhere') }}", "{% if %}"])
        self.nb.fails(f"%%dbt model m\n{TABLE}select {n} from {fault}", id="model")

    def interrupt_query(self, n):
        name = self.chance.choice(NAMES)
        with self.interrupted():
            self.nb.query(f"insert into {{{{ s }}}}.t values ({n}); {self.endless}", f"-o {name}")
        self.results[name] = "error"

    def interrupt_build(self, n):
        with self.interrupted():
            self.nb(f"%%dbt model m\n{TABLE}{self.endless} -- {n}", id="model")

    def disconnect(self, n):
        self.nb("%dbt disconnect")

    def check(self):
        nb = self.nb
        assert nb.rows("select n from {{ s }}.t order by n") == [(n,) for n in self.rows]
        assert nb.rows("select n, seen, {{ number() }} from {{ ref('m') }}") == [(*self.model, self.macro)]
        results = {name: nb.session.results[name] for name in NAMES if name in nb.session.results}
        assert {
            k: "error" if r.status == "error" else r.data[0][0] for k, r in results.items()
        } == self.results
        tables = "select table_name from information_schema.tables where table_schema = '{{ s }}' order by 1"
        assert nb.rows(tables) == [("m",), ("t",)]


@pytest.mark.on("duckdb", "postgres")
@pytest.mark.soak
@pytest.mark.parametrize("seed", range(soak_size(1, 10)))
def test_any_mix_of_cells_leaves_what_a_simple_model_says(wh, seed, endless, is_running, interrupting):
    chance = random.Random(seed)
    mirror = Mirror(wh, lambda: interrupting(is_running), endless, chance)
    steps = [name for name in vars(Mirror) if not name.startswith("_") and name != "check"] * 3
    chance.shuffle(steps)
    for n, step in enumerate(steps, 1):
        print(n, step)
        getattr(mirror, step)(n)
        mirror.check()


SOAK = [
    "%%dbt\nselect n + # from {{ ref('m') }}",
    "%%dbt -o kept\nselect n + {{ # }}, 'text' from {{ ref('m') }}",
    "%%dbt\n{% set top = run_query('select #').rows[0][0] %}select {{ top }}",
    "%%dbt\nselect count(*) + # from {{ df }}",
    "%%dbt\nselect # from nowhere",
    "%%dbt\ninsert into t values (#); delete from t",
    "%%dbt compile\n{{ load_result('kept').table.rows[0][0] + # }}",
    "%%dbt --limit 2\nselect # from range(1000)",
]
SOAK_RARELY = [
    "%%dbt model m\nselect # as n",
    "%%dbt\n{% macro number() %}#{% endmacro %}",
    "%dbt disconnect",
    "%dbt build",
]


def held(shell):
    """What the process holds, once IPython has let go of the text and the output of each cell."""
    shell.displayhook.flush()
    shell.history_manager.reset(new_session=False)
    linecache.clearcache()
    gc.collect()
    process = psutil.Process()
    return {
        "bytes": process.memory_info().rss,
        "bytes of Arrow": pa.total_allocated_bytes(),
        "objects": len(gc.get_objects()),
        "files and sockets": process.num_fds(),
        "threads": threading.active_count(),
    }


@pytest.mark.soak
def test_thousands_of_cells_leak_nothing(project, capsys):
    warming, measured = soak_size(500, 2000), soak_size(1000, 8000)
    nb = project()
    nb.variables["df"] = pd.DataFrame({"n": range(100)})
    nb(SOAK_RARELY[0].replace("#", "0"))
    nb.query("create table t (n integer)")
    for n in range(warming + measured):
        if n == warming:
            warm = held(nb.shell)
        cell = SOAK_RARELY[n // 125 % 4] if n % 125 == 124 else SOAK[n % len(SOAK)]
        assert nb.shell.run_cell(cell.replace("#", str(n))).success == ("nowhere" not in cell), cell
        capsys.readouterr()
    growth = {name: amount - warm[name] for name, amount in held(nb.shell).items()}
    # The database file, and the threads that watch it and the clock, come and go.
    assert growth["files and sockets"] <= 2, growth
    assert growth["threads"] <= 2, growth
    assert growth["objects"] < measured / 2, growth
    assert growth["bytes of Arrow"] < 4000, growth
    assert growth["bytes"] < 50_000_000, growth


@pytest.mark.on("duckdb", "postgres")
def test_a_kernel_killed_during_a_build_leaves_the_old_table_and_a_sound_cache(
    tmp_path, target, kind, open_notebook, request
):
    stall = "{{ log('stalling', info=true) if execute }}" + request.getfixturevalue("endless")
    files = {
        "models/m.sql": TABLE + "select 1 as n",
        "macros/stall.sql": f"{{% macro stall() %}}{stall}{{% endmacro %}}",
        "models/other.sql": "select {{ print('parsed anew') or 1 }} as n",
    }
    root = write_project(tmp_path / "shop", files, targets={"dev": target})
    manager, client = start_new_kernel(cwd=str(root))
    try:
        for cell in ("%load_ext dbtmagic", "%dbt run -s m"):
            assert client.execute_interactive(cell, output_hook=id)["content"]["status"] == "ok"
        # The hook runs when the new table has taken the old one's name, before the commit.
        client.execute(
            "%%dbt model m\n{{ config(materialized='table', post_hook='{{ stall() }}') }} select 2 as n"
        )
        while "stalling" not in client.get_iopub_msg(timeout=60)["content"].get("text", ""):
            pass
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    if kind == "postgres":  # The server notices a lost client only when it next writes to it.
        request.getfixturevalue("postgres_server").sql(
            "select pg_terminate_backend(pid) from pg_stat_activity where wait_event = 'PgSleep'"
        )
    nb = open_notebook(root)
    assert nb.value("select n from {{ ref('m') }}") == 1
    assert "parsed anew" not in nb.greeting + nb.printed
    nb(f"%%dbt model m\n{TABLE}select 3 as n")
    assert nb.value("select n from {{ ref('m') }}") == 3

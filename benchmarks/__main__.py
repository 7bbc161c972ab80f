"""Times dbtmagic beside JupySQL and dbt, and prints the ratios as a Markdown table."""

import argparse
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import duckdb

from benchmarks.projects import HUNDRED_ROWS, write_project
from benchmarks.timing import LOAD, Kernel, dbt_command, medians, private_cache, shown, varied

JUPYSQL = (
    "import sys; sys.modules['pyspark'] = None",  # JupySQL fails to load beside a pyspark without Connect.
    "import duckdb; connection = duckdb.connect('peer.duckdb')",
    "%load_ext sql",
    *(f"%config SqlMagic.{setting}" for setting in ("autopandas=True", "feedback=0", "displaycon=False")),
    "%sql connection --alias peer",
)
WARM_RUNNER = """
from time import perf_counter
from dbt.cli.main import dbtRunner
runner = dbtRunner(manifest=dbtRunner().invoke(["parse", "-q"]).result)
def invoke(*arguments):
    started = perf_counter()
    outcome = runner.invoke([*arguments, "-q", "--no-write-json"])
    assert outcome.success, outcome.exception
    return perf_counter() - started
"""
MILLION = """
create table million as select range as id, random() as amount, 'kind ' || range % 1000 as kind,
    timestamp '2026-01-01' + to_seconds(range) as seen_at
from range(1000000)
"""
FIRST_CELL = "select * from {{ ref('m0') }} where id < 100 + #N"
IN_A_ROW = 25
# The least that any SQL magic could do: DuckDB's own DataFrame, and one word of output.
BARE_MAGIC = f"""
import duckdb
connection = duckdb.connect().execute("create view m0 as {HUNDRED_ROWS}")
def bare(line, cell):
    return len(connection.execute(cell).df())
get_ipython().register_magic_function(bare, "cell")
"""
NOTES: list[str] = []


class Row(NamedTuple):
    work: str
    peer: str
    ours: float
    theirs: float
    goal: float
    is_memory: bool = False

    def __str__(self) -> str:
        ours, theirs = (f"{n / 1e6:.0f} MB" if self.is_memory else shown(n) for n in (self.ours, self.theirs))
        ratio = self.ours / self.theirs
        verdict = f"{self.goal}" + (" (missed)" if ratio > self.goal else "")
        return f"| {self.work} | {ours} | {self.peer} | {theirs} | {ratio:.2g} | {verdict} |"


def small_project(folder: Path) -> Path:
    root = write_project(folder / "small", 10)
    dbt_command(root, "run", "-s", "m0")
    with duckdb.connect(root / "big.duckdb") as connection:
        connection.execute(MILLION)
    shutil.copy(root / "big.duckdb", root / "peer.duckdb")
    return root


def beside_jupysql(root: Path) -> Iterator[Row]:
    plain = FIRST_CELL.replace("{{ ref('m0') }}", "m0")
    with Kernel(root, LOAD) as ours, Kernel(root, *JUPYSQL) as theirs:
        new_jinja = FIRST_CELL.replace("#N", "{{ #N }}")
        same, changed, peer = medians(
            20,
            lambda: ours.magic("dbt", "", FIRST_CELL, IN_A_ROW),
            lambda: ours.magic("dbt", "", new_jinja, IN_A_ROW),
            lambda: theirs.magic("sql", "", plain, IN_A_ROW),
        )
        yield Row("A 100-row cell with a `ref`", "JupySQL", same, peer, 0.8)
        yield Row("The same, with the change inside Jinja", "JupySQL", changed, peer, 0.8)
        with Kernel(root, BARE_MAGIC) as bare:
            whole, quiet, peer, least, empty = medians(
                20,
                lambda: ours.run(f"%%dbt\n{FIRST_CELL}", IN_A_ROW),
                lambda: ours.run(f"%%dbt -q\n{FIRST_CELL}", IN_A_ROW),
                lambda: theirs.run(f"%%sql\n{plain}", IN_A_ROW),
                lambda: bare.run(f"%%bare\n{plain}", IN_A_ROW),
                lambda: bare.run("n = #N", IN_A_ROW),
            )
        yield Row("The first through a kernel, with output", "JupySQL", whole, peer, 0.67)
        NOTES.append(
            f"Through a kernel, an empty cell takes {shown(empty)}, the bare magic {shown(least)} "
            f"({least / peer:.2f} of JupySQL), and `%%dbt -q` {shown(quiet)}."
        )

        idle = [kernel.memory() for kernel in (ours, theirs)]
        sql = "select * from million where id < 1000000 + #N"
        works = (lambda: ours.magic("dbt", "", sql), lambda: theirs.magic("sql", "", sql))
        yield Row("A million rows of 4 columns", "JupySQL", *medians(15, *works), 0.5)
        growth = [kernel.peak_memory() - before for kernel, before in zip((ours, theirs), idle, strict=True)]
        yield Row("Its peak memory, above the idle kernel", "JupySQL", *growth, 1, is_memory=True)


def beside_the_runner(root: Path) -> Iterator[Row]:
    guard = "{% if execute %}WORK{% endif %} select 1"
    column = "{{ run_query('from million where id < 100000 + 0 * #N').columns['id'].values() | sum }}"
    loop = "{% for i in range(200) %}{{ run_query('select #N + ' ~ i).rows[0][0] }}{% endfor %}"
    copy = shutil.copytree(root, root.with_name("runner"))
    with Kernel(root, LOAD) as ours, Kernel(copy, WARM_RUNNER) as theirs:
        for work, jinja, goal in [
            ("`run_query` of 100,000 rows, one column read", column, 0.05),
            ("200 small `run_query` calls", loop, 0.5),
        ]:
            text = guard.replace("WORK", jinja)
            times = medians(
                7,
                lambda text=text: ours.magic("dbt", "compile", text),
                lambda text=text: theirs.value(f"invoke('compile', '--inline', {varied(text)!r})"),
            )
            yield Row(work, "warm `dbtRunner`", *times, goal)


def first_result(root: Path, *, forget: bool) -> float:
    if forget:
        shutil.rmtree(Path(os.environ["XDG_CACHE_HOME"], "dbtmagic/manifests"), ignore_errors=True)
    with Kernel(root) as kernel:
        return kernel.run(LOAD) + kernel.run(f"%%dbt\n{FIRST_CELL}")


def on_a_large_project(root: Path) -> Iterator[Row]:
    dbt_command(root, "run", "-s", "m0")
    show, parse = "`dbt show --inline`", "`dbt parse --no-partial-parse`"
    first, again, shows = medians(
        3,
        lambda: first_result(root, forget=True),
        lambda: first_result(root, forget=False),
        lambda: dbt_command(root, "show", "--inline", FIRST_CELL),
        warm_up=0,
    )
    yield Row("Large: `%load_ext` to first result, seen before", show, again, shows, 0.25)
    yield Row("Large: the same, where only dbt has parsed", show, first, shows, 0.4)

    def never_parsed() -> float:
        shutil.rmtree(root / "target")
        return first_result(root, forget=True)

    times = medians(3, never_parsed, lambda: dbt_command(root, "parse", "--no-partial-parse"), warm_up=0)
    yield Row("Large: the same, never parsed", parse, *times, 0.9)

    copy = shutil.copytree(root, root.with_name("large-runner"))
    with Kernel(root, LOAD, "%dbt") as ours, Kernel(copy, WARM_RUNNER) as theirs:

        def save_then_cell() -> float:
            next(root.glob("models/*/m1.sql")).write_text(varied(f"{HUNDRED_ROWS} -- #N"))
            return ours.run(f"%%dbt\n{FIRST_CELL}")

        yield Row("Large: save a model's file, then a cell", show, *medians(9, save_then_cell), shows, 0.035)
        works = (
            lambda: ours.run(f"%%dbt model m2\n{HUNDRED_ROWS} -- #N"),
            lambda: theirs.value("invoke('run', '-s', 'm2')"),
        )
        yield Row("Large: rerun a changed model cell", "warm `dbtRunner`", *medians(9, *works), 0.5)
        (cell,) = medians(100, lambda: ours.magic("dbt", "", FIRST_CELL))
    (loading,) = medians(5, lambda: _load_time(root), warm_up=0)
    NOTES.append(
        f"`%load_ext` returns in {shown(loading)}. A cell on the unchanged project takes {shown(cell)}."
    )


def _load_time(root: Path) -> float:
    with Kernel(root) as kernel:
        time.sleep(0.5)
        return kernel.run(LOAD)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["cells", "jinja", "large"], help="cells, jinja or large")
    parser.add_argument(
        "--large", type=Path, help="a project with models m0 to m2, in place of the generated one"
    )
    options = parser.parse_args()
    with private_cache() as folder:
        small, large = small_project(folder), folder / "large"
        shutil.copytree(options.large, large) if options.large else write_project(large, 2000)
        parts = {
            "cells": beside_jupysql(small),
            "jinja": beside_the_runner(small),
            "large": on_a_large_project(large),
        }
        print("| Work | dbtmagic | Peer | Peer's | Ratio | Goal |\n|---|---|---|---|---|---|")
        for part in options.parts:
            for row in parts[part]:
                print(row, flush=True)
        print("", *NOTES, sep="\n")


if __name__ == "__main__":
    main()

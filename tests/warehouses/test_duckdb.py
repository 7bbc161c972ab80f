"""The DuckDB file, which one process at a time can have, and relative paths."""

import subprocess
import sys
import threading

import psutil
import pytest

from tests.harness import DUCKDB_FILE, dbt_command, eventually, write_files, write_project

OPENS = [
    sys.executable,
    "-c",
    "import duckdb, sys; c = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()",
]
MODEL = {"models/one.sql": "{{ config(materialized='table') }} select 1 as n"}


def is_free(path):
    return not subprocess.run([*OPENS, path], input=b"", capture_output=True).returncode


@pytest.mark.core
def test_dbt_can_run_in_the_next_cell_and_the_session_goes_on(project):
    nb = project(MODEL)
    nb.query("create table mine as select 2 as n; update mine set n = 3")
    nb("!true")
    assert is_free("shop.duckdb")
    nb.query("select 1")
    dbt_command(nb.root, "run")
    assert nb.value("select one.n + mine.n from {{ ref('one') }}, mine") == 4


def test_an_idle_session_lets_go_after_a_cell_and_after_a_build(project):
    nb = project(MODEL)
    for cell in ("%dbt run", "%%dbt --limit 1\nfrom range(1000000)"):
        nb(cell)
        eventually(lambda: is_free("shop.duckdb"))
    assert nb.value("from one") == 1


@pytest.mark.parametrize(
    ("make", "reason", "undo"),
    [
        ("create temp table q as select 1", "table q", "drop table q"),
        ("-- note\ncreate or replace temp macro f() as 1", "macro f", "drop macro f"),
        ("select 1; attach ':memory:' as other", "attachment other", "detach other"),
        ("set default_null_order = 'nulls_first'", "setting default_null_order", "reset default_null_order"),
        ("set variable day = 1", "variable day", "reset variable day"),
    ],
)
def test_the_file_is_kept_while_letting_go_would_lose_something(nb, make, reason, undo):
    nb("%dbt use data.duckdb")
    nb.query(make)
    nb("!true")
    assert f"the file is kept for {reason}" in nb.session.status()["connection"]
    nb.query(undo)
    nb("!true")
    assert nb.session.status()["connection"] == "opens with the next statement"


def test_what_the_profile_sets_up_keeps_nothing_but_tables_in_memory_do(project):
    setup = {
        "settings": {"threads": 1},
        "attach": [{"path": "more.duckdb"}, {"path": ":memory:", "alias": "m"}],
    }
    nb = project(targets={"dev": DUCKDB_FILE | setup})
    nb.query("create temp table q as select 1; drop table q")
    nb("!true")
    assert is_free("more.duckdb")
    nb.query("create table m.kept as select 5")
    nb("!true")
    assert nb.value("from m.kept") == 5


def test_a_file_that_another_process_holds_is_waited_for_and_then_named(project):
    nb = project(MODEL)
    with subprocess.Popen([*OPENS, "shop.duckdb"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        for cell in ("%%dbt\nselect 1", "%dbt run"):
            message = nb.fails(cell)
            assert message.startswith(f"{nb.root / 'shop.duckdb'} is open in another process: ")
            assert message.endswith(f"(PID {holder.pid}).")
            assert "\n" not in message
        holder.stdin.close()
        assert nb.value("select 1") == 1


@pytest.mark.core
def test_relative_paths_of_cells_mean_their_folder_and_those_of_models_the_project(tmp_path, open_notebook):
    files = {"a.csv": "v\nproject", "notes/a.csv": "v\nnotebook", "only.tsv": "v\nproject"}
    root = write_project(tmp_path / "shop", files | {"models/seen.sql": "select * from 'a.csv'"})
    nb = open_notebook(root / "notes")
    nb("%dbt run")
    assert nb.value("from {{ ref('seen') }}") == "project"
    assert nb.value("from 'a.csv'") == nb.value("from '*.csv'") == "notebook"
    assert nb.value("from 'only.tsv'") == "project"
    assert nb.rows("from {{ ref('seen') }}, 'a.csv'") == [("project", "notebook")]
    nb.query("create view mine as from 'a.csv'")
    nb("!true")
    assert nb.value("from mine") == "notebook"
    write_files(root, {"notes/a.csv": None})
    nb.query("copy (from {{ ref('seen') }}) to 'out.csv'")
    assert (root / "notes/out.csv").read_text().split() == ["v", "project"]


def test_a_view_of_a_view_reads_the_projects_file_whatever_stands_beside_it(tmp_path, open_notebook):
    files = {"data/x.csv": "v\nproject", "notes/data/x.csv": "v\nnotebook", "notes/own.csv": "w\nown"}
    files |= {"only.csv": "v\nproject", "models/base.sql": "select * from read_csv('data/x.csv')"}
    root = write_project(
        tmp_path / "Sales, EU", files | {"models/top.sql": "select * from {{ ref('base') }}"}
    )
    nb = open_notebook(root / "notes")
    nb("%dbt run")
    assert nb.value("-- for export\nfrom {{ ref('top') }}") == "project"
    for own in ("'own.csv'", "read_csv(['own.csv'])", "'*.csv'"):
        assert nb.rows(f"select *, 'own.csv' from {{{{ ref('top') }}}} join {own} on true") == [
            ("project", "own", "own.csv")
        ]
    nb.query("create macro m() as table from top; prepare p as from top")
    for sql in ("from query_table('top')", "from m()", "execute p"):
        assert nb.value(sql) == "project", sql
    assert nb("%dbt diff base").identical
    assert list(nb("%%dbt model other --preview\nfrom 'data/x.csv'").v) == ["project"]
    assert nb.value("from 'only.csv' where regexp_matches(v, '.*')") == "project"
    nb.query("copy (from {{ ref('top') }}, 'data/x.csv') to 'out.csv' (header false)")
    assert (root / "notes/out.csv").read_text() == "project,notebook\n"


def test_a_seed_for_random_numbers_holds_while_the_session_is_idle(project):
    nb = project()
    expected = nb.value("select setseed(0.1); select random()")
    nb.query("select setseed(0.1)")
    nb("!true")
    assert nb.value("select random()") == expected
    assert "the file is kept for the random seed" in nb.session.status()["connection"]


def test_wide_rows_stop_at_about_the_limit_on_memory(nb):
    nb("%config DbtMagics.max_result_bytes = 50_000_000")
    nb.query("select 1")
    process, peak, is_over = psutil.Process(), [], threading.Event()
    before = process.memory_info().rss

    def watch():
        while not is_over.wait(0.002):
            peak.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        assert "max_result_bytes" in nb.fails(
            "%%dbt\nselect repeat('x', 10000) || n from range(1000000) t(n)"
        )
    finally:
        is_over.set()
        watcher.join()
    assert max(peak) - before < 250_000_000


@pytest.mark.core
def test_an_ephemeral_model_goes_into_any_statement_that_holds_a_query(project):
    nb = project({"models/e.sql": "{{ config(materialized='ephemeral') }} select 7 as n"})
    nb.query("create table t (n int)")
    inserts = [
        "insert into t -- select them\nselect * from E",
        "insert into t (n) /* with */ (with a as (from E) from a)",
        "insert into t from E",
        "insert into t values ((select min(n) from E)), ((select max(n) from E))",
        "with /* recursive */ recursive a as (from E) insert into t from a",
        'create table "select" as (from E) union (from E); insert into t from "select"',
    ]
    for sql in inserts:
        nb.query(sql.replace("E", "{{ ref('e') }}"))
    assert nb.value("select sum(n) from t") == 49
    for verb in ("describe", "summarize", "describe select * from"):
        assert list(nb.query(f"{verb} {{{{ ref('e') }}}}").column_name) == ["n"]


def test_an_error_keeps_its_line_when_columns_are_cast_for_export(nb):
    assert "LINE 3:" in nb.fails("%%dbt\nselect 1;\nselect '1'::bit,\n  x::int\nfrom (values ('a')) t(x)")


def test_an_error_in_a_later_statement_names_its_own_line(nb):
    nb.query("create table t (n int)")
    for failing in ("select 'pear'::int", "select nowhere", "insert into t\nselect 'pear'::int returning n"):
        nb.fails(f"%%dbt\ndelete from t;\n\n{failing}")
        assert [place.text for place in nb.error.places] == failing.split("\n")[-1:]


def test_a_write_whose_rows_pass_the_limit_is_rolled_back(nb):
    nb.query("create table t (n int)")
    nb("%config DbtMagics.max_result_bytes = 1000")
    nb.fails("%%dbt\ninsert into t from range(10000) returning n")
    assert nb.value("select count(*) from t") == 0

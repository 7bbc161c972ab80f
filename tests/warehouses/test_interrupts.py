"""An interrupt stops the query in the warehouse. These queries would run for hours."""

import pytest

from tests.harness import write_files

pytestmark = pytest.mark.on("duckdb", "postgres", "default", "spark")
ENDLESS = {
    "duckdb": "select sum(hash(n)) as n from range(10000000000000) t(n)",
    "spark": "select max(hash(id)) as n from range(10000000000000)",
}
SLEEP = "select 1 as n from pg_sleep(100000)"


@pytest.fixture
def endless(kind):
    return ENDLESS.get(kind, SLEEP)


@pytest.fixture
def sent(wh):
    with wh.session.workspace.project.link.gate.recording() as statements:
        yield statements


@pytest.fixture
def is_running(sent, kind, request):
    """Whether the warehouse itself is at work on the endless query, where it can be asked."""
    if kind == "spark":
        return request.getfixturevalue("spark_server").session.sparkContext.statusTracker().getActiveJobsIds
    if kind == "duckdb":
        return lambda: any("10000000000000" in each.sql and not each.seconds for each in sent)
    server = request.getfixturevalue("postgres_server")
    return lambda: server.sql("select 1 from pg_stat_activity where wait_event = 'PgSleep'")


def test_a_query_cell_stops_and_rolls_back(wh, kind, endless, is_running, interrupting, eventually):
    wh.query("create table {{ s }}.t (n integer); create temporary view mine as select 7 as n")
    with interrupting(is_running):
        wh.query(
            f"{{% do run_query('select 1') %}}insert into {{{{ s }}}}.t values (1); {endless}", "-o slow"
        )
    assert ("stayed in effect" if kind == "spark" else "Rolled back: 1 statement") in wh.text
    eventually(lambda: not is_running())
    assert wh.session.results["slow"].status == "error"
    assert wh.value("select count(*) from {{ s }}.t") == (kind == "spark")
    assert wh.value("select n from mine") == 7


def test_a_model_cell_and_a_build_stop(wh, kind, endless, is_running, interrupting, eventually):
    table = "{{ config(materialized='table') }}\n"
    wh(f"%%dbt model slow\n{table}select 1 as n")
    with interrupting(is_running):
        wh(f"%%dbt model slow\n{table}{endless}")
    eventually(lambda: not is_running())
    write_files(wh.root, {f"models/slow_{n}.sql": table + endless for n in range(3)})
    with interrupting(is_running):
        wh("%dbt build")
    eventually(lambda: not is_running())
    if kind != "spark":  # dbt drops a Spark table before it builds the new one.
        assert wh.value("select n from {{ ref('slow') }}") == 1
    wh(f"%%dbt model slow\n{table}select 2 as n")
    assert wh.value("select n from {{ ref('slow') }}") == 2


@pytest.mark.on("duckdb", "postgres")
def test_an_operation_stops(wh, endless, is_running, interrupting):
    wh.query(f"{{% macro wait() %}}{{% do run_query('{endless}') %}}{{% endmacro %}}")
    with interrupting(is_running):
        wh("%dbt run-operation wait")
    assert wh.value("select 1") == 1


@pytest.mark.on("duckdb")
def test_a_query_stops_after_its_first_rows(wh, is_running, interrupting):
    with interrupting(is_running):
        wh.query("select n from range(10000000000000) t(n) where n < 3000000 or hash(n) = 1")
    assert wh.value("select 1") == 1

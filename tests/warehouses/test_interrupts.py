"""An interrupt stops the query in the warehouse. These queries would run for hours."""

import pytest

from tests.harness import eventually, write_files

pytestmark = pytest.mark.on("duckdb", "postgres", "default", "spark")


def test_a_query_cell_stops_and_rolls_back(wh, kind, endless, is_running, interrupting):
    wh.query("create table {{ s }}.t (n integer); create temporary view mine as select 7 as n")
    with interrupting(is_running):
        wh.query(
            f"{{% do run_query('select 1') %}}insert into {{{{ s }}}}.t values (1); {endless}", "-o slow"
        )
    assert ("stayed in effect" if kind == "spark" else "Rolled back: 1 statement") in wh.text
    assert "Traceback" not in wh.text
    eventually(lambda: not is_running())
    assert wh.session.results["slow"].status == "error"
    assert wh.value("select count(*) from {{ s }}.t") == (kind == "spark")
    assert wh.value("select n from mine") == 7


def test_a_model_cell_and_a_build_stop(wh, kind, endless, is_running, interrupting):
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

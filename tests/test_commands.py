"""dbt's commands in the warm session."""

import json
import urllib.request

import pytest

from tests.harness import DUCKDB_FILE, write_files

pytestmark = pytest.mark.core

FILES = {
    "models/a.sql": "{{ config(materialized='table', tags=['base']) }} select range % {{ var('n', 9) }} as n from range(3)",
    "models/b.sql": "select * from {{ ref('a') }}",
    "models/schema.yml": """
        models:
          - name: a
            columns: [{name: n, data_tests: [unique]}]
        sources:
          - name: main
            tables:
              - name: loads
                config: {loaded_at_field: at_time, freshness: {error_after: {count: 1, period: day}}}
    """,
    "macros/ops.sql": """
        {% macro total(extra=0) %}{{ return(run_query('select 40').rows[0][0] + extra) }}{% endmacro %}
        {% macro writes(commit) %}
          {% call statement('w') %}create table written as select 1{% endcall %}
          {% if commit %}{% do adapter.commit() %}{% endif %}
        {% endmacro %}
    """,
}


@pytest.fixture
def nb(project):
    return project(FILES, targets={"dev": DUCKDB_FILE, "other": DUCKDB_FILE | {"schema": "other"}})


def test_build_shows_each_node_and_returns_their_results(nb):
    nb.query("create temp table mine as select 1; select 1", "-o kept")
    built = nb("%dbt build --threads 2")
    assert list(zip(built.name, built.status, strict=True)) == [
        ("a", "success"),
        ("unique_a_n", "pass"),
        ("b", "success"),
    ]
    assert built.adapter_response[0]["rows_affected"] == 3
    assert "1 of 3 OK created sql table model main.a" in nb.printed
    assert nb.value("from mine") == 1
    assert list(nb.session.results) == ["kept"]
    artifacts = nb.session.workspace.project.artifacts
    assert len(json.loads((artifacts / "run_results.json").read_text())["results"]) == 3
    assert (artifacts / "compiled/shop/models/b.sql").read_text() == 'select * from "shop"."main"."a"'
    assert not (nb.root / "target").exists()


def test_selectors_and_ls(nb):
    assert nb("%dbt run -s tag:base+ --exclude b").name.tolist() == ["a"]
    assert nb("%dbt ls -s +b --resource-type model").name.tolist() == ["a", "b"]
    assert nb("%dbt ls -s path:models/b.sql --output json").json[0].startswith("{")
    assert nb("%dbt run -s nothing").empty
    assert "does not match" in nb.printed


def test_a_failure_raises_shows_the_rows_and_can_be_retried(nb):
    message = nb.fails("%dbt build --vars '{n: 1}'")
    assert "unique_a_n failed" in message
    assert "Skipped: b" in message
    assert "n_records" in nb.html
    nb.query("delete from {{ ref('a') }} where rowid > 0")
    assert nb("%dbt retry").name.tolist() == ["unique_a_n", "b"]
    assert nb("%dbt retry").empty


def test_vars_and_target_are_for_one_command(nb):
    nb("%%dbt model c\nselect {{ var('n', 0) }} n")
    nb("%dbt run --vars '{n: 2}' --target other")
    assert nb.value("from other.c") == 2
    assert nb.value("from {{ ref('c') }}") == 0
    assert nb.compiled("{{ target.name }} {{ var('n', 'unset') }}") == "dev unset"


def test_command_vars_on_scratch_reach_the_same_database(open_notebook):
    nb = open_notebook()
    nb("%%dbt model c\nselect {{ var('n', 0) }} n")
    for n in (1, 2):
        nb(f"%dbt run --vars '{{n: {n}}}'")
        assert nb.value("from {{ ref('c') }}") == n


def test_compile_and_show_display_sql_and_rows(nb):
    nb("%dbt run")
    assert nb("%dbt compile -s b").sql[0] == 'select * from "shop"."main"."a"'
    assert '"shop"."main"."a"' in nb.text
    nb.fails("""%dbt compile --inline "{{ ref('nope') }}" """)
    assert nb("""%dbt compile --inline "select {{ 1 + 1 }}" """).sql[0] == "select 2"
    assert nb("%dbt show -s b --limit 2").rows[0].n.tolist() == [0, 1]
    nb("""%dbt show --inline "select 40 + n as answer from {{ ref('a') }}" """)
    assert "42" in nb.html
    assert nb("""%dbt show --inline-direct "select 7 n" """).rows[0].n[0] == 7


def test_run_operation_gives_the_value_and_never_loses_writes_silently(nb):
    assert nb("%dbt run-operation total --args '{extra: 2}'") == 42
    assert "Did you mean 'total'" in nb.fails("%dbt run-operation totl")
    assert "not committed" in nb.fails("%dbt run-operation writes --args '{commit: false}'")
    assert nb("%dbt run-operation writes --args '{commit: true}'") is None
    assert nb.value("from written") == 1


def test_source_freshness(nb):
    nb.query("create table loads as select now()::timestamp as at_time")
    assert nb("%dbt source freshness").status.tolist() == ["pass"]
    nb.query("update loads set at_time = at_time - interval 3 days")
    assert "last loaded" in nb.fails("%dbt source freshness")


def test_state_selection_and_clone(nb):
    nb("%dbt run --target-path state")
    write_files(nb.root, {"models/b.sql": "select 2"})
    assert nb("%dbt ls -s state:modified --state state").name.tolist() == ["b"]
    nb("%dbt clone -s a --state state --target other")
    assert nb.value("select count(*) from other.a") == 3


def test_docs_are_served_on_loopback_and_a_run_does_not_spoil_them(nb):
    assert "docs generate" in nb.fails("%dbt docs serve")
    nb("%dbt run")
    nb("%dbt docs generate")
    manifest = (nb.root / "target/manifest.json").read_bytes()
    nb("%dbt run -s a")
    address = nb("%dbt docs serve --port 0")
    assert address.startswith("http://127.0.0.1:")
    fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    assert fetch(f"{address}/manifest.json").read() == manifest
    assert "model.shop.a" in json.load(fetch(f"{address}/catalog.json"))["nodes"]


def test_parse_and_debug(open_notebook):
    nb = open_notebook()
    nb("%%dbt model m\n{{ config(materialized='table') }} select 1")
    nb("%dbt parse --no-partial-parse")
    assert "model.scratch.m" in (nb.session.workspace.project.artifacts / "manifest.json").read_text()
    nb("%dbt debug")
    assert "All checks passed" in nb.printed
    assert nb.value("from {{ ref('m') }}") == 1


def test_warn_error(nb):
    nb("%%dbt model w\n{% do exceptions.warn('careful') if execute %}select 1")
    assert "careful" in nb.printed
    assert "careful" in nb.fails("%dbt run -s w --warn-error")


def test_scratch_installs_packages_and_survives_a_wrong_one(open_notebook, tmp_path):
    write_files(
        tmp_path / "kit", {"dbt_project.yml": "name: kit", "macros/m.sql": "{% macro n() %}1{% endmacro %}"}
    )
    nb = open_notebook()
    nb.query("create table t as select 1")
    nb.fails("%%dbt yaml packages\npackages: [{local: ../nowhere}]")
    nb("%dbt deps --add-package ../kit --source local")
    assert nb.value("select {{ kit.n() }} from t") == 1


def test_previews_ctes_and_diffs_see_the_flags_of_a_build(project):
    seen = "{{ ([flags.WHICH, invocation_args_dict.which] + invocation_args_dict.select | list + selected_resources) | join(' ') }}"
    rows = "(3 if flags.WHICH in ('run', 'build') else 0)"
    files = {
        "models/e.sql": "{{ config(materialized='ephemeral') }} from range({{ " + rows + " }})",
        "models/m.sql": "{{ config(alias='m' ~ " + rows + ") }} with r as (from {{ ref('e') }}) from r",
    }
    nb = project(files)
    nb("%dbt build")
    assert nb.value("select count(*) from m3") == nb.value("select count(*) from {{ ref('e') }}") == 3
    nb("%dbt diff m")
    assert "No differences" in nb.text
    assert set(nb("%dbt ctes m")["rows"]) == {3}
    nb(f"%%dbt model s\nselect '{seen}'")
    assert nb.value("from s") == nb.value(f"select '{seen}'", "model s --preview") == "run run s model.shop.s"

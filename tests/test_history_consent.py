"""An experiment is not built onto a table that cannot be rebuilt, however the cells bring it there."""

import pytest

from tests.harness import write_files

pytestmark = pytest.mark.core

INCREMENTAL = "{{ config(materialized='incremental') }} select 1 n"


def macro(name, body):
    return f"{{% macro {name}() %}}{body}{{% endmacro %}}"


def test_a_shadow_of_a_packages_incremental_model_needs_consent(project):
    nb = project(
        {"dbt_packages/kit/dbt_project.yml": "name: kit", "dbt_packages/kit/models/log.sql": INCREMENTAL}
    )
    nb("%dbt run")
    cell = nb.session.edit("kit.log")
    nb(cell)
    shadow = cell.replace("1 n", "2 n")
    assert "--in-place" in nb.fails(shadow)
    assert "--in-place" in nb.fails("%dbt run")
    assert "--in-place" in nb.fails("%dbt run --vars '{other: 1}'")
    nb(shadow.replace("\n", " --in-place\n", 1))
    assert nb.rows("from {{ ref('kit', 'log') }} order by n") == [(1,), (1,), (2,)]


def test_a_macro_that_the_model_calls_needs_consent(project):
    settings = macro("settings", "{{ config(materialized='incremental') }}")
    macros = settings + macro("amount", "{{ inner() }}") + macro("inner", 1) + macro("unused", 1)
    sql = "{{ settings() }} select {{ amount() }} n, {{ string_literal('a') }} s"
    nb = project({"macros/all.sql": macros, "models/log.sql": sql})
    nb("%dbt run")
    for changed in (macro("inner", 666), settings.replace("incremental", "table")):
        nb(f"%%dbt\n{changed}", id="cell")
        assert "--in-place" in nb.fails("%dbt run")
    nb(f"%%dbt\n{{# Only a comment is new. #}}\n{settings}{macro('unused', 2)}", id="cell")
    nb(nb.session.edit("string_literal"))
    nb("%dbt run")
    assert nb.rows("select n from {{ ref('log') }}") == [(1,), (1,)]


def test_another_node_does_not_take_over_the_table(project):
    config = "{unique_key: n, strategy: check, check_cols: all}"
    snapshot = f"snapshots: [{{name: kept, relation: ref('plain'), config: {config}}}]"
    nb = project(
        {"models/log.sql": INCREMENTAL, "models/plain.sql": "select 1 n", "snapshots/s.yml": snapshot}
    )
    nb("%dbt build")
    nb("%%dbt model log\n{{ config(enabled=false) }} select 1 n")
    nb("%%dbt yaml off\nsnapshots: [{name: kept, config: {enabled: false}}]")
    assert "project's log keeps history" in nb.fails(
        "%%dbt model other\n{{ config(alias='log') }} select 2 n"
    )
    assert "project's kept keeps history" in nb.fails(
        "%%dbt model other --full-refresh\n{{ config(alias='kept') }} select 2 n"
    )


def test_a_model_that_became_incremental_under_its_shadow_needs_consent(project):
    nb = project({"models/log.sql": "select 1 n"})
    nb("%%dbt model log\n{{ config(materialized='table') }} select 2 n")
    write_files(nb.root, {"models/log.sql": INCREMENTAL})
    assert "--in-place" in nb.fails("%%dbt model log\nselect 3 n")
    write_files(nb.root, {"models/log.sql": "select 1 n"})
    assert nb("%dbt run").status.tolist() == ["success"]


def test_giving_a_version_another_file_needs_consent(project):
    entry = (
        "models: [{{name: log, config: {{materialized: incremental}}, versions: [{{v: 1, defined_in: {}}}]}}]"
    )
    models = {"models/one.sql": "select 1 n", "models/two.sql": "select 2 n"}
    nb = project(models | {"models/schema.yml": entry.format("one")})
    nb("%dbt run")
    nb("%%dbt yaml y\n" + entry.format("two"))
    assert "--in-place" in nb.fails("%dbt run -s log")

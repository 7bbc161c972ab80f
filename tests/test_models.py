"""Model, test and yaml cells build with dbt's own machinery."""

import pytest

from tests.harness import DUCKDB_FILE

pytestmark = pytest.mark.core


def tables(nb):
    return [name for (name,) in nb.rows("select table_name from information_schema.tables order by 1")]


def test_a_model_cell_shows_its_relation_rows_and_statements(nb):
    cell = "%%dbt model m\n{{ config(materialized='table') }} select range as n from range(30)"
    assert nb(cell) is None
    nb(cell)
    assert "Target dev (duckdb), with the session's model m." in nb.printed
    assert 'Built "memory"."main"."m" · table' in nb.text
    assert "first 10 rows" in nb.text
    steps = ['create table "memory"."main"."m__dbt_tmp"', 'rename to "m"', "COMMIT", "drop table"]
    assert [nb.text.index(step) for step in steps] == sorted(nb.text.index(step) for step in steps)
    assert "ms · OK 30]" in nb.text


def test_a_folder_gives_its_config(project):
    nb = project(models={"shop": {"marts": {"+materialized": "table", "+schema": "marts"}}})
    nb("%%dbt model marts/m\nselect 1")
    assert '"shop"."main_marts"."m" · table' in nb.text


def test_a_model_that_reads_an_ephemeral_one_builds_twice(nb):
    nb("%%dbt model base\n{{ config(materialized='ephemeral') }} select 1 n")
    assert "ephemeral" in nb.text
    nb("%%dbt model middle\n{{ config(materialized='ephemeral') }} select n + 1 n from {{ ref('base') }}")
    for _ in range(2):
        nb("%%dbt model top\nfrom {{ ref('middle') }}")
        nb("%dbt run")
        assert nb.rows("from {{ ref('top') }} union all from {{ ref('middle') }}") == [(2,), (2,)]
    assert tables(nb) == ["top"]


def test_ephemeral_models_work_in_any_statement_of_a_cell(nb):
    nb("%%dbt model e\n{{ config(materialized='ephemeral') }} select 1 n")
    nb.query(
        "{% set kept = ref('e') %}create table t as select * from {{ kept }}; insert into t from {{ kept }}"
    )
    assert nb.value("with recursive r as (select 1) select count(*) from t, {{ kept }}") == 2
    assert nb.value(nb.compiled("from {{ ref('e') }}")) == 1
    assert nb("%%dbt model m --preview\nfrom {{ ref('e') }}").n.tolist() == [1]
    assert len(nb.query("describe select * from {{ ref('e') }}")) == 1
    assert nb.value("select n in ({{ range(20000) | join(', ') }}) from {{ ref('e') }}")


INCREMENTAL = """
    %%dbt model daily
    {{ config(materialized='incremental', CONFIG) }}
    from source {% if is_incremental() %} where id >= (select max(id) from {{ this }}) {% endif %}
"""


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ("append", [(1, "a"), (1, "b"), (2, "c")]),
        ("delete+insert", [(1, "b"), (2, "c")]),
        ("merge", [(1, "b"), (2, "c")]),
    ],
)
def test_incremental_strategies(nb, strategy, expected):
    cell = INCREMENTAL.replace("CONFIG", f"unique_key='id', incremental_strategy='{strategy}'")
    nb.query("create table source as select 1 id, 'a' v")
    nb(cell)
    nb.query("update source set v = 'b'; insert into source values (2, 'c')")
    nb(cell)
    assert nb.rows("from {{ ref('daily') }} order by all") == expected
    nb(cell.replace("daily", "daily --full-refresh"))
    assert nb.rows("from {{ ref('daily') }} order by all") == [(1, "b"), (2, "c")]


def test_microbatch(nb):
    nb("""
        %%dbt model events
        {{ config(materialized='table', event_time='at_time') }}
        select current_date::timestamp - to_days(range::int) as at_time from range(3)
    """)
    nb("""
        %%dbt model batched
        {{ config(materialized='incremental', incremental_strategy='microbatch', event_time='at_time',
                  batch_size='day', begin=(modules.datetime.date.today() - modules.datetime.timedelta(3)) | string) }}
        from {{ ref('events') }}
    """)
    nb("%dbt run -s batched")
    assert nb.value("select count(*) from {{ ref('batched') }}") == 3


def test_an_incremental_model_survives_an_error_a_new_column_and_a_drop(nb):
    cell = INCREMENTAL.replace("CONFIG", "unique_key='id', on_schema_change='append_new_columns'")
    nb.query("create table source as select 1 id")
    nb(cell)
    nb.query("insert into source values (2)")
    nb.fails(cell.replace("from source", "select 'pear'::int id from source"))
    nb.query("alter table source add v text default 'x'")
    nb(cell)
    assert nb.rows("from {{ ref('daily') }} order by id") == [(1, "x"), (2, "x")]
    assert tables(nb) == ["daily", "source"]
    nb.query("drop table {{ ref('daily') }}")
    nb(cell)
    assert nb.value("select count(*) from {{ ref('daily') }}") == 2


def test_snapshots_from_a_block_and_from_yaml(nb):
    nb("%%dbt model prices\n{{ config(materialized='table') }} select 1 id, 10 price")
    nb.query("""
        {% snapshot in_block %}
        {{ config(unique_key='id', strategy='check', check_cols='all') }} from {{ ref('prices') }}
        {% endsnapshot %}
    """)
    nb("""
        %%dbt yaml history
        snapshots:
          - name: in_yaml
            relation: ref('prices')
            config: {unique_key: id, strategy: check, check_cols: all}
    """)
    nb("%dbt snapshot")
    nb.query("update {{ ref('prices') }} set price = 11")
    nb("%dbt snapshot")
    for name in ("in_block", "in_yaml"):
        history = nb.rows(f"select price, dbt_valid_to is null from {{{{ ref('{name}') }}}} order by price")
        assert history == [(10, False), (11, True)]


def test_hooks_run_as_under_dbt_run(project):
    nb = project(**{"on-run-start": "create table if not exists log (step text)"})
    for _ in range(2):
        nb("""
            %%dbt model m
            {{ config(pre_hook="insert into log values ('pre')", post_hook="insert into log values ('{{ this.name }}')") }}
            select 1
        """)
    assert nb.rows("from log") == [("pre",), ("m",)] * 2


def test_a_model_builds_on_a_connection_of_its_own(nb):
    nb.query("create temp table mine as select 1")
    assert "mine" in nb.fails("%%dbt model m\nfrom mine")
    assert nb.value("from mine") == 1


def test_contracts_with_foreign_keys_hold_on_every_build(nb):
    nb("%%dbt model parent\n{{ config(materialized='table') }} select 1 id")
    nb("%%dbt model child\n{{ config(materialized='table') }} select 1 id")
    nb("""
        %%dbt yaml contracts
        models:
          - name: child
            config: {contract: {enforced: true}}
            columns: [{name: id, data_type: int, constraints: [{type: not_null}]}]
            constraints: [{type: foreign_key, columns: [id], to: "ref('parent')", to_columns: [id]}]
    """)
    for _ in range(2):
        assert nb("%dbt compile -s child").status.tolist() == ["success"]
    assert "data type mismatch" in nb.fails(
        "%%dbt model child\n{{ config(materialized='table') }} select 'a' id"
    )


def test_unit_tests(nb):
    nb("%%dbt model base\nselect 1 n")
    nb("%%dbt model doubled\nselect n * 2 n from {{ ref('base') }}")
    unit_test = """
        %%dbt yaml units
        unit_tests:
          - name: doubles
            model: doubled
            given: [{input: "ref('base')", rows: [{n: 4}]}]
            expect: {rows: [{n: 8}]}
    """
    nb(unit_test)
    assert nb("%dbt build -s doubled").status.tolist() == ["pass", "success"]
    nb(unit_test.replace("8", "9"))
    assert "actual differs from expected" in nb.fails("%dbt test")


def test_python_models(nb):
    nb("%%dbt model base\nselect 2 n")
    nb("""
        %%dbt model squared --language python
        def model(dbt, session):
            frame = dbt.ref("base").df()
            return frame.assign(n=frame.n**2)
    """)
    assert nb.value("from {{ ref('squared') }}") == 4
    for line in ("return 1 +", "return session.sql(1 / 0)"):
        nb.fails(f"%%dbt model squared --language python\ndef model(dbt, session):\n    {line}")
        assert nb.error.places[0].line == 3


def test_a_test_cell_raises_and_shows_its_failing_rows(nb):
    nb("%%dbt model m\nselect range * 111 as n from range(3)")
    nb("%%dbt test small\nfrom {{ ref('m') }} where n > 999")
    assert "pass" in nb.text
    assert "Got 1 result" in nb.fails("%%dbt test small\nfrom {{ ref('m') }} where n > 200")
    assert "222" in nb.html
    nb("%%dbt test small\n{{ config(severity='warn') }} from {{ ref('m') }} where n > 200")
    assert "222" in nb.html


def test_generic_tests_sources_and_docs_from_cells(nb):
    nb.query("""
        {% test even(model, column_name) %}from {{ model }} where {{ column_name }} % 2 = 1{% endtest %}
        {% docs about %}Even numbers.{% enddocs %}
        create table numbers as select 2 n
    """)
    nb("""
        %%dbt yaml sources
        sources:
          - name: main
            tables:
              - {name: numbers, description: "{{ doc('about') }}", columns: [{name: n, data_tests: [even]}]}
    """)
    assert nb("%dbt test").status.tolist() == ["pass"]
    assert nb.compiled("{{ (graph.sources.values() | first).description }}") == "Even numbers."
    assert nb.value("from {{ source('main', 'numbers') }}") == 2


def test_preview_gives_rows_and_writes_nothing(nb):
    assert nb("%%dbt model m --preview\nselect range n from range(20)").n.tolist() == list(range(20))
    assert tables(nb) == []
    nb.fails("%%dbt model m --preview\nselect 1,\n  {{ 'nope' }} + 1")
    assert nb.error.places[0].line == 3


def test_a_limit_without_preview_builds_nothing(nb):
    assert "--preview" in nb.fails("%%dbt model m --limit 1\nfrom range(3)")
    assert nb.rows("show tables") == []


def test_errors_in_a_model_point_into_its_cell(nb):
    bodies = [
        "select 1,\n  nope",
        "select 1\n{% if %}",
        "select 1\nfrom {{ ref('nope') }}",
        "select 1\n{% if execute %}{{ 1 / 0 }}{% endif %}",
    ]
    for body in bodies:
        nb.fails(f"%%dbt model m\n\n{body}")
        assert [(place.label, place.line) for place in nb.error.places] == [("cell", 4)], body


def test_reading_a_result_while_parsing_points_to_execute(nb):
    assert "{% if execute %}" in nb.fails("%%dbt model m\nselect {{ run_query('select 1').rows[0][0] }}")


def test_models_that_refer_to_each_other_are_refused(nb):
    nb("%%dbt model a\nselect 1")
    nb("%%dbt model b\nfrom {{ ref('a') }}")
    assert "circle" in nb.fails("%%dbt model a\nfrom {{ ref('b') }}")


def test_production_needs_consent(project):
    targets = {"dev": DUCKDB_FILE, "prod_eu": DUCKDB_FILE | {"schema": "prod"}}
    nb = project(
        {"models/m.sql": "select 1", "macros/m.sql": "{% macro op() %}{% endmacro %}"}, targets=targets
    )
    assert "--allow-writes" in nb.fails("%dbt run --target prod_eu")
    nb("%dbt use --target prod_eu")
    for cell in (
        "%%dbt model n\nselect 1",
        "%%dbt seed s\na\n1",
        "%dbt build",
    ):
        assert "--allow-writes" in nb.fails(cell)
    nb("%%dbt model n --preview\nselect 1")
    nb("%dbt compile")
    assert tables(nb) == []
    nb("%dbt use --allow-writes")
    nb("%dbt run -s m")
    nb("%dbt use --target dev")
    nb("%dbt use --target prod_eu")
    nb.fails("%dbt run -s m")


def test_a_shadow_does_not_touch_history_without_consent(project):
    snapshot = """
        {% snapshot kept %}{{ config(unique_key='n', strategy='check', check_cols='all') }} select 1 n{% endsnapshot %}
    """
    incremental = "{{ config(materialized='incremental') }} select 1 n"
    nb = project({"models/log.sql": incremental, "snapshots/all.sql": snapshot})
    nb("%dbt build")
    shadow = incremental.replace("1 n", "2 n")
    for cell in (f"%%dbt model log\n{shadow}", "%dbt run", "%%dbt model log\nselect 2 n"):
        assert "--in-place" in nb.fails(cell)
    nb(f"%%dbt model log --in-place\n{shadow}")
    assert nb.rows("from {{ ref('log') }} order by n") == [(1,), (2,)]
    nb.query(snapshot.replace("1 n", "2 n"))
    assert "--in-place" in nb.fails("%dbt build -s kept --full-refresh")
    nb("%dbt snapshot --in-place")
    assert nb.value("select count(*) from {{ ref('kept') }}") == 2

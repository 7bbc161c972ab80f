"""`statement`, `run_query` and `load_result`, over the session's registry."""

import datetime as dt

import pandas as pd
import pytest

pytestmark = pytest.mark.core


@pytest.fixture
def nb(nb):
    nb.query("""
        create table payments as from (values
            (1, 'card', 10, date '2026-01-01'), (1, 'cash', 5, date '2026-01-02'), (2, 'card', 7, date '2026-01-02')
        ) t(id, method, amount, day)
    """)
    return nb


def test_a_named_statement_is_read_twice_in_a_later_cell(nb):
    nb.query("{% call statement('top', fetch_result=true) %}select max(amount) m from payments{% endcall %}")
    assert (
        nb.value("select {{ load_result('top')['data'][0][0] }} + {{ load_result('top').table.rows[0].m }}")
        == 20
    )
    assert nb.compiled("{{ load_result('unknown') is none }}") == "True"


def test_a_result_has_dbts_keys_and_more(nb):
    nb.query("select 1 n", "-o one")
    result = nb.session.load_result("one")
    assert result["table"] is result.agate_table
    assert (result.status, result["data"], str(result.response)) == ("success", [(1,)], "OK")
    assert result["df"].n.tolist() == [1]


def test_a_pivot_takes_its_columns_from_run_query(nb):
    frame = nb.query("""
        {% set methods = run_query('select distinct method from payments order by 1').columns[0].values() %}
        select id {% for m in methods %}, sum(case when method = '{{ m }}' then amount end) as {{ m }}{% endfor %}
        from payments group by id order by id
    """)
    assert list(frame) == ["id", "card", "cash"]
    assert frame.card.tolist() == [10, 7]


def test_a_maximum_date_becomes_a_literal_filter(nb):
    nb.query("{% set latest = run_query('select max(day) from payments').rows[0][0] %}")
    assert nb.compiled("{{ latest | literal }}") == "date '2026-01-02'"
    assert nb.rows("select distinct day from payments where day = '{{ latest }}'") == [(dt.date(2026, 1, 2),)]


def test_a_macro_discovers_columns_and_returns_them(nb):
    nb.query("""
        {% macro columns_of(table) %}
          {% call statement('found', fetch_result=true) %}
            select column_name from information_schema.columns where table_name = '{{ table }}' order by ordinal_position
          {% endcall %}
          {{ return(load_result('found').table.columns[0].values() | list) }}
        {% endmacro %}
    """)
    assert nb.session.macros.columns_of("payments") == ["id", "method", "amount", "day"]
    assert "found" in nb.session.results


def test_several_statements_between_begin_and_commit(nb):
    cell = """
        %%dbt --autocommit
        {% do adapter.begin() %}
        {% call statement('out', auto_begin=false) %}update payments set amount = amount - 1 where id = 2{% endcall %}
        {% call statement('in', auto_begin=false) %}update payments set amount = amount + STEP where method = 'cash'{% endcall %}
        {% do adapter.commit() %}
    """
    nb.fails(cell.replace("STEP", "nope"))
    assert nb.rows("select amount from payments") == [(10,), (5,), (7,)]
    nb(cell.replace("STEP", "1"))
    assert nb.rows("select amount from payments") == [(10,), (6,), (6,)]
    assert nb.session.load_result("in").response.rows_affected == 1


def test_a_failure_replaces_its_name_and_keeps_earlier_results(nb):
    nb.query("select 1", "-o second")
    nb.fails("""
        %%dbt
        {% call statement('first', fetch_result=true) %}select 1{% endcall %}
        {% call statement('second', fetch_result=true) %}select 'pear'::int{% endcall %}
    """)
    nb.query("select 1", "-o third")
    nb.fails("%%dbt -o third\n{{ nope }}")
    listed = nb("%dbt results").set_index("name")
    assert listed.status.to_dict() == {"first": "success", "second": "error", "third": "error"}
    assert listed.rows.to_dict() == {"first": 1, "second": 0, "third": 0}


def test_dbts_own_statements_stay_out_and_never_collide(nb):
    for name in ("run_query_statement", "get_columns_in_relation"):
        nb.query("select 'mine'", f"-o {name}")
    columns = "adapter.get_columns_in_relation(api.Relation.create(target.database, 'main', 'payments'))"
    assert nb.compiled(f"{{{{ run_query('select 2').rows[0][0] }}}} {{{{ {columns} | length }}}}") == "2 4"
    assert {name: result.data for name, result in nb.session.results.items()} == {
        "run_query_statement": [("mine",)],
        "get_columns_in_relation": [("mine",)],
    }


def test_a_packages_statements_stay_out(project):
    nb = project(
        {
            "dbt_packages/kit/dbt_project.yml": "name: kit",
            "dbt_packages/kit/macros/m.sql": """
                {% macro probe() %}
                  {% call statement('top', fetch_result=true) %}select 'theirs'{% endcall %}
                  {{ return(load_result('top').data[0][0]) }}
                {% endmacro %}
            """,
        }
    )
    nb.query("select 'mine'", "-o top")
    assert nb.compiled("{{ kit.probe() }} {{ load_result('top').data[0][0] }}") == "theirs mine"


def test_a_model_reads_the_registry_but_its_own_statements_first(nb):
    nb.query("select 1", "-o a")
    nb.query("select 1", "-o b")
    nb("""
        %%dbt model m
        {% call statement('b', fetch_result=true) %}select 2{% endcall %}
        select {% if execute %}{{ load_result('a').data[0][0] }} a, {{ load_result('b').data[0][0] }} b{% endif %}
    """)
    assert nb.rows("from {{ ref('m') }}") == [(1, 2)]


def test_main_is_the_last_model_cells_main_statement(nb):
    nb("%%dbt model m\n{{ config(materialized='table') }} from payments")
    assert nb.compiled("{{ load_result('main').response.rows_affected }}") == "3"
    nb.fails("%%dbt model m\nfrom nowhere")
    assert nb.session.load_result("main").status == "error"


def test_results_are_listed_shown_dropped_and_assigned(nb):
    nb.query("from payments", "-o all")
    nb.session.results["mine"] = frame = pd.DataFrame({"n": [1, 2]})
    frame.loc[0, "n"] = 9
    assert nb("%dbt results mine").n.tolist() == [1, 2]
    listed = nb("%dbt results")
    assert listed.name.tolist() == ["all", "mine"]
    assert listed.cell[0] == "In [3]"
    assert "Did you mean 'mine'" in nb.fails("%dbt results mien")
    nb.fails("%dbt results --drop all mien")
    nb("%dbt results --drop mine")
    assert list(nb.session.results) == ["all"]
    nb("%dbt results --clear")
    assert nb("%dbt results").empty

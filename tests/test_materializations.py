"""Custom materializations written in a cell."""

import pytest

pytestmark = pytest.mark.core


def test_hooks_in_and_out_of_the_transaction_and_an_audit_of_main(nb):
    nb.query("""
        {% materialization audited, default %}
          {{ run_hooks(pre_hooks, inside_transaction=false) }}
          {{ run_hooks(pre_hooks, inside_transaction=true) }}
          {% call statement('main') %}create or replace table {{ this }} as {{ sql }}{% endcall %}
          {% call statement('audit') %}
            insert into audit values ('rows ' || {{ load_result('main').response.rows_affected }})
          {% endcall %}
          {{ run_hooks(post_hooks, inside_transaction=true) }}
          {{ adapter.commit() }}
          {{ run_hooks(post_hooks, inside_transaction=false) }}
          {{ return({'relations': [this]}) }}
        {% endmaterialization %}
        create table audit (step text)
    """)
    model = """
        %%dbt model m
        {{ config(materialized='audited',
            pre_hook=[before_begin("insert into audit values ('before')"), "insert into audit values ('inside')"],
            post_hook=after_commit("insert into audit values ('after')")) }}
        from range(3)
    """
    nb(model)
    assert "materialization audited" in nb.printed
    assert [step for (step,) in nb.rows("from audit")] == ["before", "inside", "rows 3", "after"]
    nb.query("delete from audit")
    nb.fails(model.replace("range(3)", "nowhere"))
    assert nb.rows("from audit") == [("before",)]


def test_a_swap_leaves_the_old_table_whole_when_a_step_fails(nb):
    nb.query("""
        {% materialization swapped, adapter='duckdb' %}
          {% set old = load_cached_relation(this) %}
          {% set new = make_intermediate_relation(this.incorporate(type='table')) %}
          {% do adapter.begin() %}
          {% call statement('main', auto_begin=false) %}create table {{ new }} as {{ sql }}{% endcall %}
          {% if old %}{% call statement('drop', auto_begin=false) %}drop table {{ old }}{% endcall %}{% endif %}
          {% call statement('check', auto_begin=false) %}select if(min(n) < 0, error('negative'), 1) from {{ new }}{% endcall %}
          {% call statement('swap', auto_begin=false) %}alter table {{ new }} rename to {{ this.identifier }}{% endcall %}
          {% do adapter.commit() %}
          {{ return({'relations': [this]}) }}
        {% endmaterialization %}
    """)
    model = "%%dbt model m\n{{ config(materialized='swapped') }} select N as n"
    nb(model.replace("N", "1"))
    nb(model.replace("N", "2"))
    assert "negative" in nb.fails(model.replace("N", "-1"))
    assert nb.rows("from {{ ref('m') }}") == [(2,)]
    assert nb.rows("show tables") == [("m",)]
    assert nb.session.load_result("check").status == "error"


def test_checked_arguments_and_a_wrapped_python_model(nb):
    nb.query("""
        {% materialization stamped, default, supported_languages=['sql', 'python'] %}
          {% set stamp = config.get('meta', {}).get('stamp') %}
          {% if stamp is not string %}{{ exceptions.raise_compiler_error('stamp must be text') }}{% endif %}
          {% call statement('main', language=model.language) -%}
        {% if model.language == 'python' -%}
        {{ compiled_code }}

        def materialize(frame, connection):
            connection.register('frame', frame.df())
            connection.execute('''create or replace table {{ this }} as select *, '{{ stamp }}' stamp from frame''')
        {% else -%}
        create or replace table {{ this }} as select *, '{{ stamp }}' stamp from ({{ compiled_code }})
        {% endif -%}
          {%- endcall %}
          {% do adapter.begin() %}{% do adapter.commit() %}
          {{ return({'relations': [this]}) }}
        {% endmaterialization %}
    """)
    assert "stamp must be text" in nb.fails("%%dbt model s\n{{ config(materialized='stamped') }} select 1 n")
    assert nb.error.places[-1].line == 3
    nb("%%dbt model s\n{{ config(materialized='stamped', meta={'stamp': 'sql'}) }} select 1 n")
    nb("""
        %%dbt model p --language python
        def model(dbt, session):
            dbt.config(materialized="stamped", meta={"stamp": "python"})
            return session.sql("select 2 n")
    """)
    assert nb.rows("from {{ ref('s') }} union all from {{ ref('p') }}") == [(1, "sql"), (2, "python")]

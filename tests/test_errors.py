"""Errors say where, and the session goes on."""

import pytest

import dbtmagic
from tests.harness import write_project

pytestmark = pytest.mark.core

MACROS = """

    {% macro outer() %}
      {{ inner() }}
    {% endmacro %}

    {% macro inner() %}
      {% set n = 1 %}
      {{ n / 0 }}
    {% endmacro %}

    {% macro asks() %}
      {% do run_query('select nope') %}
    {% endmacro %}

    {% macro forever() %}{{ forever() }}{% endmacro %}
"""


def places(nb):
    return [(place.label, place.line) for place in nb.error.places]


def test_a_jinja_error_shows_the_cells_line_then_each_macro(project):
    nb = project({"macros/kit.sql": MACROS})
    message = nb.fails("%%dbt\nselect\n  {{ outer() }}")
    assert message.startswith("ZeroDivisionError: division by zero")
    assert places(nb) == [("cell", 3), ("macros/kit.sql", 4), ("macros/kit.sql", 9)]
    assert "macros/kit.sql:9, in inner\n    {{ n / 0 }}" in nb.printed
    assert ".py" not in nb.printed
    assert "Traceback" not in nb.printed

    assert "nope" in nb.fails("%%dbt\n{{ asks() }}")
    assert places(nb) == [("cell", 2), ("macros/kit.sql", 13)]

    assert "100 deep" in nb.fails("%%dbt\n{{ forever() }}")
    assert len(nb.error.places) < 30
    assert nb.value("select 1") == 1


def test_a_syntax_error_has_its_line(nb):
    for body in ("select 1\n{% if %}", "select 1\n{{ 1 | nope }}", "select 1\n{% macro m() %}"):
        nb.fails(f"%%dbt\n{body}")
        assert places(nb) == [("cell", 3)], body
    nb.fails("%%dbt\n\n{% macro m() %}\n  {{ 1 + }}\n{% endmacro %}")
    assert places(nb) == [("cell", 4)]


def test_a_database_error_shows_the_jinja_line_that_wrote_the_sql(nb):
    message = nb.fails("""
        %%dbt
        select 1;
        select
        {% for name in ['range', 'range', 'nope'] %}
          {{ name }} + 1,
        {% endfor %}
        from range(3)
    """)
    assert 'Referenced column "nope" not found' in message
    assert places(nb) == [("cell", 5)]

    nb.fails("%%dbt\n{% call statement('s') %}\nselect 1,\n  {{ 'nope' }} + 2\n{% endcall %}")
    assert places(nb) == [("cell", 4)]


def test_the_cast_error_is_raised_and_the_next_cell_works(nb):
    assert "pear" in nb.fails("%%dbt\nselect 'pear'::int")
    assert nb.value("select 1") == 1


def test_unknown_names_get_near_ones(project):
    nb = project(
        {
            "models/orders.sql": "select 1",
            "models/off.sql": "{{ config(enabled=false) }} select 1",
            "models/sources.yml": "sources: [{name: raw, tables: [{name: events}]}]",
            "macros/kit.sql": MACROS + "{% macro typo() %}{{ iner() }}{% endmacro %}",
        }
    )
    assert "Did you mean 'orders'" in nb.fails("%%dbt\n{{ ref('oders') }}")
    assert "Did you mean 'raw.events'" in nb.fails("%%dbt\n{{ source('raw', 'evnts') }}")
    assert "Did you mean 'outer'" in nb.fails("%%dbt\n{{ outr() }}")
    assert "Did you mean 'inner'" in nb.fails("%%dbt\n{{ typo() }}")
    assert "Did you mean 'dateadd'" in nb.fails("%%dbt\n{{ dbt.datead() }}")
    assert "disabled" in nb.fails("%%dbt\n{{ ref('off') }}")
    assert "%dbt build -s +orders" in nb.fails("%%dbt\nfrom {{ ref('orders') }}")
    assert "%dbt build -s +orders" in nb.fails("%%dbt model later\nfrom {{ ref('orders') }}")


def test_a_missing_adapter_gets_the_command_that_mends_it(project):
    nb = project(targets={"dev": {"type": "trino"}})
    message = nb.fails("%%dbt\nselect 1")
    assert "pip install dbt-trino" in message
    assert "duckdb" in message


def test_missing_packages_get_the_command_that_mends_them(project, tmp_path):
    write_project(tmp_path / "kit", {"macros/m.sql": "{% macro one() %}1{% endmacro %}"}, name="kit")
    nb = project({"packages.yml": "packages: [{local: ../kit}]"})
    assert "%dbt deps" in nb.fails("%%dbt\nselect 1")
    nb("%dbt deps")
    assert nb.value("select {{ kit.one() }}") == 1


def test_a_project_that_cannot_be_opened_is_an_error_until_it_is_mended(project):
    nb = project({"dbt_project.yml": "name: shop\nprofile: [shop"})
    assert "cannot be opened" in nb.fails("%%dbt\nselect 1")
    write_project(nb.root)
    assert nb.compiled("{{ project_name }}") == "shop"


def test_every_error_of_the_python_api_is_a_dbtmagic_error(tmp_path):
    with dbtmagic.Session(scratch=True) as dbt:
        calls = [
            lambda: dbt.query("selec 1"),
            lambda: dbt.compile("{{ exceptions.raise_compiler_error('no') }}"),
            lambda: dbt.macros.nope(),
            lambda: dbt.macros.dbt.dateadd(1, 2, 3, 4),
            lambda: dbt.ref("nope"),
            lambda: dbt.invoke("fly"),
            lambda: dbt.invoke("run --threads many"),
            lambda: dbt.results["nope"],
            lambda: dbt.results.__setitem__("x", 3),
            lambda: dbt.query(None),
            lambda: dbtmagic.to_dataframe([1]),
            lambda: dbtmagic.Session(tmp_path / "nowhere"),
            lambda: dbtmagic.Session(tmp_path, taget="dev"),
        ]
        for call in calls:
            with pytest.raises(dbtmagic.DbtMagicError):
                call()


def test_too_much_sql_is_refused_quickly(nb):
    nb("%config DbtMagics.max_sql_length = 1000")
    assert "1,000 characters" in nb.fails(
        "%%dbt\n{% for a in range(99999) %}{% for b in range(99999) %}x{% endfor %}{% endfor %}"
    )

"""Defining, replacing, shadowing, forgetting, editing and saving."""

import os
import stat
from pathlib import Path

import duckdb
import pytest

from tests.harness import dbt_command, write_files, write_project

pytestmark = pytest.mark.core

MACROS = """\
{# Money. #}
{% macro one() %}1{% endmacro %}

-- Keep me.
{%- macro two() -%} 2 {%- endmacro %}
{% macro three() %}3{% endmacro %}
"""
PROPERTIES = """\
# About the models.
models:
  - name: a  # first
    description: |
      Old a.

  # Next comes b.
  - name: b
    description: Old b.
"""


@pytest.fixture
def shop(project):
    models = {"models/marts/a.sql": "select 1 n\n", "models/b.sql": "select {{ two() }} n\n"}
    return project(models | {"macros/kit.sql": MACROS, "models/schema.yml": PROPERTIES})


def files(root):
    found = (path for path in Path(root).rglob("*") if path.is_file() and ".duckdb" not in path.name)
    return {str(path.relative_to(root)): path.read_bytes() for path in found}


def test_a_macro_can_be_used_further_down_its_cell(nb):
    assert nb.value("{%- macro double(x) -%}\n{{ x }} * 2\n{%- endmacro -%}\nselect {{ double(4) }}") == 8


def test_running_a_cell_again_drops_what_it_no_longer_defines(nb):
    nb("%%dbt\n{% macro a() %}1{% endmacro %}{% macro b() %}2{% endmacro %}", id="one")
    nb("%%dbt model old\nselect 1", id="two")
    nb("%%dbt\n{% macro a() %}3{% endmacro %}", id="one")
    assert "no longer defines macro b" in nb.printed
    nb("%%dbt model new\nselect {{ a() }}", id="two")
    assert "no longer defines model old" in nb.printed
    assert nb("%dbt build").name.tolist() == ["new"]
    assert nb.compiled("{{ a() }} {{ b is defined }}") == "3 False"


def test_a_definition_moved_to_another_cell_stays(nb):
    for cell_id in ("one", "two"):
        nb("%%dbt\n{% macro a() %}1{% endmacro %}", id=cell_id)
    nb("%%dbt\nselect 1", id="one")
    assert nb.compiled("{{ a() }}") == "1"


def test_a_definition_that_fails_to_parse_leaves_the_previous_one(nb):
    nb("%%dbt\n{% macro a() %}1{% endmacro %}", id="macro")
    nb("%%dbt model m\nselect {{ a() }} n", id="model")
    nb("%%dbt yaml y\nmodels: [{name: m, description: Kept.}]", id="yaml")
    assert "previous one stays" in nb.fails("%%dbt\n{% macro a() %}{{ 2 + }}{% endmacro %}", id="macro")
    nb.fails("%%dbt model renamed\nselect {{ ref('nope') }}", id="model")
    nb.fails("%%dbt model m\n{{ config(enabled='maybe') }} select 2", id="model")
    nb.fails("%%dbt yaml y\nmodels: [{name: m, columns: 3}]", id="yaml")
    assert "Did you mean 'models'" in nb.fails("%%dbt yaml y\nmodles: []", id="yaml")
    assert "tabs" in nb.fails("%%dbt yaml y\nmodels:\n\t- name: m", id="yaml")
    assert "two entries" in nb.fails("%%dbt yaml y\nmodels: [{name: m}, {name: m}]", id="yaml")
    assert nb("%dbt build").name.tolist() == ["m"]
    assert nb.compiled("{{ a() }} {{ graph.nodes['model.scratch.m'].description }}") == "1 Kept."


@pytest.mark.parametrize("name", ["../escape", "/etc/x", "'two words'", "a/../../b"])
def test_a_name_cannot_leave_the_project(nb, name):
    assert "cannot name" in nb.fails(f"%%dbt model {name}\nselect 1")


def test_shadows_change_no_file_and_forget_brings_the_original_back(shop):
    before = files(shop.root)
    shop.query("{% macro two() %}22{% endmacro %}")
    assert "shadows its block in macros/kit.sql" in shop.printed
    shop("%%dbt model a\nselect 11 n")
    assert "shadows models/marts/a.sql" in shop.printed
    shop("%%dbt yaml notes\nmodels: [{name: a, description: New a.}]")
    assert "adds to a in models/schema.yml" in shop.printed
    described = (
        "{{ graph.nodes['model.shop.a'].description | trim }} {{ graph.nodes['model.shop.b'].description }}"
    )
    assert shop.compiled("{{ one() }} {{ two() }} " + described) == "1 22 New a. Old b."
    shop("%dbt run")
    assert shop.rows("from {{ ref('a') }} union all from {{ ref('b') }}") == [(11,), (22,)]
    assert files(shop.root) == before

    shop("%dbt forget two a notes")
    shop("%dbt run")
    assert shop.rows("from {{ ref('a') }} union all from {{ ref('b') }}") == [(1,), (2,)]
    assert shop.compiled(described) == "Old a. Old b."


def test_a_name_with_two_definitions_must_be_chosen(nb):
    nb.query("{% set x = 1 %}{% macro x() %}{% endmacro %}")
    assert "macro:x or variable:x" in nb.fails("%dbt forget x")
    nb("%dbt forget variable:x")
    assert nb.compiled("{{ x is callable }}") == "True"


def test_a_session_macro_can_override_dbts(shop):
    shop.query("{% macro generate_schema_name(custom, node) %}mine{% endmacro %}")
    assert shop.compiled("{{ ref('a') }}") == '"shop"."mine"."a"'
    shop("%dbt forget generate_schema_name")
    assert shop.compiled("{{ ref('a') }}") == '"shop"."main"."a"'


def test_edit_puts_a_model_or_macro_into_a_new_cell(shop):
    shop("%dbt edit a")
    assert shop.shell.rl_next_input == "%%dbt model marts/a\nselect 1 n"
    shop("%dbt edit two")
    assert shop.shell.rl_next_input == "%%dbt\n{%- macro two() -%} 2 {%- endmacro %}"
    assert shop.session.edit("generate_schema_name").startswith("%%dbt\n{% macro generate_schema_name(")
    assert "Did you mean 'three'" in shop.fails("%dbt edit thre")


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_save_writes_shadows_back_and_keeps_their_neighbours(shop, ending):
    write_files(shop.root, {"macros/kit.sql": MACROS.replace("\n", ending).encode()})
    write_files(shop.root, {"models/schema.yml": PROPERTIES.replace("\n", ending).encode()})
    (shop.root / "macros/kit.sql").chmod(0o640)
    shop.query("{% macro two() %}\n  22\n{% endmacro %}{% macro four() %}4{% endmacro %}")
    shop("%%dbt model staging/a\nselect 11 n")
    shop("%%dbt model c\nselect 3 n")
    shop("%%dbt yaml schema\nmodels:\n- name: a\n  # Why.\n  description: New a.\n- name: c")
    shop("%dbt save")
    assert "+select 11 n" in shop.text
    saved = {path: content.decode() for path, content in files(shop.root).items()}
    macros = MACROS.replace(
        "{%- macro two() -%} 2 {%- endmacro %}", "{% macro two() %}\n  22\n{% endmacro %}"
    )
    old_entry, new_entry = (
        "description: |\n      Old a.",
        "# Why.\n    description: New a.",
    )
    assert saved["macros/kit.sql"] == macros.replace("\n", ending)
    assert saved["models/schema.yml"] == (PROPERTIES.replace(old_entry, new_entry) + "  - name: c\n").replace(
        "\n", ending
    )
    assert saved["macros/four.sql"] == "{% macro four() %}4{% endmacro %}\n"
    assert saved["models/staging/a.sql"] == "select 11 n\n"
    assert "models/marts/a.sql" not in saved
    assert stat.S_IMODE((shop.root / "macros/kit.sql").stat().st_mode) == 0o640
    assert "no definitions" in shop.fails("%dbt save")


def test_each_kind_is_saved_in_its_usual_folder(project):
    nb = project()
    nb.query("{% docs d %}Text{% enddocs %}{% macro m() %}{% endmacro %}{% test t(model) %}{% endtest %}")
    assert {change.path for change in nb.session.save().changes} == {
        "models/d.md",
        "macros/m.sql",
        "tests/generic/t.sql",
    }


def test_save_refuses_a_file_that_changed_since_it_was_read(shop):
    shop("%dbt edit a")
    write_files(shop.root, {"models/marts/a.sql": "select 'theirs'"})
    shop("%%dbt model a\nselect 'mine'")
    shop("%%dbt model c\nselect 3")
    before = files(shop.root)
    assert "models/marts/a.sql changed on disk" in shop.fails("%dbt save")
    assert files(shop.root) == before
    shop("%dbt save --force")
    assert (shop.root / "models/marts/a.sql").read_text() == "select 'mine'\n"


def test_two_shadows_in_one_file_are_saved_one_after_the_other(shop):
    shop.query("{% macro one() %}11{% endmacro %}{% macro three() %}33{% endmacro %}")
    shop("%dbt save one")
    assert "33" not in (shop.root / "macros/kit.sql").read_text()
    shop("%dbt save three")
    assert (shop.root / "macros/kit.sql").read_text() == MACROS.replace("}1{", "}11{").replace("}3{", "}33{")


def test_a_save_that_fails_part_way_leaves_nothing(shop):
    shop("%%dbt model a\nselect 11")
    shop("%%dbt model blocked/c\nselect 3")
    write_files(shop.root, {"models/blocked": "a file where the folder should go"})
    before = files(shop.root)
    assert "Nothing was saved" in shop.fails("%dbt save")
    assert files(shop.root) == before


def test_save_refuses_by_name_what_dbt_would_not_accept(shop):
    shop.query("select 1", "-o top")
    shop("day = 1")
    own = "{% call statement('s', fetch_result=true) %}select 1{% endcall %}"
    refused = {
        "{{ load_result('top').data }}": "session result 'top'",
        "{% do adapter.begin() %}": "adapter.begin()",
        own + "{{ load_result('s').data }}{{ load_result('s').data }}": "more than once",
        own + "{% set r = load_result('s') %}{{ r.df }}": "`df`",
        "{{ 1 | literal }}": "`literal`",
        "{{ day }}": "'day'",
    }
    for body, reason in refused.items():
        shop.query(f"{{% macro m() %}}{body}{{% endmacro %}}")
        assert "macro m " in (message := shop.fails("%dbt save"))
        assert reason in message
    shop.query(f"{{% macro m(day) %}}{own}{{{{ load_result('s').data ~ day }}}}{{% endmacro %}}")
    shop("%%dbt model c\nselect 1 -- {{ m(1) if execute }}")
    assert "model c needs macro m" in shop.fails("%dbt save c")
    shop("%dbt save")


def contents(database):
    with duckdb.connect(database, read_only=True) as connection:
        names = connection.sql(
            "select table_schema || '.' || table_name from information_schema.tables"
        ).fetchall()
        query = "select columns(lambda c: c not like 'dbt\\_%' escape '\\') from {} order by all"
        return {
            name: (r.types, r.fetchall())
            for (name,) in names
            if (r := connection.sql(query.format(name))) is not None
        }


def test_a_project_built_in_cells_builds_the_same_tables_under_dbt(nb, tmp_path):
    write_project(tmp_path / "kit", {"macros/m.sql": "{% macro ten() %}10{% endmacro %}"}, name="kit")
    nb("%dbt use cells.duckdb --vars '{floor: 1}'")
    nb("%%dbt yaml packages\npackages: [{local: ../kit}]")
    nb("%%dbt seed raw\nid,city,cents\n1,Łódź,150\n2,東京,\n3,Graz,999")
    nb.query("""
        {% macro euros(c) %}{{ c }} / 100{% endmacro %}
        {% test positive(model, column_name) %}from {{ model }} where {{ column_name }} <= 0{% endtest %}
        {% docs about %}Sales.{% enddocs %}
        {% materialization plain, default %}
          {% call statement('main') %}create or replace table {{ this }} as {{ sql }}{% endcall %}
          {% do adapter.commit() %}{{ return({'relations': [this]}) }}
        {% endmaterialization %}
        {% snapshot history %}{{ config(unique_key='id', strategy='check', check_cols='all') }} from {{ ref('raw') }}{% endsnapshot %}
    """)
    nb(
        "%%dbt model staging/base\n{{ config(materialized='ephemeral') }} from {{ ref('raw') }} where id > {{ var('floor') }}"
    )
    nb(
        "%%dbt model sales\n{{ config(materialized='plain') }} select id, {{ euros('cents') }} * {{ kit.ten() }} e from {{ ref('base') }}"
    )
    nb(
        "%%dbt model log\n{{ config(materialized='incremental', unique_key='id', schema='x') }} from {{ ref('sales') }}"
    )
    nb("%%dbt model py --language python\ndef model(dbt, session):\n    return dbt.ref('sales').limit(1)")
    nb("%%dbt test none_lost\nfrom {{ ref('sales') }} where id is null")
    nb(
        "%%dbt yaml about\nmodels: [{name: sales, description: \"{{ doc('about') }}\", columns: [{name: e, data_tests: [positive]}]}]"
    )
    nb("%dbt build")
    assert "--to" in nb.fails("%dbt save")
    nb("%dbt save --to 2nd-shop")
    nb("%dbt disconnect")
    built = contents("cells.duckdb")
    assert len(built) == 5
    os.remove("cells.duckdb")
    write_files("2nd-shop", {"models/.ipynb_checkpoints/sales-checkpoint.sql": "select 'opened in Jupyter'"})
    assert "PASS=7" in dbt_command("2nd-shop", "build")
    assert contents("cells.duckdb") == built


def test_save_to_overwrites_only_its_own_files(nb):
    nb("%%dbt model m\nselect 1")
    nb("%dbt save --to out")
    nb("%%dbt model m\nselect 2")
    nb("%dbt save --to out")
    write_files("out", {"models/m.sql": "select 'edited'"})
    assert "models/m.sql" in nb.fails("%dbt save --to out")
    nb("%dbt use out")
    nb("%dbt run")
    assert nb.value("from {{ ref('m') }}") == "edited"

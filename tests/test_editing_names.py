"""`edit`, `save` and `forget` take every name that dbt has for a model or macro, in packages too."""

import pytest

from tests.test_definitions import files

pytestmark = pytest.mark.core

FILES = {
    "models/marts/orders_v1.sql": "select 1 n",
    "models/marts/orders_v2.sql": "select 2 n",
    "models/my marts/spaced.sql": "select 3 n",
    "models/schema.yml": "models: [{name: orders, latest_version: 2, versions: [{v: 1}, {v: 2}]}]",
    "dbt_packages/kit/dbt_project.yml": "name: kit",
    "dbt_packages/kit/models/days.sql": "select '{{ kit.greet() }}' n",
    "dbt_packages/kit/macros/all.sql": "{% macro greet() %}hi{% endmacro %}{% macro wave() %}o/{% endmacro %}",
}


def test_a_model_goes_by_any_of_its_names(project):
    nb = project(FILES)
    cells = {
        "%%dbt model marts/orders_v2\nselect 2 n": ["orders", "orders.v2", "shop.orders", "marts/orders_v2"],
        "%%dbt model marts/orders_v1\nselect 1 n": ["orders.v1", "orders_v1", "shop.orders.v1"],
        "%%dbt model 'my marts/spaced'\nselect 3 n": [
            "spaced",
            "my marts/spaced",
            "models/my marts/spaced.sql",
        ],
    }
    for cell, names in cells.items():
        for name in names:
            assert nb.session.edit(name) == cell
            nb(cell.replace("\n", " --preview\n") + "ew")
            assert len(nb.session.save(name, dry_run=True).changes) == 1
            nb.session.forget(name)
    nb("%%dbt model orders.v1\nselect 11 n")
    assert [change.path for change in nb.session.save().changes] == ["models/marts/orders_v1.sql"]


def test_a_version_goes_by_the_name_that_dbt_prints(project):
    schema = "models: [{name: orders, versions: [{v: 2, defined_in: newer}]}]"
    nb = project({"models/newer.sql": "select 2 n", "models/schema.yml": schema})
    assert nb.session.edit("orders_v2") == "%%dbt model newer\nselect 2 n"


def test_a_packages_macro_and_model_are_shadowed_there_and_not_saved(project):
    nb = project(FILES)
    before = files(nb.root)
    assert nb.session.edit("greet") == nb.session.edit("kit.greet")
    nb(nb.session.edit("kit.greet").replace("hi", "hello"))
    assert nb.compiled("{{ kit.greet() }} {{ kit.wave() }} {{ greet is defined }}") == "hello o/ False"
    assert "macro_namespace: kit" in nb.fails("%dbt save")

    assert nb.session.edit("days") == nb.session.edit("kit.days")
    nb(nb.session.edit("kit.days") + ", 2 m")
    assert nb.rows("from {{ ref('kit', 'days') }}") == [("hello", 2)]
    assert "enabled: false" in nb.fails("%dbt save kit.days")
    assert "cell, line 2" in nb.fails("%%dbt model kit.days\nselect {{ 1 + }}")
    assert "has no macro new" in nb.fails("%%dbt --package kit\n{% macro new() %}{% endmacro %}")
    assert "Did you mean 'kit'" in nb.fails("%%dbt --package kitt\n{% macro greet() %}{% endmacro %}")
    nb("%dbt forget kit.greet days")
    assert nb.compiled("{{ kit.greet() }}") == "hi"
    assert files(nb.root) == before


def test_dbts_own_macro_is_overridden_by_its_bare_name_and_shadowed_by_its_full_name(project):
    nb = project()
    assert nb.session.edit("test_unique").startswith("%%dbt\n{% test unique(")
    assert nb.session.edit("unique") == nb.session.edit("test_unique")
    assert nb.session.edit("incremental").startswith("%%dbt\n{% materialization incremental")
    nb(nb.session.edit("dbt.unique"))
    assert "default__test_unique" in nb.fails("%dbt save")
    cell = nb.session.edit("dbt.string_literal")
    assert cell.startswith("%%dbt --package dbt\n")
    nb("%%dbt --package dbt\n{% macro string_literal(value) %}mine{% endmacro %}")
    assert nb.compiled("{{ dbt.string_literal('x') }}") == "mine"

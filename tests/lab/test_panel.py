"""The side panel's data, where it depends on more than the browser tests set up."""

import gc
import json

import pytest

from dbtmagic.notebook.extension import current_notebook
from dbtmagic.notebook.lab.panel import Panel
from tests.harness import dbt_command

FILES = {
    "models/orders.sql": "select 1 as id",
    "models/about.yml": "models: [{name: orders, description: The key is hunter2-hunter2}]",
    "dbt_packages/tools/dbt_project.yml": "name: tools",
    "dbt_packages/tools/macros/pad.sql": "\n\n{% macro pad(text) %}{{ 1 / 0 }}{% endmacro %}",
}


@pytest.fixture
def nb(project):
    return project(FILES)


@pytest.fixture
def panel(nb):
    return Panel(current_notebook())


def test_keeping_an_entry_up_to_date_does_not_take_back_the_database(nb, panel):
    nb("%dbt run")
    assert panel.details("model.shop.orders", connect=True)["columns"][0]["type"] == "INTEGER"
    nb("%dbt disconnect")
    assert panel.details("model.shop.orders", connect=False)["columns"][0]["name"] == "id"
    assert "PASS=1" in dbt_command(nb.root, "run")


def test_a_packages_macro_is_inserted_by_its_full_name_and_opens_at_its_line(nb, panel):
    (entry,) = panel.search("", 10)[2]["entries"]
    assert entry["insert"] == "{{ tools.pad() }}"
    file = str(nb.root / "dbt_packages/tools/macros/pad.sql")
    assert panel.details(entry["key"], connect=True)["place"] == {"path": file, "line": 3}
    assert "\n  tools/macros/pad.sql:3" in nb.fails("%%dbt\n{{ tools.pad(1) }}")
    assert panel.place("tools/macros/pad.sql") == file


def test_the_panel_shows_no_secret(panel, monkeypatch):
    monkeypatch.setenv("DBT_ENV_SECRET_KEY", "hunter2-hunter2")
    assert "The key is *****" in json.dumps(panel.details("model.shop.orders", connect=False))


def test_a_preview_does_not_keep_a_dropped_result_in_memory(nb, panel):
    nb.query("select 1", "-q -o top")
    shown = panel.result("top")["id"]
    assert panel.result("top")["id"] == shown
    nb("%dbt results --drop top")
    gc.collect()
    assert current_notebook().output.grids.find(shown) is None

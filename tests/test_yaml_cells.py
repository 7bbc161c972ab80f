"""A yaml cell adds to the project's entries, unless it says that it replaces them."""

import pytest
import yaml

from tests.harness import write_files

pytestmark = pytest.mark.core

SCHEMA = """\
anchors:
  - &history {materialized: incremental}

models:
  # Never rebuilt.
  - name: log
    config: *history
    columns:
      - name: n  # A reading.
        data_tests: [not_null]

sources:
  - name: raw
    schema: landing
    tables:
      - name: events
      - name: users
"""


@pytest.fixture
def shop(project):
    more = "sources: [{name: raw, schema: archive, tables: [{name: old}]}]\n"
    return project({"models/log.sql": "select 1 n", "models/schema.yml": SCHEMA, "models/more.yaml": more})


def saved(nb, name="schema.yml"):
    nb("%dbt save")
    return (nb.root / "models" / name).read_text()


def test_adding_a_test_keeps_the_config_the_history_and_the_other_tests(shop):
    shop("%dbt run")
    values = "{accepted_values: {arguments: {values: [1]}}}"
    shop(f"%%dbt yaml checks\nmodels: [{{name: log, columns: [{{name: n, data_tests: [{values}]}}]}}]")
    shop("%%dbt yaml words\nmodels: [{name: log, description: Readings.}]")
    assert sorted(shop("%dbt build").name) == ["accepted_values_log_n__1", "log", "not_null_log_n"]
    assert shop.value("select count(*) from {{ ref('log') }}") == 2
    assert saved(shop) == SCHEMA.replace("[not_null]", f"[not_null, {values}]\n    description: Readings.")


def test_changing_how_a_table_with_history_is_built_needs_consent(shop):
    shop("%dbt run")
    shop("%%dbt yaml y\nmodels: [{name: log, config: {materialized: view}}]")
    assert "--in-place" in shop.fails("%dbt build")
    shop("%%dbt yaml y --replace\nmodels: [{name: log, columns: [{name: n}]}]")
    assert "That drops log.config.materialized, log.columns.n.data_tests.not_null." in shop.printed
    assert "--in-place" in shop.fails("%dbt build")
    assert yaml.safe_load(saved(shop))["models"] == [{"name": "log", "columns": [{"name": "n"}]}]


def test_describing_tables_of_a_source_keeps_the_rest(shop):
    shop("""
        %%dbt yaml more
        anchors:
          - &words People.
        sources:
          - name: raw
            tables:
              - name: users
                description: *words  # Agreed.
              - name: orders
    """)
    assert shop.compiled("{{ source('raw', 'orders') }}") == '"shop"."landing"."orders"'
    tables = "users\n        description: *words  # Agreed.\n      - name: orders\n"
    expected = SCHEMA.replace("users\n", tables).replace(
        "incremental}\n", "incremental}\n  - &words People.\n"
    )
    assert saved(shop) == expected

    shop(
        "%%dbt yaml y\nsources: [{name: raw, tables: [{name: old, identifier: o}, {name: events, identifier: e}]}]"
    )
    both = "{{ source('raw', 'old') }} {{ source('raw', 'events') }}"
    assert shop.compiled(both) == '"shop"."archive"."o" "shop"."landing"."e"'


def test_edit_gives_the_whole_entry_in_a_cell_that_replaces_it(shop):
    cell = shop.session.edit("yaml:log")
    assert cell.startswith("%%dbt yaml log --replace\nmodels:\n  # Never rebuilt.\n  - name: log\n")
    shop(cell)
    shop(shop.session.edit("yaml:raw"))
    assert "drops" not in shop.printed
    assert saved(shop) == SCHEMA
    shop(cell.replace("[not_null]", "[unique]"))
    assert saved(shop) == SCHEMA.replace("[not_null]", "[unique]")
    assert "Did you mean 'log'" in shop.fails("%dbt edit yaml:lo")
    write_files(shop.root, {"models/schema.yml": SCHEMA.replace("    config", "\tconfig")})
    assert "models/schema.yml cannot be parsed" in shop.fails("%dbt edit yaml:log")


def test_a_correction_says_what_the_project_keeps(shop):
    cell = "%%dbt yaml checks\nmodels: [{name: log, columns: [{name: n, data_tests: [TEST]}]}]"
    cell = cell.replace("TEST", "{accepted_values: {arguments: {values: [1]}}}")
    shop(cell, id="cell")
    assert "%dbt edit" not in shop.printed
    shop("%dbt save")
    shop(cell, id="cell")
    assert "%dbt edit" not in shop.printed
    shop("%dbt save")
    shop(cell.replace("[1]", "[1, 2]"), id="cell")
    assert "a test accepted_values on log.n already" in shop.printed
    assert "keeps what this cell saved before: log.columns.n.data_tests.accepted_values" in shop.printed


def test_a_second_cell_of_one_name_says_that_it_hides_the_first(shop):
    cell = "%%dbt yaml words\nmodels: [{{name: log, description: {}}}]".format
    for text in "ab":
        shop(cell(text), id="first")
        assert "another cell" not in shop.printed
    shop(cell("c"), id="second")
    assert "takes the place of another cell's yaml words" in shop.printed


def test_a_column_or_setting_that_is_spelled_differently_is_the_same_one(project):
    schema = """\
models:
  - name: m
    columns:
      - name: id  # The key.
        data_tests:
          - unique: {severity: warn}
          - not_null: {config: {severity: warn}}
      - {name: x, quote: true}
"""
    nb = project({"models/m.sql": "select 1 id", "models/schema.yml": schema})
    tests = "[{unique: {config: {severity: error}}}, {not_null: {severity: error}}]"
    nb(f"%%dbt yaml y\nmodels: [{{name: m, columns: [{{name: ID, data_tests: {tests}}}, {{name: X}}]}}]")
    assert saved(nb) == schema.replace("warn", "error") + "      - {name: X}\n"


def test_each_file_is_named_once(project):
    both = "models: [{name: m}]\nexposures: [{name: m, type: ml, owner: {name: Sales}}]"
    nb = project({"models/m.sql": "select 1", "models/schema.yml": both})
    nb(nb.session.edit("yaml:m"))
    assert "yaml m shadows m in models/schema.yml." in nb.printed


def test_a_list_that_overrides_another_names_what_that_drops(project):
    entry = "models: [{{name: m, config: {{post_hook: {}, grants: {{select: {}}}}}}}]".format
    nb = project({"models/m.sql": "select 1", "models/schema.yml": entry("[select 1]", "[a, b]")})
    nb("%%dbt yaml y\n" + entry("[select 2]", "[b]"))
    assert "drops 'select 1' from m.config.post_hook, 'a' from m.config.grants.select." in nb.printed

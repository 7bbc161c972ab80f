"""Nothing of dbt's that Jinja changes outlasts the cell, command, parse or keystroke that changed it."""

import sys

import pytest

from dbtmagic.engine.variants import Variants
from dbtmagic.notebook.extension import current_notebook
from dbtmagic.notebook.lab import editing
from tests.harness import DUCKDB_FILE, write_files, write_project

pytestmark = pytest.mark.core

NODE = "graph.nodes['model.shop.m']"
# How Jinja changes something, and how it reads that thing.
CHANGES = [
    ("var('parts').append(1)", "var('parts')"),
    ("var('nested').inner.append(1)", "var('nested')"),
    (f"{NODE}.config.meta.owners.append(1)", f"{NODE}.config.meta"),
    ("graph.update(extra=graph.get('extra', 0) + 1)", "graph.extra | default(0)"),
    ("target.update(extra=1)", "target.extra | default(0)"),
    ("dict.update(target, other=1)", "target.other | default(0)"),
    ("target.settings.update(extra=1)", "target.settings"),
    ("model.update(extra=1)", "model.extra | default(0)"),
    ("context.update({'extra': 1})", "context.extra | default(0)"),
    ("builtins.update(extra=1)", "builtins.extra | default(0)"),
    ("shop.update({'extra': 1})", "shop.extra | default(0)"),
    ("dbt.update({'other': 1})", "dbt.other | default(0)"),
    ("modules.re.update(extra=1)", "modules.re.extra | default(0)"),
    ("modules.pytz.common_timezones.append('x')", "modules.pytz.common_timezones | length"),
    ("dbt_metadata_envs.update(extra=1)", "dbt_metadata_envs"),
    ("selected_resources.append('x')", "'x' in selected_resources"),
    ("flags.WARN_ERROR_OPTIONS.silence.append('x')", "flags.WARN_ERROR_OPTIONS.silence"),
    ("adapter.config.quoting.update(extra=1)", "adapter.config.quoting"),
    ("adapter.config.vars.to_dict().update(extra=1)", "var('extra', 0)"),
    ("api.Column.TYPE_LABELS.update(X='y')", "api.Column.translate_type('X')"),
    ("ref.manifest.nodes['model.shop.m'].tags.append('x')", "ref.manifest.nodes['model.shop.m'].tags"),
]
CHANGE_ALL = "".join(f"{{% do {change} %}}" for change, _ in CHANGES)
READ_ALL = "\n".join(f"{{{{ {read} }}}}" for _, read in CHANGES)


def preview(cell):
    return editing.preview(current_notebook(), cell)


@pytest.fixture
def shop(project):
    files = {
        "models/m.sql": "{{ config(meta={'owners': ['ann']}) }} select 1 as n",
        "macros/change.sql": f"{{% macro change() %}}{{% if execute %}}{CHANGE_ALL}{{% endif %}}{{% endmacro %}}"
        "{% macro whole() %}{{ return(graph) }}{% endmacro %}",
    }
    targets = {"dev": DUCKDB_FILE | {"settings": {"threads": 1}}}
    return project(files, targets=targets, vars={"parts": [0], "nested": {"inner": []}})


def test_a_change_is_seen_in_its_own_cell_and_in_no_later_one(shop):
    for change, read in CHANGES:
        before = shop.compiled(f"{{{{ {read} }}}}")
        assert shop.compiled(f"{{% do {change} %}}{{{{ {read} }}}}") != before, change
        assert shop.compiled(f"{{{{ {read} }}}}") == before, change


def test_no_kind_of_work_leaves_a_change_behind(shop):
    before = shop.compiled(READ_ALL)
    shop("def grow(items): items.clear()")
    for cell in (
        "%%dbt model changer\nselect 1 as n {{ change() }} {% do var('parts').append(2) %}",
        "%dbt build",
        "%dbt run-operation change",
        "%dbt parse --no-partial-parse",
        "%%dbt\n{% do grow(var('parts')) %}{% do grow(graph) %}",
    ):
        shop(cell)
        assert shop.compiled(READ_ALL) == before, cell
    shop.fails("%%dbt\n{{ change() }} {{ 1 / 0 }}")
    shop.session.macros.change()
    shop.session.macros.whole().clear()
    shop.session.macros.var("parts").clear()
    for change, _ in CHANGES:
        preview(f"%%dbt\n{{% do {change} %}}")
    assert shop.compiled(READ_ALL) == before


def test_a_command_sees_its_own_changes_and_a_node_keeps_what_it_was_parsed_with(project):
    grow = "{% do var('parts').append(this.name) %}"
    files = {
        "models/a.sql": grow + "{{ config(tags=var('parts')) }} select 1 as n",
        "models/b.sql": "select '{{ var('parts') | join }}' as parts from {{ ref('a') }}",
    }
    nb = project(files, vars={"parts": ["x"]})
    for _ in range(2):
        nb("%dbt run")
        assert nb.value("from {{ ref('b') }}") == "xa"
    assert nb.compiled("{{ graph.nodes['model.shop.a'].tags | sort }}") == "['a', 'x']"


def test_the_users_own_variables_keep_their_changes(shop):
    shop("mine = []")
    shop.query("{% set parts = var('parts') %}{% set kept = graph %}{% do mine.append(1) %}")
    shop.query("{% do parts.append(1) %}{% do kept.clear() %}")
    read = "{{ parts }} {{ kept }} {{ mine }} {{ var('parts') }} {{ graph.nodes | length }}"
    assert shop.compiled(read) == "[0, 1] {} [1] [0] 1"


def test_a_cells_vars_reach_all_that_dbts_would_on_the_notebooks_connection(project):
    files = {
        "models/sources.yml": """
            sources: [{name: raw, schema: "{{ var('region', 'eu') }}", tables: [{name: sales}]}]""",
        "models/m.sql": "{{ config(alias='m_' ~ var('region', 'eu')) }} select 1",
        "models/only_us.sql": "{{ config(enabled=var('region', 'eu') == 'us') }} select 1",
    }
    models = {"shop": {"+schema": "{{ var('region', 'eu') }}"}}
    targets = {"dev": DUCKDB_FILE | {"path": "{{ var('file', 'shop') }}.duckdb"}}
    nb = project(files, models=models, targets=targets)
    for region in ("eu", "us"):
        nb.query(f"create schema {region}; create table {region}.sales as select '{region}' as region")
    nb.query("create temp table mine as select 1 as n")
    us, sales = "--vars '{region: us}'", "select region from {{ source('raw', 'sales') }}, mine"
    assert [nb.value(sales, options) for options in (us, "", us)] == ["us", "eu", "us"]
    assert nb.query("{{ ref('m') }} {{ ref('only_us').name }}", f"compile {us}").split() == [
        '"shop"."main_us"."m_us"',
        "only_us",
    ]
    assert '"us"."sales"' in preview(f"%%dbt {us}\n{sales}")["sql"]
    assert nb.value("{% macro later() %}7{% endmacro %}select {{ later() }}", us) == 7
    assert nb.value("select current_database()", "--vars '{file: other}'") == "other"
    assert "Rolled back" in nb.fails(f"%%dbt {us}\ndelete from mine; select 'pear'::int")
    assert nb.value(sales) == "eu"


def test_vars_that_the_project_cannot_read_need_no_parse_until_it_can(project):
    nb = project({"models/m.sql": "select {{ var('other', 1) }}"})
    cell, options = "{{ ref('m').name }} {{ var('day') }}", "compile --vars '{day: mon}'"
    assert nb.query(cell, options).strip() == "m mon"
    main = nb.session.workspace.project
    with main.in_use(), Variants(1).for_cell(main, {"day": "mon"}) as variant:
        assert variant.manifest is main.manifest
    write_files(nb.root, {"models/m.sql": "{{ config(alias=var('d' ~ 'ay', 'none')) }} select 1"})
    assert nb.query(cell, options).strip() == "mon mon"
    assert nb.compiled("{{ ref('m').name }}") == "none"


PYTHON_MODEL = """
    def model(dbt, session):
        import sys
        sys.path.append("extra")
        import rates, bonus
        return session.sql(f"select {rates.RATE + bonus.BONUS} as n")
"""


def test_a_python_model_imports_its_own_projects_helpers_as_they_are_now(project, tmp_path):
    pytest.importorskip("cryptography.x509")  # It puts a cffi library, which is no module, in `sys.modules`.
    path = list(sys.path)
    targets = {"dev": DUCKDB_FILE | {"module_paths": ["lib"]}}
    files = {"models/m.py": PYTHON_MODEL, "lib/rates.py": "RATE = 1", "extra/bonus.py": "BONUS = 10"}
    nb = project(files, targets=targets)

    def built():
        nb("%dbt run")
        return nb.value("from {{ ref('m') }}")

    assert built() == 11
    write_files(nb.root, {"lib/rates.py": "RATE = 2", "extra/bonus.py": "BONUS = 20"})
    assert built() == 22
    other = write_project(tmp_path / "other", files | {"lib/rates.py": "RATE = 3"}, targets=targets)
    nb(f"%dbt use {other}")
    assert built() == 13
    assert (sys.path, {"rates", "bonus"} & set(sys.modules)) == (path, set())

"""dbt's own macros are parsed once for all projects, with the result that dbt gets for each."""

import json
from pathlib import Path
from unittest.mock import patch

import pytest
from dbt.parser.macros import MacroParser
from dbt_common.clients.jinja import MacroFuzzParser

from tests.harness import dbt_command, write_files, write_project

pytestmark = pytest.mark.core

OVERRIDES = {
    "macros/overrides.sql": """
        {% macro duckdb__concat(fields) %}{{ mine(fields) }}{% endmacro %}
        {% macro mine(fields, glue=' || ') %}{{ fields | join(glue) }}{{ dbt.type_int() }}{% endmacro %}
        {% macro should_full_refresh() %}{{ return(false) }}{% endmacro %}
        {% macro both() %}
          {{ adapter.dispatch('hash', 'dbt')('a') }}{{ mine([]) }}
          {{ adapter.dispatch(macro_name='concat', macro_namespace='dbt')([]) }}{{ var('x', 1) }}
        {% endmacro %}
        {% materialization plain, default, supported_languages=['sql', 'python'] %}
          {{ run_hooks(pre_hooks) }}
        {% endmaterialization %}
    """,
    "macros/macros.yml": """
        macros: [{name: mine, description: "{{ doc('about') }}"}]
    """,
    "macros/about.md": "{% docs about %}Joins fields.{% enddocs %}",
    "tests/generic/positive.sql": "{% test positive(model) %}{{ mine([model]) }}{% endtest %}",
    "dbt_packages/utils/dbt_project.yml": "name: utils",
    "dbt_packages/utils/macros/hash.sql": "{% macro default__hash(field) %}{{ field }}{% endmacro %}",
}


def described(macros):
    return {key: macro | {"created_at": None} for key, macro in macros.items()}


def macros_in(folder):
    return json.loads(Path(folder, "manifest.json").read_text())["macros"]


def macros_of(notebook):
    notebook("%dbt parse --target-path ours")
    return macros_in("ours")


@pytest.mark.parametrize("validate_macro_args", [False, True])
def test_macros_are_as_dbt_parses_them_whichever_project_came_first(
    tmp_path, open_notebook, validate_macro_args
):
    flags = {"validate_macro_args": validate_macro_args}
    dispatch = [{"macro_namespace": "dbt", "search_order": ["shop", "utils", "dbt"]}]
    plain = write_project(tmp_path / "plain", flags=flags)
    root = write_project(tmp_path / "shop", OVERRIDES, flags=flags, dispatch=dispatch)

    before = macros_of(open_notebook(plain))
    ours = macros_of(open_notebook(root))
    after = macros_of(open_notebook(write_project(tmp_path / "another", flags=flags)))

    dbt_command(root, "parse")
    assert described(ours) == described(macros_in(root / "target"))
    assert ours["macro.dbt.hash"]["depends_on"]["macros"] == ["macro.utils.default__hash"]
    assert ours["macro.shop.mine"]["description"] == "Joins fields."
    assert described(after) == described(before)
    assert after["macro.dbt.hash"]["depends_on"]["macros"] != ["macro.utils.default__hash"]


def test_a_later_kernel_parses_only_its_projects_macros_unless_the_cache_is_damaged(
    tmp_path, monkeypatch, open_notebook
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def files_parsed(name):
        monkeypatch.setattr("dbtmagic.engine.macro_parsing._Cache.opened", {})  # As in a new kernel.
        root = write_project(tmp_path / name, {"macros/a.sql": "{% macro private_name() %}{% endmacro %}"})
        with patch.object(
            MacroParser, "parse_file", autospec=True, side_effect=MacroParser.parse_file
        ) as spy:
            assert open_notebook(root).value("select {{ dbt.concat(['1', '2']) }}") == "12"
        return spy.call_count

    every_file = files_parsed("first")
    assert files_parsed("second") == 1 < every_file
    (cache,) = (tmp_path / "cache").rglob("macros/*.pickle")
    assert b"private_name" not in cache.read_bytes()
    write_files(cache.parent, {cache.name: cache.read_bytes().replace(b"concat", b"cancat")})
    assert files_parsed("third") == every_file


def test_a_call_that_dbt_cannot_follow_sets_aside_only_its_file(project):
    calls = [
        "adapter.dispatch(name)",
        "adapter.dispatch('a.b.c')",
        "adapter.dispatch('nowhere')",
        "adapter.dispatch(1)",
    ]
    nb = project(
        {
            f"macros/m{n}.sql": f"{{% macro m{n}() %}}{{{{ {call}() }}}}{{% endmacro %}}"
            for n, call in enumerate(calls)
        }
    )
    assert nb.value("select 1") == 1
    for n in range(len(calls)):
        assert f"macros/m{n}.sql cannot be parsed" in nb.fails(f"%%dbt\nselect {{{{ m{n}() }}}}")


def test_a_macros_jinja_is_parsed_once(project):
    macro = "{% macro parsed_once() %}{{ dbt.type_int() }}{% endmacro %}"
    with patch.object(
        MacroFuzzParser, "__init__", autospec=True, side_effect=MacroFuzzParser.__init__
    ) as spy:
        project({"macros/a.sql": macro}).query("select 1")
    assert [call.args[2] for call in spy.call_args_list].count(macro) == 1

"""Live compilation and formatting, as the kernel answers them."""

import pytest

import dbtmagic
from dbtmagic.errors import NeedsWarehouseError
from dbtmagic.lab import editing
from dbtmagic.magics.extension import current_notebook


def preview(cell):
    return editing.preview(current_notebook(), cell)


def test_a_preview_compiles_with_the_cells_options_and_draft_macros(nb):
    nb("n = 3")
    cell = "%%dbt --vars '{k: 4}'\n{% macro twice(x) %}2 * {{ x }}{% endmacro %}select {{ twice(n) }}, {{ var('k') }}"
    assert preview(cell)["sql"] == "select 2 * 3, 4"
    assert "twice" in nb.fails("%%dbt\nselect {{ twice(1) }}")


def test_a_preview_sends_nothing_and_changes_nothing(nb):
    nb.query("{% set seen = {'ids': [1]} %}{% set ns = namespace(n=0) %} create table hits (n int)")
    nb("items = [1, 2]\ncalls = []\ndef record(): calls.append(1)")
    changing = "{% do seen.ids.append(2) %}{% set ns.n = 5 %}{% set fresh = 1 %}{{ items.pop() }} {{ py.items.pop() }}"
    assert preview(f"%%dbt\n{changing}")["state"] == "compiled"
    for body in ("{% do run_query('insert into hits values (1)') %}", "{{ record() }}", "{{ py.record() }}"):
        assert preview(f"%%dbt\n{body}")["state"] == "needs-run"
    assert (nb.variables["items"], nb.variables["calls"]) == ([1, 2], [])
    assert nb.compiled("{{ seen.ids }} {{ ns.n }} {{ fresh is defined }}") == "[1] 0 False"
    assert nb.value("select count(*) from hits") == 0


def test_a_model_previews_as_a_first_build_without_the_notebooks_variables(nb):
    nb("n = 3")
    incremental = (
        "{{ config(materialized='incremental') }}select 1{% if is_incremental() %} from {{ this }}{% endif %}"
    )
    answer = preview(f"%%dbt model m\n{incremental}")
    assert (answer["sql"], answer["note"]) == ("select 1", "as for a first build")
    assert preview("%%dbt model m\nselect '{{ this }}'")["state"] == "needs-run"
    assert preview("%%dbt model m\nselect {{ n }}")["state"] == "error"


@pytest.mark.parametrize(
    ("cell", "line", "name"),
    [
        ("%%dbt\nselect\n{{ nope }}", 3, "nope"),
        ("\n%%dbt\nselect {{ 1 + }}", 3, None),
        ("%%dbt\n\nfrom {{ ref('gone') }}", 3, "gone"),
        ("%%dbt --limt 1\nselect {{ 1 }}", 1, None),
    ],
)
def test_an_error_gives_the_editors_line(nb, cell, line, name):
    answer = preview(cell)
    assert (answer["state"], answer["line"], answer["name"]) == ("error", line, name)


def test_formatting_keeps_the_magic_line_and_follows_the_projects_settings(tmp_path):
    cell = "%%dbt  -o  X\nSELECT Alpha,beta FROM {{ref('T')}} WHERE x='A'"
    assert editing.formatted(cell, tmp_path).startswith("%%dbt  -o  X\nselect alpha, beta from {{ ref(")
    (tmp_path / "pyproject.toml").write_text("[tool.sqlfmt]\nline_length = 20")
    assert editing.formatted(cell, tmp_path).endswith("\nwhere x = 'A'")


@pytest.mark.parametrize("cell", ["%%dbt\nselect 1)", "%%dbt seed s\nA,B", "print(1)"])
def test_what_cannot_be_formatted_is_refused(tmp_path, cell):
    with pytest.raises(dbtmagic.DbtMagicError):
        editing.formatted(cell, tmp_path)


def test_a_preview_cannot_reach_the_connection(nb):
    """It is how BigQuery's `adapter.drop_relation` gets to its client, with no statement to refuse."""
    nb.query("select 1")
    link = nb.session.workspace.project.link
    link.gate.dry = True
    with pytest.raises(NeedsWarehouseError):
        link.adapter.connections.get_thread_connection()
    link.gate.dry = False

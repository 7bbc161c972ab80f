"""Views: how a value finds its own, and that the user's text stays text in each."""

from types import SimpleNamespace

import pytest
from markupsafe import Markup

import dbtmagic
from dbtmagic.display import view
from dbtmagic.display.highlight import highlighted
from dbtmagic.display.html import element
from dbtmagic.display.table import report_table
from dbtmagic.notebook.grid.payload import MIME_TYPE

TAG = "<img src=x>"


def test_a_diff_a_trace_and_a_lineage_show_themselves_without_a_notebook():
    with dbtmagic.Session(scratch=True) as dbt:
        dbt.model("m", "select 1 as id")
        shown = {
            "1 added": dbt.diff("m", dbt.query("select 1 as id union all select 2")),
            "Trace · ": dbt.trace("select {{ 1 + 1 }}"),
            "1 node": dbt.lineage("m"),
        }
    for expected, value in shown.items():
        assert expected in repr(value)
        assert expected in value._repr_mimebundle_()["text/html"]


def test_an_element_escapes_text_and_attributes_and_keeps_markup():
    html = element("p", TAG, element("b", "&"), title='"x"', class_="c", style=None)
    assert html == '<p title="&#34;x&#34;" class="c">&lt;img src=x&gt;<b>&amp;</b></p>'


@pytest.mark.parametrize("content", [TAG, Markup(TAG)])
def test_text_is_escaped_even_where_jinja_has_marked_it_safe(content):
    pieces = [view.text(content), view.line(content), view.code(content, 99), highlighted(content)]
    for piece in (*pieces, view.caption(content), report_table([content], [])):
        assert "&lt;" in piece.html
        assert "<img" not in piece.html


def test_no_view_takes_names_or_values_for_html(nb):
    select = f"""select '{TAG}' as "{TAG}", 1 as id"""
    cells = [
        f"%%dbt -o before\n{select}",
        f"%%dbt -o after\n{select.replace(TAG, TAG * 2, 1)}",
        f"%%dbt trace\n{{% macro m(x) %}}{{{{ x }}}}{{% endmacro %}}select '{{{{ m('{TAG}' | safe) }}}}'",
        f"""%%dbt model m\nwith "{TAG}" as ({select}) select id, "{TAG}" || '{TAG}' as t from "{TAG}\"""",
        "%dbt diff before after --key id",
        "%dbt profile before",
        "%dbt ctes m",
        "%dbt lineage --column m.t",
        "%dbt compile -s m",
    ]
    for cell in cells:
        nb(cell)
        assert "&lt;img" in nb.html, cell
        assert "<img" not in nb.html, cell


def test_a_view_says_when_it_has_masked_a_value(nb, monkeypatch):
    monkeypatch.setenv("DBT_ENV_SECRET_KEY", "analytics")
    nb.shell.kernel = SimpleNamespace()  # With a kernel, the output has the grid's rows too.
    assert nb.value("select 'analy' || 'tics' as team", "-o teams") == "analytics"
    assert "secrets masked" in nb.text
    assert "secrets masked" in nb.bundles[-1][MIME_TYPE]["summary"]
    nb("%dbt profile teams")
    assert "secrets masked" in nb.html
    nb.query("select '*****' as stars")
    assert "secrets masked" not in nb.text + nb.bundles[-1][MIME_TYPE]["summary"]

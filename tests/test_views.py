"""Views: how a value finds its own, and that the user's text stays text in each."""

import pytest
from markupsafe import Markup

import dbtmagic
from dbtmagic.display import view
from dbtmagic.display.highlight import highlighted
from dbtmagic.display.html import element
from dbtmagic.display.table import report_table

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

"""What a cell shows with no extension."""

import json

import pandas as pd


def test_a_result_shows_first_rows_types_count_time_and_folded_sql(nb):
    frame = nb.query("{% do run_query('select 7') %}select range as n from range({{ 5 * 5 }})")
    assert type(frame) is pd.DataFrame
    assert len(frame) == 25
    for shown in (nb.text, nb.html):
        assert "BIGINT" in shown
        assert "25 rows × 1 column · first 10 rows shown" in shown
        assert " ms" in shown
    compiled, statements = nb.html.split("<details>")[1:3]
    assert "range(25)" in compiled
    assert "statements" in statements
    assert "select 7" in nb.html


def test_the_same_frame_shown_later_is_pandas_own(nb):
    nb.query("select 1 n", "-o frame")
    nb("frame['m'] = 2; frame")
    assert 'class="dataframe"' in nb.html


def test_results_still_show_after_the_extension_is_reloaded(nb):
    for _ in range(2):
        nb.query("select 1 as n")
        assert "Compiled SQL" in nb.html
        nb("import dbtmagic; dbtmagic.current().run_query('from range(3)')")
        assert "agate table" in nb.text
        nb("%reload_ext dbtmagic")


def test_markup_and_dollars_show_as_typed(nb):
    nb.query("""select '<b>hi</b> & co' as "<i>h</i>", 'from $3 to $8' p""")
    assert "&lt;b&gt;hi&lt;/b&gt; &amp; co" in nb.html
    assert "<b>" not in nb.html
    assert "<i>h" not in nb.html
    assert nb.html.startswith('<div class="dbtmagic tex2jax_ignore mathjax_ignore">')


def test_saved_output_stays_small_and_says_what_it_left_out(nb):
    wide = "select {% for i in range(2000) %}repeat('&東', 200) as column_{{ i }},{% endfor %} from range(20)"
    many = "{% for i in range(500) %}{% do run_query('select 1 -- ' ~ '<' * 5000) %}{% endfor %}select 1"
    cases = {
        "from range(2_000_000)": "first 10 rows shown",
        wide: "40 columns shown",
        "select repeat('x', 10_000_000) v": "1 long value cut short",
        many: "more statements",
    }
    for sql, note in cases.items():
        nb.query(sql)
        assert len(json.dumps(nb.bundles)) < 100_000, note
        assert note in nb.html
    assert len(nb.query("select repeat('x', 10_000_000) v").v[0]) == 10_000_000

"""What a cell shows with no extension."""

import contextlib
import json

import pandas as pd

from dbtmagic.errors import BuildError, InternalError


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


def test_with_no_rows_to_display_none_is_saved_in_any_view(project):
    nb = project({"models/people.sql": "select 1 as id, reverse('terces') as name"})
    nb.shell.kernel, nb.shell.get_parent = object(), dict  # So that the grid's copy is made too.
    nb("%config DbtMagics.display_rows = 0")
    nb("%dbt run")
    people = "select * from {{ ref('people') }}"
    for cell in (
        f"%%dbt -o kept\n{people}",
        f"%%dbt trace\n{people}",
        "%dbt results kept",
        "import dbtmagic; dbtmagic.current().load_result('kept').table",
        "%dbt show -s people",
        f"%%dbt model copied\n{people}",
        "%%dbt model people --preview\nselect 1 as id, 'x' as name",
        "%dbt diff people",
        "%dbt diff people --key id",
        f"%%dbt test nobody\n{people}",
        "%dbt test",
    ):
        with contextlib.suppress(BuildError):
            nb(cell)
        assert nb.html
        assert "secret" not in nb.printed + json.dumps(nb.bundles), cell
    nb("%config DbtMagics.display_rows = 1")
    nb("%dbt results kept")
    assert json.dumps(nb.bundles).count("secret") == 3


def test_a_plan_shows_whole_and_as_drawn(nb):
    plan = nb.query("explain select count(*) from range(9) a join range(5) b using (range)").explain_value[0]
    assert plan.count("\n") > 10
    assert plan.strip("\n") in nb.text
    assert "<table" not in nb.html


def test_a_table_with_no_columns_prints_and_shows(nb):
    nb.query("{% call statement('unfetched') %}select 1{% endcall %}")
    assert nb.compiled("{{ load_result('unfetched').agate_table }}").startswith("| column | data_type |")
    nb("import dbtmagic; dbtmagic.current().load_result('unfetched').agate_table")
    assert "0 rows × 0 columns" in nb.text


def test_a_fault_of_ours_in_a_magic_is_an_internal_error_without_secrets(nb, monkeypatch):
    monkeypatch.setenv("DBT_ENV_SECRET_KEY", "hunter2-hunter2")
    nb.query("select 1")
    monkeypatch.setattr("dbtmagic.notebook.output.status_view", lambda status: status["hunter2-hunter2"])
    text = nb.fails("%dbt")
    assert type(nb.error) is InternalError
    assert "KeyError: '*****'" in text
    assert "dbtmagic.notebook.output, line" in text

"""How the line of a magic is read: comments, Python values, and text pasted from elsewhere."""

import pytest

pytestmark = pytest.mark.core

FILES = {
    "models/a.sql": "select '{{ var('region', 'eu') }}' as region",
    "models/b.sql": "select 2 as n",
    "models/log.sql": "{{ config(materialized='incremental') }} select 1 as n",
}


def test_a_comment_is_no_part_of_the_line(project):
    nb = project(FILES)
    nb("%dbt run -s log")
    nb("%dbt run -s log  # --full-refresh, if it's “wrong”")
    nb.session.invoke("run # --full-refresh\n -s log")
    nb("%%dbt model log --in-place #--full-refresh\n" + FILES["models/log.sql"])
    assert nb.value("select count(*) from {{ ref('log') }}", "# -q") == 4
    assert nb.value("select '{{ var('x') }}'", """--vars '{x: "a #b"}' # --help""") == "a #b"
    assert nb("%dbt ls -s a b#c").name.tolist() == ["a"]


def test_pasted_dashes_quotes_and_spaces_are_named_or_harmless(project):
    nb = project(FILES)
    for line, cause in {
        "%dbt run -s log \u2013full-refresh": "Type plain hyphens: --full-refresh",
        "%dbt run \u2014\u2014full-refresh": "long dash",
        "%dbt run -s log \uff03 --full-refresh": "full-width",
        "%dbt run -s log // --full-refresh": "starts no comment",
        "%dbt run --full\u2011refresh": "long dash",
        "%%dbt \u2212o x\nselect 1": "Type plain hyphens: -o",
        "%dbt run --vars \u2018{region: us}\u2019": "curly quotes",
        "%dbt run --vars '{region: \u201cus\u201d}'": "curly quotes",
        "%dbt run --exclude \u201clog\u201d": "curly quotes",
        "%dbt run --vars '{region:\u00a0us}'": "non-breaking",
        "%dbt run --exclude 'a\u00a0log'": "non-breaking",
        "%dbt run -s 'a": "no closing quotation",
    }.items():
        assert cause in nb.fails(line), line
    assert nb("%dbt ls -s\u00a0a\u3000b\u200b\u00a0# log").name.tolist() == ["a", "b"]
    assert (
        nb.value("select '{{ var('x') }}'", "--vars '{x: it\u2019s\u00a0a \u2013 b}'")
        == "it\u2019s\u00a0a \u2013 b"
    )


def test_a_python_variable_is_a_value_for_any_option(project):
    nb = project(FILES)
    nb("""
        import datetime, decimal, numpy, pandas
        chosen, one, nothing, rows = pandas.Series(["a", "b"]), "a", [], numpy.int64(2)
        params = {"region": "no: #1", "day": datetime.date(2026, 1, 2), "ids": (rows, decimal.Decimal("0.1"))}
    """)
    for line, names in {
        "-s py.chosen": ["a", "b"],
        "--select=py.one log": ["a", "log"],
        "--exclude py.chosen": ["log"],
        "--exclude py.nothing -s b py.nothing": ["b"],
    }.items():
        assert nb(f"%dbt ls {line}").name.tolist() == names, line
    assert nb.session.invoke("ls -s py.one").name.tolist() == ["a"]
    nb("%dbt run -s py.one --vars py.params")
    assert nb.value("from {{ ref('a') }}") == "no: #1"
    assert nb.query("{{ var('day').year }} {{ var('ids') }}", "compile --vars py.params") == "2026 [2, 0.1]"
    assert len(nb.query("from range(9)", "--limit py.rows")) == 2
    assert nb("%dbt profile py.one").name.tolist() == ["region"]


def test_a_python_value_never_becomes_a_flag_or_widens_a_selection(project):
    nb = project(FILES)
    nb("%dbt run -s log")
    for value, cause in {
        "['log', '--full-refresh']": "would be read as an option",
        "'-f'": "would be read as an option",
        "[]": "is empty",
        "' '": "blank text",
        "None": "holds None",
        "iter(['log'])": "list_iterator",
        "__import__('pandas').DataFrame()": "DataFrame",
    }.items():
        nb(f"chosen = {value}")
        for line in (
            "run -s py.chosen",
            "run -s py.chosen --exclude a",
            "save py.chosen",
            "lineage py.chosen",
        ):
            assert cause in nb.fails(f"%dbt {line}"), (value, line)
    nb("chosen = 'log --full-refresh # x'")
    nb("%dbt run -s py.chosen")
    assert nb.value("select count(*) from {{ ref('log') }}") == 2
    assert "Did you mean 'chosen'" in nb.fails("%dbt run -s py.chosn")
    for word in ("py.chosen[0]", "py.one+", "+py.one", "@py.one", "a,py.one"):
        assert "more than a variable's name" in nb.fails(f"%dbt run --exclude {word}")


def test_other_magics_spellings_of_a_variable_offer_ours(project):
    nb = project(FILES)
    nb("chosen = 'a'")
    for word in ("$chosen", "{chosen}", "${chosen}", "{{chosen}}"):
        assert "Write py.chosen" in nb.fails(f"%dbt run -s {word}")
    assert "Write py.chosen" in nb.fails("%%dbt --vars={chosen}\nselect 1")
    assert nb("%dbt ls -s '$chosen' 'py.chosen' $other b").name.tolist() == ["b"]

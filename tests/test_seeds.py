"""Seeds, pasted or saved from a spreadsheet, load exactly or get a message that names the cause."""

import datetime as dt
import textwrap
from decimal import Decimal

import pytest

from tests.harness import write_files

pytestmark = pytest.mark.core
CITIES = '\ufeffcity,note\r\nŁódź,"a, ""b"""\r\n東京,\r\n'


def test_a_byte_order_mark_and_crlf_in_a_cell_and_in_a_file(project):
    nb = project({"seeds/saved.csv": CITIES.encode()})
    nb("%dbt seed")
    nb.session.seed("pasted", CITIES)
    for name in ("saved", "pasted"):
        frame = nb.query(f"from {{{{ ref('{name}') }}}}")
        assert list(frame) == ["city", "note"]
        assert nb.rows(f"from {{{{ ref('{name}') }}}}") == [("Łódź", 'a, "b"'), ("東京", None)]


def follow_advice(nb, message):
    nb(textwrap.dedent(message[message.index("  %%dbt yaml") :]))


@pytest.mark.parametrize("ends", [("\r\n", "\r\n"), ("\r", "\r"), ("\r\n", "\n"), ("\n  \n", "\n")])
def test_pasted_line_ends_are_evened_out_but_not_inside_a_value(nb, ends):
    first, second = ends
    nb.session.seed("s", f'id,note{first}1,"a\r\n \nb"{second}2,c{first}')
    assert nb.rows("from {{ ref('s') }} order by id") == [(1, "a\r\n \nb"), (2, "c")]


def test_a_file_with_mixed_line_ends_is_told_so(project):
    nb = project(
        {"seeds/mixed.csv": b"id,note\r\n1,a\n2,b\r\n", "seeds/quoted.csv": b'id,note\r\n1,"a\nb"\r\n'}
    )
    assert "mixes line ends" in nb.fails("%dbt seed")
    assert nb.rows("from {{ ref('quoted') }}") == [(1, "a\nb")]


def test_rows_of_only_separators_are_pointed_out(nb):
    nb("%%dbt seed s\nid,note\n1,a\n,\n,")
    assert "loads 2 rows of only NULLs. The first is row 3." in nb.printed


@pytest.mark.parametrize(("separator", "word"), [(";", "semicolons"), ("\t", "tabs")])
def test_another_separator_is_named_with_its_setting(project, separator, word):
    text = f"a{separator}b\n1{separator}x\n"
    nb = project({"seeds/saved.csv": text})
    assert word in nb.fails("%dbt seed")
    message = nb.fails(f"%%dbt seed pasted\n{text}")
    assert word in message
    follow_advice(nb, message)
    nb(f"%%dbt seed pasted\n{text}")
    assert nb.rows("from {{ ref('pasted') }}") == [(1, "x")]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("00420", "00420"),
        ("+4412", "+4412"),
        ('"1,500"', "1,500"),
        ("12%", "12%"),
        ("12e3", "12e3"),
        ("1234567890123456.78", Decimal("1234567890123456.78")),
        ("9007199254740993", 9007199254740993),
        ("2026-06-01T08:00:00+05:30", dt.datetime(2026, 6, 1, 2, 30, tzinfo=dt.UTC)),
    ],
)
def test_a_value_that_would_change_is_an_error_whose_advice_works(nb, text, value):
    cell = f"%%dbt seed s\nid,code\n1,{text}\n2,"
    message = nb.fails(cell)
    assert "column_types: {code:" in message
    follow_advice(nb, message)
    nb(cell)
    assert nb.rows("select code from {{ ref('s') }}") == [(value,), (None,)]


def test_a_projects_own_seed_loads_as_under_dbt_with_advice(project):
    nb = project({"seeds/zips.csv": "zip\n00420\n07030\n"})
    nb("%dbt seed")
    assert "column_types: {zip: varchar}" in nb.printed
    assert nb.rows("from {{ ref('zips') }}") == [(420,), (7030,)]


def test_a_seed_cell_is_always_a_full_refresh_and_a_shadow_reads_the_cell(project):
    nb = project({"seeds/s.csv": "n\n1\n"})
    nb("%%dbt seed s\nn\n10")
    nb("%%dbt seed s\nn,extra\n10.6,x")
    assert nb.rows("from {{ ref('s') }}") == [(10.6, "x")]
    nb("%%dbt yaml types\nseeds: [{name: s, config: {column_types: {n: integer}}}]")
    assert "rounded" in nb.fails("%%dbt seed s\nn\n10.6")
    assert nb.rows("from {{ ref('s') }}") == [(10.6, "x")]
    assert (nb.root / "seeds/s.csv").read_text() == "n\n1\n"


def test_a_malformed_seed_names_the_cause_and_the_rest_of_the_project_works(project):
    nb = project({"seeds/s.csv": "a\n1\n"})
    causes = {
        b"a,b\n1,2,3\n": "Line 2",
        b'a,b\n1,"open\n': "quotes",
        b"a,A\n1,2\n": "twice",
        b"a,,c\n1,2,3\n": "no name",
        b"a, b\n1, 2\n": "spaces",
        b"sep=,\na,b\n1,2\n": "sep=",
        "city\nŁódź\n".encode("cp1250"): "not UTF-8",
        "a,b\n1,2\n".encode("utf-16"): "not UTF-8",
        b"": "empty",
    }
    for content, cause in causes.items():
        write_files(nb.root, {"seeds/s.csv": content})
        assert cause in nb.fails("%dbt seed"), content
        assert nb.value("select 1") == 1


def test_text_that_would_load_as_nan_is_refused(nb):
    assert "'NaN' would become the number NaN" in nb.fails("%%dbt seed rates\nrate\n1.5\nNaN")

"""What a query cell sees beyond dbt: earlier `set`s, Python variables, DataFrames and `literal`."""

import datetime as dt
import uuid
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.harness import soak_size

pytestmark = pytest.mark.core


def test_a_top_level_set_lasts_and_leaves_python_alone(nb):
    nb.query(
        "{% set n = 3 %}{% set text %}a{{ n }}{% endset %}{% for i in [1] %}{% set inner = i %}{% endfor %}"
    )
    assert nb.compiled("{{ n }} {{ text }} {{ inner is defined }}") == "3 a3 False"
    assert "n" not in nb.variables
    nb("%dbt forget n")
    assert nb.compiled("{{ n is defined }}") == "False"


def test_a_set_shadows_dbts_name_in_query_cells_only(nb):
    nb.query("{% set schema = 'mine' %}{% macro which() %}{{ schema }}{% endmacro %}")
    assert nb.compiled("{{ schema }} {{ which() }}") == "mine main"


def test_python_variables_by_name_and_under_py(nb):
    nb("n = 2; items = [1]")
    assert nb.compiled("{{ n }} {{ py.n }} {{ py.items }} {{ py['n'] }}") == "2 2 [1] 2"
    assert "no Python variable 'itms'. Did you mean 'items'?" in nb.fails("%%dbt\n{{ py.itms }}")
    assert nb.compiled("{{ In is defined }} {{ exit is defined }}") == "False False"


def test_a_name_with_two_meanings_is_never_guessed(nb):
    nb.query("{% set n = 1 %}")
    nb("n = 2; schema = 'mine'; target = ref = dbt = 'python'")
    message = nb.fails("%%dbt\nselect {{ n }}")
    assert "py.n" in message
    assert "%dbt forget n" in message
    assert "py.schema" in nb.fails("%%dbt\nselect {{ schema }}")
    assert nb.compiled("{{ target.name }} {{ dbt.type_string() }} {{ context.schema }}") == "dev TEXT main"
    assert nb.compiled("{% if false %}{{ n }}{% endif %}{% for n in [7] %}{{ n }}{% endfor %}") == "7"
    assert nb.compiled("{% set n = 5 %}{{ n }} {{ py.n }}") == "5 2"


def test_macros_and_models_see_neither_kind(nb):
    nb("a = 1")
    assert nb.compiled(
        "{% set b = 2 %}{% macro m() %}{{ a is defined }} {{ b is defined }}{% endmacro %}{{ m() }}"
    ) == ("False False")
    nb("%%dbt model seen\nselect {{ a is defined or b is defined }} as any_seen")
    assert "reads 'a', which only query cells can see" in nb.printed
    assert not nb.value("from {{ ref('seen') }}")


def test_printing_what_is_undefined_is_an_error_with_near_names(nb):
    nb.query(
        "{% set amount = 1 %}{% set row = run_query('select 1 as total').rows[0] %}{% set d = {'key': 1} %}"
    )
    near = {
        "{{ amont }}": "amount",
        "{{ 'x' ~ amont }}": "amount",
        "{{ amont | upper }}": "amount",
        "{{ amont | join(',') }}": "amount",
        "{{ amont | literal }}": "amount",
        "{{ amont | list | length }}": "amount",
        "{{ row.totl }}": "total",
        "{{ row['totl'] }}": "total",
        "{{ d.kye }}": "key",
        "{{ target.nme }}": "name",
        "{{ run_query('select 1 as total').columns['totl'].values() }}": "total",
    }
    for jinja, name in near.items():
        assert f"Did you mean '{name}'" in nb.fails(f"%%dbt\n{jinja}"), jinja
    quiet = "{{ nope | default(1) }} {{ nope is defined }}{% if nope or d.kye %}x{% endif %}{{ 'y' if nope | length }}"
    assert nb.compiled(quiet) == "1 False"


def test_this_points_to_model_cells(nb):
    for jinja in ("{{ this }}", "{{ this.name }}", "{{ is_incremental() }}"):
        assert "%%dbt model" in nb.fails(f"%%dbt\n{jinja}")


def test_every_kind_of_table_is_a_relation(nb):
    nb("""
        import agate, pandas as pd, polars as pl, pyarrow as pa
        a, b, c = pd.DataFrame({'n': [1]}), pl.DataFrame({'n': [2]}), pa.table({'n': [3]})
        d = agate.Table([(4,)], ['n'])
    """)
    nb.query("select 5 n", "-o e -q")
    names = ["a", "b", "c", "d", "load_result('e')", "run_query('select 6 n')"]
    assert (
        nb.value("select sum(n) from (" + " union all ".join(f"from {{{{ {n} }}}}" for n in names) + ")")
        == 21
    )


def test_a_frame_always_shows_its_present_contents_and_leaves_nothing(nb):
    nb("import pandas as pd; df = pd.DataFrame({'n': [1]})")
    assert nb.value("from {{ df }}") == 1
    nb("df.loc[0, 'n'] = 2")
    assert nb.compiled("{{ run_query('from ' ~ df).rows[0][0] }}") == "2"
    assert (
        nb.value("{% macro all_of(t) %}select {{ t.columns[0] }} from {{ t }}{% endmacro %}{{ all_of(df) }}")
        == 2
    )
    assert nb.rows("select view_name from duckdb_views() where not internal") == []
    assert "create table" in nb.fails("%%dbt\ncreate view v as from {{ df }}")


def test_a_frame_goes_in_exact(nb):
    wide = Decimal("123456789012345678.123456")
    nb.variables["df"] = pd.DataFrame(
        {
            "s": pd.array(["007", None], dtype="string"),
            "nothing": [None, None],
            "t": [pd.Timestamp("2026-01-02 03:04"), pd.NaT],
            "d": [Decimal("1.5"), wide],
            "i": pd.array([2**53 + 1, None], dtype="Int64"),
            "mixed": [dt.date(2026, 1, 1), dt.datetime(2026, 1, 1, 12)],
            "huge": [10**30, 1],
            'a "b"; --': pd.Categorical(["x", None]),
        },
        index=pd.Index([5, 6], name="key"),
    )
    assert nb.rows("from {{ df }} order by key") == [
        (
            5,
            "007",
            None,
            dt.datetime(2026, 1, 2, 3, 4),
            Decimal("1.5"),
            2**53 + 1,
            dt.datetime(2026, 1, 1),
            10**30,
            "x",
        ),
        (6, None, None, None, wide, None, dt.datetime(2026, 1, 1, 12), 1, None),
    ]
    assert nb.value("select typeof(nothing) from {{ df }} limit 1") == "VARCHAR"


def test_a_column_of_mixed_kinds_is_named(nb):
    nb.variables["df"] = pd.DataFrame({"odd": [1, "a"]})
    assert "Column 'odd' (int, str)" in nb.fails("%%dbt\nfrom {{ df }}")


def test_a_result_goes_back_in_as_it_came_out(nb):
    sql = """
        select 1::tinyint i, 1.10 d, date '2026-01-01' as day, time '01:02' t, [1, null] l, {'a': 'b'} s,
            timestamptz '2026-01-01 00:00+00' z, uuid() u, 'x'::blob b, interval 2 days span
    """
    first = nb.query(sql, "-o first")
    pd.testing.assert_frame_equal(nb.query("from {{ first }}").drop(columns="l"), first.drop(columns="l"))
    assert nb.value("select l from {{ first }}") == [1, None]


def test_literals_come_back_as_the_same_value(nb):
    nb("%config DbtMagics.decimals = 'exact'")
    zoned = dt.datetime(2026, 6, 1, 8, tzinfo=dt.timezone(dt.timedelta(hours=5)))
    values = [
        None,
        True,
        -(2**70),
        0.1,
        Decimal("-1.10"),
        dt.date.min,
        dt.datetime.max,
        zoned,
        dt.time(1, 2),
        b"\0\xff",
    ]
    for value in [*values, dt.timedelta(days=-1, microseconds=1), float("inf")]:
        nb.variables["value"] = value
        assert nb.value("select {{ value | literal }}") == value
    assert nb.value("select 5-{{ (-1) | literal }}") == 6
    nb.variables["value"] = uuid.UUID(int=1)
    assert nb.value("select {{ value | literal }}::uuid") == uuid.UUID(int=1)


def test_a_list_literal_is_for_in(nb):
    for ids, found in (([1, 2], 2), ([], 0), (pd.Series([1]), 1), (pa.array([1]).to_numpy(), 1)):
        nb.variables["ids"] = ids
        assert nb.value("select count(*) from range(5) where range in {{ ids | literal }}") == found
        assert nb.value("select count(*) from range(5) where range not in {{ ids | literal }}") == 5 - found


@settings(
    derandomize=True,
    max_examples=soak_size(150, 5000),
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@pytest.mark.soak
@given(text=st.text(st.sampled_from("'\"\\;-/*$%{}#\n\r\0 aé東") | st.characters(codec="utf-8")))
def test_text_stays_text_whatever_it_holds(nb, text):
    assert nb.session.query("select {{ text | literal }} as t; -- end", text=text).t[0] == text

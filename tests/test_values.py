"""No wrong value, ever: in the DataFrame, in Jinja and on the page."""

import datetime as dt
import uuid
from decimal import Decimal

import agate
import pandas as pd
import pytest
from dbt_common.clients.agate_helper import Integer

import dbtmagic

pytestmark = pytest.mark.core


def test_text_stays_as_stored_and_the_display_tells_it_from_null(nb):
    sql = "select '00123' a, 'true' b, '' c, 'null' d, null::text e"
    assert nb.rows(sql) == [("00123", "true", "", "null", None)]
    assert nb.text.split("\n")[-2].split() == ["00123", "true", "''", "'null'", "NULL"]
    assert tuple(nb.session.run_query(sql).rows[0]) == ("00123", "true", "", "null", None)


def test_every_digit_is_kept_beside_nulls(nb):
    frame = nb.query(
        "from (values (9007199254740993, true, 1234567890123456.78), (null, null, null)) t(i, b, d)"
    )
    assert (frame.i[0], frame.b[0], frame.d[0]) == (9007199254740993, True, Decimal("1234567890123456.78"))
    assert frame.iloc[1].isna().all()
    assert pd.api.types.is_integer_dtype(frame.i)
    assert pd.api.types.is_bool_dtype(frame.b)
    assert "9007199254740993" in nb.html
    assert "1234567890123456.78" in nb.html


def test_repeated_names_all_stay_and_take_no_other_name(nb):
    frame = nb.query("select 1 a, 2 a, 3 a_2")
    assert frame.to_dict("records") == [{"a": 1, "a_3": 2, "a_2": 3}]
    assert nb.session.run_query("select 1 a, 2 a, 3 a_2").rows[0]["a_2"] == 3


def test_far_dates_zones_and_years(nb):
    sql = "select date '9999-12-31' d, 'infinity'::date i, timestamptz '2026-06-01 08:00+05:30' z, interval 1 year y"
    ((day, endless, instant, year),) = nb.rows(sql)
    assert (day, endless) == (dt.date.max, "infinity")
    assert instant == dt.datetime(2026, 6, 1, 2, 30, tzinfo=dt.UTC)
    assert pd.Timestamp("2024-01-01") + year == pd.Timestamp("2025-01-01")
    assert tuple(nb.session.run_query(sql).rows[0]) == (dt.date.max, dt.date.max, instant, "1 year")


def test_nested_values_are_native_in_pandas_and_text_in_jinja(nb):
    key = uuid.uuid4()
    sql = f"select [4, null] l, map {{date '2026-03-04': 1}} m, '\\xFF'::blob b, '{key}'::uuid u, {{'k': 1.5}} s"
    assert nb.rows(sql) == [([4, None], {dt.date(2026, 3, 4): 1}, b"\xff", key, {"k": Decimal("1.5")})]
    in_jinja = tuple(nb.session.run_query(sql).rows[0])
    assert in_jinja == ("[4, null]", '{"2026-03-04": 1}', "b'\\xff'", str(key), '{"k": 1.5}')


def test_no_rows_keeps_typed_columns(nb):
    frame = nb.query("select 1 id, 'x' tag where false")
    assert frame.shape == (0, 2)
    assert pd.api.types.is_integer_dtype(frame.id)
    assert pd.api.types.is_string_dtype(frame.tag)
    types = nb.session.run_query("select 1 id, 'x' tag where false").column_types
    assert [type(kind) for kind in types] == [Integer, agate.Text]


def test_each_type_comes_back_exact(nb):
    cases = {
        "340282366920938463463374607431768211455::uhugeint": 2**128 - 1,
        "170141183460469231731687303715884105727::hugeint": 2**127 - 1,
        "18446744073709551615::ubigint": 2**64 - 1,
        f"'{10**90}'::bignum": 10**90,
        "[340282366920938463463374607431768211455::uhugeint]": [str(2**128 - 1)],
        "'0101'::bit": "0101",
        "date '0001-01-01'": dt.date.min,
        "date '12000-01-01'": "12000-01-01",
        "timestamp '9999-12-31 23:59:59.999999'": dt.datetime.max,
        "timestamp '0001-01-01'": dt.datetime.min,
        "'-infinity'::timestamp": "-infinity",
        "['infinity'::date]": ["infinity"],
        "timestamp_ns '2026-01-01 00:00:00.123456789'": pd.Timestamp("2026-01-01 00:00:00.123456789"),
        "time '12:30:01.5'": dt.time(12, 30, 1, 500_000),
        "time '24:00'": "24:00:00",
        "timetz '12:00:00+05:30'": dt.time(12, tzinfo=dt.timezone(dt.timedelta(hours=5, minutes=30))),
        "interval '2 days 3 hours'": dt.timedelta(days=2, hours=3),
        "union_value(n := 2)::union(n int, s text)": 2,
        "'b'::enum('a', 'b')": "b",
        "'{\"a\": 1}'::json": '{"a": 1}',
        "map {[1]: 2}": [([1], 2)],
        "[1, 2]::int[2]": [1, 2],
        "null": None,
    }
    for sql, expected in cases.items():
        assert nb.value(f"select {sql}") == expected, sql
        assert len(nb.session.run_query(f"select {sql}").rows[0]) == 1


def test_intervals_and_maps_beside_nulls(nb):
    spans = "(interval '-2 days 00:00:00.5'), (null), (interval 36 hours)"
    assert nb.rows(f"from (values {spans})") == [(dt.timedelta(-2, 0.5),), (None,), (dt.timedelta(hours=36),)]
    assert nb.query(f"from (values {spans}) where false").dtypes.iloc[0].kind == "m"
    assert nb.value("select to_days(2000000000)") == pd.DateOffset(days=2_000_000_000)
    maps = "select map {1: 2}, [map {'a': map {3: null}}], map {[1]: 2} union all select null, null, null"
    assert nb.rows(maps) == [({1: 2}, [{"a": {3: None}}], [([1], 2)]), (None, None, None)]


def test_a_sum_of_integers_is_an_integer_and_nan_is_not_null(nb):
    assert pd.api.types.is_integer_dtype(nb.query("select sum(range) s from range(4)").s)
    floats = nb.query("from (values ('nan'::double), (null), (1.5)) t(x)").x
    assert floats.isna().tolist() == [False, True, False]


def test_decimals_can_be_floats(nb):
    nb("%config DbtMagics.decimals = 'float'")
    column = nb.query("select 0.1::decimal(9, 2) x").x
    assert (column.dtype, column[0]) == ("float64", 0.1)


def test_jinja_gets_what_dbt_would_give(nb):
    from dbt.adapters.sql import SQLConnectionManager
    from duckdb import connect

    sql = """
        select range n, range * 1.5 as d, (range / 3)::double f, 'x' || range s, range > 0 b,
            date '2026-01-01' + range::int as day, timestamp '2026-01-01 10:00' ts, [range] l,
            {'a': 'é', 'd': date '2026-01-01'} o, time '10:00' t, interval 1 day i, sum(range) over () h
        from range(3)
    """
    theirs = SQLConnectionManager.get_result_from_cursor(connect().execute(sql), None)
    ours = nb.session.run_query(sql)
    assert [type(kind) for kind in ours.column_types] == [type(kind) for kind in theirs.column_types]
    assert [[(type(v), v) for v in row] for row in ours] == [[(type(v), v) for v in row] for row in theirs]


def test_the_whole_agate_api_works(nb, tmp_path):
    table = nb.session.run_query("select range n, 'k' || range % 2 k, range * 1.0 x from range(6)")
    assert isinstance(table, agate.Table)
    assert table.where(lambda row: row["n"] > 3).columns["n"].values() == (4, 5)
    assert table.order_by("n", reverse=True).limit(1).rows[0]["n"] == 5
    assert table.aggregate(agate.Sum("x")) == 15
    grouped = table.group_by("k").aggregate([("total", agate.Sum("x"))])
    assert dbtmagic.to_dataframe(grouped).total.tolist() == [6, 9]
    assert table.columns["k"].values_distinct() in (("k0", "k1"), ("k1", "k0"))
    assert len(table.join(table.select(["n"]).rename({"n": "m"}), "n", "m")) == 6
    assert (table.columns[0][2], table.columns[0][-1], list(table.columns["n"])[1]) == (2, 5, 1)
    table.to_csv(tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().splitlines()[1] == "0,k0,0.0"


def test_any_agate_table_shows_as_a_table(nb):
    nb("import agate; agate.Table([('<b>', 1)], ['name', 'n'])")
    assert "<td" in nb.html
    assert "&lt;b&gt;" in nb.html


def test_changing_a_returned_frame_leaves_the_stored_result(nb):
    frame = nb.query("select 1 n, 'a' s, [1] l, 1.5 d, 2.5::double f, now()::timestamp t", "-o kept")
    before = nb.session.load_result("kept").df
    frame.loc[0, ["n", "s", "d", "f", "t"]] = [2, "b", 3.0, 0.0, pd.Timestamp("2000-01-01")]
    frame.l[0].append(2)
    pd.testing.assert_frame_equal(nb.session.load_result("kept").df, before)
    assert before.l[0] == [1]


def test_a_result_past_the_memory_limit_stops_and_names_limit(nb):
    nb("%config DbtMagics.max_result_bytes = 1_000_000")
    assert "--limit" in nb.fails("%%dbt\nfrom range(10_000_000_000)")
    assert len(nb.query("from range(10_000_000_000)", "--limit 5")) == 5

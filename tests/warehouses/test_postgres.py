import datetime as dt
import math
import threading
import uuid
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest

from tests.harness import eventually

pytestmark = pytest.mark.on("postgres")
BOTH_PATHS = pytest.mark.on("postgres", "default")
KEY = uuid.UUID("12345678-1234-5678-1234-567812345678")
VALUES = {
    "'{\"x\":2}'::text || $$x y$$ || '50% :x $x {x} %s'": '{"x":2}x y50% :x $x {x} %s',
    "chr(65279) || 'a'": "\ufeffa",
    "0.1::float8": 0.1,
    "'-infinity'::float8": -math.inf,
    "(1/3.0)::numeric": Decimal("0.33333333333333333333"),
    "12000::numeric(2,-3)": 12000,
    "1e50::numeric + 0.5": Decimal("1" + "0" * 50 + ".5"),
    "1e90::numeric + 1": Decimal("1" + "0" * 89 + "1"),
    "'infinity'::numeric": Decimal("Infinity"),
    "'infinity'::date": "infinity",
    "'-infinity'::timestamptz": "-infinity",
    "'0044-03-15 BC'::date": "0044-03-15 BC",
    "'0001-01-01 00:00:00.000001'::timestamp": dt.datetime(1, 1, 1, 0, 0, 0, 1),
    "'1800-01-01 00:00Z'::timestamptz": dt.datetime(1800, 1, 1, tzinfo=dt.UTC),
    "'23:59:59.5'::time": dt.time(23, 59, 59, 500000),
    "'24:00'::time": "24:00:00",
    "'08:00+05:30'::timetz": dt.time(2, 30, tzinfo=dt.UTC),
    "interval '1 year -2 days'": pd.DateOffset(months=12, days=-2),
    "interval '-1 day -00:00:00.25'": dt.timedelta(days=-1, seconds=-0.25),
    "'\\xff00'::bytea": b"\xff\x00",
    f"'{KEY}'::uuid": KEY,
    "array[4, null]": [4, None],
    "array[['a,\"b', 'NULL'], [null, 'Ł\\']]": [['a,"b', "NULL"], [None, "Ł\\"]],
    "array[1.5, 2.25]": [Decimal("1.5"), Decimal("2.25")],
    "'{}'::date[]": [],
    "'{\"k\": 12345678901234567890.1}'::jsonb": '{"k": 12345678901234567890.1}',
    "'127.0.0.1'::inet": "127.0.0.1",
}


def test_every_type_arrives_exact_by_copy_and_without(wh):
    columns = ", ".join(f"{sql} as c{n}" for n, sql in enumerate(VALUES))
    expected = [tuple(VALUES.values()), (None,) * len(VALUES)]
    wh.query(
        f"set timezone = 'Asia/Kolkata'; create table t as select {columns}; insert into t default values"
    )
    assert wh.rows("table t") == expected
    assert wh.rows("update t set c0 = c0 returning *") == expected
    assert len(wh.session.run_query("table t").rows[0]) == len(VALUES)
    assert wh.rows("select null::text union all select '' union all select null") == [(None,), ("",), (None,)]


def test_long_values_cross_the_pieces_of_a_copy(wh):
    frame = wh.query("""select n, repeat('"' || chr(10), n * 700000) as v from generate_series(0, 5) n""")
    assert list(frame.v) == ['"\n' * n * 700000 for n in range(6)]


def test_a_query_runs_once_whatever_its_form(wh):
    wh.query("create sequence s; create table t (n int)")
    assert wh.value("select nextval('s')") == 1
    assert wh.value("with new as (insert into t values (nextval('s')) returning n) select n from new") == 2
    assert wh.query("select nextval('s') as n into u") is None
    assert wh.value("table t; drop table t; select nextval('s') + n from u") == 7
    assert wh.value("show server_encoding") == "UTF8"
    assert len(wh.query("explain select 1")) == 1
    assert wh.query("select") is None
    wh.fails("%%dbt\ncopy u to stdout")
    assert wh.value("select 'in (select null where 1 = 0)'") == "in (select null where 1 = 0)"


def test_the_memory_limit_stops_the_query_in_the_server(wh):
    wh("%config DbtMagics.max_result_bytes = 1000000")
    assert "--limit" in wh.fails("%%dbt\nselect generate_series(1, 100000000000)")
    assert len(wh.query("select generate_series(1, 100000000000)", "--limit 3")) == 3


def test_nested_and_unusual_columns_of_a_frame_go_in(wh):
    wh.variables["df"] = pa.table(
        {
            'Odd "name"': pa.array([2**64 - 1, None], pa.uint64()),
            "tags": [['a"b', None, "c\\"], None],
            "raw": [b"\xff", None],
            "span": [dt.timedelta(days=2, microseconds=1), None],
            "kind": pa.array(["x", None]).dictionary_encode(),
            "key": pa.array([KEY.bytes, None], pa.uuid()),
            "point": [{"x": 1}, None],
        }
    )
    first = (2**64 - 1, ['a"b', None, "c\\"], b"\xff", dt.timedelta(2, 0, 1), "x", KEY, '{"x": 1}')
    assert wh.rows("select * from {{ df }}") == [first, (None,) * 7]
    wh.variables["df"] = pd.DataFrame({"only": [None, "\\.", None]})
    assert wh.rows("select * from {{ df }}") == [(None,), ("\\.",), (None,)]


def test_statements_that_refuse_a_transaction_run_outside_one(wh):
    wh.query("create table t (n int); create index concurrently on t (n); vacuum t")
    assert wh.value("select count(*) from pg_indexes where schemaname = '{{ s }}'") == 1


def test_a_failure_at_commit_is_rolled_back(wh):
    wh.query("create table t (n int unique deferrable initially deferred)")
    assert "Rolled back: 2 statements" in wh.fails(
        "%%dbt\ninsert into t values (1); insert into t values (1)"
    )
    assert wh.value("select count(*) from t") == 0


@BOTH_PATHS
def test_the_session_never_sits_in_a_transaction(wh, postgres_server):
    wh.variables["df"] = pd.DataFrame({"n": [1, 2, 3]})
    states = "select state from pg_stat_activity where application_name = 'dbt'"
    for cell in (
        "\nselect 1",
        "--limit 1\nselect * from {{ df }}",
        "--autocommit\nselect 1",
        "\nbegin; commit",
    ):
        wh(f"%%dbt {cell}")
        assert postgres_server.sql(states) == [("idle",)]
    for cell in ("\nselect nope from {{ df }}", "--autocommit\nselect nope", "\nbegin; commit and chain"):
        wh.fails(f"%%dbt {cell}")
        assert postgres_server.sql(states) == [("idle",)]
    assert postgres_server.sql("select relname from pg_class where relname like 'dbtmagic%'") == []


@BOTH_PATHS
def test_after_a_restart_it_reconnects_and_says_so(wh, postgres_server):
    wh.query("create table t (n int)")
    postgres_server.stop()
    postgres_server.start()
    wh.query("insert into t values (1)")
    assert "The connection was lost, and has been reopened" in wh.text
    postgres_server.stop()
    try:
        assert "refused" in wh.fails("%%dbt\ninsert into t values (2)")
    finally:
        postgres_server.start()
    assert wh.rows("table t") == [(1,)]


@BOTH_PATHS
def test_a_write_of_unknown_outcome_is_named_and_not_sent_again(wh, postgres_server):
    """The connection ends during a commit, which a deferred trigger makes slow."""
    wh.query("""
        create sequence tries; create table t (n int);
        create function slow() returns trigger language plpgsql as $$ begin perform pg_sleep(999); end $$;
        create constraint trigger slow after insert on t initially deferred for each row execute function slow()
    """)
    end = "select pg_terminate_backend(pid) from pg_stat_activity where wait_event = 'PgSleep'"
    for cell in (
        "insert into t values (nextval('tries'))",
        "insert into t values (nextval('tries')); select 1",
    ):
        ender = threading.Thread(target=eventually, args=[lambda: postgres_server.sql(end)])
        ender.start()
        message = wh.fails(f"%%dbt\n{cell}")
        ender.join()
        assert "Check whether these took effect. None was sent again:\n  insert into t" in message
        assert "The connection was lost" in message
    assert wh.value("select last_value from tries") == 2


def test_a_rebuild_names_the_views_that_it_dropped(wh, target):
    table = "%%dbt model base\n{{ config(materialized='table') }} select 1 as n"
    wh(table)
    wh("%%dbt model reader\nselect * from {{ ref('base') }}")
    wh.query("create view outer_reader as select * from {{ ref('reader') }}")
    wh("%dbt run -s base+")
    assert f"rebuilt relation: {target['schema']}.outer_reader." in wh.text
    wh(table)
    assert f"rebuilt relation: {target['schema']}.reader." in wh.text


@pytest.mark.on("default")
def test_the_default_path_keeps_what_arrow_would_change(wh):
    sql = """
        select '{"a": 1}'::json, 'NaN'::numeric, '08:00+05:30'::timetz, '\\xff'::bytea, array[1], null::date
        union all select '{"b": 2}', 12345678901234567890.1, null, null, null, null
    """
    frame = wh.query(sql)
    assert list(frame.iloc[:, 0]) == ['{"a": 1}', '{"b": 2}']
    assert list(map(str, frame.iloc[:, 1])) == ["NaN", "12345678901234567890.1"]
    assert list(frame.iloc[0, 2:5]) == [dt.time(2, 30, tzinfo=dt.UTC), b"\xff", [1]]
    assert frame.dtypes.iloc[5] == pd.ArrowDtype(pa.date32())

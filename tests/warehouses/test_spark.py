import datetime as dt

import pandas as pd
import pytest

pytestmark = pytest.mark.on("spark")


def test_nested_values_and_intervals_arrive(wh):
    sql = "select array(4, null), map('k', 1), named_struct('a', 1), interval 1 year, interval 2 hours, null"
    assert wh.rows(sql) == [([4, None], {"k": 1}, {"a": 1}, "INTERVAL '1' YEAR", dt.timedelta(hours=2), None)]
    span = wh.variables["span"] = -dt.timedelta(seconds=90, microseconds=5)
    assert wh.value("select {{ span | literal }}") == span


def test_an_endless_result_is_stopped_inside_spark(wh):
    wh("%config DbtMagics.max_result_bytes = 1000000")
    assert "--limit" in wh.fails("%%dbt\nselect * from range(10000000000000)")
    assert wh.value("select 1") == 1


def test_a_failure_at_run_time_shows_no_java_frames(wh, capfd):
    message = wh.fails("%%dbt\nselect raise_error('no pears') from range(3)")
    assert "no pears" in message
    assert "org.apache" not in message + capfd.readouterr().err


def test_without_a_session_rows_and_frames_go_by_sql(wh, monkeypatch):
    """As over Thrift or ODBC, for which no server runs here."""
    from pyspark.sql.classic.dataframe import DataFrame

    monkeypatch.setattr(wh.session.workspace.project.connection.warehouse, "_session", None)
    monkeypatch.setattr(DataFrame, "toArrow", None)
    frame = wh.variables["df"] = pd.DataFrame({"n": [1, 2], "a b": ["it's", None]})
    assert wh.rows("select * from {{ df }} order by n") == [(1, "it's"), (2, None)]
    wh.variables["df"] = frame.iloc[:0]
    assert wh.query("select * from {{ df }}").shape == (0, 2)

"""One suite for every warehouse."""

import datetime as dt
from decimal import Decimal

import pandas as pd
import pytest

from dbtmagic.errors import LimitError

WITH_TRANSACTIONS = ("duckdb", "postgres", "default", "snowflake")
AWKWARD_TEXTS = ["00123", "", "null", "it's", 'a "b", c', "back\\slash\\", "two\nlines\r", "Łódź 東京"]
AWKWARD_TEXTS += ["50% %s :x $1 ?", "${env:HOME}", "$$; --", "\ufeffmark", "\\N", "\\."]


def numbers(kind, count):
    """A relation with the column `n`, from 1 to `count`."""
    return {
        "spark": f"range(1, {count + 1}) t(n)",
        "bigquery": f"unnest(generate_array(1, {count})) as n",
        "snowflake": f"(select row_number() over (order by 1) as n from table(generator(rowcount => {count})))",
    }.get(kind, f"generate_series(1, {count}) t(n)")


def ids(wh, table="t"):
    return [n for (n,) in wh.rows(f"select n from {{{{ s }}}}.{table} order by n")]


def test_values_arrive_exact(wh, kind):
    money = "numeric" if kind == "bigquery" else "decimal(18, 2)"
    row = f"9007199254740993 as i, true as b, cast('1234567890123456.78' as {money}) as d, '007' as t"
    sql = f"select 1 as k, {row}, date '9999-12-31' as dy union all select 2, null, null, null, null, null"
    exact = (1, 9007199254740993, True, Decimal("1234567890123456.78"), "007", dt.date.max)
    assert wh.rows(f"{sql} order by k") == [exact, (2, None, None, None, None, None)]
    assert tuple(wh.session.run_query(f"{sql} order by k").rows[0]) == exact
    frame = wh.query(sql)
    assert pd.api.types.is_integer_dtype(frame.iloc[:, 1])
    assert pd.api.types.is_bool_dtype(frame.iloc[:, 2])

    empty = wh.query("select * from (select 1 as id, 'x' as tag) as t where false")
    assert empty.shape == (0, 2)
    assert pd.api.types.is_integer_dtype(empty.iloc[:, 0])
    assert pd.api.types.is_string_dtype(empty.iloc[:, 1])


@pytest.mark.on("duckdb", "postgres", "default", "spark")
def test_repeated_names_all_stay(wh):
    assert wh.query("select 1 as a, 2 as a, 3 as a_2").to_dict("records") == [{"a": 1, "a_3": 2, "a_2": 3}]


def test_literals_come_back_as_they_went(wh, kind):
    instant = dt.datetime(2026, 6, 1, 8, 0, 0, 123456, dt.timezone(dt.timedelta(hours=5, minutes=30)))
    values = [*AWKWARD_TEXTS, -5, 2**62, Decimal("-12345678901234567.891"), False, dt.date(2026, 3, 4)]
    values += [instant, instant.replace(tzinfo=None), *[0.1, 1e300, b"\xff\x00"] * (kind != "default")]
    wh.variables["sent"] = values
    sql = "select {% for v in sent %}{{ v | literal }} as c{{ loop.index }}{{ ', ' * (not loop.last) }}{% endfor %}"
    assert wh.rows(sql) == [tuple(values)]


@pytest.mark.on("duckdb", "postgres", "spark", "snowflake", "bigquery")
def test_nothing_is_in_an_empty_list(wh, kind):
    sql = f"select count(*) from {numbers(kind, 3)} where n %s {{{{ [] | literal }}}}"
    assert (wh.value(sql % "in"), wh.value(sql % "not in")) == (0, 3)


def test_limit_keeps_meaning_and_order_and_memory_is_bounded(wh, kind):
    top = f"select n from {numbers(kind, 9)} order by n desc"
    assert wh.rows(f"{top} limit 2; -- top two", "--limit 5") == [(9,), (8,)]
    assert wh.rows(f"{top} -- no semicolon", "--limit 3") == [(9,), (8,), (7,)]
    wh("%config DbtMagics.max_result_bytes = 20000")
    assert "--limit" in wh.fails(f"%%dbt\nselect n from {numbers(kind, 50_000)}")
    assert isinstance(wh.error, LimitError)
    assert len(wh.rows(f"select n from {numbers(kind, 50_000)}", "--limit 4")) == 4


def test_the_registry_keeps_results_and_marks_failures(wh):
    wh.query("{% call statement('top', fetch_result=true) %}select 7 as n{% endcall %}")
    assert wh.value("select {{ load_result('top').table.rows[0][0] }} + 1") == 8
    wh.fails("%%dbt -o top\nselect * from {{ s }}.nowhere")
    assert wh.session.results["top"].status == "error"


@pytest.mark.on("duckdb", "postgres", "default", "spark")
def test_an_error_points_at_its_line_and_the_next_cell_works(wh, capfd):
    message = wh.fails("%%dbt\nselect 1;\nselect\n  1 as a,\n  nowhere\nfrom (select 1 as b) as t")
    assert [place.text for place in wh.error.places] == ["nowhere"]
    assert len(message.splitlines()) < 12
    assert capfd.readouterr().err == ""
    assert wh.value("select 1") == 1


def test_a_failed_cell_says_truly_what_it_left(wh, kind):
    assert wh.query("create table {{ s }}.t (n integer)") is None
    assert wh.value("{% do run_query('insert into ' ~ s ~ '.t (n) values (1)') %}select 5") == 5
    message = wh.fails("%%dbt\ninsert into {{ s }}.t (n) values (2); select * from {{ s }}.nowhere")
    wh("%dbt disconnect")
    if kind in WITH_TRANSACTIONS:
        assert "Rolled back: 1 statement" in message
        assert ids(wh) == [1]
    else:
        assert "These stayed in effect:\n  insert into" in message
        assert ids(wh) == [1, 2]


@pytest.mark.on(*WITH_TRANSACTIONS)
def test_a_cell_may_bring_its_own_transactions(wh):
    wh.query("create table {{ s }}.t (n integer)")
    insert = "insert into {{ s }}.t values (%d);".__mod__
    wh.query(f"begin; {insert(1)} rollback; begin; {insert(2)} commit;")
    message = wh.fails(f"%%dbt\n{insert(3)} begin; {insert(4)} select * from nowhere; commit")
    assert "Rolled back: 1 statement" in message
    assert message.endswith("values (3)")
    assert "did not end it" in wh.fails(f"%%dbt\nbegin; {insert(5)}")
    assert "values (6)" in wh.fails(f"%%dbt --autocommit\n{insert(6)} select * from nowhere")
    wh.fails(f"%%dbt\n{insert(7)} select * from nowhere")
    wh("%dbt disconnect")
    assert ids(wh) == [2, 3, 6]


@pytest.mark.on(*WITH_TRANSACTIONS)
def test_adapter_begin_holds_from_the_start_of_a_cell_to_its_end(wh):
    wh.query("create table {{ s }}.t (n integer)")
    insert = "{% do adapter.begin() %}insert into {{ s }}.t values (1);"
    assert "Rolled back: 1 statement" in wh.fails(f"%%dbt --autocommit\n{insert} select * from nowhere")
    wh.query("{% do adapter.begin() %}")
    assert not wh.session.workspace.project.connection.adapter.connections.is_in_transaction()
    assert ids(wh) == []


@pytest.mark.on("duckdb", "postgres", "default", "spark", "snowflake")  # The emulator cannot load Parquet.
def test_a_dataframe_goes_in_exact_and_leaves_nothing(wh, kind):
    size = len(AWKWARD_TEXTS) + 1
    frame = wh.variables["df"] = pd.DataFrame(
        {
            "k": range(size),
            "words": [*AWKWARD_TEXTS, None],
            "big": pd.array([2**53 + 1] * (size - 1) + [None], "Int64"),
            "money": [Decimal("1.5")] * (size - 1) + [Decimal("1234567890123456.789")],
            "share": [0.1] * (size - 1) + [None],
            "seen": pd.to_datetime(["2026-03-04 05:06:07.000008"] * (size - 1) + [None]),
            "zoned": pd.to_datetime(["2026-03-04 05:06:07+05:30"] * size),
            "blank": [None] * size,
            "flag": [True] * size,
        }
    )
    if kind == "snowflake":  # fakesnow sends a NULL timestamp as 1970.
        frame["seen"] = frame.seen.ffill()
    expected = frame.astype(object).where(frame.notna(), None)
    assert wh.rows("select * from {{ df }} order by k") == list(expected.itertuples(index=False, name=None))
    relation = wh.compiled("{{ df }}")
    wh.fails(f"%%dbt\nselect * from {relation}")
    wh.variables["df"] = frame.iloc[:0, :2]
    assert wh.value("select count(words) from {{ df }} as d") == 0


@pytest.mark.on("postgres", "default", "spark", "snowflake", "bigquery")
def test_a_dataframe_that_is_too_large_or_would_change_is_refused(wh):
    wh.variables["df"] = pd.DataFrame({"at": pd.to_datetime(["2026-03-04 05:06:07.000000008"])})
    assert "Column 'at' would change" in wh.fails("%%dbt\nselect * from {{ df }}")
    wh("%config DbtMagics.max_upload_bytes = 4")
    assert "max_upload_bytes" in wh.fails("%%dbt\nselect * from {{ df }}")


def test_seeds_models_and_tests_build(wh, kind):
    options = {
        "snowflake": ", tmp_relation_type='transient', incremental_strategy='append'",
    }.get(kind, "")
    wh("%%dbt seed people\nn,name\n1,Ann\n2,Łukasz")
    wh("%%dbt model named\nselect * from {{ ref('people') }}")
    growing = f"""
        %%dbt model growing
        {{{{ config(materialized='incremental'{options}) }}}}
        select n {{{{ '+ 10' if is_incremental() }}}} as n from {{{{ ref('named') }}}}
    """
    wh(growing)
    wh.fails(growing.replace("select n", "select nowhere"))
    wh(growing)
    assert ids(wh, "growing") == [1, 2, 11, 12]
    assert "failed" in wh.fails("%%dbt test few\nselect * from {{ ref('growing') }} where n > 11")
    wh("%dbt forget few")
    assert set(wh("%dbt build --full-refresh").status) == {"success"}
    assert wh.rows("select name from {{ ref('named') }} order by n") == [("Ann",), ("Łukasz",)]


@pytest.mark.on("duckdb", "postgres", "spark", "snowflake")
def test_an_operation_raises_only_if_its_writes_are_lost(wh, kind):
    wh.query("create table {{ s }}.t (n integer)")
    wh.query("""
        {% macro put(n, begin) %}
          {% do run_query('begin') if begin %}
          {% call statement(auto_begin=false) %}insert into {{ target.schema }}.t values ({{ n }}){% endcall %}
        {% endmacro %}
    """)
    wh("%dbt run-operation put --args '{n: 1, begin: false}'")
    if kind in ("duckdb", "postgres"):
        assert "not committed" in wh.fails("%dbt run-operation put --args '{n: 2, begin: true}'")
    assert ids(wh) == [1]

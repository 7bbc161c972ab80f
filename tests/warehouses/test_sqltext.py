import pytest

from dbtmagic import sqltext

CASE = "select case when a then 1 end as b"


@pytest.mark.parametrize(
    ("dialect", "statements"),
    [
        ("duckdb", ["select 'a;b', $$;$$ /* ; */", "select 1 as begin", 'select "end;" -- ;\n']),
        ("duckdb", ["begin", CASE, "end"]),
        ("postgres", ["begin isolation level serializable", "do $x$ begin perform 1; end $x$", "commit"]),
        ("postgres", [f"create function f() returns int begin atomic {CASE}; select 2; end", "select f()"]),
        ("postgres", ["create rule r as on insert to t do (notify a; notify b)", r"select E'\';'"]),
        ("snowflake", ["begin transaction", "delete from t", "commit"]),
        ("snowflake", [f"declare n int; m int; begin if (n) then {CASE}; end if; return 1; end", "select 1"]),
        ("snowflake", ["create procedure p() returns int as declare n int; begin return 1; end", "call p()"]),
        ("snowflake", ["begin begin select 1; end; case n when 1 then select 2; end case; end", "select 3"]),
        ("snowflake", ["begin begin transaction; select t.end from t; commit; end", "select 'begin'"]),
        (
            "spark",
            ["declare variable n int", "begin while n < 3 do set n = n + 1; end while; end", "select n"],
        ),
        ("bigquery", ["create table d.t as select '''a;b'''", "select `;` from d.t"]),
        ("bigquery", ["declare n int64; set n = 1; select n"]),
        ("bigquery", ["create temp table t as select 1; select * from t"]),
        ("bigquery", ["begin transaction; delete d.t where true; commit transaction"]),
    ],
)
def test_a_script_is_split_between_statements_and_never_inside_a_block(dialect, statements):
    script = ";".join(statements) + "; -- the end"
    assert [span.sql for span in sqltext.split(script, dialect)] == statements


def test_a_block_begins_no_transaction():
    assert sqltext.verb("begin select 1; end", "snowflake") == sqltext.BLOCK
    assert sqltext.verb("begin /* ; */ work", "snowflake") == "begin"


@pytest.mark.parametrize(
    ("sql", "reads"),
    [
        ("select 'insert into' as \"delete\" from t for update", True),
        ("with a as (select 1) select * from a", True),
        ("with a as (delete from t returning *) select * from a", False),
        ("with a as (select 1) insert into t select * from a", False),
        ("select * into u from t", False),
        ("explain analyze update t set a = 1", False),
    ],
)
def test_a_write_inside_a_query_is_noticed(sql, reads):
    assert sqltext.only_reads(sql, "postgres") is reads

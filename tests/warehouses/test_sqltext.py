import pytest

from dbtmagic.warehouses import sqltext
from dbtmagic.warehouses.sqltext import Effect

CASE = "select case when a then 1 end as b"


@pytest.mark.parametrize(
    ("dialect", "statements"),
    [
        ("duckdb", ["select 'a;b', $$;$$ /* ; */", "select 1 as begin", 'select "end;" -- ;\n']),
        (
            "duckdb",
            ["/* a /* ; */ ; */ select 1 -- ;\r", "select a$b$c", "select e'\\';', 'a\\'", "select 2"],
        ),
        ("bigquery", ["# it's;\ninsert d.t values (1)", "select r'\\';' # ;\n"]),
        ("bigquery", ["# note\ndeclare n int64; select n"]),
        ("snowflake", ["// it's;\ndeclare n int; begin return 1; end", "put file:///tmp/a @s", "select 1"]),
        ("spark", ["select r'\\'", "select '\\';'", "select `a;``b`"]),
        ("tsql", ["select [a;]]b] from #t", "select 'a\\'"]),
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


@pytest.mark.parametrize(("dialect", "comment"), [("bigquery", "#"), ("snowflake", "//"), ("duckdb", "--")])
def test_a_comment_after_the_last_semicolon_is_no_statement(dialect, comment):
    assert [span.sql for span in sqltext.split(f"select 1; {comment} it's done", dialect)] == ["select 1"]
    assert sqltext.verb(f"{comment} select\ninsert into t values (1)", dialect) == "insert"


EFFECTS = {
    Effect.READ: [
        "select 'insert into' as \"delete\" from t for update",
        "/* a /* b */ delete */ select 5",
        "\ufeffselect 1 as delete from t",
        "((select 1) union (select 2))",
        "with update as (select 1), delete (a) as materialized (select 2) (select * from update)",
        "select (update), t.delete from t -- delete from t",
        "explain delete from t",
        "select $$ delete from t $$, $x$ ; $x$;",
    ],
    Effect.WRITE: [
        "with a as (delete from t returning *) select * from a",
        "with a as (update only t x set n = 1 returning *) select * from a",
        "with a as (select 1) insert into t select * from a",
        "with recursive a as (select 1) cycle n set c using p delete from t",
        "select * into u from t",
        "explain analyze update t set a = 1",
        "explain (verbose, analyze) create table u as select 1",
        "-- select\rdelete from t",
        "create function f() returns int begin atomic select 1; select 2; end",
        "commit prepared 'x'",
    ],
    Effect.UNKNOWN: [
        "do $$ begin raise exception 'empty, rollback'; end $$",
        "call p()",
        "execute p",
        "selct 1",
    ],
    Effect.SESSION: ["set role r", "prepare p as delete from t", "declare c cursor for select 1"],
    Effect.BEGIN: ["begin", "begin /* ; */ work", "start transaction read only"],
    Effect.COMMIT: ["commit", "END;", "commit and chain"],
    Effect.ROLLBACK: ["rollback -- to a", "abort", "rollback /* to */ work"],
    Effect.ROLLBACK_TO: ["rollback /* a b c */ work to savepoint a", "rollback to a"],
}


@pytest.mark.parametrize("effect", EFFECTS)
def test_what_a_statement_does_comes_from_its_tokens(effect):
    assert [sql for sql in EFFECTS[effect] if sqltext.judge(sql, "postgres").effect is not effect] == []


@pytest.mark.parametrize(
    ("dialect", "sql", "effect"),
    [
        ("duckdb", "with a as (delete from t returning *) from a", Effect.WRITE),
        ("spark", "from a insert overwrite table t select *", Effect.WRITE),
        ("snowflake", "select insert('a', 1, 1, 'b')", Effect.READ),
        ("snowflake", "begin select 1; delete from t; end", Effect.UNKNOWN),
        ("snowflake", "select 1 ->> drop table t", Effect.UNKNOWN),
        ("snowflake", "alter session set timezone = 'UTC'", Effect.SESSION),
        ("tsql", "select 1 drop table t", Effect.WRITE),
    ],
)
def test_each_dialect_has_its_own_ways_to_write(dialect, sql, effect):
    assert sqltext.judge(sql, dialect).effect is effect


@pytest.mark.parametrize(
    ("sql", "targets", "temporary"),
    [
        ("insert or replace into raw.main.T from other.main.u", ["raw.main.T"], None),
        ('drop table if exists a, "B c" cascade', ["a", '"B c"'], None),
        ("create unique index i on t (n)", ["t"], None),
        ("create or replace temp table x as select 1", [], "x"),
        ("create temp table x as with d as (delete from t returning *) from d", ["t"], "x"),
        ("insert into x with d as (delete from t returning *) from d", ["x", "t"], None),
    ],
)
def test_a_write_names_what_it_changes(sql, targets, temporary):
    statement = sqltext.judge(sql, "duckdb")
    assert [name.sql for name in statement.targets] == targets
    assert (statement.temporary and statement.temporary.sql) == temporary

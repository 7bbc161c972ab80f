"""The text of a query cell, its options and its transaction."""

import pytest

pytestmark = pytest.mark.core


def test_nothing_in_the_sql_is_substituted(nb):
    nb("x = 1")
    rows = nb.rows("""select '{"x":2}' a, $$x y$$ b, 'planet'[:4] c, '50% :x $x {x}' d""")
    assert rows == [('{"x":2}', "x y", "plan", "50% :x $x {x}")]


@pytest.mark.parametrize("options", ["", "--limit 5"])
def test_a_querys_own_limit_and_last_comment_stay(nb, options):
    assert nb.rows("select * from range(9) t(n) order by n desc limit 2; -- top two", options) == [(8,), (7,)]


def test_limit_is_said_in_the_output_and_the_registry(nb):
    assert nb.rows("from range(9) t(n) order by n desc", "--limit 2 -o top") == [(8,), (7,)]
    assert "stopped at --limit 2" in nb.text
    assert nb("%dbt results").set_index("name").loc["top", "limit"] == 2
    assert nb.query("from range(9)", "--limit 0").shape == (0, 1)


def test_each_statement_runs_once_and_the_last_rows_come_back(nb):
    assert nb.rows("create temp table q as select 'a;b' v; select * from q;\n-- end") == [("a;b",)]
    assert nb.rows("select 1; select 2; insert into q values ('c')") == [(2,)]
    assert nb.value("select count(*) from q") == 2


def test_a_count_is_not_rows(nb):
    for sql in ("create table t as select 1 n", "insert into t values (2)", "checkpoint", "set threads = 2"):
        assert nb.query(sql) is None
    assert nb.query("with new as (select 3) insert into t from new") is None
    assert "OK 1" in nb.text


def test_statements_that_are_not_a_plain_select_give_every_row(nb):
    nb.query("create table t as select range n, 'k' || range % 2 k from range(3000)")
    sizes = {
        "summarize t": 2,
        "describe t": 2,
        "(select * from t)": 3000,
        "pivot t on k using count(*) group by n": 3000,
        "pragma table_info(t)": 2,
        "call range(4)": 4,
        "explain select 1": 1,
        "insert into t from t returning n": 3000,
    }
    for sql, size in sizes.items():
        assert len(nb.query(sql)) == size, sql
    assert len(nb.query("delete from t returning n", "--limit 2")) == 2
    assert nb.value("select count(*) from t") == 0


def test_long_sql(nb):
    assert nb.value("select 3 in ({{ range(20000) | join(', ') }})")


@pytest.mark.parametrize(
    "body", ["{% set a = 1 %}", "-- only\n/* comments; */", "{% macro m() %}{% endmacro %}"]
)
def test_a_cell_with_no_sql_sends_nothing(nb, body):
    assert nb.query(body) is None
    assert nb.session.workspace.project.connection.gate.last is None


def test_cells_that_differ_only_in_text_or_constants_each_give_their_own(nb):
    cell = "{% for n in [1, 2] %}A{% set b %}B{% endset %}{{ b }}{% endfor %}{% raw %}{{C}}{% endraw %}"
    assert nb.compiled(cell) == "ABAB{{C}}"
    assert nb.compiled(cell.replace("A", "x").replace("B", "y\n").replace("C", "z")) == "xy\nxy\n{{z}}"
    assert nb.compiled(cell.replace("A", "p").replace("B", "q")) == "pqpq{{C}}"
    for constant, printed in [
        ("1", "1"),
        ("1.0", "1.0"),
        ("true", "True"),
        ("'a' 'b'", "ab"),
        ("none", "None"),
    ]:
        assert nb.compiled(f"{{{{ [0, {constant}].1 }}}}") == printed
    assert [nb.compiled(f"{{{{ 7 {sign} 2 }}}}") for sign in "+-"] == ["9", "5"]
    assert nb.compiled("{% for n in [1] %}{% block b scoped %}{{ n + 1 }}{% endblock %}{% endfor %}") == "2"
    assert nb.compiled("{{ schema }}") == "main"
    nb("schema = 1")
    assert "py.schema" in nb.fails("%%dbt compile\n{{ schema }}")


def test_output_binds_a_variable_and_quiet_shows_nothing(nb):
    assert nb.query("select 1 n", "-o found -q") is None
    assert not nb.text.strip()
    assert nb.variables["found"].n.tolist() == [1]
    assert nb.compiled("{{ load_result('found').data }}") == "[(1,)]"


def test_vars_are_for_one_cell_and_arrive_as_typed(nb):
    nb("day = 'python'")
    assert nb.rows(
        "select '{{ var('day') }}' d, '{{ var('p') }}' p", "--vars '{day: 2026-01-01, p: $day}'"
    ) == [("2026-01-01", "$day")]
    assert "day" in nb.fails("%%dbt\nselect {{ var('day') }}")
    assert "YAML mapping" in nb.fails("%%dbt --vars '{day:1}'\nselect 1")


def test_compile_gives_sql_and_runs_only_the_statements_inside(nb):
    sql = nb.query("{% do run_query('create table made as select 1') %}drop table {{ 'made' }}", "compile")
    assert isinstance(sql, str)
    assert sql.strip() == "drop table made"
    assert '<span style="color' in nb.html
    assert nb.value("from made") == 1


def test_log_and_print_show_as_they_happen(nb):
    nb.fails("%%dbt\n{{ log('one', info=true) }}{{ print('two') }}{{ log('three') }}{{ nope() }}")
    assert nb.printed.split()[:3] == ["one", "two", "three"]


def test_config_and_transaction_calls_print_nothing(nb):
    assert (
        nb.compiled("{{ config(materialized='table') }}{{ adapter.begin() }}{{ adapter.commit() }}x") == "x"
    )


def test_a_write_while_rendering_happens_once_and_is_committed(nb):
    nb.query("create table hits (n int)")
    assert nb.value('{% do run_query("insert into hits values (1)") %}select 1') == 1
    nb.fails("%%dbt\nselect 'pear'::int")
    assert nb.value("select count(*) from hits") == 1


def test_a_failing_cell_rolls_back_to_its_last_commit_and_says_what_stayed(nb):
    nb.query("create table t (n int)")
    message = nb.fails("""
        %%dbt
        {% do run_query('insert into t values (1)') %}{% do adapter.commit() %}
        insert into t values (2);
        select 'pear'::int
    """)
    assert "Rolled back: 1 statement" in message
    assert "stayed in effect:\n  insert into t values (1)" in message
    assert nb.rows("from t") == [(1,)]


def test_a_jinja_error_rolls_back_too(nb):
    nb.query("create table t (n int)")
    nb.fails("%%dbt\n{% do run_query('insert into t values (1)') %}{{ 1 / 0 }}")
    assert nb.rows("from t") == []


def test_autocommit_and_typed_transactions_run_unwrapped(nb):
    nb.query("create table t (n int)")
    nb.fails("%%dbt --autocommit\ninsert into t values (1); select 'pear'::int")
    nb.query("begin; insert into t values (2); rollback; begin; insert into t values (3); commit")
    assert "did not end it" in nb.fails("%%dbt\nbegin; insert into t values (4)")
    assert nb.rows("from t order by n") == [(1,), (3,)]


def test_statements_that_cannot_share_a_transaction(nb):
    nb.query("create table t as select 1 n; checkpoint")
    nb.query("attach ':memory:' as other")
    nb.query("insert into t values (2); create table other.u as from t")
    assert nb.value("select count(*) from other.u") == 2


def test_the_adapter_sees_tables_that_a_cell_makes_and_drops(nb):
    seen = "{{ adapter.get_relation(target.database, 'main', 't') is not none }}"
    made = "{% do run_query('create table t (n int)') %}"
    assert nb.compiled(f"{seen} {made}{seen}") == "False True"
    nb.query("drop table t")
    assert nb.compiled(seen) == "False"


def test_a_missing_table_is_never_answered_by_a_python_variable(nb):
    nb("import pandas as pd; frame = pd.DataFrame({'n': [1]})")
    for name in ("frame", "sql", "relation", "limit_"):
        assert "does not exist" in nb.fails(f"%%dbt\nselect * from {name}")


def test_mistakes_on_the_line_get_the_nearest_right_thing(nb):
    assert "'model'" in nb.fails("%%dbt modle x\nselect 1")
    assert "'--limit'" in nb.fails("%%dbt --limt 3\nselect 1")
    assert "-o total" in nb.fails("%%dbt total <<\nselect 1")
    assert "'build'" in nb.fails("%dbt biuld")
    assert "'--full-refresh'" in nb.fails("%dbt run --ful-refresh")
    assert "number of rows" in nb.fails("%%dbt --limit many\nselect 1")
    assert "Python variable" in nb.fails("%%dbt -o 2x\nselect 1")
    assert "%%dbt" in nb.fails("%dbt select 1")
    assert "quotation" in nb.fails("%dbt run -s 'orders")


def test_help_names_every_verb_and_option(nb):
    from dbtmagic.base.command_line import COMMANDS
    from dbtmagic.notebook.magics.verbs import CELL_VERBS, LINE_VERBS

    nb("%dbt --help")
    assert nb.printed.strip() == nb.shell.find_cell_magic("dbt").__doc__.strip()
    for verb in (*CELL_VERBS.values(), *LINE_VERBS.values()):
        assert f"{verb.magic} {verb.name}".strip() in nb.printed
        assert all(name in nb.printed for each in verb.arguments for name in each.names if name[0] == "-")
    assert all(f"%dbt {command}" in nb.printed for command in COMMANDS)
    nb("%dbt build --help")
    assert "--full-refresh" in nb.printed

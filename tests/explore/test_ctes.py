import pytest

JOINS = """
    with orders as (select * from (values (1), (2), (3)) as t(id)),
    lines as (select * from (values (1, 5), (1, 6), (2, 7), (3, 8), (3, 9)) as t(id, amount)),
    summed as (
        select orders.id, sum(amount) as amount from orders join lines on lines.id = orders.id group by 1
    ),
    nothing as (select orders.id from orders join lines as far on far.id = orders.id + 10)
    select summed.id from summed left join nothing on nothing.id = summed.id
"""


def marks(nb, sql):
    nb.query(sql, "model m --preview -q")
    found = nb("%dbt ctes m")
    return dict(zip(found.name, found.mark, strict=True))


def test_each_cte_is_counted_and_joins_that_multiply_or_empty_are_marked(on_warehouse):
    nb = on_warehouse({"models/joins.sql": JOINS})
    found = nb("%dbt ctes joins")
    assert found[["name", "rows", "columns", "mark"]].values.tolist() == [
        ["orders", 3, 1, ""],
        ["lines", 5, 2, ""],
        ["summed", 3, 2, "multiplies"],
        ["nothing", 0, 1, "empties"],
    ]
    assert found.attrs["final"]["rows"] == 3
    assert "the join to lines turns 3 rows into 5" in nb.text
    assert sorted(nb.rows(JOINS, "--cte summed")) == [(1, 11), (2, 7), (3, 17)]


def test_kinds_of_join(nb):
    found = marks(
        nb,
        """
        with a as (select range id from range(3)), b as (select range + 2 id from range(5)),
        twice as (from a union all from a),
        hidden as (select 1 from a join twice using (id) join b using (id) where a.id = 2 limit 1),
        comma as (select 1 from a, b where a.id = b.id),
        crossed as (select 1 from a cross join b),
        fully as (select 1 from a full outer join b using (id)),
        rightly as (select 1 from a right join b using (id)),
        branch as (select id is distinct from 1 from a union all select true from a left join twice using (id)),
        aliased as (select 1 from a join lateral (select a.id as n) l on true),
        filtered as (select 1 from a join b using (id) where false)
        select 1
        """,
    )
    assert {name for name, mark in found.items() if mark} == {"hidden", "crossed", "branch"}


def test_nested_shadowed_and_recursive_ctes(nb):
    sql = """
        with recursive up(n) as (select 1 union all select n + 1 from up join (select 1) on n < 4),
        x as (select 'outer' v),
        wrap as (with x as (select 'inner' v from up), y as (from x limit 2) from y),
        other as materialized (with y as (from x) from y),
        "Odd Name" as (from wrap)
        select 1
    """
    nb.query(sql, "model m --preview")
    found = nb("%dbt ctes m")
    assert dict(zip(found.name, found.rows, strict=True)) == {
        "up": 4,
        "x": 1,
        "wrap.x": 4,
        "wrap.y": 2,
        "wrap": 2,
        "other.y": 1,
        "other": 1,
        "Odd Name": 2,
    }
    assert not found.mark.any()
    assert nb.rows(sql, "--cte x") == nb.rows(sql, "--cte other.y") == [("outer",)]
    assert nb.rows(sql, "--cte wrap.y") == nb.rows(sql, "--cte 'odd name'") == [("inner",)] * 2
    assert "Write wrap.y or other.y" in nb.fails(f"%%dbt --cte y\n{sql}")


def test_a_cte_that_shadows_a_table_still_reads_it(nb):
    nb.query("create table t as select 1 n")
    sql = "with first as (from t), t as (select n + 1 n from t), last as (from t) select 0"
    assert [nb.value(sql, f"--cte {name}") for name in ("first", "t", "last")] == [1, 2, 2]


@pytest.mark.core
def test_cte_sends_the_users_own_text_and_nothing_after_it(project):
    nb = project({"models/base.sql": "{{ config(materialized='ephemeral') }} with i as (select 2 n) from i"})
    sql = """
        create table written as
        with a as (SELECT   n::text || ') -- with' AS v /* kept */ from {{ ref('base') }} -- end
        ), broken as (select oops from)
        select * from broken;
    """
    assert nb.value(sql, "--cte a -o kept") == "2) -- with"
    assert (
        "SELECT   n::text || ') -- with' AS v /* kept */"
        in nb.session.workspace.project.connection.gate.last.sql
    )
    assert nb.session.results["kept"].data == [("2) -- with",)]
    assert nb.rows("show tables") == []


def test_errors_name_the_cte_and_keep_the_line(nb):
    sql = "with a as (\nselect 1\n),\nb as (\nselect oops\n)\nselect * from b"
    assert "cell, line 6" in nb.fails(f"%%dbt --cte b\n{sql}")
    assert "It has a, b." in nb.fails(f"%%dbt --cte zzz\n{sql}")
    assert "no CTEs" in nb.fails("%%dbt --cte a\nselect now()::timestamp with time zone")
    nb.fails(f"%%dbt model m --preview\n{sql}")
    assert "This is in the CTE b. Before it, a has 1 row." in nb.fails("%dbt ctes m")
    assert "Did you mean" not in nb.fails("%dbt ctes absent")


def test_a_model_with_no_ctes_and_one_whose_parent_is_not_built(project):
    nb = project({"models/a.sql": "select 1 n", "models/b.sql": "with x as (from {{ ref('a') }}) from x"})
    assert nb("%dbt ctes a").empty
    assert "final select" in nb.text
    assert "Not built yet: a" in nb.fails("%dbt ctes b")


def test_postgres_ctes_that_write_are_never_run(on_postgres):
    nb = on_postgres()
    nb.query("create table t as select 1 n")
    sql = """
        with recursive gone as (delete from t returning n), early as (select * from walk),
        walk(n) as (select 1 union all select n from walk) cycle n set looped using path, last as (select 5)
        select 1
    """
    assert len(nb.rows(sql, "--cte early")) == 2
    assert nb.value(sql, "--cte last") == 5
    assert "writes to a table" in nb.fails(f"%%dbt --cte gone\n{sql}")
    assert nb.value("select count(*) from t") == 1

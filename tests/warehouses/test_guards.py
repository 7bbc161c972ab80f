"""A guarded target and read-only work take no write, whoever sends it."""

import pytest

from dbtmagic.warehouses.guarding import is_guarded
from tests.harness import DUCKDB_FILE, write_files

LOCAL = pytest.mark.on("duckdb", "postgres")
PURGE = "{% macro purge() %}{% do run_query('delete from ' ~ target.schema ~ '.t') %}{% endmacro %}"


@pytest.fixture
def prod(project, target):
    """A notebook on `eu-prod`, which is `dev` by another name, and has a table `t` of one row."""
    nb = project({"macros/purge.sql": PURGE}, targets={"dev": target, "eu-prod": target})
    nb.query(
        "{% set s = target.schema %}{% set t = s ~ '.t' %}"
        "{% do adapter.create_schema(api.Relation.create(database=target.get('database'), schema=s)) %}"
        "create table {{ t }} (n integer); insert into {{ t }} values (1)"
    )
    nb("%dbt use --target eu-prod")
    return nb


def test_a_target_is_guarded_by_a_word_of_its_name():
    guarded = ["prod", "Production", "eu-prod", "PG_PRD", "live", "live2", "euProd", "EUProd", "finance_eu"]
    assert [name for name in guarded if not is_guarded(name, ["Finance_*"])] == []
    assert [name for name in ("dev", "nonprod", "delivery", "lively", "sprd") if is_guarded(name, [])] == []


@pytest.mark.on("duckdb", "postgres", "default", "snowflake", "spark")
def test_no_cell_macro_or_command_writes_to_a_guarded_target(prod):
    for cell in (
        "%%dbt\n/* select */ insert into {{ t }} values (2)",
        "%%dbt --autocommit\nselect 1; drop table {{ t }}",
        "%%dbt\nwith d as (delete from {{ t }} returning n) select * from d",
        "%%dbt\ncreate table {{ s }}.u as select 1 as n",
        "%%dbt compile\n{{ purge() }}",
        "%%dbt\n{% do run_query('select 1; truncate table ' ~ t) %}",
        "%%dbt\n{% do adapter.drop_relation(api.Relation.create(target.get('database'), s, 't', 'table')) %}",
        "%%dbt test sly\n{{ purge() }} select 1 where false",
        "%dbt run-operation purge",
        "%dbt compile --inline '{{ purge() }}'",
        "%dbt show --inline-direct 'delete from t'",
        "import dbtmagic; dbtmagic.current().macros.purge()",
    ):
        assert "--target eu-prod --allow-writes" in prod.fails(cell), cell
    assert prod.value("select n from {{ t }}") == 1
    prod("%dbt use --allow-writes")
    prod.query("insert into {{ t }} values (2)")
    assert prod.value("select count(*) from {{ t }}") == 2


@LOCAL
def test_hooks_and_hidden_writes_are_stopped_too(prod, kind):
    prod("%dbt use --target dev")
    prod.query("create sequence q; prepare wipe as delete from t; create view v as select nextval('q')")
    hidden = [
        "select nextval('q')",
        "execute wipe",
        "explain analyze delete from t",
        "begin; execute wipe; commit",
    ]
    hidden += ["select * from v"]
    hidden += ["create temp table x as select nextval('q')"] * (kind == "duckdb")
    if kind == "postgres":
        prod.query("create function wipe() returns int language sql as 'delete from t returning n'")
        hidden += ["select wipe()", "select 1; select wipe()", "create temp table x as select wipe()"]
        hidden += ["do $$ begin delete from t; end $$", "set transaction read write; select wipe()"]
        hidden += ["select * into u from t", "explain delete from t; create temp table x as select wipe()"]
        hidden += ["create temp table x as select 1 as n; alter table x alter n type int using wipe()"]
        hidden += ["create temp table x as select setval('q', 777)"]
    prod("%dbt use --target eu-prod")
    for sql in hidden:
        assert "--allow-writes" in prod.fails(f"%%dbt\n{sql}"), sql
    if kind == "postgres":
        assert "--allow-writes" in prod.fails("%%dbt test sly\nselect wipe()")
        prod("%dbt forget sly")
    settings = (prod.root / "dbt_project.yml").read_text()
    write_files(prod.root, {"tests/fine.sql": "select * from t where n > 1"})
    for hook, is_refused in (("select 1", False), ("delete from t", True)):
        write_files(prod.root, {"dbt_project.yml": f"{settings}on-run-start: {hook}"})
        assert "--allow-writes" in prod.fails("%dbt test") if is_refused else len(prod("%dbt test"))
    assert prod.rows("select n from t") == [(1,)]
    prod("%dbt use --target dev")
    assert prod.value("select nextval('q')") == 1


@pytest.mark.on("duckdb", "postgres", "snowflake")
def test_temporary_objects_and_frames_are_no_writes(prod, kind):
    prod("import pandas; df = pandas.DataFrame({'n': [10]})")
    prod.query(
        "select 1; create temporary table mine as select n from {{ t }}; insert into mine select * from {{ df }}"
    )
    prod.query(
        "begin; update mine set n = n + 1; commit; alter table mine add column m integer; comment on table mine is 'a'"
    )
    assert prod.value("select sum(n) from mine") == 13
    prod.query("drop table mine")
    if kind != "snowflake":
        prod.query("drop table if exists mine; create temp table t (n int); delete from t; drop table t")
        assert "--allow-writes" in prod.fails("%%dbt\ncreate temp table t (n int); rollback; drop table t")
    assert "--allow-writes" in prod.fails("%%dbt\ndelete from t")
    assert prod.value("select n from {{ t }}") == 1


def test_consent_holds_for_one_target_of_one_profile(project):
    nb = project(targets={name: dict(DUCKDB_FILE) for name in ("prod", "dev", "finance")})
    profiles = (nb.root / "profiles.yml").read_text()
    write_files(
        nb.root,
        {"profiles.yml": profiles + profiles.replace("shop:", "other:"), "models/m.sql": "select 1 as n"},
    )
    write = "%%dbt\ncreate or replace table t (n int)"
    nb("%dbt use --allow-writes")
    nb(write)
    assert "--allow-writes" in nb.fails("%dbt run --profile other")
    nb("%dbt use --profile other")
    assert "--allow-writes" in nb.fails(write)
    nb("%dbt run --target dev")
    nb("%dbt use --target finance")
    nb(write)
    nb("%config DbtMagics.guarded_targets = ['finance']")
    assert "--target finance --allow-writes" in nb.fails(write)


@LOCAL
def test_previews_and_comparisons_write_nothing_on_any_target(prod, kind):
    prod("%dbt use --target dev")
    prod.query("create sequence q")
    prod("%%dbt model m\nselect 1 as n")
    sly = ["{{ purge() }} with a as (select 1 as n) select * from a"]
    sly += ["{{ config(sql_header='delete from t;') }} select 1 as n", "select nextval('q') as n"]
    for body in sly:
        assert "A preview changes nothing" in prod.fails(f"%%dbt model m --preview\n{body}")
        assert "A diff changes nothing" in prod.fails("%dbt diff m")
    prod.fails(f"%%dbt model m --preview\n{sly[0]}")
    assert "changes nothing" in prod.fails("%dbt ctes m")
    prod("%dbt lineage --column m.n")
    assert "changes nothing" in prod.text
    prod.fails(f"%%dbt model e --preview\n{{{{ config(materialized='ephemeral') }}}}{sly[0]}")
    assert "A profile changes nothing" in prod.fails("%dbt profile e")
    assert prod.rows("select n, nextval('q') from t") == [(1, 1)]

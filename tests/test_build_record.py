"""Results say when they read a table older than its code, and no cell replaces a table that is not dbt's."""

import shutil

import duckdb
import platformdirs
import pytest

from tests.harness import DUCKDB_FILE, dbt_command, write_files

pytestmark = pytest.mark.core
TABLE = "{{ config(materialized='table') }}\n"
FILES = {
    "seeds/raw.csv": "n\n1\n2\n",
    "macros/rate.sql": "{% macro rate() %}{{ base() }}{% endmacro %}{% macro base() %}{{ var('rate') }}{% endmacro %}",
    "models/inlined.sql": "{{ config(materialized='ephemeral') }} select n from {{ ref('raw') }}",
    "models/orders.sql": TABLE + "select n * {{ rate() }} as n from {{ ref('inlined') }}",
    "models/seen.sql": "select * from {{ ref('orders') }}",
    "models/totals.sql": TABLE + "select sum(n) as n from {{ ref('seen') }}",
    "models/apart.sql": TABLE + "select 1 as n",
}
TOTALS = "%%dbt\nselect n from {{ ref('totals') }}"


@pytest.fixture
def shop(project):
    return project(FILES, vars={"rate": 10})


def warning(nb, cell=TOTALS):
    nb(cell)
    return next((line for line in nb.printed.splitlines() if "out of date" in line), "")


def rebuild(nb, said):
    nb(said.partition("Rebuild with: ")[2])


def test_a_forgotten_experiment_is_marked_until_it_is_rebuilt(shop):
    shop("%dbt build")
    shop(f"%%dbt model orders\n{TABLE}select 500 as n")
    assert warning(shop).endswith(
        "the definition of an ancestor has changed. Rebuild with: %dbt run -s totals"
    )
    shop("%dbt run -s totals")
    assert not warning(shop)
    shop("%dbt forget orders")
    said = warning(shop)
    assert said == (
        "totals is out of date: the definition of orders has changed. Rebuild with: %dbt run -s orders seen totals"
    )
    assert "orders, seen, totals are out of date" in shop.session.status()["out of date"]
    rebuild(shop, said)
    assert not warning(shop)
    assert shop.value("from totals") == 30


def test_whatever_reads_a_shadowed_table_says_so(shop):
    shop("%dbt build")
    assert not warning(shop, f"%%dbt model orders --preview\n{TABLE}select 500 as n")
    for cell in (
        "%dbt profile orders",
        "%%dbt -q\nselect * from apart, main.ORDERS",
        "%%dbt\nselect {{ run_query('select max(n) from ' ~ ref('orders'))[0][0] }}",
        "%%dbt test few\nselect * from {{ ref('orders') }} where n > 100",
        "%dbt show --inline \"from {{ ref('orders') }}\"",
        "import dbtmagic; dbtmagic.current().query('from orders, seen')",
    ):
        assert warning(shop, cell).startswith("orders"), cell
    assert not warning(shop, "%dbt diff orders")
    assert warning(shop, "%dbt ctes totals").startswith("seen is out of date: the definition of orders")
    for sql in (
        "select 'from orders' as orders from apart -- from orders",
        "with orders as (select 1) from orders",
    ):
        assert not warning(shop, f"%%dbt\n{sql}")


def test_any_part_of_a_definition_counts_and_nothing_else_does(shop):
    shop("%dbt build")
    settings = (shop.root / "dbt_project.yml").read_text()
    for harmless in (
        {"models/orders.sql": FILES["models/orders.sql"].replace("\n", "\r\n") + "\n"},
        {"models/apart.sql": "select 2 as n", "macros/other.sql": "{% macro sum() %}{% endmacro %}"},
        {"models/about.yml": "models: [{name: orders, description: Sales, config: {tags: [daily]}}]"},
    ):
        write_files(shop.root, harmless)
        assert not warning(shop), harmless
    for change in (
        {"seeds/raw.csv": "n\n1\n3\n"},
        {"models/inlined.sql": FILES["models/inlined.sql"] + " where n > 1"},
        {"macros/rate.sql": FILES["macros/rate.sql"].replace("'rate')", "'rate') + 1")},
        {"dbt_project.yml": settings.replace("10", "20")},
    ):
        write_files(shop.root, change)
        rebuild(shop, warning(shop) or pytest.fail(str(change)))
        assert not warning(shop), change
    shop("%dbt run -s orders+ --vars '{rate: 5}'")
    assert not warning(shop)


def test_what_the_dbt_command_builds_is_followed_and_kept_for_the_next_kernel(shop, open_notebook):
    root = shop.root
    dbt_command(root, "build")
    shop("%dbt use --target dev")
    assert not warning(shop)
    write_files(root, {"models/orders.sql": TABLE + "select 7 as n"})
    nb = open_notebook(root)
    assert "the definition of orders has changed" in warning(nb)
    nb("%dbt disconnect")
    dbt_command(root, "run", "-s", "orders+")
    (root / "target/run_results.json").unlink()  # As a later command would replace it.
    assert not warning(nb)


def test_a_cell_does_not_replace_a_table_that_is_not_dbts(nb, open_notebook):
    with duckdb.connect("mine.duckdb") as database:
        database.execute("create table customers as select 1 as n; create table prices as select 2 as n")
    nb("%dbt use mine.duckdb")
    model = "%%dbt model customers\nselect * from customers"
    for cell in (
        model,
        "%dbt run",
        "%dbt build --full-refresh",
        "%%dbt seed prices\nn\n9",
        "%dbt show -s prices",
    ):
        assert "--in-place" in nb.fails(cell), cell
    assert nb.rows("from customers, prices") == [(1, 2)]
    nb("%dbt reset")
    nb("%%dbt seed prices --in-place\nn\n9")
    nb("%%dbt model new\nselect 1 as n")
    nb = open_notebook()
    nb("%dbt use mine.duckdb")
    nb("%%dbt seed prices\nn\n9")
    nb("%%dbt model new\nselect 2 as n")
    nb.query("drop view new; create table new as select 3 as n")
    assert "--in-place" in nb.fails("%%dbt model new\nselect 2 as n")


def test_with_no_record_the_projects_relations_need_no_consent_and_nothing_is_guessed(shop, open_notebook):
    root = shop.root
    shop("%dbt build")
    shop("%%dbt model extra\nselect 1 as n")
    shop.query("create table theirs as select 1 as n")
    shutil.rmtree(platformdirs.user_cache_path("dbtmagic") / "builds")
    nb = open_notebook(root)
    nb(f"%%dbt model orders --preview\n{TABLE}select 500 as n")
    assert not warning(nb)
    nb(f"%%dbt model orders\n{TABLE}select 500 as n")
    assert "--in-place" in nb.fails("%%dbt model extra\nselect 1 as n")
    assert "--in-place" in nb.fails("%%dbt model apart\n{{ config(alias='theirs') }} select 2 as n")
    nb("%dbt forget apart")
    nb("%%dbt yaml renamed\nmodels: [{name: apart, config: {alias: theirs}}]")
    assert "--in-place" in nb.fails("%dbt run -s apart")
    assert nb.value("from theirs") == 1


def test_a_dbt_command_that_fails_or_builds_elsewhere_rebuilds_nothing_here(project):
    targets = {"dev": DUCKDB_FILE, "ci": DUCKDB_FILE | {"path": "ci.duckdb"}}
    nb = project({"models/totals.sql": TABLE + "select 1 as n"}, targets=targets)
    nb(f"%%dbt model totals\n{TABLE}select 666 as n")
    nb("%dbt forget totals")
    dbt_command(nb.root, "run", "--target", "ci")
    (nb.root / "target/run_results.json").unlink()
    assert warning(nb)
    write_files(nb.root, {"models/totals.sql": TABLE + "select nowhere"})
    nb("%dbt disconnect")
    dbt_command(nb.root, "run", check=False)
    assert warning(nb)


def test_a_build_that_keeps_or_leaves_out_rows_is_no_all_clear(shop):
    log = "{{ config(materialized='incremental') }} select 1 as n {{ 'where false' if is_incremental() }}"
    write_files(shop.root, {"models/log.sql": log})
    shop("%dbt build")
    write_files(shop.root, {"models/log.sql": log.replace("1", "2"), "seeds/raw.csv": "n,m\n1,2\n"})
    said = warning(shop, "%%dbt\nfrom log")
    assert said.endswith("change only with --full-refresh. Rebuild with: %dbt run -s log")
    rebuild(shop, said)
    assert "earlier rows may still come from a former definition: log" in shop.printed
    rebuild(shop, warning(shop))
    shop("%dbt run -s totals --empty")
    assert "the last build of totals had --empty" in warning(shop)


def test_only_what_took_effect_decides_whose_a_table_is(shop, open_notebook):
    root, cell = shop.root, f"%%dbt model mine\n{TABLE}select 1 as n"

    def another_program_runs(sql):
        shop("%dbt disconnect")
        with duckdb.connect(root / "shop.duckdb") as database:
            database.execute(sql)

    shop(cell)
    shop.query(
        "create or replace table mine as select 2; rollback; create table if not exists mine as select 2"
    )
    shop.fails("%%dbt\ncreate table mine as select 2")
    shop(cell)
    shop.fails("%%dbt model late\nselect nowhere")
    another_program_runs("create table late as select 'precious' as v")
    assert "--in-place" in shop.fails("%%dbt model late\nselect 1 as n")
    shop("%dbt save late")
    assert "--in-place" in shop.fails("%%dbt model late\nselect 1 as n")
    another_program_runs("create or replace table mine as select 'precious' as v")
    assert "--in-place" in shop.fails(cell)
    nb = open_notebook(root)
    assert "--in-place" in nb.fails(cell)
    assert nb.rows("from mine, late") == [("precious", "precious")]


def test_a_source_that_is_a_seeds_table_is_as_old_as_that_seed(project):
    sources = "sources: [{name: shop, schema: main, tables: [{name: raw}]}]"
    totals = TABLE + "select sum(n) as n from {{ source('shop', 'raw') }}"
    nb = project({"seeds/raw.csv": "n\n1\n", "models/sources.yml": sources, "models/totals.sql": totals})
    nb("%%dbt seed raw\nn\n666")
    nb("%dbt run")
    nb("%dbt forget raw")
    for _ in range(2):
        rebuild(nb, warning(nb))
    assert not warning(nb)
    assert nb.value("from totals") == 1


def test_macros_that_a_model_cannot_reach_outdate_nothing(project):
    macros = "{% macro one() %}{{ adapter.dispatch('one')() }}{% endmacro %}{% macro default__one() %}1{% endmacro %}"
    model = TABLE + "select {{ one() }} as n, {{ dbt.concat(['1', '2']) }} as m"
    nb = project({"macros/one.sql": macros, "models/totals.sql": model})
    nb("%dbt run")
    for name in ("postgres__one", "concat"):
        nb.query(f"{{% macro {name}() %}}2{{% endmacro %}}")
    nb(nb.session.edit("materialization_table_duckdb"))
    assert not warning(nb)
    nb.query("{% macro duckdb__one() %}2{% endmacro %}")
    assert warning(nb)


def test_no_shadow_or_stored_failure_replaces_what_a_query_made(shop):
    shop.query("create table apart as select 'precious' as v; create table kept as from apart")
    assert "--in-place" in shop.fails(f"%%dbt model apart\n{TABLE}select 2 as n")
    stores = "{{ config(store_failures=true, schema=none, alias='kept') }} select 1 as n where false"
    assert "--in-place" in shop.fails(f"%%dbt test sly\n{stores}")
    assert shop.rows("from apart, kept") == [("precious", "precious")]

"""Results say when they read a table older than its code, and no cell replaces a table that is not dbt's."""

import shutil

import duckdb
import platformdirs
import pytest

from tests.harness import dbt_command, write_files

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

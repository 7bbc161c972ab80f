"""What a name stands for in `%dbt profile` and `%dbt diff`."""

import pandas as pd
import pyarrow as pa

FILES = {
    "models/orders.sql": "select 1 as from_model",
    "models/sources.yml": "sources: [{name: raw, schema: main, tables: [{name: orders}]}]",
    "seeds/cities.csv": "from_seed\n1\n",
}


def column(nb, name):
    return nb(f"%dbt profile {name}").name[0]


def test_models_sources_seeds_results_and_frames_have_names(project):
    nb = project(FILES)
    assert "Not built yet: orders" in nb.fails("%dbt profile orders")
    nb("%dbt build")
    nb.query("select 1 as from_result", "-o kept")
    nb.query("{% set held = run_query('select 1 as from_set') %}")
    nb.variables.update(
        frame=pd.DataFrame({"from_frame": [1]}), arrow=pa.table({"from_arrow": [1]}), cities=3
    )
    names = [
        "orders",
        "shop.orders",
        "raw.orders",
        "cities",
        "kept",
        "held",
        "frame",
        "arrow",
        "table:orders",
    ]
    assert [column(nb, name).removeprefix("from_") for name in names] == [
        *["model", "model", "model", "seed"],
        *["result", "set", "frame", "arrow", "model"],
    ]
    assert nb.session.profile(nb.session.ref("orders")).name[0] == "from_model"
    assert "Did you mean 'orders'" in nb.fails("%dbt profile ordrs")
    assert "int is not a table" in nb.fails("%dbt profile py.cities")
    assert "second table" in nb.fails("%dbt diff frame")


def test_a_name_with_two_meanings_is_an_error_that_shows_how_to_choose(project):
    nb = project(FILES)
    nb("%dbt run")
    nb.query("select 1 as from_result", "-o orders")
    assert "Write model:orders or result:orders." in nb.fails("%dbt profile orders")
    nb.variables["orders"]["from_result"] = 2
    assert "Write model:orders or py.orders or result:orders." in nb.fails("%dbt diff orders orders")
    assert column(nb, "model:orders") == "from_model"
    assert nb("%dbt diff result:orders py.orders").counts.added == 1


def test_a_result_that_failed_or_was_cut_short_does_not_pass_for_whole(nb):
    nb.query("select * from range(9)", "-o few --limit 2")
    nb("%dbt profile few")
    assert "few (cut short by --limit 2)" in nb.text
    nb.fails("%%dbt -o broken\nselect oops")
    assert "failed" in nb.fails("%dbt profile broken")

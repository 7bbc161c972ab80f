import re

import pytest

pytestmark = pytest.mark.xdist_group("assist")


@pytest.mark.parametrize(
    "body", ["{{ eu¦ros('a') }}", "{{ euros(¦", "{{ euros('a', 3¦) }}", "{{ euros('a¦') }}"]
)
def test_a_macro_shows_its_signature_docs_and_source(editor, body):
    text = editor.help(f"%%dbt\nselect {body}")
    assert text.startswith("euros(cents, places=2)\nmacro in shop, macros/euros.sql\n\nCents as euros.")
    assert re.search(r"cents +column +A whole number\.", text)
    assert "round({{ cents }} / 100" in text


@pytest.mark.parametrize("body", ["{{ ref('ord¦ers') }}", "{{ r¦ef('orders') }}", "{{ ref('orders') }}¦"])
def test_a_model_shows_its_description_columns_and_relation(editor, body):
    text = editor.help(f"%%dbt\nselect * from {body}")
    assert text.startswith('orders: table model\n"shop"."main"."orders"\nmodels/marts/orders.sql')
    assert "One row an order." in text
    assert re.search(r"amount +DECIMAL\(2,1\) +In euros\.", text)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (
            "%%dbt\n{{ load_result('t¦op') }}",
            r"result 'top': 1 row × 2 columns\n\nrank +INTEGER\nlabel +VARCHAR",
        ),
        ("%%dbt\nfrom {{ bud¦get }}", r"budget: 2 rows × 2 columns\n\nmonth +int64"),
        ("%%dbt\n{{ source('raw', 'ev¦ents') }}", r"raw.events: source(?s:.*)seen_at +TIMESTAMP"),
        ("%%dbt\n{{ var('sta¦rt') }}", "var start = '2026-01-01'"),
        ("%%dbt\n{{ cut¦off }}", "cutoff = 5"),
        ("%%dbt\n{{ tools.pa¦d('a') }}", r"pad\(text\)\nmacro in tools"),
        ("%%dbt\n{{ ref(¦", r"ref\(name\)"),
        ("%%dbt\n{{ env_v¦ar('a') }}", r"env_var\(var"),
        ("%%dbt\nwith a as (select * from {{ ref('orders') }}) select amo¦unt from a", "amount .* In euros."),
        ("%%dbt mod¦el m\nselect 1", "usage: %%dbt model"),
        ("%dbt build --full-re¦fresh", r"%dbt build: (?s:.*)--full-refresh\n +\w"),
    ],
)
def test_help_describes_what_is_at_the_cursor(editor, cell, expected):
    assert re.match(expected, editor.help(cell))


def test_python_is_left_to_ipython_but_sql_is_not(editor):
    assert editor.help("le¦n([])") is None
    assert editor.help("%%dbt\nselect le¦n([])") == ""


def test_help_shows_no_secret(editor, monkeypatch):
    monkeypatch.setenv("DBT_ENV_SECRET_KEY", "hunter2-hunter2")
    editor.nb("key = 'hunter2-hunter2'")
    assert editor.help("%%dbt\n{{ ke¦y }}") == "key = '*****'"

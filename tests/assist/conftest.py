import pytest
from IPython.core.completer import provisionalcompleter

from tests.harness import Notebook, write_project

FILES = {
    "models/marts/orders.sql": """
        {{ config(materialized='table', tags=['daily']) }}
        select 1 as order_id, 7 as customer_id, 9.5 as amount, 'x' as "order", 'y' as "Ship to"
    """,
    "models/marts/customers.sql": "select 7 as customer_id, 'Ann' as full_name",
    "models/staging/stg_orders.sql": """
        {{ config(materialized='ephemeral') }}
        select * exclude (amount, "order", "Ship to"), 1 as is_new from {{ ref('orders') }}
    """,
    "models/unbuilt.sql": "select full_name, 1 as visits from {{ ref('customers') }}",
    "models/prices_v1.sql": "select 1 as old_price",
    "models/prices_v2.sql": "select 1 as new_price",
    "models/properties.yml": """
        models:
          - name: orders
            description: One row an order.
            columns: [{name: amount, description: In euros.}]
          - name: prices
            latest_version: 2
            versions: [{v: 1}, {v: 2}]
        sources:
          - name: raw
            schema: main
            tables: [{name: events}, {name: clicks}]
        macros:
          - name: euros
            description: Cents as euros.
            arguments:
              - {name: cents, type: column, description: A whole number.}
              - {name: places, type: int}
    """,
    "macros/euros.sql": "{% macro euros(cents, places=2) %}round({{ cents }} / 100, {{ places }}){% endmacro %}",
    "dbt_packages/tools/dbt_project.yml": "name: tools",
    "dbt_packages/tools/macros/pad.sql": "{% macro pad(text) %}lpad({{ text }}, 5, '0'){% endmacro %}",
}


class Editor:
    """Asks as a front end does. `¦` marks the cursor."""

    def __init__(self, notebook):
        self.nb = notebook
        self.assistant = notebook.shell.magics_manager.registry["DbtMagics"].assistant

    def complete(self, cell):
        text, offset = cell.replace("¦", ""), cell.index("¦")
        with provisionalcompleter():
            self.found = list(self.nb.shell.Completer.completions(text, offset))
        self.applied = [text[: each.start] + each.text + text[each.end :] for each in self.found]
        return [each.text for each in self.found]

    def body(self, body):
        return self.complete(f"%%dbt\n{body}")

    def help(self, cell):
        return self.assistant.help(cell.replace("¦", ""), cell.index("¦"))


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    root = write_project(
        tmp_path_factory.mktemp("shop"), FILES, vars={"start": "2026-01-01", "shop": {"size": 3}}
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        notebook = Notebook()
        notebook.root = root
        notebook("%dbt run -s orders customers")
        notebook.query("create table events (event_id int, seen_at timestamp); create table hits (n int)")
        notebook.query("{% set cutoff = 5 %} select 1 as rank, 'a' as label", "-o top")
        notebook("import pandas as pd\nbudget = pd.DataFrame({'month': [1, 2], 'planned': [3, 4]})")
        yield Editor(notebook)
        notebook.close()

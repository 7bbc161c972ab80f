import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dbtmagic.notebook.assist.completion import complete
from dbtmagic.notebook.assist.cursor import locate
from dbtmagic.notebook.assist.help import explain
from dbtmagic.notebook.extension import current_notebook
from dbtmagic.notebook.magics import verbs
from tests.harness import soak_size, write_files

pytestmark = pytest.mark.xdist_group("assist")

ORDERS = ["order_id", "customer_id", "amount", '"order"', '"Ship to"']


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("%%dbt mo¦\nselect 1", ["model"]),
        ("%%dbt --li¦\nselect 1", ["--limit"]),
        ("%%dbt model m --f¦", ["--full-refresh"]),
        ("%%dbt model m --language ¦", ["sql", "python"]),
        ("%%dbt model cus¦", ["customers"]),
        ("%%dbt --cte ¦\nwith a as (select 1), b as (select 2) select 3", ["a", "b"]),
        ("%dbt bu¦", ["build"]),
        ("%dbt docs ¦", ["generate", "serve"]),
        ("x = 1\nnodes = %dbt build --full¦", ["--full-refresh"]),
        ("%dbt use --target ¦", ["dev"]),
        ("%dbt results ¦", ["top"]),
        ("%dbt forget cu¦", ["cutoff"]),
        ("%dbt run-operation eu¦", ["euros"]),
        ("%dbt build -s customers 2+ord¦", ["2+orders", "2+stg_orders"]),
        ("%dbt build -s orders,tag:¦", ["orders,tag:daily"]),
        ("%dbt ls --exclude source:raw.e¦", ["source:raw.events"]),
        ("%dbt run -s path:models/s¦", ["path:models/staging"]),
        ("%dbt run -s ta¦", ["tag:"]),
    ],
)
def test_the_line_of_a_magic_completes(editor, cell, expected):
    assert editor.complete(cell) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("select * from {{ ref('ord¦') }}", ["orders", "stg_orders"]),
        ('select * from {{ ref("shop", "cus¦', ["customers"]),
        ("{{ source('¦", ["raw"]),
        ("{{ source('raw', '¦') }}", ["clicks", "events"]),
        ("{{ var('¦') }}", ["start", "size"]),
        ("{% set r = load_result('¦') %}", ["top"]),
        ("{{ load_result('top').ta¦ }}", ["table", "agate_table"]),
        ("{{ eur¦ }}", ["euros"]),
        ("{{ euros('a', pla¦) }}", ["places="]),
        ("{{ tools.¦ }}", ["pad"]),
        ("{{ dbt.dateadd¦ }}", ["dateadd"]),
        ("{{ run_que¦ }}", ["run_query"]),
        ("{{ adapter.get_columns_in_r¦ }}", ["get_columns_in_relation"]),
        ("{{ target.sch¦ }}", ["schema"]),
        ("{{ modules.datetime.timed¦ }}", ["timedelta"]),
        ("{{ budg¦ }}", ["budget"]),
        ("{{ py.budg¦ }}", ["budget"]),
        ("{{ cutof¦ }}", ["cutoff"]),
        ("{% for flavour in [1] %}{{ flav¦ }}{% endfor %}", ["flavour"]),
        ("{{ 1 | liter¦ }}", ["literal"]),
        ("{% if 1 %}{%- endi¦ %}", ["endif"]),
        ("{{ config(materialized='in¦') }}", ["incremental"]),
        (
            "{{ config(tags=['a'], on_schema_change¦) }}",
            ["on_schema_change=", "incremental_validate_on_schema_change"],
        ),
        ("{{ {'a': {'b': '}}'}} }} {{ ref('cus¦", ["customers"]),
    ],
)
def test_jinja_completes(editor, body, expected):
    assert editor.body(body) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("select ¦ from {{ ref('orders') }}", ORDERS),
        (
            "select c.¦ from {{ ref('orders') }} o join {{ ref('customers') }} c on",
            ["customer_id", "full_name"],
        ),
        ("select 1 from {{ source('raw', 'events') }} where se¦", ["seen_at"]),
        ("select ¦ from main.events", ["event_id", "seen_at", "events"]),
        ("select ¦ from {{ budget }}", ["month", "planned"]),
        ("select ¦ from {{ load_result('top') }}", ["rank", "label"]),
        ("{% set t = ref('customers') %} select fu¦ from {{ t }}", ["full_name"]),
        ("select ¦ from {{ ref('stg_orders') }}", ["order_id", "customer_id", "is_new"]),
        ("select ¦ from {{ ref('unbuilt') }}", ["full_name", "visits"]),
        ("select ¦ from {{ ref('prices') }}", ["new_price"]),
        ("select ¦ from {{ ref('prices', v=1) }}", ["old_price"]),
        ('select "Sh¦" from {{ ref("orders") }}', ['"Ship to"']),
        ("select amount * 2 as twice from {{ ref('orders') }} order by tw¦", ["twice"]),
        (
            "select 1 from {{ ref('orders') }}; select ¦ from {{ ref('customers') }}",
            ["customer_id", "full_name"],
        ),
        ("select 1 from {{ ref('orders') }} o where exists (select 1 from hits where o.am¦)", ["amount"]),
        ("update {{ ref('customers') }} set fu¦", ["full_name"]),
    ],
)
def test_columns_complete_from_what_the_query_reads(editor, body, expected):
    assert editor.body(body) == expected


@pytest.mark.parametrize(
    "rest",
    [
        " select b.¦ from b",
        " select 1 as x, b.¦\n 2 as y from b",
        " select sum(b.¦ from b",
        ", c as (select b.¦ from b),",
        ", c as (select 1 from b where b.¦",
        " select s.¦ from (select * from b union all select 1, 2) s",
    ],
)
def test_columns_are_followed_through_ctes_in_unfinished_sql(editor, rest):
    ctes = """
        {{ config(materialized='table') }}
        with a as (select * from {{ ref('customers') }} {% if true %} where 1 = 1 {% endif %}),
        b as (select a.* exclude (customer_id), {{ euros('1') }} as spent from a)
    """
    assert editor.body(ctes + rest) == ["full_name", "spent"]


def test_a_table_position_offers_ctes_and_refs(editor):
    editor.body("with ordinary as (select 1) select * from ord¦")
    assert [text.rpartition("from ")[2] for text in editor.applied] == [
        "ordinary",
        "{{ ref('orders') }}",
        "{{ ref('stg_orders') }}",
    ]


def test_refs_complete_in_properties_and_python_models(editor):
    assert editor.complete("%%dbt yaml x\n  to: ref('cus¦')") == ["customers"]
    assert editor.complete("%%dbt model m --language python\n    return dbt.ref('cus¦')") == ["customers"]


def test_a_model_is_not_offered_variables_that_it_cannot_see(editor):
    assert editor.complete("%%dbt model m\n{{ budg¦ }}") == ["budg"]


def test_python_is_left_to_ipython_and_kept_out_of_sql(editor):
    assert "budget" in editor.complete("budg¦")
    assert editor.body("select budg¦") == ["budg"]
    assert any(text.startswith("models") for text in editor.complete("%dbt use mod¦"))


def test_nothing_in_the_cell_is_run(editor):
    cell = "%%dbt\n{% do run_query('insert into hits values (1)') %} insert into hits values (2);"
    assert editor.complete(cell + "select hits.¦ from hits") == ["n"]
    assert "INTEGER" in editor.help(cell + "select n¦ from hits")
    assert editor.nb.value("select count(*) from hits") == 0


def test_completion_follows_files_cells_and_tables(editor):
    write_files(editor.nb.root, {"models/refunds.sql": "select 1 as id"})
    assert editor.body("{{ ref('refu¦") == ["refunds"]
    editor.nb.query("{% macro vat() %}0.2{% endmacro %} create table notes (a int)")
    assert editor.body("{{ vat¦") == ["vat"]
    assert editor.body("select notes.¦ from notes") == ["a"]
    editor.nb.query("alter table notes add column b int")
    assert editor.body("select notes.¦ from notes") == ["a", "b"]


PIECES = [
    "select ",
    "from ",
    "with a as ",
    "(",
    ")",
    ",",
    ".",
    "'",
    '"',
    ";",
    "\n",
    "*",
    " o",
    "{{",
    "}}",
    "{%",
    "%}",
]
PIECES += [
    "{#",
    "ref('orders')",
    "{{ ref('orders') }}",
    "euros(",
    " join ",
    " union ",
    "values ",
    "--",
    "=",
    "|",
]


@pytest.mark.soak
@settings(max_examples=soak_size(300, 10_000), deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=9), st.lists(st.sampled_from(PIECES), max_size=9))
def test_no_half_typed_cell_makes_completion_or_help_fail(editor, before, after):
    start = "%%dbt\n" + "".join(before)
    text, offset = start + "".join(after), len(start)
    # The assistant would answer any error with silence, so what it calls is called directly.
    with current_notebook().catalog() as catalog:
        cursor = locate(text, offset)
        found = complete(catalog, text, offset, cursor) if cursor else []
        assert all(word and "dbtmagic_" not in word for word, _ in found)
        assert "dbtmagic_" not in explain(catalog, text, offset)


def test_sql_that_cannot_be_parsed_logs_nothing(editor, caplog):
    assert editor.body("alter sequence s restart with ¦") == [""]
    assert caplog.records == []


def test_a_line_completes_python_variables_and_nothing_in_a_comment(editor):
    assert editor.complete("%dbt run --vars py.bud¦") == ["py.budget"]
    assert "--full-refresh" not in editor.complete("%dbt run # --full-r¦")


def test_a_new_verb_needs_only_its_registration_to_run_and_to_complete(editor, monkeypatch):
    monkeypatch.setitem(verbs.LINE_VERBS, "shout", None)  # So that it is removed afterwards.
    model = verbs.argument("model", metavar="MODEL", value=verbs.Value.MODEL, help="a model")
    verbs.line_verb("shout", "Shout a name.", model)(lambda notebook, options: options.model.upper())
    assert editor.nb("%dbt shout orders") == "ORDERS"
    assert editor.complete("%dbt shou¦") == ["shout"]
    assert editor.complete("%dbt shout cust¦") == ["customers"]


def test_a_fault_of_ours_in_completion_is_reported_by_the_next_cell(editor, monkeypatch):
    monkeypatch.setattr("dbtmagic.notebook.assist.completion.split_cell", lambda text: {}["lost"])
    assert editor.body("{{ ref('ord¦") == ["ord"]
    editor.nb.query("select 1")
    assert "KeyError: 'lost'" in editor.nb.printed

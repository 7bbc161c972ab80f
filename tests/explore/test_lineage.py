import json
import random

import pytest

from dbtmagic.display.folding import boxes_of

FILES = {
    "selectors.yml": "selectors: [{name: early, definition: +staged}]",
    "seeds/rates.csv": "rate\n2\n",
    "models/sources.yml": """
        sources: [{name: raw, schema: main, tables: [{name: sales}]}]
        exposures: [{name: board, type: dashboard, owner: {name: Sales}, depends_on: ["ref('totals')"]}]
        models: [{name: staged, columns: [{name: id, data_tests: [unique]}]}]
    """,
    "models/staged.sql": "select id, cents / 100 as \"Net Price\" from {{ source('raw', 'sales') }}",
    "models/passed.sql": "{{ config(materialized='ephemeral') }} select * from {{ ref('staged') }}",
    "models/totals.sql": """
        with priced as (select id, "Net Price" * rate as gross from {{ ref('passed') }}, {{ ref('rates') }})
        select id, sum(gross) as total, 1 as one from priced group by id
        union all select id, 0, 1 from {{ ref('staged') }}
    """,
}


def edges(lineage):
    return set(lineage.edges.itertuples(index=False, name=None))


@pytest.mark.core
def test_selectors_choose_the_graph_and_session_definitions_are_marked(project):
    nb = project(FILES)
    assert edges(nb("%dbt lineage")) == {
        *[("raw.sales", "staged"), ("staged", "passed"), ("staged", "totals")],
        *[("passed", "totals"), ("rates", "totals"), ("totals", "board")],
    }
    assert set(nb("%dbt lineage +passed --exclude source:*").nodes.name) == {"staged", "passed"}
    assert edges(nb("%dbt lineage --selector early")) == {("raw.sales", "staged")}
    assert list(nb("%dbt lineage passed").nodes.kind) == ["ephemeral"]
    assert "totals [view, not selected]" in nb.text
    nb.query("select 1 as id", "model staged --preview")
    nb.query("sources: [{name: more, tables: [{name: things}]}]", "yaml more")
    found = nb("%dbt lineage").nodes
    assert set(found.name[found.session]) == {"staged", "more.things"}
    assert "staged [session · view]" in nb.text
    assert "Did you mean 'totals'" in nb.fails("%dbt lineage +totls")
    assert "nonsense" in nb.fails("%dbt lineage nonsense:x")


def test_a_large_graph_folds_what_is_far_away(project):
    rng = random.Random(6)
    refs = {
        n: " ".join(f"{{{{ ref('m{rng.randrange(n)}') }}}}" for _ in range(min(n, 2))) for n in range(150)
    }
    nb = project({f"models/area_{n % 20}/m{n}.sql": f"select 1 -- {text}" for n, text in refs.items()})
    for selector in ("", "+m5+", "@m5"):
        lineage = nb(f"%dbt lineage {selector}")
        boxes, _ = boxes_of(lineage)
        assert len(boxes) <= 48 < len(lineage.nodes)
        assert sum(box.folded_nodes or 1 for box in boxes.values()) == len(lineage.nodes)
        assert ("m5 [" in nb.text) == bool(selector)
        assert "folded" in nb.text
        assert len(json.dumps(nb.bundles)) < 100_000


def test_many_neighbours_of_one_model_are_folded(project):
    children = {f"models/child_{n}.sql": "select * from {{ ref('hub') }}" for n in range(60)}
    nb = project({"models/hub.sql": "select 1", **children})
    assert list(nb("%dbt lineage hub").nodes.name) == ["hub"]
    assert "31 downstream [models, not selected] ← hub" in nb.text
    assert "60 neighbours outside the selection" in nb.text


@pytest.mark.core
def test_a_column_is_followed_to_its_sources_with_nothing_built(project):
    nb = project(FILES)
    lineage = nb("%dbt lineage --column totals.total")
    assert edges(lineage) == {
        ("raw.sales.cents", "staged.Net Price"),
        ("staged.Net Price", "passed.Net Price"),
        ("passed.Net Price", "totals.total"),
        ("rates.rate", "totals.total"),
    }
    assert "cents / 100" in nb.text
    assert not lineage.nodes.note.any()
    assert list(nb("%dbt lineage --column totals.ONE").nodes.name) == ["totals.one"]
    assert "Did you mean 'total'" in nb.fails("%dbt lineage --column totals.totl")
    assert "MODEL.COLUMN" in nb.fails("%dbt lineage --column totals")


def test_a_column_is_followed_through_a_snapshot(project):
    snapshot = """
        {% snapshot history %}
        {{ config(strategy='check', check_cols='all', unique_key='id') }} select * from {{ ref('now') }}
        {% endsnapshot %}
    """
    spans = "select coalesce(dbt_valid_to, day) as until from {{ ref('history') }}"
    now = "select 1 id, current_date as day"
    nb = project({"snapshots/history.sql": snapshot, "models/now.sql": now, "models/spans.sql": spans})
    assert edges(nb("%dbt lineage --column spans.until")) == {
        ("now.day", "history.day"),
        ("history.day", "spans.until"),
        ("history.dbt_valid_to", "spans.until"),
    }
    nb("%dbt build")
    assert nb("%dbt diff history history").key == ["dbt_scd_id"]


def test_it_says_where_a_column_cannot_be_followed(project):
    models = {
        "in_python.py": "def model(dbt, session):\n    return session.sql('select 1 n')",
        "unreadable.sql": "select n from from",
        "by_hand.sql": "select n from elsewhere.things",
        "failing.sql": "select {{ 1 / 0 if execute }} as n",
        "unsure.sql": "select n from {{ source('raw', 'a') }}, {{ source('raw', 'b') }}",
        "starred.sql": "select * from {{ source('raw', 'a') }}",
    }
    names = [name.partition(".")[0] for name in models]
    files = {f"models/{name}": text for name, text in models.items()}
    files["models/every.sql"] = " union all ".join(f"select n from {{{{ ref('{name}') }}}}" for name in names)
    files["models/sources.yml"] = "sources: [{name: raw, schema: main, tables: [{name: a}, {name: b}]}]"
    nb = project(files)
    lineage = nb("%dbt lineage --column every.n")
    notes = dict(zip(lineage.nodes.name, lineage.nodes.note, strict=True))
    for name, reason in zip(
        names,
        ["Python model", "cannot read", "not a ref or a source", "does not compile", "not known"],
        strict=False,
    ):
        assert reason in notes[f"{name}.n"]
        assert reason in nb.text
    assert ("raw.a.n", "starred.n") in edges(lineage)
    nb.query("create table a(m int); create table b(n int)")
    assert edges(nb("%dbt lineage --column unsure.n")) == {("raw.b.n", "unsure.n")}

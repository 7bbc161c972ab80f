"""A command orders its nodes on a part of the graph, and must get what dbt gets from all of it."""

import random

import networkx
import pytest
from dbt.compilation import Linker
from dbt.graph import Graph

from dbtmagic.engine.linking import GraphCompiler
from dbtmagic.engine.manifests import working_copy

pytestmark = pytest.mark.core


def test_any_selection_has_dbts_order_and_skips_what_dbt_would(project):
    chance = random.Random(1)

    def reads(count, among):
        parents = chance.sample(range(among), min(count, among))
        return "select 1 " + " ".join(f"/* {{{{ ref('m{n}') }}}} */" for n in parents)

    files = {f"models/m{n}.sql": reads(chance.randrange(3), n) for n in range(25)}
    files |= {f"tests/t{n}.sql": reads(chance.randint(1, 2), 25) for n in range(20)}
    with project(files).session.workspace.working(None) as opened:
        manifest = working_copy(opened.manifest)
        manifest.build_parent_and_child_maps()
        linker = Linker()
        linker.link_graph(manifest)
        linker.add_test_edges(manifest)
        theirs = Graph(linker.graph)
        for size in [*range(1, 45), *range(1, 45)]:
            selected = set(chance.sample(sorted(manifest.nodes), size))
            ours = GraphCompiler(opened.configuration.config).compile(manifest, add_test_edges=True)
            orders = [networkx.transitive_closure(g.get_subset_graph(selected).graph) for g in (ours, theirs)]
            assert set(orders[0].edges) == set(orders[1].edges)
            for node in selected:
                assert (
                    ours.get_dependent_nodes(node) & selected == theirs.get_dependent_nodes(node) & selected
                )


def test_a_failed_test_skips_the_models_below_it(project):
    nb = project(
        {
            "models/a.sql": "select 1 as n",
            "models/unselected.sql": "{{ config(materialized='ephemeral') }} from {{ ref('a') }}",
            "models/c.sql": "from {{ ref('unselected') }}",
            "tests/fails.sql": "from {{ ref('a') }}",
        }
    )
    assert "Skipped: c." in nb.fails("%dbt build -s a c")

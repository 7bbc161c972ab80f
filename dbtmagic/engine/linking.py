"""The graph that orders a command's nodes. dbt does the work, but only on the part that is selected."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from types import SimpleNamespace
from typing import cast

import networkx
from dbt.compilation import Compiler, Linker
from dbt.contracts.graph.manifest import Manifest
from dbt.graph.graph import Graph, UniqueId


class GraphCompiler(Compiler):
    """Links the graph without writing summaries of it, which serialise every node twice."""

    def initialize(self) -> None:
        with suppress(OSError):  # It makes the folder for artifacts, and a command runs without them.
            Compiler.initialize(self)

    def compile(
        self, manifest: Manifest, write: bool = True, add_test_edges: bool = False, **_: object
    ) -> Graph:
        self.initialize()
        linker = _Linker()
        linker.link_graph(manifest)
        return _Graph(linker.graph, manifest if add_test_edges else None)


class _Linker(Linker):
    def find_cycles(self) -> str | None:
        # Finding that there is none takes a fraction of the time of looking for one.
        return None if networkx.is_directed_acyclic_graph(self.graph) else Linker.find_cycles(self)


class _Graph(Graph):
    """The order of selected nodes depends only on their ancestors, and on the selected tests of those."""

    def __init__(self, graph: networkx.DiGraph, tested: Manifest | None) -> None:
        """`tested` is the manifest, if a model must wait for the tests of its ancestors."""
        super().__init__(graph)
        self._tested = tested
        self._relevant = Graph(graph)

    def get_subset_graph(self, selected: Iterable[UniqueId]) -> Graph:
        selected = set(selected)
        linker = Linker()
        relevant = selected | self.select_parents(selected)
        linker.graph = graph = self.graph.subgraph(relevant).copy()
        if self._tested:
            children = {node: list(graph.successors(node)) for node in graph}
            part = SimpleNamespace(nodes=self._tested.nodes, child_map=children)  # All that dbt reads of it.
            linker.add_test_edges(cast(Manifest, part))
        self._relevant = Graph(graph)
        return self._relevant.get_subset_graph(selected)

    def get_dependent_nodes(self, node: UniqueId) -> set[UniqueId]:
        """What is skipped when `node` fails. A unit test is not in the order, but runs with its model."""
        return set(Graph.get_dependent_nodes(self._relevant if node in self._relevant.graph else self, node))

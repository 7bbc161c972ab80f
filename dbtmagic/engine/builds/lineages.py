"""A node's lineage is a digest of its definition and of its parents' lineages: as defined, or as built."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache

from dbtmagic.engine.builds.fingerprints import Fingerprints, PlainNode, plain_node, seeds_by_key
from dbtmagic.engine.builds.record import IN_PART, Build, digest

Builds = Callable[[str], Build | None]
"""A relation's last build, by its key."""


class Lineages:
    """Of the nodes of one manifest, each worked out when it is first asked for."""

    def __init__(
        self, nodes: Mapping[str, object], sources: Mapping[str, object], fingerprints: Fingerprints
    ) -> None:
        seeds = cache(lambda: seeds_by_key(nodes))

        @cache
        def node(unique_id: str) -> PlainNode | None:
            found = nodes.get(unique_id) or sources.get(unique_id)
            return plain_node(found, lambda key: seeds().get(key)) if found else None

        self.node = node
        self._fingerprints = fingerprints
        self._definitions: dict[str, str] = {}
        self._as_defined: dict[str, str] = {}

    def definition(self, unique_id: str) -> str:
        if unique_id not in self._definitions:
            node = self.node(unique_id)
            self._definitions[unique_id] = self._fingerprints.of(node) if node else ""
        return self._definitions[unique_id]

    def as_defined(self, unique_id: str) -> str:
        return self.as_built(unique_id, lambda _: None, self._as_defined)

    def as_built(self, unique_id: str, builds: Builds, known: dict[str, str]) -> str:
        """A relation with no known build is taken to match its definition. Answers are kept in `known`."""
        pending, entered = [unique_id], set()
        while pending:
            if (current := pending[-1]) in known:
                pending.pop()
                continue
            node = self.node(current)
            build = builds(node.key) if node and node.key else None
            if build and build.lineage:
                known[current] = build.lineage
            elif current not in entered:
                entered.add(current)
                pending += [parent for parent in self.parents(current) if parent not in entered]
            else:
                definition = (build and build.definition) or self.definition(current)
                known[current] = digest(definition, [known.get(parent) for parent in self.parents(current)])
        return known[unique_id]

    def parents(self, unique_id: str) -> list[str]:
        return node.parents if (node := self.node(unique_id)) else []

    def after_building(
        self, unique_ids: list[str], builds: Builds, time: float, *, in_part: bool
    ) -> dict[str, Build | None]:
        """The record's new entries, once these nodes have been built in this order."""
        new: dict[str, Build | None] = {}
        known: dict[str, str] = {}
        for unique_id in unique_ids:
            if (node := self.node(unique_id)) and node.key:
                new[node.key] = view = Build(IN_PART if in_part else self.definition(unique_id), None, time)
                lineage = self.as_built(unique_id, lambda key: new.get(key) or builds(key), known)
                new[node.key] = view if node.is_view else Build(view.definition, lineage, time)
        return new

"""Keeps a project's build record, and tells from it which relations are older than their definitions."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from dbt.adapters.factory import get_adapter_package_names, get_adapter_type_names
from dbt.contracts.graph.nodes import ManifestNode

from dbtmagic.engine import graph
from dbtmagic.engine.builds import dbt_command
from dbtmagic.engine.builds.fingerprints import Fingerprints
from dbtmagic.engine.builds.lineages import Lineages
from dbtmagic.engine.builds.record import IN_PART, Build, BuildRecord, digest, key_of
from dbtmagic.engine.files import stamp_of
from dbtmagic.warehouses import sqltext
from dbtmagic.warehouses.sqltext import SqlStatement
from dbtmagic.wording import listing

if TYPE_CHECKING:
    from dbtmagic.engine.project import Project

_LAST_RUN = "dbt command"
_REFUSED = "refused"
_MADE_BY_QUERY = "made by a query"
_MOST_NAMED_IN_COMMAND = 8


def is_incremental(node: ManifestNode) -> bool:
    return bool(node.config.materialized == "incremental")


def digest_of_columns(names: Iterable[str]) -> str:
    return digest(sorted(name.lower() for name in names))


class BuildHistory:
    """For one manifest. Nothing here asks the warehouse."""

    def __init__(self, project: Project, record: BuildRecord) -> None:
        self._project, self._record = project, record
        manifest = project.manifest
        self._nodes: Mapping[str, ManifestNode] = manifest.nodes
        self._lineages: Lineages | None = None
        self._by_name: dict[str, list[ManifestNode]] = defaultdict(list)
        for node in manifest.nodes.values():
            if node.relation_name and node.is_refable:
                self._by_name[node.alias.lower()].append(node)
        self._as_built: dict[str, str] = {}
        self._version = -1
        self._last_run: object = ()
        self._run_results = str(project.configuration.own_target / "run_results.json")

    @property
    def lineages(self) -> Lineages:
        if self._lineages is None:
            manifest = self._project.manifest
            fingerprints = self._fingerprints(manifest.macros.values())
            self._lineages = Lineages(manifest.nodes, manifest.sources, fingerprints)
        return self._lineages

    def _fingerprints(self, macros: Iterable[object]) -> Fingerprints:
        """Those of `--vars` are no part of a definition, or each backfill would leave a table out of date."""
        project = self._project
        packages = project.files.packages
        root = project.configuration.config.vars.to_dict()

        @cache
        def variables(package: str) -> dict[str, object]:
            scopes = (packages[package].vars.to_dict() if package in packages else {}, root)
            layers = (layer for scope in scopes for layer in (scope, scope.get(package)))
            return {
                name: value for layer in layers if isinstance(layer, dict) for name, value in layer.items()
            }

        adapter = project.adapter_type
        return Fingerprints(
            macros, get_adapter_package_names(adapter), get_adapter_type_names(adapter), variables
        )

    def _refresh(self) -> None:
        record = self._record
        record.refresh()
        if (stamp := stamp_of(self._run_results)) != self._last_run:
            self._last_run, marker = stamp, Build(digest(stamp, self._project.target), time=0)
            key = digest(_LAST_RUN, self._run_results)
            if stamp and record.get(key) != marker:
                record.update(
                    dbt_command.read_last_run(self._project, record, self._fingerprints) | {key: marker}
                )
        if self._version != record.version:
            self._version, self._as_built = record.version, {}

    # What was built

    def last_build(self, node: ManifestNode) -> Build | None:
        """There is one if a notebook or the dbt command is known to have made the node's relation."""
        self._refresh()
        return self._record.get(key_of(node))

    def note_unknown(self, nodes: Iterable[ManifestNode]) -> None:
        """These relations are dbt's from now on, but it is not known what they hold."""
        self._record.update({key_of(node): Build() for node in nodes})

    def note_absent(self, nodes: Iterable[ManifestNode]) -> None:
        self._record.update({key_of(node): None for node in nodes})

    def note_built(self, unique_ids: list[str], *, in_part: bool) -> None:
        self._refresh()
        builds = self.lineages.after_building(unique_ids, self._record.get, time.time(), in_part=in_part)
        self._record.update(builds)

    def note_columns(self, node: ManifestNode, names: Iterable[str]) -> None:
        if build := self.last_build(node):
            self._record.update({key_of(node): replace(build, columns=digest_of_columns(names))})

    def note_written(self, statements: Iterable[SqlStatement]) -> None:
        """A table that a query cell makes is not dbt's, even if dbt once had one of that name."""
        for statement in statements:
            for name in sqltext.relations_replaced(statement):
                self._record.forget_named(name.plain_parts)
                if not self._record.get(mark := digest(_MADE_BY_QUERY, name.plain_parts[-1])):
                    self._record.update({mark: Build()})

    def may_be_of_a_query(self, node: ManifestNode) -> bool:
        """Whether a query cell has made a relation of this name, which nothing has built since."""
        return not self.last_build(node) and bool(
            self._record.get(digest(_MADE_BY_QUERY, node.alias.lower()))
        )

    def note_refused(self, node: ManifestNode) -> None:
        """The node's relation is someone else's, and stays so if the node is saved into the project."""
        self._record.update({key_of(node): None, digest(_REFUSED, key_of(node)): Build()})

    def was_refused(self, node: ManifestNode) -> bool:
        self._refresh()
        key = key_of(node)
        return not self._record.get(key) and self._record.get(digest(_REFUSED, key)) is not None

    # What is out of date

    def read_by(self, sql: str) -> list[ManifestNode]:
        """The out-of-date nodes whose relations `sql` reads."""
        suspects = self._by_name.keys() & sqltext.possible_names(sql)
        stale = self.out_of_date(node for name in suspects for node in self._by_name[name])
        if not stale:
            return []
        names = [
            name.plain_parts
            for name in sqltext.relations_read(sql, self._project.connection.warehouse.dialect)
        ]
        return [node for node in stale if any(self._means(parts, node) for parts in names)]

    def _means(self, parts: list[str], node: ManifestNode) -> bool:
        database, schema, name = ((part or "").lower() for part in (node.database, node.schema, node.alias))
        if parts == [name]:
            return len(self._by_name[name]) == 1
        return parts in ([database, schema, name], [schema, name])

    def all_out_of_date(self) -> list[ManifestNode]:
        every = (node for nodes in self._by_name.values() for node in nodes)
        self._refresh()
        return self.out_of_date(node for node in every if self._record.get(key_of(node)))

    def out_of_date(self, nodes: Iterable[ManifestNode]) -> list[ManifestNode]:
        """Those of `nodes` whose relation is older than its definition, or than an ancestor's."""
        if not (nodes := list(nodes)):
            return []
        self._refresh()
        if self._record.is_empty:
            return []
        stale = [node for node in nodes if self._differs(node.unique_id)]
        if stale and self._forget_what_the_dbt_command_rebuilt(stale):
            return self.out_of_date(stale)
        return sorted(stale, key=graph.label)

    def _differs(self, unique_id: str) -> bool:
        lineages = self.lineages
        return lineages.as_built(unique_id, self._record.get, self._as_built) != lineages.as_defined(
            unique_id
        )

    def _forget_what_the_dbt_command_rebuilt(self, stale: list[ManifestNode]) -> bool:
        """A later command may have replaced the artifacts of that run before they were read."""
        rebuilt = [
            node
            for node in self._with_stale_ancestors(stale)
            if (build := self._record.get(key_of(node))) and build.definition
            if dbt_command.may_have_rebuilt(self._project, node, build.time)
        ]
        self.note_unknown(rebuilt)
        return bool(rebuilt)

    def _with_stale_ancestors(self, stale: list[ManifestNode]) -> list[ManifestNode]:
        found = {node.unique_id for node in stale}
        pending = list(found)
        while pending:
            for parent in self.lineages.parents(pending.pop()):
                if parent not in found and self._differs(parent):
                    found.add(parent)
                    pending.append(parent)
        nodes = (self._nodes[key] for key in sorted(found) if key in self._nodes)
        return [node for node in nodes if not node.is_ephemeral_model]

    def describe(self, stale: list[ManifestNode]) -> str:
        """Names them and what changed, and gives the command that rebuilds them."""
        rebuilt = self._with_stale_ancestors(stale)
        in_part = [graph.label(node) for node in rebuilt if self._built_from(node) == IN_PART]
        edited = sorted(
            graph.label(node)
            for node in rebuilt
            if self._built_from(node) not in (None, IN_PART, self.lineages.definition(node.unique_id))
        )
        names = sorted(map(graph.label, stale))
        if edited == names:
            cause = f"{'its definition has' if len(names) == 1 else 'their definitions have'} changed"
        elif in_part and not edited:
            cause = f"the last build of {listing(in_part, 5)} had --empty or --sample"
        else:
            cause = f"the definition of {listing(edited, 5) or 'an ancestor'} has changed"
        sentences = [f"{listing(names, 50)} {'is' if len(names) == 1 else 'are'} out of date: {cause}."]
        if incremental := [graph.label(node) for node in rebuilt if is_incremental(node)]:
            sentences.append(
                f"The rows that {listing(incremental, 5)} already has change only with --full-refresh."
            )
        return " ".join([*sentences, f"Rebuild with: {self._command(names, rebuilt)}"])

    def _built_from(self, node: ManifestNode) -> str | None:
        return build.definition if (build := self._record.get(key_of(node))) else None

    def _command(self, names: list[str], rebuilt: list[ManifestNode]) -> str:
        if len(rebuilt) > _MOST_NAMED_IN_COMMAND or self._has_unknown_parent(rebuilt):
            return f"%dbt build -s {' '.join(f'+{name}' for name in names)}"
        kinds = {node.resource_type for node in rebuilt}
        selectors = " ".join(sorted(map(graph.label, rebuilt)))
        if kinds == {"model"}:
            return f"%dbt run -s {selectors}"
        # A seed whose columns have changed loads only afresh.
        is_afresh = "seed" in kinds and not any(map(is_incremental, rebuilt))
        command = f"%dbt build -s {selectors}{' --full-refresh' if is_afresh else ''}"
        # dbt does not know that a source is a seed's table, and might build what reads it first.
        seeds = sorted(self._seeds_behind_sources(rebuilt))
        return f"%dbt seed -s {' '.join(seeds)} --full-refresh" if seeds else command

    def _seeds_behind_sources(self, rebuilt: list[ManifestNode]) -> set[str]:
        parents = self.lineages.parents
        sources = {key for node in rebuilt for key in parents(node.unique_id) if key.startswith("source.")}
        return {
            graph.label(self._nodes[key])
            for source in sources
            for key in parents(source)
            if self._differs(key)
        }

    def _has_unknown_parent(self, rebuilt: list[ManifestNode]) -> bool:
        """Whether one is out of date for no reason that the record can name."""
        lineages = self.lineages
        for node in rebuilt:
            build = self._record.get(key_of(node))
            if build and build.definition == lineages.definition(node.unique_id):
                parents = lineages.parents(node.unique_id)
                keys = [parent.key for parent in map(lineages.node, parents) if parent and parent.key]
                is_unknown = any(not (last := self._record.get(key)) or not last.definition for key in keys)
                if is_unknown and not any(map(self._differs, parents)):
                    return True
        return False

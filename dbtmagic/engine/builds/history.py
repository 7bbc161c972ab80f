"""Keeps a project's build record, and tells from it which relations are older than their definitions."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from dbt.adapters.factory import get_adapter_package_names

from dbtmagic.engine import graph
from dbtmagic.engine.builds import dbt_command
from dbtmagic.engine.builds.fingerprints import Fingerprints
from dbtmagic.engine.builds.lineages import Lineages
from dbtmagic.engine.builds.record import Build, BuildRecord, digest, relation_key
from dbtmagic.engine.files import stamp_of
from dbtmagic.warehouses import sqltext
from dbtmagic.warehouses.sqltext import SqlStatement
from dbtmagic.wording import listing

if TYPE_CHECKING:
    from dbtmagic.engine.project import Project

_LAST_RUN = "dbt command"
_MOST_NAMED_IN_COMMAND = 8


def key_of(node: Any) -> str:
    return relation_key(node.database, node.schema, node.alias)


class BuildHistory:
    """For one manifest. Nothing here asks the warehouse."""

    def __init__(self, project: Project, record: BuildRecord) -> None:
        self._project, self._record = project, record
        manifest = project.manifest
        self._nodes: Mapping[str, Any] = manifest.nodes
        self._lineages: Lineages | None = None
        self._by_name: dict[str, list[Any]] = defaultdict(list)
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
            self._lineages = Lineages(
                lambda key: manifest.nodes.get(key) or manifest.sources.get(key),
                self._fingerprints(manifest.macros.values()),
            )
        return self._lineages

    def _fingerprints(self, macros: Iterable[Any]) -> Fingerprints:
        """Those of `--vars` are no part of a definition, or each backfill would leave a table out of date."""
        project = self._project
        packages = project.files.packages
        root = project.configuration.config.vars.to_dict()

        @cache
        def variables(package: str) -> dict[str, Any]:
            scopes = (packages[package].vars.to_dict() if package in packages else {}, root)
            layers = (layer for scope in scopes for layer in (scope, scope.get(package)))
            return {
                name: value for layer in layers if isinstance(layer, dict) for name, value in layer.items()
            }

        own = packages.keys() - get_adapter_package_names(project.adapter_type)
        return Fingerprints(macros, own, variables)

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

    def has_built(self, node: Any) -> bool:
        """Whether a notebook or the dbt command is known to have made the node's relation."""
        self._refresh()
        return self._record.get(key_of(node)) is not None

    def note_unknown(self, nodes: Iterable[Any]) -> None:
        """These relations are dbt's from now on, but it is not known what they hold."""
        self._record.update({key_of(node): Build() for node in nodes})

    def note_built(self, unique_ids: list[str]) -> None:
        self._refresh()
        self._record.update(self.lineages.after_building(unique_ids, self._record.get, time.time()))

    def note_written(self, statements: Iterable[SqlStatement]) -> None:
        """A table that a query cell makes is not dbt's, even if dbt once had one of that name."""
        for name in filter(None, map(sqltext.relation_made, statements)):
            self._record.forget_named(name.plain_parts)

    # What is out of date

    def read_by(self, sql: str) -> list[Any]:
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

    def _means(self, parts: list[str], node: Any) -> bool:
        database, schema, name = ((part or "").lower() for part in (node.database, node.schema, node.alias))
        if parts == [name]:
            return len(self._by_name[name]) == 1
        return parts in ([database, schema, name], [schema, name])

    def all_out_of_date(self) -> list[Any]:
        every = (node for nodes in self._by_name.values() for node in nodes)
        self._refresh()
        return self.out_of_date(node for node in every if self._record.get(key_of(node)))

    def out_of_date(self, nodes: Iterable[Any]) -> list[Any]:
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

    def _forget_what_the_dbt_command_rebuilt(self, stale: list[Any]) -> bool:
        """A later command may have replaced the artifacts of that run before they were read."""
        rebuilt = [
            node
            for node in self._with_stale_ancestors(stale)
            if (build := self._record.get(key_of(node))) and build.definition
            if dbt_command.last_run_of(self._project, node) > build.time
        ]
        self.note_unknown(rebuilt)
        return bool(rebuilt)

    def _with_stale_ancestors(self, stale: list[Any]) -> list[Any]:
        found = {node.unique_id: node for node in stale}
        pending = list(found)
        while pending:
            for parent in self.lineages.parents(pending.pop()):
                if parent not in found and parent in self._nodes and self._differs(parent):
                    found[parent] = self._nodes[parent]
                    pending.append(parent)
        return [node for node in found.values() if not node.is_ephemeral_model]

    def describe(self, stale: list[Any]) -> str:
        """Names them and what changed, and gives the command that rebuilds them."""
        rebuilt = self._with_stale_ancestors(stale)
        builds = {node.unique_id: self._record.get(key_of(node)) for node in rebuilt}
        edited = [
            graph.label(node)
            for node in rebuilt
            if (build := builds[node.unique_id]) and build.definition
            if build.definition != self.lineages.definition(node.unique_id)
        ]
        names = list(map(graph.label, stale))
        if sorted(edited) == names:
            cause = f"{'its definition has' if len(names) == 1 else 'their definitions have'} changed"
        else:
            cause = f"the definition of {listing(sorted(edited), 5) or 'an ancestor'} has changed"
        if len(rebuilt) > _MOST_NAMED_IN_COMMAND or self._has_unknown_parent(rebuilt):
            selectors, command = [f"+{name}" for name in names], "build"
        else:
            selectors = sorted(map(graph.label, rebuilt))
            command = "run" if all(node.resource_type == "model" for node in rebuilt) else "build"
        verb = "is" if len(names) == 1 else "are"
        remedy = f"%dbt {command} -s {' '.join(selectors)}"
        return f"{listing(names, 50)} {verb} out of date: {cause}. Rebuild with: {remedy}"

    def _has_unknown_parent(self, rebuilt: list[Any]) -> bool:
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

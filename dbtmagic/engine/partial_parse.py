"""Finds the changes that dbt's partial parse does not follow, after which only a full parse is right."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from dbt.contracts.files import SchemaSourceFile
from dbt.contracts.graph.manifest import Manifest
from dbt.contracts.graph.nodes import (
    GraphMemberNode,
    Macro,
    UnitTestDefinition,
)
from dbt.parser.partial import special_override_macros

_SECTIONS = ("models", "seeds", "snapshots", "analyses", "data_tests", "macros", "functions")


class PartialParseCheck:
    """Made before a partial parse changes `saved`, and asked afterwards."""

    def __init__(self, saved: Manifest, started_at: float) -> None:
        self._manifest = saved
        self._started_at = started_at
        self._yaml_files = {
            file_id: file for file_id, file in saved.files.items() if isinstance(file, SchemaSourceFile)
        }
        self._targets = _targets(saved)
        self._macro_texts = {key: macro.macro_sql for key, macro in saved.macros.items()}
        self._known = {*saved.nodes, *saved.disabled, *saved.macros}

    def lost_a_yaml_file(self) -> bool:
        """dbt takes the file of a YAML snapshot for SQL, and forgets what else that file has defined."""
        files = self._manifest.files
        return any(files.get(file_id, file) is not file for file_id, file in self._yaml_files.items())

    def left_something_stale(self) -> bool:
        manifest = self._manifest
        parsed = [
            each for each in (*_resources(manifest), *manifest.macros.values()) if self._is_parsed(each)
        ]
        added = [each for each in parsed if each.unique_id not in self._known]
        return (
            self._changes_every_node(parsed)
            or self._missed_properties(added)
            or self._missed_callers()
            or self._missed_users({macro.name for macro in added if macro.resource_type == "macro"})
        )

    def _is_parsed(self, resource: GraphMemberNode | Macro) -> bool:
        return resource.created_at >= self._started_at

    def _changes_every_node(self, parsed: list[GraphMemberNode | Macro]) -> bool:
        """dbt sees that `generate_schema_name` and its like changed, but not that a macro they call did."""
        return any(each.resource_type == "macro" and each.name in special_override_macros for each in parsed)

    def _missed_properties(self, added: list[GraphMemberNode | Macro]) -> bool:
        """YAML that was there before its model is not applied to it."""
        bare = {each.name for each in added if getattr(each, "patch_path", "") is None}
        return bool(bare) and any(not bare.isdisjoint(_described(file)) for file in self._yaml_files.values())

    def _missed_callers(self) -> bool:
        """A macro's callers are left as they were if they are disabled, or if its YAML changed with it."""
        macros = self._manifest.macros
        changed = {
            key
            for key, text in self._macro_texts.items()
            if key not in macros or macros[key].macro_sql != text
        }
        callers = changed
        while callers:
            callers = {key for key, macro in macros.items() if callers.intersection(macro.depends_on.macros)}
            callers -= changed
            changed = changed | callers
        kept = (each for each in _resources(self._manifest) if not self._is_parsed(each))
        return bool(changed) and any(changed.intersection(each.depends_on.macros) for each in kept)

    def _missed_users(self, new_macros: set[str]) -> bool:
        """A `ref`, a `source` or a generic test is not resolved again when its name comes to mean another."""
        changed = {name for name, *_ in self._targets ^ _targets(self._manifest)}
        # A macro named `duckdb__test_x` is reached by dispatching `test_x`.
        changed |= {("macro", name.split("__", 1)[-1]) for name in new_macros}
        kept = (each for each in _resources(self._manifest) if not self._is_parsed(each))
        return bool(changed) and any(not changed.isdisjoint(_names_used(each)) for each in kept)


def _resources(manifest: Manifest) -> Iterator[GraphMemberNode]:
    groups = (manifest.nodes, manifest.exposures, manifest.unit_tests, manifest.semantic_models)
    return itertools.chain(*(group.values() for group in groups), *manifest.disabled.values())


def _targets(manifest: Manifest) -> set[tuple[object, ...]]:
    """What a `ref` or `source` can reach: each name, with all that decides whether it resolves to it."""
    sources = {(("source", each.source_name, each.name), key) for key, each in manifest.sources.items()}
    return sources | {
        (
            ("ref", node.name),
            key,
            node.group,
            getattr(node, "access", None),
            getattr(node, "latest_version", None),
        )
        for key, node in manifest.nodes.items()
        if node.is_refable
    }


def _names_used(resource: GraphMemberNode) -> Iterator[tuple[str, ...]]:
    if resource.resource_type == "seed":  # It uses none, and raises if asked.
        return
    yield from (("ref", ref.name) for ref in getattr(resource, "refs", ()))
    yield from (("source", *source) for source in getattr(resource, "sources", ()))
    if test := getattr(resource, "test_metadata", None):
        yield "macro", f"test_{test.name}"
    if isinstance(resource, UnitTestDefinition):
        yield "ref", resource.model


def _described(file: SchemaSourceFile) -> Iterator[str]:
    for section in _SECTIONS:
        for entry in file.dfy.get(section) or ():
            yield entry["name"]
            for version in entry.get("versions") or ():
                yield version.get("defined_in") or f"{entry['name']}_v{version['v']}"

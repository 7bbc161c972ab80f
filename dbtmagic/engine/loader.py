"""dbt's manifest loader, fed from memory, and noting every file that fails instead of only the first."""

from __future__ import annotations

import copy
import gc
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from dbt.config.runtime import RuntimeConfig
from dbt.parser.generic_test import GenericTestParser
from dbt.parser.hooks import HookParser
from dbt.parser.macros import MacroParser
from dbt.parser.manifest import (
    ManifestLoader,
    _check_resource_uniqueness,
    _warn_for_unused_resource_config_paths,
    process_node,
)

from dbtmagic.engine.blame import failures_behind, files_named_by
from dbtmagic.engine.macro_parsing import CallResolver, MacroFiles, ParsedMacro
from dbtmagic.engine.partial_parse import PartialParseCheck
from dbtmagic.engine.reader import Reader
from dbtmagic.wording import count

PARSING = "Parsing the project"
ParserFiles = Mapping[str, list[str]]
"""File ids by the class name of their parser."""


class Loader(ManifestLoader):  # type: ignore[misc]
    root_project: Any

    def __init__(
        self,
        config: Any,
        reader: Reader,
        saved: Any,
        dbt_target: Path | None,
        on_progress: Callable[[str], None],
    ) -> None:
        """Start from `saved`, or else from the partial parse that the dbt command left in `dbt_target`."""
        self.reader = reader
        self.failures = reader.failures
        self.needs_full_parse = False
        self._saved = saved
        self._on_progress = on_progress
        self._files_parsed = 0
        self._dbt_target = dbt_target
        super().__init__(config, config.load_dependencies())

    def parse(self) -> Any:
        """The manifest, or `None` if there are `failures`, or if it `needs_full_parse`."""
        check = self.saved_manifest and PartialParseCheck(self.saved_manifest, self.started_at)
        try:
            manifest = self.load()
            if not self.skip_parsing:
                self._check(manifest)
        except Exception as error:
            self.needs_full_parse = bool(check and check.lost_a_yaml_file())
            if not self.failures and not self.needs_full_parse:
                self._blame(error)
                if not self.failures:
                    raise
            return None
        if self.partially_parsing:
            self.needs_full_parse = check.lost_a_yaml_file() or check.left_something_stale()
        return None if self.failures or self.needs_full_parse else manifest

    def start_file(self) -> None:
        self._files_parsed += 1
        # The collector is paused, but each file leaves contexts behind, which are cheapest to free at once.
        gc.collect(0)
        self._on_progress(f"{PARSING}: {count(self._files_parsed, 'file')}")

    def _check(self, manifest: Any) -> None:
        """dbt's checks of the whole project. Only a namesake can clash with a node that was just parsed."""
        relational = [node for node in manifest.nodes.values() if node.is_relational]
        new = [node for node in relational if node.created_at >= self.started_at]
        names = {name for node in new for name in (node.name, node.alias.lower())}
        namesakes = {n.unique_id: n for n in relational if n.name in names or n.alias.lower() in names}
        _check_resource_uniqueness(SimpleNamespace(nodes=namesakes), self.root_project)
        _warn_for_unused_resource_config_paths(manifest, self.root_project)

    def _blame(self, error: Exception) -> None:
        diff = self.partial_parser.file_diff if self.partial_parser else {}
        changed = [
            file_id for key in ("added", "changed", "changed_schema_files") for file_id in diff.get(key, ())
        ]
        entries = self.reader.entries
        if named := [file_id for file_id in files_named_by(error) if file_id in entries]:
            # Of two files that clash, the one just changed, or else the one that is not a package's.
            own = self.root_project.project_name
            named.sort(key=lambda file_id: (file_id not in changed, entries[file_id].package != own))
            found = {named[0]: error}
        else:
            found = {key: why for key, why in failures_behind(error, self.manifest).items() if key in entries}
        self.failures.update(found or dict.fromkeys(changed, error))

    def read_manifest_for_partial_parse(self) -> Any:
        if self._saved is not None:
            return self._saved if self.is_partial_parsable(self._saved)[0] else None
        if self._dbt_target is None:
            return None
        config, self.root_project = self.root_project, copy.copy(self.root_project)
        self.root_project.target_path = str(self._dbt_target)
        try:
            return super().read_manifest_for_partial_parse()
        finally:
            self.root_project = config

    def write_manifest_for_partial_parse(self) -> None:
        """The project's own partial parse is read, never written."""

    def parse_project(self, project: Any, parser_files: Any, parser_types: list[Any]) -> None:
        noting = [kind if kind is HookParser else _noting_failures(kind) for kind in parser_types]
        self.manifest.dbtmagic_loader = self
        try:
            super().parse_project(project, parser_files, noting)
        finally:
            del self.manifest.dbtmagic_loader
        if self.failures:
            raise next(iter(self.failures.values()))

    def load_and_parse_macros(self, project_parser_files: Mapping[str, ParserFiles]) -> None:
        macro_files = MacroFiles(self.root_project)
        parsed: list[ParsedMacro] = []
        for name, project in self.all_projects.items():
            for parser in (MacroParser(project, self.manifest), GenericTestParser(project, self.manifest)):
                for file_id in project_parser_files.get(name, {}).get(type(parser).__name__, ()):
                    with self._failing_as(file_id):
                        parsed += macro_files.parse(parser, self.manifest.files[file_id])
        macro_files.save()
        self.build_macro_resolver()
        assert self.macro_resolver is not None
        resolver = CallResolver(self.root_project, self.macro_resolver)
        for macro, calls in parsed:
            with self._failing_as(macro.file_id):
                resolver.resolve(macro, calls)

    @contextmanager
    def _failing_as(self, file_id: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.failures[file_id] = error
            raise

    def process_docs(self, config: RuntimeConfig) -> None:
        """dbt makes a Jinja context for each macro, though only those that YAML describes need one."""
        macros = self.manifest.macros
        self.manifest.macros = {key: macro for key, macro in macros.items() if macro.patch_path}
        try:
            super().process_docs(config)
        finally:
            self.manifest.macros = macros

    def process_sources(self, current_project: str) -> None:
        try:
            super().process_sources(current_project)
        except Exception:
            self._note_unresolved()
            raise

    def process_refs(self, current_project: str, dependencies: Any) -> None:
        try:
            super().process_refs(current_project, dependencies)
        except Exception:
            self._note_unresolved()
            raise

    def _note_unresolved(self) -> None:
        for node in self.manifest.nodes.values():
            if node.created_at >= self.started_at and node.file_id in self.reader.entries:
                try:
                    process_node(self.root_project, self.manifest, node)
                except Exception as error:
                    self.failures.setdefault(node.file_id, error)


@cache
def _noting_failures(parser_class: Any) -> type:
    def parse_file(parser: Any, block: Any, **options: Any) -> None:
        loader = parser.manifest.dbtmagic_loader
        loader.start_file()
        try:
            parser_class.parse_file(parser, block, **options)
        except Exception as error:
            loader.failures[block.file.file_id] = error

    # dbt finds a parser's files by its class name.
    return type(parser_class.__name__, (parser_class,), {"parse_file": parse_file})

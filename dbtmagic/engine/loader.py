"""dbt's manifest loader, fed from memory, and noting every file that fails instead of only the first."""

from __future__ import annotations

import copy
import gc
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from dbt.config.project import Project
from dbt.config.runtime import RuntimeConfig
from dbt.contracts.graph.manifest import Manifest
from dbt.parser.generic_test import GenericTestParser
from dbt.parser.hooks import HookParser
from dbt.parser.macros import MacroParser
from dbt.parser.manifest import (
    ManifestLoader,
    _check_resource_uniqueness,
    _warn_for_unused_resource_config_paths,
    process_node,
)
from dbt.parser.search import FileBlock
from dbt_common.exceptions import DbtBaseException

from dbtmagic.engine.blame import failures_behind, files_named_by
from dbtmagic.engine.macro_parsing import CallResolver, MacroFiles, ParsedMacro
from dbtmagic.engine.manifests import assemble
from dbtmagic.engine.partial_parse import PartialParseCheck
from dbtmagic.engine.reader import Reader
from dbtmagic.wording import count

PARSING = "Parsing the project"
ParserFiles = Mapping[str, list[str]]
"""File ids by the class name of their parser."""
_loader: ContextVar[Loader] = ContextVar("loader")


class Loader(ManifestLoader):
    """One attempt to parse a project. `failures` holds the error of each file that dbt cannot parse."""

    def __init__(
        self,
        config: RuntimeConfig,
        reader: Reader,
        saved: Manifest | None,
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

    def parse(self) -> Manifest | None:
        """The manifest, or `None` if there are `failures`, or if it `needs_full_parse`."""
        check = PartialParseCheck(self.saved_manifest, self.started_at) if self.saved_manifest else None
        try:
            manifest = self.load()
            if not self.skip_parsing:
                self._check(manifest)
        except Exception as error:  # dbt meets a malformed file with any kind of error.
            self.needs_full_parse = bool(check and check.lost_a_yaml_file())
            if not self.failures and not self.needs_full_parse:
                self._blame(error)
                if not self.failures:
                    raise
            return None
        if check and self.partially_parsing:
            self.needs_full_parse = check.lost_a_yaml_file() or check.left_something_stale()
        return None if self.failures or self.needs_full_parse else manifest

    @contextmanager
    def parsing_file(self, file_id: str) -> Iterator[None]:
        """Note the file's failure and go on, so that one attempt finds all broken files."""
        self._files_parsed += 1
        # The collector is paused, but each file leaves contexts behind, which are cheapest to free at once.
        gc.collect(0)
        self._on_progress(f"{PARSING}: {count(self._files_parsed, 'file')}")
        try:
            yield
        except Exception as error:  # dbt meets a malformed file with any kind of error.
            self.failures[file_id] = error

    def _check(self, manifest: Manifest) -> None:
        """dbt's checks of the whole project. A node just parsed can clash only with one of the same name."""
        relational = [node for node in manifest.nodes.values() if node.is_relational]
        new = [node for node in relational if node.created_at >= self.started_at]
        names = {name for node in new for name in (node.name, node.alias.lower())}
        same_name = {n.unique_id: n for n in relational if n.name in names or n.alias.lower() in names}
        _check_resource_uniqueness(assemble({"nodes": same_name}), self.root_project)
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

    def read_manifest_for_partial_parse(self) -> Manifest | None:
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

    def parse_project(
        self, project: RuntimeConfig, parser_files: ParserFiles, parser_types: Sequence[type]
    ) -> None:
        noting = [kind if kind is HookParser else _noting_failures(kind) for kind in parser_types]
        token = _loader.set(self)
        try:
            super().parse_project(project, parser_files, noting)
        finally:
            _loader.reset(token)
        if self.failures:
            raise next(iter(self.failures.values()))

    def load_and_parse_macros(self, project_parser_files: Mapping[str, ParserFiles]) -> None:
        macro_files = MacroFiles(self.root_project)
        parsed: list[ParsedMacro] = []
        for name, project in self.all_projects.items():
            for parser in (MacroParser(project, self.manifest), GenericTestParser(project, self.manifest)):
                for file_id in project_parser_files.get(name, {}).get(type(parser).__name__, ()):
                    with self._failing_as(file_id):
                        parsed += macro_files.parse(
                            parser, self.manifest.files[file_id], is_on_disk=self.reader.is_on_disk(file_id)
                        )
        macro_files.save()
        self.build_macro_resolver()  # type: ignore[no-untyped-call]
        assert self.macro_resolver is not None
        resolver = CallResolver(self.root_project, self.macro_resolver)
        for macro, calls in parsed:
            with self._failing_as(macro.file_id):
                resolver.resolve(macro, calls)

    @contextmanager
    def _failing_as(self, file_id: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Any kind, as above.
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
        except DbtBaseException:
            self._note_unresolved()
            raise

    def process_refs(self, current_project: str, dependencies: Mapping[str, Project] | None) -> None:
        try:
            super().process_refs(current_project, dependencies)
        except DbtBaseException:
            self._note_unresolved()
            raise

    def _note_unresolved(self) -> None:
        """dbt stops at the first `ref` or `source` that does not resolve. This finds the others."""
        for node in self.manifest.nodes.values():
            if node.created_at >= self.started_at and node.file_id in self.reader.entries:
                try:
                    process_node(self.root_project, self.manifest, node)
                except DbtBaseException as error:
                    self.failures.setdefault(node.file_id, error)


@cache
def _noting_failures(parser_class: type) -> type:
    def parse_file(parser: object, block: FileBlock, **options: object) -> None:
        with _loader.get().parsing_file(block.file.file_id):
            parser_class.parse_file(parser, block, **options)  # type: ignore[attr-defined]

    # dbt finds a parser's files by its class name.
    return type(parser_class.__name__, (parser_class,), {"parse_file": parse_file})

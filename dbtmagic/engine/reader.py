"""Gives dbt's parser the project's files, with the session's definitions laid over them."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

from dbt.artifacts.resources.base import FileHash
from dbt.contracts.files import (
    AnySourceFile,
    FilePath,
    FixtureSourceFile,
    ParseFileType,
    SchemaSourceFile,
    SourceFile,
)
from dbt.parser import read_files
from dbt.parser.read_files import load_seed_source_file, validate_yaml
from dbt.parser.schemas import yaml_from_file

from dbtmagic.engine.files import Entry, ProjectFiles

Overlay = Mapping[str, str | None]
"""Texts by their path in the root project, or for a package's file by its file id. `None` hides a file."""

MACRO_KINDS = (ParseFileType.Macro, ParseFileType.GenericTest)
MACRO_NAME = re.compile(r"{%[-+]?\s*macro\s+(\w+)")
_FILE_CLASSES: dict[ParseFileType, type[AnySourceFile]] = {
    ParseFileType.Schema: SchemaSourceFile,
    ParseFileType.Fixture: FixtureSourceFile,
}
# From 1.12 on, dbt's checksums ignore spaces. `state:modified` needs ours to be the same.
_normalize = getattr(read_files, "normalize_file_contents", None)


class Reader:
    """Takes the place of dbt's `ReadFilesFromFileSystem` for one parse."""

    def __init__(self, disk: ProjectFiles, overlay: Overlay, stand_ins: Mapping[str, str | None]) -> None:
        self.files: dict[str, AnySourceFile] = {}
        # A package with no files still has its hooks parsed.
        self.project_parser_files: dict[str, dict[str, list[str]]] = {name: {} for name in disk.packages}
        self.failures: dict[str, Exception] = {}
        self.saved_files: Mapping[str, AnySourceFile] = {}
        self._disk = disk
        overlaid = {entry.file_id: entry for entry in disk.entries_for(list(overlay))}
        self.entries = {entry.file_id: entry for entry in disk.entries()} | overlaid
        self._texts = {file_id: overlay[os.path.normpath(entry.path)] for file_id, entry in overlaid.items()}
        self._texts.update((key, text) for key, text in overlay.items() if key in self.entries)
        self._texts.update(stand_ins)

    def read_files(self) -> None:
        for file_id, entry in self.entries.items():
            if self._texts.get(file_id, "") is None:
                continue
            try:
                self.files[file_id] = self._read(file_id, entry)
            except Exception as error:  # dbt meets malformed YAML with any kind of error.
                self.failures[file_id] = error
                continue
            self.project_parser_files[entry.package].setdefault(entry.parser, []).append(file_id)
        if self.failures:
            raise next(iter(self.failures.values()))
        self._reparse_users_of_new_macros()

    def is_on_disk(self, file_id: str) -> bool:
        """Whether no cell has changed the file."""
        return file_id not in self._texts

    def text(self, file_id: str) -> str:
        text = self._texts.get(file_id)
        return self._disk.text(self.entries[file_id]) if text is None else text

    def _read(self, file_id: str, entry: Entry) -> AnySourceFile:
        # No time of change: dbt would trust an equal one and skip reading the file.
        path = FilePath(entry.folder, entry.relative, 0.0, entry.root)
        if entry.kind is ParseFileType.Seed and file_id not in self._texts:
            return _read_seed(path, entry.package)
        contents = self.text(file_id).strip()
        file_class = _FILE_CLASSES.get(entry.kind, SourceFile)
        hashed = _normalize(contents) if _normalize and entry.kind is not ParseFileType.Seed else contents
        file = file_class(path, FileHash.from_contents(hashed), entry.package, entry.kind, contents)
        saved = self.saved_files.get(file_id)
        if entry.kind is ParseFileType.Seed:
            file.contents = ""
        elif _normalize and saved and self._may_differ(saved, file, entry):
            saved.checksum = FileHash.empty()
        if isinstance(file, SchemaSourceFile) and contents:
            if isinstance(saved, SchemaSourceFile) and saved.checksum == file.checksum:
                file.dfy = saved.dfy
            elif properties := yaml_from_file(source_file=file, validate=True):
                validate_yaml(entry.path, properties)
                file.dfy = properties
                if isinstance(saved, SchemaSourceFile):
                    _forget_removed_source_settings(saved, properties)
        return file

    def _may_differ(self, saved: AnySourceFile, file: AnySourceFile, entry: Entry) -> bool:
        """Spaces can matter, in a literal or in YAML. The dbt command saves a file's time, not its text."""
        if saved.contents is not None:
            return saved.contents != file.contents
        if file.file_id in self._texts:
            return True
        return bool(saved.path.modification_time != os.path.getmtime(os.path.join(entry.root, entry.path)))

    def _reparse_users_of_new_macros(self) -> None:
        """dbt's partial parse misses that a new macro changes the files that already call it by name."""
        names = set()
        for file_id, file in self.files.items():
            saved = self.saved_files.get(file_id)
            if file.parse_file_type in MACRO_KINDS and not (saved and saved.checksum == file.checksum):
                known = {unique_id.rpartition(".")[2] for unique_id in getattr(saved, "macros", ())}
                names |= set(MACRO_NAME.findall(file.contents or "")) - known
        if not names or not self.saved_files:
            return
        # A macro named `duckdb__x` is reached by dispatching `x`.
        called = re.compile(rf"\b(?:{'|'.join(name.split('__', 1)[-1] or name for name in names)})\b")
        for file_id, file in self.files.items():
            saved = self.saved_files.get(file_id)
            if saved and not isinstance(file, SchemaSourceFile) and called.search(file.contents or ""):
                saved.checksum = FileHash.empty()


def _forget_removed_source_settings(saved: SchemaSourceFile, properties: Mapping[str, Any]) -> None:
    """dbt's partial parse keeps a source's removed `schema` or `database`, which `state:modified` reads."""
    for setting, kept in (("schema", saved.unrendered_schemas), ("database", saved.unrendered_databases)):
        for source in properties.get("sources") or ():
            if not source.get(setting):
                kept.get("sources", {}).pop(str(source["name"]), None)


def _read_seed(path: FilePath, package: str) -> SourceFile:
    try:
        return load_seed_source_file(path, package)
    except UnicodeDecodeError:  # Loading the seed says so, where it does not stop the whole project.
        file = SourceFile.big_seed(path)
        file.parse_file_type, file.project_name = ParseFileType.Seed, package
        return file

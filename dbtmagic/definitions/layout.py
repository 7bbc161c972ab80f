"""Works out the files that definitions amount to. Parsing and saving both use exactly these texts."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import PurePath

from dbt_common.exceptions import DbtRuntimeError

from dbtmagic.definitions import properties
from dbtmagic.definitions.blocks import Block, find_blocks
from dbtmagic.definitions.definition import KINDS, Definition, Key
from dbtmagic.engine.files import Entry, ProjectFiles
from dbtmagic.errors import ProjectError


@dataclass
class Home:
    paths: list[str] = field(default_factory=list)
    """The files that a definition changes, its own first."""
    shadows: list[str] = field(default_factory=list)
    """What it hides of the project, in words."""


class Layout:
    def __init__(self, files: ProjectFiles, definitions: Iterable[Definition] = ()) -> None:
        self.texts: dict[str, str | None] = {}
        """By path in the project. `None` is a file that goes, because its model moved."""
        self.homes: dict[Key, Home] = {}
        self._files = files
        self._entries = cache(self._entries_by_path)
        self._stems = cache(self._paths_by_stem)
        for definition in definitions:
            home = self.homes[definition.key] = Home()
            if definition.kind == "yaml":
                self._place_properties(definition, home)
            elif KINDS[definition.kind].tag:
                self._place_block(definition, home)
            else:
                self._place_file(definition, home)

    def file_named(self, kind: str, name: str) -> Entry | None:
        """The project's own model, seed or singular test of that name."""
        return self._stems(KINDS[kind].files[0]).get(name)

    def blocks_named(self, kind: str, name: str) -> Iterator[tuple[str, Block]]:
        """The project's own blocks of that kind and name, with their paths."""
        for path, text in self._mentioning(name, *KINDS[kind].files):
            try:
                blocks = list(find_blocks(text))
            except DbtRuntimeError:  # A broken file, which the parser reports.
                continue
            yield from ((path, block) for block in blocks if block.definition.key[:2] == (kind, name))

    def _place_file(self, definition: Definition, home: Home) -> None:
        original = self.file_named(definition.kind, definition.name)
        if original and not definition.folder:
            path = os.path.splitext(_path(original))[0] + definition.suffix
        else:
            path = self._new_path(definition, original.folder if original else None)
        self._write(home, path, definition.text)
        if original:
            home.shadows.append(_path(original))
            if _path(original) != path:
                self._write(home, _path(original), None)

    def _place_block(self, definition: Definition, home: Home) -> None:
        for path, block in self.blocks_named(definition.kind, definition.name):
            if block.definition.key == definition.key:
                text = self._text(path)
                new = properties.in_line_endings_of(text, definition.text)
                self._write(home, path, text[: block.start] + new + text[block.end :])
                home.shadows.append(f"its block in {path}")
                return
        path = self._new_path(definition)
        text = self._text(path)
        gap = "" if not text else "\n" if text.endswith("\n") else "\n\n"
        self._write(home, path, text + properties.in_line_endings_of(text, f"{gap}{definition.text}\n"))

    def _place_properties(self, definition: Definition, home: Home) -> None:
        new = [
            entry for entry in properties.find_properties(definition.text) if not self._shadow(entry, home)
        ]
        path = self._new_path(definition)
        if not home.shadows and not self._text(path):
            self._write(home, path, definition.text)
            return
        for entry in new:
            self._write(home, path, properties.add_property(self._text(path), entry))

    def _shadow(self, entry: properties.Property, home: Home) -> bool:
        for path, text in self._mentioning(entry.name, "schema"):
            for original in filter(entry.is_same_as, properties.find_properties(text)):
                self._write(home, path, properties.replace_property(text, original, entry))
                home.shadows.append(f"{entry.name} in {path}")
                return True
        return False

    def _new_path(self, definition: Definition, root: str | None = None) -> str:
        kind = KINDS[definition.kind].files[0]
        root = root or self._files.folder(kind)
        if root is None:
            raise ProjectError(f"dbt_project.yml names no folder for {definition}.")
        folder = PurePath(definition.folder)
        stem = definition.name
        if definition.kind == "materialization":
            stem = f"materialization_{definition.name}_{definition.adapter}"
        inside = folder if folder.is_relative_to(root) else root / folder
        return os.path.normpath(inside / (stem + definition.suffix))

    def _write(self, home: Home, path: str, text: str | None) -> None:
        self.texts[path] = text
        if path not in home.paths:
            home.paths.append(path)

    def _text(self, path: str) -> str:
        if path in self.texts:
            return self.texts[path] or ""
        file = self._files.root / path
        # Bytes that are not UTF-8 must stop a save, never be replaced in it.
        return file.read_bytes().decode() if file.is_file() else ""

    def _mentioning(self, name: str, *kinds: str) -> Iterator[tuple[str, str]]:
        for path, entry in self._entries(kinds).items():
            try:
                text = self._text(path) if path in self.texts else self._files.text(entry)
            except (OSError, UnicodeDecodeError):  # The parser reports it.
                continue
            if name in text:
                yield path, text

    def _entries_by_path(self, kinds: tuple[str, ...]) -> dict[str, Entry]:
        return {_path(entry): entry for entry in self._files.own(*kinds)}

    def _paths_by_stem(self, kind: str) -> dict[str, Entry]:
        entries = self._files.own(kind)
        return {entry.relative.rpartition(os.sep)[2].rpartition(".")[0]: entry for entry in entries}


def _path(entry: Entry) -> str:
    return os.path.normpath(entry.path)

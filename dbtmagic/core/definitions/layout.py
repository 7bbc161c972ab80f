"""Works out the files that definitions amount to. Parsing and saving both use exactly these texts."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import PurePath

from dbtmagic.core.definitions import merging
from dbtmagic.core.definitions.blocks import Block, find_blocks
from dbtmagic.core.definitions.definition import KINDS, Definition, Key
from dbtmagic.core.definitions.file_form import in_form_of, in_line_endings_of, is_same_text
from dbtmagic.core.definitions.properties import Property, build_settings, find_properties
from dbtmagic.core.definitions.yaml_editing import Placement, write_entries
from dbtmagic.core.definitions.yaml_tree import one_line
from dbtmagic.engine.files import Entry, ProjectFiles
from dbtmagic.errors import CompilationError, ProjectError


@dataclass
class Home:
    """Where a definition goes, and what it does to the project there."""

    paths: list[str] = field(default_factory=list)
    """The files that it is written in, its own first. A package's file goes by its dbt file id."""
    changed_paths: list[str] = field(default_factory=list)
    """Those whose text it changes."""
    shadows: list[str] = field(default_factory=list)
    """What it hides of the project, or adds to, in words."""
    dropped: list[str] = field(default_factory=list)
    """What YAML entries lose by it: in an entry that it replaces, or in a list that it overrides."""
    doubled_tests: list[tuple[str, str]] = field(default_factory=list)
    """The tests that it adds beside one of the same kind, each with the name of its entry."""
    changes_block: bool = False
    """Whether it is a new Jinja block, or one that differs from the block that it shadows."""
    changed_models: set[str] = field(default_factory=set)
    """The project's models that it would build differently."""
    changed_snapshots: set[str] = field(default_factory=set)


class Layout:
    """The project's files with some definitions written into them, in memory."""

    def __init__(self, files: ProjectFiles, definitions: Iterable[Definition] = ()) -> None:
        self.texts: dict[str, str | None] = {}
        """By path, as in `Home.paths`. `None` is a file that goes, because its model moved."""
        self.homes: dict[Key, Home] = {}
        self.moved_from: dict[str, str] = {}
        """The old path of each file that moves."""
        self._files = files
        self._new_property_files: list[str] = []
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

    def file_named(self, kind: str, name: str, package: str = "") -> tuple[str, Entry] | None:
        """The model, seed or singular test of that name in the project or a package, with its path."""
        return self._stems(KINDS[kind].files[0], package).get(name)

    def blocks_named(self, kind: str, name: str, package: str = "") -> Iterator[tuple[str, Block]]:
        """The blocks of that kind and name in the project or a package, with their paths."""
        for path, text in self._mentioning(name, KINDS[kind].files, package):
            try:
                blocks = list(find_blocks(text))
            except CompilationError:  # A broken file, which the parser reports.
                continue
            yield from ((path, block) for block in blocks if block.definition.key[:2] == (kind, name))

    def properties_named(self, name: str) -> Iterator[tuple[str, Property]]:
        """The YAML entries of that name in the project and the definitions, with their paths."""
        new_files = ((path, self.text(path)) for path in self._new_property_files)
        for path, text in (*self._mentioning(name, ("schema",)), *new_files):
            yield from ((path, entry) for entry in find_properties(text) if entry.name == name)

    def text(self, path: str) -> str:
        """A root project's file, with the definitions in it."""
        if path in self.texts:
            return self.texts[path] or ""
        file = self._files.root / path
        # Bytes that are not UTF-8 must stop a save, never be replaced in it.
        return file.read_bytes().decode() if file.is_file() else ""

    def _place_file(self, definition: Definition, home: Home) -> None:
        found = self.file_named(definition.kind, definition.name, definition.package)
        if not found:
            if not definition.package:
                self._write(home, self._new_path(definition), None, definition.text)
            return
        old_path, original = found
        path = old_path
        if not definition.package:
            folder, name = os.path.split(old_path)
            if definition.folder not in ("", PurePath(original.relative).parent.as_posix()):
                folder = os.path.dirname(self._new_path(definition, original.folder))
            keeps_name = name.lower().endswith(definition.suffix)
            path = os.path.join(folder, name if keeps_name else definition.name + definition.suffix)
        try:
            old_text = self._files.text(original)
        except (OSError, UnicodeDecodeError):  # The definition mends it.
            old_text = ""
        self._write(home, path, old_text if path == old_path else None, in_form_of(old_text, definition))
        if path != old_path:
            self._write(home, old_path, old_text, None)
            self.moved_from[path] = old_path
        home.shadows.append(_in_words(old_path))
        if home.changed_paths and definition.kind == "model":
            home.changed_models.add(definition.name)

    def _place_block(self, definition: Definition, home: Home) -> None:
        for path, block in self.blocks_named(definition.kind, definition.name, definition.package):
            if block.definition.adapter != definition.adapter:
                continue
            entry = self._entries(KINDS[definition.kind].files, definition.package)[path]
            text = new_text = self._text_of(path, entry)
            if not is_same_text(definition.kind, block.definition.text, definition.text):
                new_text = text[: block.start] + in_line_endings_of(text, definition.text) + text[block.end :]
                home.changes_block = True
                if definition.kind == "snapshot":
                    home.changed_snapshots.add(definition.name)
            old_comment = block.definition.comment
            if definition.comment and not is_same_text(definition.kind, old_comment, definition.comment):
                above = text[: block.start - len(old_comment)]
                new_text = above + in_line_endings_of(text, definition.comment) + new_text[block.start :]
            self._write(home, path, text, new_text)
            home.shadows.append(f"its block in {_in_words(path)}")
            return
        if not definition.package:
            path = self._new_path(definition)
            text = self.text(path)
            gap = "" if not text else "\n" if text.endswith("\n") else "\n\n"
            addition = f"{gap}{definition.comment}{definition.text}\n"
            self._write(home, path, text, text + in_line_endings_of(text, addition))
            home.changes_block = True

    def _place_properties(self, definition: Definition, home: Home) -> None:
        own_path = self._new_path(replace(definition, suffix=".yaml"))
        if own_path not in self._entries(("schema",), ""):
            own_path = self._new_path(definition)
        placements: dict[str, list[Placement]] = {}
        spread: list[Property] = []
        for entry in find_properties(definition.text):
            originals = self._entries_added_to(entry)
            if len(originals) > 1 and entry.section == "sources":
                spread.append(entry)
                continue
            path, original = originals[0] if originals else (own_path, None)
            placement = Placement(entry.section, entry.index, original.index if original else None)
            placements.setdefault(path, []).append(placement)
            if original:
                self._note_change(home, path, original, entry.value, definition.replaces)
        if not home.shadows and not spread and not self.text(own_path):
            self._write(home, own_path, None, definition.text)
        else:
            for path, placed in placements.items():
                self._write_entries(home, path, definition.text, placed, definition.replaces)
        for entry in spread:
            self._place_spread_source(entry, home, definition.replaces)
        if own_path in self.texts and own_path not in (
            *self._entries(("schema",), ""),
            *self._new_property_files,
        ):
            self._new_property_files.append(own_path)

    def _entries_added_to(self, entry: Property) -> list[tuple[str, Property]]:
        """The entries that a cell's entry adds to. dbt lets a source's tables be spread over several."""
        same = [
            (path, each)
            for path, each in self.properties_named(entry.name)
            if each.identity == entry.identity
        ]
        if entry.section != "sources":
            return same
        sharing = [(path, each) for path, each in same if each.tables.keys() & entry.tables.keys()]
        return sharing or [(path, each) for path, each in same if path not in self._new_property_files][:1]

    def _place_spread_source(self, entry: Property, home: Home, replaces: bool) -> None:
        """Each of the source's entries takes the tables that it has, and the first also the new ones."""
        originals = self._entries_added_to(entry)
        known = {name for _, original in originals for name in original.tables}
        for path, original in originals:
            is_first = original is originals[0][1]
            names = [
                name for name in entry.tables if name in original.tables or (is_first and name not in known)
            ]
            part = entry.value | {"tables": [entry.tables[name] for name in names]}
            self._note_change(home, path, original, part, replaces)
            placed = [Placement("sources", 0, original.index)]
            self._write_entries(home, path, f"sources: [{one_line(part)}]", placed, replaces)

    def _write_entries(
        self, home: Home, path: str, cell: str, placed: list[Placement], replaces: bool
    ) -> None:
        text = self.text(path)
        self._write(home, path, text, write_entries(text, cell, tuple(placed), replaces))

    def _note_change(
        self, home: Home, path: str, old: Property, new: merging.YamlMapping, replaces: bool
    ) -> None:
        if (shadow := f"{old.name} in {path}") not in home.shadows:  # A model and its metric may share one.
            home.shadows.append(shadow)
        result = new if replaces else merging.merged_mappings(old.value, new)
        home.dropped += merging.dropped(old.value, result, f"{old.name}.")
        if not replaces:
            home.doubled_tests += [
                (old.name, test) for test in merging.doubled_tests(old.value, new, old.name)
            ]
        if path not in self._new_property_files and build_settings(result) != build_settings(old.value):
            if old.section == "models":
                home.changed_models.add(old.name)
            elif old.section == "snapshots":
                home.changed_snapshots.add(old.name)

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

    def _write(self, home: Home, path: str, before: str | None, text: str | None) -> None:
        self.texts[path] = text
        if path not in home.paths:
            home.paths.append(path)
        if text != before and path not in home.changed_paths:
            home.changed_paths.append(path)

    def _text_of(self, path: str, entry: Entry) -> str:
        return self.text(path) if path in self.texts else self._files.text(entry)

    def _mentioning(self, name: str, kinds: tuple[str, ...], package: str = "") -> Iterator[tuple[str, str]]:
        for path, entry in self._entries(kinds, package).items():
            try:
                text = self._text_of(path, entry)
            except (OSError, UnicodeDecodeError):  # The parser reports it.
                continue
            if name in text:
                yield path, text

    def _entries_by_path(self, kinds: tuple[str, ...], package: str) -> dict[str, Entry]:
        if package:
            return {e.file_id: e for e in self._files.entries() if e.package == package and e.kind in kinds}
        return {os.path.normpath(entry.path): entry for entry in self._files.own(*kinds)}

    def _paths_by_stem(self, kind: str, package: str) -> dict[str, tuple[str, Entry]]:
        return {
            entry.relative.rpartition(os.sep)[2].rpartition(".")[0]: (path, entry)
            for path, entry in self._entries((kind,), package).items()
        }


def _in_words(path: str) -> str:
    return path.replace("://", "/")

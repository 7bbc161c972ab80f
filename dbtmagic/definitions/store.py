"""The session's definitions. One that fails to parse leaves those before it in force."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from dbtmagic.definitions import properties
from dbtmagic.definitions.definition import KINDS, Definition, Key
from dbtmagic.definitions.layout import Layout
from dbtmagic.engine import nodes
from dbtmagic.engine.files import ProjectFiles
from dbtmagic.engine.project import Project
from dbtmagic.errors import CELL, DbtMagicError, Place, UsageError
from dbtmagic.wording import listing


class Definitions:
    layout: Layout

    def __init__(self) -> None:
        self.as_first_read: dict[str, bytes | None] = {}
        """What each file held when the session first took its place, to notice a later change."""
        self._definitions: dict[Key, Definition] = {}
        self._cells: dict[Key, str] = {}
        self._over_history: set[Key] = set()

    def __iter__(self) -> Iterator[Definition]:
        return iter(self._definitions.values())

    def overlay_for(self, files: ProjectFiles) -> dict[str, str | None]:
        self.layout = Layout(files, self)
        return self.layout.texts

    def named(self, name: str) -> list[Definition]:
        """The definitions that `name`, `folder/name` or `kind:name` stands for."""
        kind, _, name = name.rpartition(":")
        return [d for d in self if name in (d.name, d.full_name) and kind in ("", d.kind, KINDS[d.kind].tag)]

    def define(self, project: Project, new: list[Definition], cell: str | None) -> None:
        """Put `new` in force in place of all that `cell` defined before, and say what that changes."""
        keys = {definition.key for definition in new}
        dropped = [key for key, owner in self._cells.items() if owner == cell and key not in keys]
        if not new and not dropped:
            return
        before = self._definitions
        after = {key: definition for key, definition in before.items() if key not in dropped}
        after.update((definition.key, definition) for definition in new)
        _refuse_twice_described(new, after)
        over_history = {d.key for d in new if d.key not in before and nodes.is_incremental(project, d.name)}
        if after != before:
            self._switch(project, after, new)
        self._over_history |= over_history
        self._cells = {key: owner for key, owner in self._cells.items() if key in after and key not in keys}
        self._cells.update((key, cell) for key in keys if cell)
        if dropped:
            project.voice.note(
                f"This cell no longer defines {listing([str(before[key]) for key in dropped])}."
            )
        for definition in new:
            home = self.layout.homes[definition.key]
            self.remember_files(project.root, home.paths)
            if home.shadows:
                project.voice.note(f"The session's {definition} shadows {listing(home.shadows)}.")

    def _switch(self, project: Project, after: dict[Key, Definition], new: list[Definition]) -> None:
        before, self._definitions = self._definitions, after
        try:
            project.parse()
            for definition in new:
                self._refuse_if_broken(project, definition, is_replacement=definition.key in before)
        except BaseException:
            self._definitions = before
            project.mark_stale()
            raise

    def _refuse_if_broken(self, project: Project, definition: Definition, is_replacement: bool) -> None:
        paths = self.layout.homes[definition.key].paths
        for problem in project.problems:
            if problem.entry.package == project.name and os.path.normpath(problem.entry.path) in paths:
                error = problem.error
                point_into_cell(error, definition)
                kept = "The previous one stays in force." if is_replacement else ""
                error.hints.append(f"The {definition} was not defined. {kept}".strip())
                raise error
        if paths and not project.files.entries_for(paths):
            raise UsageError(
                f"dbt would not read the {definition}: .dbtignore or its folder excludes {paths[0]}."
            )

    def remember_files(self, root: Path, paths: list[str]) -> None:
        for path in paths:
            if path not in self.as_first_read:
                self.as_first_read[path] = content_of(root / path)

    def forget(self, project: Project, definitions: list[Definition]) -> None:
        for definition in definitions:
            del self._definitions[definition.key]
            self._cells.pop(definition.key, None)
            self._over_history.discard(definition.key)
        homes = self.layout.homes if definitions else {}
        freed = {path for d in definitions if d.key in homes for path in homes[d.key].paths}
        for path in freed - {path for d in self if d.key in homes for path in homes[d.key].paths}:
            self.as_first_read.pop(path, None)
        project.mark_stale()

    def shadows_with_history(self) -> set[str]:
        """The names of the project's incremental models and snapshots that the session shadows."""
        names = set()
        for definition in self:
            if not (shadows := self.layout.homes[definition.key].shadows):
                continue
            if definition.kind == "snapshot" or (
                definition.kind == "model" and definition.key in self._over_history
            ):
                names.add(definition.name)
            elif definition.kind == "yaml":
                entries = properties.find_properties(definition.text)
                shadowed = {shadow.partition(" in ")[0] for shadow in shadows}
                names |= {entry.name for entry in entries if entry.section == "snapshots"} & shadowed
        return names


def content_of(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() else None


def point_into_cell(error: DbtMagicError, definition: Definition) -> None:
    """Turn places in a definition into lines of the cell that holds it."""
    lines = [line.strip() for line in definition.text.split("\n")]

    def in_cell(place: Place) -> Place:
        if place.file or place.line is None or place.text not in lines:
            return place
        is_exact = lines[place.line - 1 : place.line] == [place.text]
        line = place.line if is_exact else lines.index(place.text) + 1
        return replace(place, label=CELL, line=line + definition.line - 1)

    error.places = [in_cell(place) for place in error.places]


def _refuse_twice_described(new: list[Definition], everything: dict[Key, Definition]) -> None:
    for definition in (d for d in new if d.kind == "yaml"):
        entries = properties.find_properties(definition.text)
        for other in (d for d in everything.values() if d.kind == "yaml" and d is not definition):
            mentioned = [entry for entry in entries if entry.name in other.text]
            for theirs in properties.find_properties(other.text) if mentioned else ():
                if any(theirs.is_same_as(entry) for entry in mentioned):
                    raise UsageError(
                        f"The session's {other} already has an entry for {theirs.name}, and dbt allows one.",
                        f"Change it there, or drop it with: %dbt forget yaml:{other.full_name}",
                    )

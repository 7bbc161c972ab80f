"""The session's definitions. One that fails to parse leaves those before it in force."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from dbtmagic.base.cell_run import CellRun
from dbtmagic.core.definitions import merging, properties
from dbtmagic.core.definitions.definition import Definition, Key
from dbtmagic.core.definitions.history import ProjectHistories
from dbtmagic.core.definitions.layout import Layout
from dbtmagic.engine.files import ProjectFiles
from dbtmagic.engine.histories import HistoryOwner
from dbtmagic.engine.node_types import ManifestNode
from dbtmagic.engine.project import Project
from dbtmagic.engine.reader import Overlay
from dbtmagic.errors import CELL, DbtMagicError, Place, UsageError
from dbtmagic.wording import listing

Contents = dict[str, bytes | None]
"""What files hold, by their path in the project. `None` where there is no file."""


@dataclass(eq=False)
class _Claim:
    """A definition, as one cell made it. Of the claims to one name, the latest is in force."""

    definition: Definition
    run: CellRun | None
    is_saved: bool = False
    """Then the project's file is in force, and earlier claims stay hidden as long as this one lasts."""


class Definitions:
    """All that the session's cells have defined. Iterating gives the definitions in force."""

    layout: Layout

    def __init__(self) -> None:
        self._claims: list[_Claim] = []
        self._in_force: dict[Key, Definition] = {}
        self._files_read: dict[Key, Contents] = {}
        """What a definition's files held when it took their place, to notice a later change."""
        self._files_opened: dict[Key, Contents] = {}
        """The same for what `edit` has put in a cell that has not run yet."""
        self._last_saved: list[_Claim] = []
        """Those that are in force again if the last save is undone."""
        self._histories = ProjectHistories()
        self._other_overlay: Overlay | None = None

    def __iter__(self) -> Iterator[Definition]:
        return iter(self._in_force.values())

    def overlay_for(self, files: ProjectFiles) -> Overlay:
        self.layout = Layout(files, self)
        return self.layout.texts if self._other_overlay is None else self._other_overlay

    @contextmanager
    def replaced_by(self, project: Project, overlay: Overlay) -> Iterator[None]:
        """Parse the project with these files in place of the definitions."""
        try:
            self._other_overlay = overlay
            project.parse()
            yield
        finally:
            self._other_overlay = None
            project.mark_stale()

    # Defining

    def define(self, project: Project, new: list[Definition], run: CellRun | None) -> None:
        """Put `new` in force, in place of what a `%%dbt` cell defined before, and say what that changes."""
        keys = {definition.key for definition in new}
        kept = [claim for claim in self._claims if not _is_superseded(claim, run, keys)]
        if not new and len(kept) == len(self._claims):
            return
        claims, before = self._claims, self._in_force
        if not project.overlay:  # Later this takes a parse of its own.
            self._histories.note(project)
        try:
            if self._set_claims([*kept, *(_Claim(definition, run) for definition in new)]):
                project.parse()
                for definition in new:
                    self._refuse_if_broken(project, definition, is_replacement=definition.key in before)
        except BaseException:  # After an interrupt too, the earlier definitions stay in force.
            self._set_claims(claims)
            project.mark_stale()
            raise
        self._announce_ended(project, "This cell no longer defines {}.", before, except_keys=keys)
        latest = _latest(claims)
        for definition in new:
            earlier = latest.get(definition.key)
            self._note_files_read(project.root, definition, earlier.definition if earlier else None)
            self._announce_effects(project, definition)
            if earlier and definition.kind == "yaml":
                _announce_change_of_yaml(project, definition, earlier, is_other_cell=earlier in kept)

    def _note_files_read(self, root: Path, definition: Definition, earlier: Definition | None) -> None:
        """A cell's text stems from the files as they were when it was opened, first run, or last saved."""
        key = definition.key
        opened = self._files_opened.pop(key, None)
        if opened is not None or not earlier:
            self._files_read[key] = opened or {}
        if definition.package:
            return
        paths = [] if earlier or opened else self.layout.homes[key].paths
        if definition.kind == "yaml":  # A later run may bring entries of other files.
            known = {entry.name for entry in properties.find_properties(earlier.text if earlier else "")}
            new = {entry.name for entry in properties.find_properties(definition.text)} - known
            if opened:
                new.discard(definition.name)
            paths = [*paths, *(path for name in new for path, _ in self.layout.properties_named(name))]
        for path in set(paths) - self._files_read[key].keys():
            self._files_read[key][path] = content_of(root / path)

    def _announce_effects(self, project: Project, definition: Definition) -> None:
        home = self.layout.homes[definition.key]
        if home.shadows:
            verb = "adds to" if definition.kind == "yaml" and not definition.replaces else "shadows"
            project.console.note(f"The session's {definition} {verb} {listing(home.shadows)}.")
        if home.dropped:
            project.console.note(f"That drops {', '.join(home.dropped)}.")
        for entry, test in home.doubled_tests:
            project.console.warn(
                f"There is a test {test} already, with other arguments, and both will run. "
                f"To replace it: %dbt edit yaml:{entry}"
            )

    def _set_claims(self, claims: list[_Claim]) -> bool:
        """Says whether the project must be parsed again."""
        latest = _latest(claims)
        before, self._claims = self._in_force, claims
        after = self._in_force = {key: each.definition for key, each in latest.items() if not each.is_saved}
        return before != after or _yaml_order(before) != _yaml_order(after)

    def _refuse_if_broken(self, project: Project, definition: Definition, is_replacement: bool) -> None:
        paths = self.layout.homes[definition.key].paths
        for problem in project.problems:
            entry = problem.entry
            if (os.path.normpath(entry.path) if entry.package == project.name else entry.file_id) in paths:
                error = problem.error
                point_into_cell(error, definition)
                kept = "The previous one stays in force." if is_replacement else ""
                error.hints.append(f"The {definition} was not defined. {kept}".strip())
                raise error
        if definition.package and not paths:
            raise UsageError(
                f"The package {definition.package} has no {definition.kind} {definition.name} to shadow.",
                "Define a new one in a cell without --package.",
            )
        if paths and not definition.package and not project.files.entries_for(paths):
            raise UsageError(
                f"dbt would not read the {definition}: .dbtignore or its folder excludes {paths[0]}."
            )

    # Forgetting

    def runs(self) -> set[CellRun]:
        """The cell runs that have defined something."""
        return {claim.run for claim in self._claims if claim.run}

    def end_runs(self, project: Project, runs: Collection[CellRun], wording: str) -> None:
        """Drop what these runs defined. `wording` is a sentence with a place for their names."""
        before = self._in_force
        self._drop(project, lambda claim: claim.run in runs)
        self._announce_ended(project, wording, before)

    def forget(self, project: Project, definitions: list[Definition]) -> None:
        """Drop these names, whichever cells define them."""
        keys = {definition.key for definition in definitions}
        self._drop(project, lambda claim: claim.definition.key in keys)

    def clear(self, project: Project) -> None:
        self._files_opened.clear()
        self._drop(project, lambda claim: True)

    def _drop(self, project: Project, is_dropped: Callable[[_Claim], bool]) -> None:
        if self._set_claims([claim for claim in self._claims if not is_dropped(claim)]):
            project.mark_stale()

    def _announce_ended(
        self, project: Project, wording: str, before: dict[Key, Definition], except_keys: Collection[Key] = ()
    ) -> None:
        after = self._in_force
        ended = [str(d) for key, d in before.items() if key not in except_keys and after.get(key) != d]
        back = [str(d) for key, d in after.items() if key not in except_keys and before.get(key) != d]
        sentences = [wording.format(listing(ended))] if ended else []
        if back:
            sentences.append(f"Back in force, from another cell: {listing(back)}.")
        if sentences:
            project.console.note(" ".join(sentences))

    # Saving

    def note_opened(self, root: Path, definition: Definition, paths: list[str]) -> None:
        """A cell is being made from these files, so a later change to them must stop its save."""
        if definition.key not in self._in_force:
            self._files_opened[definition.key] = {path: content_of(root / path) for path in paths}

    def files_read(self, definition: Definition) -> Contents:
        return self._files_read.get(definition.key, {})

    @contextmanager
    def only(self, project: Project, chosen: list[Definition]) -> Iterator[None]:
        """Parse the project as it would be if just `chosen` were saved."""
        everything = self._in_force
        if len(chosen) == len(everything):
            yield
            return
        self._in_force = {definition.key: definition for definition in chosen}
        try:
            project.parse()
            yield
        finally:
            self._set_claims(self._claims)
            project.mark_stale()

    def mark_saved(
        self, project: Project, saved: list[Definition], before: Contents, after: Contents
    ) -> None:
        """`before` and `after` hold the files that the save changed."""
        keys = {definition.key for definition in saved}
        latest = _latest(self._claims)
        claims = [latest[key] for key in keys]
        # A save that changes no file is undone together with the one before it.
        self._last_saved = claims if after else self._last_saved + claims
        for claim in claims:
            claim.is_saved = True
            self._files_read.setdefault(claim.definition.key, {}).update(after)
        self._follow_files(project, before, after)

    def mark_unsaved(self, project: Project, before: Contents, after: Contents) -> None:
        """A save was undone, so what the session last saved is in force again."""
        for claim in self._last_saved:
            claim.is_saved = False
        self._last_saved = []
        self._follow_files(project, before, after)

    def _follow_files(self, project: Project, before: Contents, after: Contents) -> None:
        """What the session itself writes is no change on disk."""
        for read in (*self._files_read.values(), *self._files_opened.values()):
            read.update({path: after[path] for path in after if read.get(path) == before[path]})
        self._set_claims(self._claims)
        project.mark_stale()

    # History

    def note_histories(self, project: Project) -> None:
        """Call it before a build, since it may parse the project again."""
        if self._may_change_history() and not self._histories.is_current(project):
            with self.replaced_by(project, {}):
                self._histories.note(project)
            project.parse()

    def history_at_risk(self, project: Project, node: ManifestNode) -> HistoryOwner | None:
        """The incremental model or snapshot whose table `node` would write in a way that the files do not."""
        if not self._may_change_history():
            return None
        return self._histories.at_risk(project, node, list(self), self.layout)

    def _may_change_history(self) -> bool:
        """A new model cannot, since dbt refuses two nodes with one table."""
        return any(home.shadows or home.changes_block for home in self.layout.homes.values())


def _latest(claims: list[_Claim]) -> dict[Key, _Claim]:
    """The last claim to each name, in the order of those claims."""
    latest: dict[Key, _Claim] = {}
    for claim in claims:
        latest.pop(claim.definition.key, None)
        latest[claim.definition.key] = claim
    return latest


def _is_superseded(claim: _Claim, run: CellRun | None, keys: set[Key]) -> bool:
    if run and claim.run and run.repeats(claim.run):
        # Python may define many things in turn, so what it has left out is known only when its cell ends.
        return run.is_dbt_cell or claim.definition.key in keys
    return claim.run is run and claim.definition.key in keys


def _yaml_order(definitions: Mapping[Key, Definition]) -> list[Key]:
    """Where two yaml cells set one key of an entry, the later run wins."""
    return [key for key, definition in definitions.items() if definition.kind == "yaml"]


def _announce_change_of_yaml(
    project: Project, definition: Definition, earlier: _Claim, *, is_other_cell: bool
) -> None:
    """Yaml cells add up, so neither of these outcomes goes without saying."""
    if is_other_cell and not earlier.is_saved and earlier.definition.text != definition.text:
        project.console.warn(
            f"This takes the place of another cell's {definition}. To keep both, give each its own name."
        )
    if is_other_cell or not earlier.is_saved or definition.replaces:
        return
    entries = {entry.identity: entry.value for entry in properties.find_properties(definition.text)}
    for old in properties.find_properties(earlier.definition.text):
        new = entries.get(old.identity, {})
        if left := list(merging.dropped(merging.merged_mappings(old.value, new), new, f"{old.name}.")):
            what = listing(left) if old.identity in entries else old.name
            project.console.warn(
                f"The project keeps what this cell saved before: {what}. "
                f"To change that: %dbt edit yaml:{old.name}"
            )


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

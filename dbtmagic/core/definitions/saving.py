"""Writes definitions into a project, all of them or after any objection none, and takes a save back."""

from __future__ import annotations

import re
import shutil
import uuid
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import yaml

from dbtmagic.base.location import CHECKPOINTS, PROJECT_FILE, friendly
from dbtmagic.core.definitions import acceptance
from dbtmagic.core.definitions.changes import Change, Saved, changes_for, refuse_read_only, write
from dbtmagic.core.definitions.definition import Definition
from dbtmagic.core.definitions.journal import Digests, Journal, LastSave, Record, digest, fingerprint
from dbtmagic.core.definitions.layout import Layout
from dbtmagic.core.definitions.store import Contents, Definitions, content_of
from dbtmagic.engine import nodes
from dbtmagic.engine.project import Project
from dbtmagic.errors import UsageError
from dbtmagic.wording import listing

_PACKAGE_FILES = ("packages.yml", "package-lock.yml")
_PACKAGES = "dbt_packages"
_PROFILES = "profiles.yml"
_NOT_SAVED = "Nothing was saved"
_NOT_UNDONE = "Nothing was undone"
_TO_OVERWRITE = "To overwrite it: %dbt save --force. To take the file's version: %dbt forget NAME"


@dataclass
class Saver:
    """One `%dbt save`, with its options."""

    project: Project
    store: Definitions
    journal: Journal
    force: bool
    dry_run: bool

    def into_project(self, chosen: list[Definition], variables: Collection[str]) -> Saved:
        """`variables` are the names that only query cells can read."""
        project, root = self.project, self.project.root.resolve()
        if not chosen:
            raise UsageError("The session has no definitions to save.")
        acceptance.refuse_incomplete(project, self.store, chosen)
        unsaved = [definition for definition in self.store if definition.package]
        with self.store.only(project, chosen):
            layout, record = self.store.layout, self.journal.read(root)
            acceptance.refuse_failing(project, layout, chosen, variables)
            changes = changes_for(root, layout.texts, layout.moved_from)
            refuse_read_only(root, changes, _NOT_SAVED)
            for definition in () if self.force else chosen:
                own = [c for c in changes if c.path in layout.homes[definition.key].changed_paths]
                self._refuse_changed_on_disk(definition, own)
                self._refuse_old_text(root, record, definition, own)
            acceptance.warn_of_session_settings(project, chosen, unsaved)
            if not self.dry_run:
                self._write(root, record, changes)
                self._note_texts(root, record, chosen, layout, changes)
                self.journal.write(root, record)
                self.store.mark_saved(project, chosen, *_sides(changes))
        return Saved(root, changes)

    def _refuse_changed_on_disk(self, definition: Definition, changes: list[Change]) -> None:
        read = self.store.files_read(definition)
        # An entry goes to another file when the yaml cell that it added to is gone.
        only_adds = definition.kind == "yaml" and not definition.replaces
        compared = [change for change in changes if change.path in read or not only_adds]
        if stale := [change.path for change in compared if change.before != read.get(change.path)]:
            raise UsageError(
                f"{_NOT_SAVED}: {listing(stale)} changed on disk since the session read it.", _TO_OVERWRITE
            )

    def _refuse_old_text(
        self, root: Path, record: Record, definition: Definition, changes: list[Change]
    ) -> None:
        """An old notebook that is run again must not undo newer work. A session may undo its own."""
        left = record.texts.get(fingerprint(definition))
        own = self.journal.own_files.get((root, definition.key), {})
        for change in changes if left is not None else ():
            if digest(change.before) not in (None, (left or {}).get(change.path), own.get(change.path)):
                raise UsageError(
                    f"{_NOT_SAVED}: this very {definition} was saved before, "
                    f"and {change.path} has changed on disk since.",
                    _TO_OVERWRITE,
                )

    def _note_texts(
        self, root: Path, record: Record, chosen: list[Definition], layout: Layout, changes: list[Change]
    ) -> None:
        own = self.journal.own_files
        if changes and record.last:
            self.journal.own_files_before[record.last.id] = dict(own)
        rewritten = {(change.path, digest(change.before)): digest(change.after) for change in changes}
        for key, files in own.items():
            own[key] = {path: rewritten.get((path, held), held) for path, held in files.items()}
        for definition in chosen:
            left = {path: digest(content_of(root / path)) for path in layout.homes[definition.key].paths}
            record.texts[fingerprint(definition)] = own[root, definition.key] = left

    def as_project(
        self, chosen: list[Definition], variables: Collection[str], root: Path, *, by_name: bool = False
    ) -> Saved:
        """Make a whole project of a scratch session, with a profile on a DuckDB file, or update it."""
        project, record = self.project, self.journal.read(root)
        if not chosen:
            raise UsageError("The session has no definitions to save.")
        acceptance.refuse_incomplete(project, self.store, chosen)
        name = re.sub(r"\W|^(?=\d)", "_", root.name, flags=re.A).lower()
        if name in nodes.package_names(project) - {project.name}:
            name += "_project"
        defined, tables = set(self.store.layout.texts), acceptance.tables_left_behind(project)
        with self.store.only(project, chosen):
            acceptance.refuse_failing(project, self.store.layout, chosen, variables, new_name=name)
            settings = _project_files(project, name)
            texts = settings | self.store.layout.texts
        generated = {path: digest(text.encode()) for path, text in texts.items() if text is not None}
        on_disk = {path: digest(content_of(root / path)) for path in {*texts, *record.generated}}
        edited = {path for path, held in on_disk.items() if held not in (None, record.generated.get(path))}
        ended = sorted(record.generated.keys() - texts.keys() - defined)
        if by_name:  # That removes only the old file of a definition which has moved.
            file_names = {Path(path).name for path in texts if not path.endswith(".yml")}
            ended = [path for path in ended if Path(path).name in file_names]
        removed = [path for path in ended if path not in edited]
        for path in edited.intersection(settings):
            if generated[path] == record.generated.get(path):  # Only the user has changed these settings.
                del texts[path]
        texts |= dict.fromkeys(removed)
        changes = changes_for(root, texts, {})
        if not self.force and (foreign := [change.path for change in changes if change.path in edited]):
            raise UsageError(
                f"{_NOT_SAVED}: {root} already has a different {listing(foreign)}.",
                "Choose an empty folder, or overwrite with --force.",
            )
        refuse_read_only(root, changes, _NOT_SAVED)
        if changes:
            acceptance.refuse_breaking_folder(project, self.store, root, texts)
        self._warn_of_ended_files(changes, kept=[path for path in ended if path in edited])
        acceptance.warn_of_data_left_behind(project, chosen, tables, root)
        has_packages = (root / _PACKAGES).exists()
        if has_packages and any(change.path in _PACKAGE_FILES for change in changes):
            project.console.warn(f"The packages have changed. Run `dbt deps` in {friendly(root)}.")
        if not self.dry_run:
            copies_packages = (project.root / _PACKAGES).is_dir() and not has_packages
            self._write(root, record, changes, copies_packages)
            remaining = {path: held for path, held in record.generated.items() if path not in removed}
            record.generated = remaining | generated
            self.journal.write(root, record)
            self.journal.note_destination(root)
            if copies_packages:
                shutil.copytree(project.root / _PACKAGES, root / _PACKAGES, symlinks=True)
        return Saved(root, changes)

    def _warn_of_ended_files(self, changes: list[Change], kept: list[str]) -> None:
        console = self.project.console
        if kept:
            console.warn(f"No longer defined, but changed since it was saved, so kept: {listing(kept)}.")
        if not self.dry_run and (removed := [change.path for change in changes if change.after is None]):
            console.warn(
                f"No longer defined, so removed: {listing(removed, 50)}. To restore: %dbt save --undo"
            )

    def _write(
        self, root: Path, record: Record, changes: list[Change], copies_packages: bool = False
    ) -> None:
        """Write, and put in `record` how to undo it. A save that changes nothing is not noted."""
        if not changes:
            return
        folders = {folder for change in changes for folder in (root / change.path).parents}
        new_folders = sorted((str(folder) for folder in folders if not folder.exists()), reverse=True)
        write(root, changes, _NOT_SAVED)
        before, after = (_digests(side) for side in _sides(changes))
        record.last = LastSave(
            id=uuid.uuid4().hex,
            before=before,
            after=after,
            modes={change.path: change.mode for change in changes},
            links={change.path: change.link for change in changes},
            new_folders=new_folders,
            copied_packages=copies_packages,
            generated_before=dict(record.generated),
            texts_before=dict(record.texts),
        )
        record.contents = {}
        for change in changes:
            if change.before is not None:
                # The session knows the secrets of its own profile only.
                is_secret = change.path == _PROFILES and before[_PROFILES] != record.generated.get(_PROFILES)
                self.journal.keep_content(record, change.before, is_secret=is_secret)

    def undo(self, root: Path | None) -> Saved:
        record = self.journal.read(root) if root else Record()
        if not root or not (last := record.last):
            raise UsageError(f"There is no save to undo{f' in {friendly(root)}' if root else ''}.")
        changes = []
        for path, held in last.before.items():
            present, wanted = content_of(root / path), self.journal.content(record, held) if held else None
            if digest(present) == held:
                continue
            if held and wanted is None:
                raise UsageError(f"{_NOT_UNDONE}: the old {path} may have held a secret, so it was not kept.")
            changes.append(Change(path, present, wanted, last.modes[path], last.links[path]))
        edited = [change.path for change in changes if digest(change.before) != last.after[change.path]]
        if edited and not self.force:
            raise UsageError(
                f"{_NOT_UNDONE}: {listing(edited)} changed on disk since the save.",
                "To discard that change too: %dbt save --undo --force",
            )
        refuse_read_only(root, changes, _NOT_UNDONE)
        if not self.dry_run:
            write(root, changes, _NOT_UNDONE)
            self._finish_undo(root, last, changes)
        return Saved(root, changes)

    def _finish_undo(self, root: Path, last: LastSave, changes: list[Change]) -> None:
        if last.copied_packages:
            shutil.rmtree(root / _PACKAGES, ignore_errors=True)
        for folder in last.new_folders:
            with suppress(OSError):  # It holds other files now.
                Path(folder).rmdir()
        self.journal.write(root, Record(last.generated_before, last.texts_before))
        self.journal.own_files = self.journal.own_files_before.pop(last.id, self.journal.own_files)
        if root == self.project.root.resolve():
            self.store.mark_unsaved(self.project, *_sides(changes))


def _sides(changes: list[Change]) -> tuple[Contents, Contents]:
    return {each.path: each.before for each in changes}, {each.path: each.after for each in changes}


def _digests(contents: Contents) -> Digests:
    return {path: digest(content) for path, content in contents.items()}


def _project_files(project: Project, name: str) -> dict[str, str | None]:
    settings = {"name": name, "profile": name} | (
        {"vars": project.location.vars} if project.location.vars else {}
    )
    output = {"type": "duckdb", "path": str(project.location.database or f"{name}.duckdb")}
    packages = [file for file in _PACKAGE_FILES if (project.root / file).exists()]
    return {
        PROJECT_FILE: yaml.safe_dump(settings, sort_keys=False),
        _PROFILES: yaml.safe_dump({name: {"target": "dev", "outputs": {"dev": output}}}, sort_keys=False),
        ".gitignore": f"target/\nlogs/\n{_PACKAGES}/\n.user.yml\n*.duckdb\n*.duckdb.wal\n{CHECKPOINTS}/\n",
        ".dbtignore": f"{CHECKPOINTS}/\n",
        **{file: (project.root / file).read_text() for file in packages},
    }

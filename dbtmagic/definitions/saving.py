"""Writes definitions into a project: all of them, or after any objection none."""

from __future__ import annotations

import difflib
import re
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import yaml

from dbtmagic.definitions.definition import Definition
from dbtmagic.definitions.layout import Layout
from dbtmagic.definitions.portability import objections
from dbtmagic.definitions.store import Definitions, content_of
from dbtmagic.engine import nodes
from dbtmagic.engine.project import Project
from dbtmagic.errors import ProjectError, UsageError
from dbtmagic.folders import write_atomically
from dbtmagic.location import CHECKPOINTS, PROJECT_FILE
from dbtmagic.wording import listing

_PACKAGE_FILES = ("packages.yml", "package-lock.yml")
_PACKAGES = "dbt_packages"


@dataclass(frozen=True)
class Change:
    path: str
    before: bytes | None
    after: bytes | None

    def diff(self) -> str:
        before, after = (
            (side or b"").decode(errors="replace").splitlines() for side in (self.before, self.after)
        )
        old, new = ("/dev/null" if side is None else self.path for side in (self.before, self.after))
        return "\n".join(difflib.unified_diff(before, after, old, new, lineterm=""))


@dataclass(frozen=True)
class Saved:
    root: Path
    changes: list[Change]

    def __repr__(self) -> str:
        return "\n".join(change.diff() for change in self.changes)


def save_in_place(
    project: Project, store: Definitions, chosen: list[Definition], variables: Collection[str], force: bool
) -> Saved:
    _refuse_what_dbt_would(project, store, chosen, variables)
    changes = _changes(project.root, Layout(project.files, chosen).texts)
    stale = [change.path for change in changes if change.before != store.as_first_read.get(change.path)]
    if stale and not force:
        raise UsageError(
            f"Nothing was saved: {listing(stale)} changed on disk since the session read it.",
            "To overwrite it: %dbt save --force. To take the file's version: %dbt forget NAME",
        )
    _write(project.root, changes)
    store.as_first_read.update((change.path, change.after) for change in changes)
    store.forget(project, chosen)
    return Saved(project.root, changes)


def save_as_project(
    project: Project,
    store: Definitions,
    chosen: list[Definition],
    variables: Collection[str],
    force: bool,
    root: Path,
) -> Saved:
    """Make a whole project of a scratch session, with a profile on a DuckDB file."""
    _refuse_what_dbt_would(project, store, chosen, variables)
    name = re.sub(r"\W|^(?=\d)", "_", root.name, flags=re.A).lower()
    if name in nodes.package_names(project) - {project.name}:
        name += "_project"
    settings = {"name": name, "profile": name} | (
        {"vars": project.location.vars} if project.location.vars else {}
    )
    output = {"type": "duckdb", "path": str(project.location.database or f"{name}.duckdb")}
    texts = {
        PROJECT_FILE: yaml.safe_dump(settings, sort_keys=False),
        "profiles.yml": yaml.safe_dump(
            {name: {"target": "dev", "outputs": {"dev": output}}}, sort_keys=False
        ),
        ".gitignore": f"target/\nlogs/\n{_PACKAGES}/\n.user.yml\n*.duckdb\n*.duckdb.wal\n{CHECKPOINTS}/\n",
        ".dbtignore": f"{CHECKPOINTS}/\n",
        **{
            file: (project.root / file).read_text()
            for file in _PACKAGE_FILES
            if (project.root / file).exists()
        },
        **Layout(project.files, chosen).texts,
    }
    changes = _changes(root, texts)
    foreign = [c.path for c in changes if c.before not in (None, store.as_first_read.get(str(root / c.path)))]
    if foreign and not force:
        raise UsageError(
            f"Nothing was saved: {root} already has a different {listing(foreign)}.",
            "Choose an empty folder, or overwrite with --force.",
        )
    _write(root, changes)
    store.as_first_read.update((str(root / change.path), change.after) for change in changes)
    if (project.root / _PACKAGES).is_dir() and not (root / _PACKAGES).exists():
        shutil.copytree(project.root / _PACKAGES, root / _PACKAGES, symlinks=True)
    return Saved(root, changes)


def _changes(root: Path, texts: dict[str, str | None]) -> list[Change]:
    everything = (
        Change(path, content_of(root / path), None if text is None else text.encode())
        for path, text in texts.items()
    )
    return [change for change in everything if change.before != change.after]


def _write(root: Path, changes: list[Change]) -> None:
    done: list[Change] = []
    try:
        for change in changes:
            _put(root / change.path, change.after)
            done.append(change)
    except BaseException as error:
        for change in done:
            _put(root / change.path, change.before)
        if isinstance(error, OSError):
            raise ProjectError(f"Nothing was saved: {error}") from None
        raise


def _put(file: Path, content: bytes | None) -> None:
    if content is None:
        file.unlink()
    else:
        write_atomically(file, content)


def _refuse_what_dbt_would(
    project: Project, store: Definitions, chosen: list[Definition], variables: Collection[str]
) -> None:
    homes = store.layout.homes
    reasons = [f"{d} {reason}" for d in chosen for reason in objections(d, project.registry, variables)]
    for problem in project.problems:
        reasons.append(str(problem.as_error()).partition("\n")[0])
    left = [d for d in store if d not in chosen and not homes[d.key].shadows]
    for definition in chosen if left else ():
        reach = nodes.reach(project, nodes.defined_by(project, definition, homes[definition.key].paths))
        for other in (d for d in left if reach.includes(d, homes[d.key].paths, described=False)):
            reasons.append(f"{definition} needs {other}, which would not be saved")
    if cycle := nodes.find_cycle(project):
        reasons.append(f"these depend on each other in a circle: {cycle}")
    if reasons:
        raise UsageError(
            "Nothing was saved, since dbt would not accept it:\n" + "\n".join(f"  {r}" for r in reasons)
        )

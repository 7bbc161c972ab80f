"""Which project a session works on. This needs no dbt, so `%load_ext` can say it at once."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from dbtmagic.base.command_line import read_vars
from dbtmagic.errors import ProjectError, UsageError
from dbtmagic.wording import did_you_mean

PROJECT_FILE = "dbt_project.yml"
CHECKPOINTS = ".ipynb_checkpoints"
DATABASE_SUFFIXES = (".duckdb", ".ddb", ".db")
_FLAGS = frozenset({"target", "profile", "profiles_dir", "vars", "defer", "state"})


@dataclass(frozen=True)
class Location:
    """A project folder, or scratch (`root` is None), and what dbt's flags choose within it."""

    root: Path | None = None
    database: Path | None = None
    """The DuckDB file of a scratch project; with none, its database is in memory."""
    target: str | None = None
    profile: str | None = None
    profiles_dir: Path | None = None
    vars: dict[str, object] = field(default_factory=dict)
    defer: bool = False
    state: Path | None = None

    def with_flags(self, **flags: Any) -> Location:
        """This location with the flags of `%dbt use`. Those that are `None` stay as they are."""
        given = {name: value for name, value in flags.items() if value is not None}
        for name in given.keys() - _FLAGS:
            raise UsageError(f"A session has no option {name!r}.", did_you_mean(name, _FLAGS))
        if self.root is None and given.keys() - {"vars"}:
            raise UsageError(
                f"Scratch has one target and no state, so it takes no {min(given.keys() - {'vars'})}."
            )
        if "vars" in given:
            given["vars"] = read_vars(given["vars"])
        for name in given.keys() & {"profiles_dir", "state"}:
            # From the notebook's folder, or as dbt would from the project's.
            path = expanded(given[name])
            given[name] = (path if path.exists() or not self.root else self.root / path).resolve()
        return replace(self, **given)

    def __str__(self) -> str:
        if self.root:
            return f"the dbt project in {friendly(self.root)}"
        if self.database:
            return f"a scratch project on {friendly(self.database)}"
        return "a scratch project on a private DuckDB database that ends with the session"


def expanded(path: str | os.PathLike[str]) -> Path:
    """With `~` as a shell reads it, which leaves one that names no user as it is."""
    return Path(os.path.expanduser(path))


def choose(path: str | os.PathLike[str] | None, scratch: bool) -> Location | None:
    """What a path and `--scratch` ask for, or `None` if neither is given."""
    chosen = Location() if path is None else at(path)
    if scratch and chosen.root:
        raise UsageError("--scratch goes with a .duckdb file or with no path, not with a project.")
    return chosen if scratch or path is not None else None


def discover() -> Location:
    """The nearest project, as dbt looks for it, or scratch where there is none."""
    if named := dbt_variable("PROJECT_DIR"):
        return at(named, f"DBT_PROJECT_DIR is {named!r}.")
    here = Path.cwd()
    return Location(
        next((folder for folder in (here, *here.parents) if (folder / PROJECT_FILE).exists()), None)
    )


def at(path: str | os.PathLike[str], *hints: str) -> Location:
    """The project in a folder, or scratch on a DuckDB file."""
    given = expanded(path).resolve()
    if given.suffix in DATABASE_SUFFIXES and not given.is_dir():
        if not given.parent.is_dir():
            raise ProjectError(f"The folder {given.parent} does not exist.")
        return Location(database=given)
    root = given.parent if given.name == PROJECT_FILE else given
    if not (root / PROJECT_FILE).is_file():
        nearby = [
            found.parent for folder in (root, root.parent) for found in folder.glob(f"*/{PROJECT_FILE}")
        ]
        problem = f"{root} has no {PROJECT_FILE}." if root.is_dir() else f"{root} is not a folder."
        raise ProjectError(problem, *hints, did_you_mean(friendly(root), map(friendly, nearby)))
    return Location(root)


def dbt_variable(name: str) -> str | None:
    return os.environ.get(f"DBT_ENGINE_{name}") or os.environ.get(f"DBT_{name}")


def friendly(path: Path) -> str:
    """A path as a user would type it from the working folder."""
    here = Path.cwd()
    if path == here:
        return "the working folder"
    if path.is_relative_to(here):
        return str(path.relative_to(here))
    return f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)

"""Scratch is an empty dbt project on DuckDB, in the session's private folder."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import yaml

from dbtmagic.base.location import PROJECT_FILE, expanded
from dbtmagic.core.definitions.store import content_of
from dbtmagic.engine.project import Project
from dbtmagic.errors import UsageError

_NAME = "scratch"
_THREADS = 4


def create(folder: Path, database: Path | None) -> Path:
    root = folder / _NAME
    root.mkdir()
    output = {"type": "duckdb", "path": str(database or ":memory:"), "threads": _THREADS}
    (root / PROJECT_FILE).write_text(yaml.safe_dump({"name": _NAME, "profile": _NAME}))
    (root / "profiles.yml").write_text(yaml.safe_dump({_NAME: {"target": "dev", "outputs": {"dev": output}}}))
    return root


def set_packages(project: Project, content: dict[str, object]) -> None:
    """Install what a yaml cell lists under `packages:`."""
    if project.location.root:
        raise UsageError(
            "A project's packages are listed in its packages.yml.", "Edit it, then run: %dbt deps"
        )
    packages = content["packages"]
    if content.keys() != {"packages"} or not isinstance(packages, list):
        raise UsageError("A cell that lists packages holds a list under `packages:`, and nothing else.")
    for package in packages:
        if isinstance(package, dict) and "local" in package:
            package["local"] = _from_notebook(str(package["local"]))
    install(project, [], yaml.safe_dump(content, sort_keys=False))


def install(project: Project, given: Sequence[str], listed: str | None = None) -> None:
    """Run `deps`. If it fails, the list of packages is as before, since the user cannot reach the file."""
    from dbtmagic.engine.tools import install_packages

    given = list(given)
    if "local" in given and "--add-package" in given[:-1]:
        position = given.index("--add-package") + 1
        given[position] = _from_notebook(given[position])
    file = project.root / "packages.yml"
    before = content_of(file)
    if listed is not None:
        file.write_text(listed)
    try:
        install_packages(project, given)
    except BaseException:
        file.write_bytes(before or b"packages: []\n")
        raise


def _from_notebook(path: str) -> str:
    return str(expanded(path).resolve())

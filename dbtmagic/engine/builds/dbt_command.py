"""What the dbt command has built, as far as its artifacts tell."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dbtmagic.base.location import PROJECT_FILE
from dbtmagic.engine.builds.fingerprints import Fingerprints
from dbtmagic.engine.builds.lineages import Lineages
from dbtmagic.engine.builds.record import Build, BuildRecord

if TYPE_CHECKING:
    from dbtmagic.engine.project import Project

_BUILDING_COMMANDS = ("build", "run", "seed", "snapshot", "retry")


def read_last_run(
    project: Project, record: BuildRecord, fingerprints: Callable[[Iterable[Any]], Fingerprints]
) -> dict[str, Build | None]:
    """The record's new entries. Artifacts that cannot be read give none."""
    try:
        return _read(project, record, fingerprints)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}


def _read(
    project: Project, record: BuildRecord, fingerprints: Callable[[Iterable[Any]], Fingerprints]
) -> dict[str, Build | None]:
    folder = project.configuration.own_target
    run = json.loads((folder / "run_results.json").read_bytes())
    if run["args"]["which"] not in _BUILDING_COMMANDS or not _was_on_this_target(project, run["args"]):
        return {}
    manifest = json.loads((folder / "manifest.json").read_bytes())
    members = manifest["nodes"] | manifest["sources"]
    lineages = Lineages(members.get, fingerprints(manifest["macros"].values()))
    time = datetime.fromisoformat(run["metadata"]["generated_at"]).timestamp()

    def is_news(unique_id: str) -> bool:
        node = lineages.node(unique_id)
        last = record.get(node.key) if node and node.key else None
        return last is None or last.time < time

    built = [result["unique_id"] for result in run["results"] if result["status"] == "success"]
    builds = lineages.after_building(list(filter(is_news, built)), record.get, time)
    # A later command has written its own manifest, or the vars, which no artifact holds, may have changed.
    is_same_run = manifest["metadata"]["invocation_id"] == run["metadata"]["invocation_id"]
    if not is_same_run or os.path.getmtime(project.root / PROJECT_FILE) > time:
        return dict.fromkeys(builds, Build(time=time))
    return builds


def _was_on_this_target(project: Project, arguments: dict[str, Any]) -> bool:
    location = project.location
    same_target = arguments.get("target") in (location.target, project.target)
    return same_target and arguments.get("profile") in (location.profile, project.full_target.profile)


def last_run_of(project: Project, node: Any) -> float:
    """When the dbt command last set out to build a node, on any target. Later commands leave this file."""
    file = Path(project.configuration.own_target, "run", node.package_name, node.original_file_path)
    try:
        return file.stat().st_mtime
    except OSError:
        return 0.0

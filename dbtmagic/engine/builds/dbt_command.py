"""What the dbt command has built, as far as its artifacts tell."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from dbt.config.profile import read_profile
from dbt.contracts.graph.nodes import ManifestNode

from dbtmagic.base.location import PROJECT_FILE
from dbtmagic.engine.builds.fingerprints import Fingerprints
from dbtmagic.engine.builds.lineages import Lineages
from dbtmagic.engine.builds.record import Build, BuildRecord, key_of

if TYPE_CHECKING:
    from dbtmagic.engine.project import Project

_BUILDING_COMMANDS = ("build", "run", "seed", "snapshot", "retry")


def read_last_run(
    project: Project, record: BuildRecord, fingerprints: Callable[[Iterable[object]], Fingerprints]
) -> dict[str, Build | None]:
    """The record's new entries. Artifacts that cannot be read give none."""
    try:
        return _read(project, record, fingerprints)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}


def _read(
    project: Project, record: BuildRecord, fingerprints: Callable[[Iterable[object]], Fingerprints]
) -> dict[str, Build | None]:
    folder = project.configuration.own_target
    run = json.loads((folder / "run_results.json").read_bytes())
    arguments, time = run["args"], datetime.fromisoformat(run["metadata"]["generated_at"]).timestamp()
    if arguments["which"] not in _BUILDING_COMMANDS:
        return {}
    is_here = _was_on_this_target(project, arguments)
    built = [each["unique_id"] for each in run["results"] if is_here and each["status"] == "success"]
    untouched = _as_they_were(
        project, record, {each["unique_id"] for each in run["results"]} - {*built}, time
    )
    if not built:
        return untouched
    manifest = json.loads((folder / "manifest.json").read_bytes())
    lineages = Lineages(manifest["nodes"], manifest["sources"], fingerprints(manifest["macros"].values()))

    def is_news(unique_id: str) -> bool:
        node = lineages.node(unique_id)
        last = record.get(node.key) if node and node.key else None
        return last is None or last.time < time

    in_part = bool(arguments.get("empty") or arguments.get("sample"))
    builds = lineages.after_building(list(filter(is_news, built)), record.get, time, in_part=in_part)
    # A later command has written its own manifest, or the vars, which no artifact holds, may have changed.
    is_same_run = manifest["metadata"]["invocation_id"] == run["metadata"]["invocation_id"]
    if not is_same_run or os.path.getmtime(project.root / PROJECT_FILE) > time:
        return untouched | dict.fromkeys(builds, Build(time=time))
    return untouched | builds


def _as_they_were(
    project: Project, record: BuildRecord, unique_ids: set[str], time: float
) -> dict[str, Build | None]:
    """The run failed on these nodes or was on another target, so their last builds still hold."""
    nodes = [node for unique_id, node in project.manifest.nodes.items() if unique_id in unique_ids]
    builds = ((key, record.get(key)) for key in map(key_of, nodes))
    return {key: replace(build, time=time) for key, build in builds if build and build.time < time}


def _was_on_this_target(project: Project, arguments: dict[str, object]) -> bool:
    location = project.location
    target = arguments.get("target")
    if target is None and location.target:
        here = project.full_target
        target = read_profile(here.profiles_dir)[here.profile].get("target")
    same_target = target in (None, project.target)
    return same_target and arguments.get("profile") in (location.profile, project.full_target.profile)


def may_have_rebuilt(project: Project, node: ManifestNode, since: float) -> bool:
    """Whether the dbt command has set out to build a node in this schema. Later commands leave this file."""
    file = Path(project.configuration.own_target, "run", node.package_name, node.original_file_path)
    schema = (node.relation_name or "").rpartition(".")[0]
    try:
        return file.stat().st_mtime > since and schema in file.read_text(errors="replace")
    except OSError:
        return False

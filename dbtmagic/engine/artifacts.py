"""Writes dbt's artifacts into the session's folder: with secrets masked, and only if the disk allows."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path

from dbt.artifacts.schemas.base import ArtifactMixin
from dbt.artifacts.schemas.freshness import FreshnessExecutionResultArtifact, FreshnessResult
from dbt.artifacts.schemas.run import RunExecutionResult, RunResultsArtifact
from dbt.contracts.graph.manifest import Manifest
from dbt_common.utils.encoding import JSONEncoder

from dbtmagic.engine.state import ProjectState


def is_private(project: ProjectState, path: str | Path) -> bool:
    """Whether a path is among the session's artifacts, and not in a folder that the user named."""
    return Path(path).is_relative_to(project.artifacts)


def write_sql(project: ProjectState, path: str, sql: str) -> None:
    _write(Path(path), project.scrubber(sql))


def write_manifest(project: ProjectState, manifest: Manifest) -> None:
    _write_json(project, project.artifacts / "manifest.json", manifest.writable_manifest())


def write_results(project: ProjectState, path: str, results: RunExecutionResult | FreshnessResult) -> None:
    """What a task gave, as its run_results.json or sources.json."""
    artifact: ArtifactMixin
    if isinstance(results, FreshnessResult):
        artifact = FreshnessExecutionResultArtifact.from_result(results)
    else:
        artifact = RunResultsArtifact.from_execution_results(
            results.results, results.elapsed_time, results.generated_at, results.args
        )
    _write_json(project, Path(path), artifact)


def _write_json(project: ProjectState, path: Path, artifact: ArtifactMixin) -> None:
    content = artifact.to_dict(omit_none=False, context={"artifact": True})
    _write(path, json.dumps(project.scrubber.within(content), cls=JSONEncoder))


def _write(path: Path, text: str) -> None:
    with suppress(OSError):  # They are only for the user to read.
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")

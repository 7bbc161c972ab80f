"""dbt's commands by name: their flags, and the task that runs each."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pyarrow as pa
from dbt.cli.flags import Flags as Flags  # Also for the layers above, which cannot import dbt.
from dbt.parser.manifest import write_manifest
from dbt.task.list import ListTask
from dbt_common.events.contextvars import task_contextvars

from dbtmagic.base.location import Location
from dbtmagic.engine import artifacts
from dbtmagic.engine.flags import parse_flags, with_flags
from dbtmagic.engine.linking import GraphCompiler
from dbtmagic.engine.project import Project
from dbtmagic.engine.tasks import Job, prepared, run_graph_task
from dbtmagic.errors import UsageError
from dbtmagic.results.agate_view import ArrowTable
from dbtmagic.results.outcomes import CommandOutcome, NodeOutcome
from dbtmagic.wording import count

# By name, since importing them all would slow the first query cell.
_GRAPH_TASKS = {
    "build": "build.BuildTask",
    "run": "run.RunTask",
    "test": "test.TestTask",
    "seed": "seed.SeedTask",
    "snapshot": "snapshot.SnapshotTask",
    "compile": "compile.CompileTask",
    "show": "show.ShowTask",
    "clone": "clone.CloneTask",
    "freshness": "freshness.FreshnessTask",
    "generate": "docs.generate.GenerateTask",
}


def flags_for(
    project: Project, command: Sequence[str], given: Sequence[str], location: Location | None = None
) -> Flags:
    """A command's flags, over those of `location`, which by default is the session's."""
    location = location or project.location
    flags = parse_flags(project.root, location, command, given)
    if Path(flags.PROJECT_DIR).resolve() != project.root.resolve():
        raise UsageError("A command runs on the session's project.", "Switch with: %dbt use PATH")
    return with_flags(flags, vars={**location.vars, **flags.VARS})


def location_for(project: Project, flags: Flags) -> Location:
    """The session's location, changed by those flags of a command that change how the project parses."""
    own, location = project.runtime.flags, project.location
    assert own, "an open project has flags"
    if flags.PROFILE != own.PROFILE:
        location = replace(location, profile=flags.PROFILE)
    if flags.PROFILES_DIR != own.PROFILES_DIR:
        location = replace(location, profiles_dir=Path(flags.PROFILES_DIR).resolve())
    # Another profile has its own default target, so a target counts there even if it is named as ours.
    if location != project.location or flags.TARGET not in (own.TARGET, project.target):
        location = replace(location, target=flags.TARGET)
    if location != project.location and location.root is None:
        raise UsageError("Scratch has one target.", "Open a project with: %dbt use PATH")
    return replace(location, vars=flags.VARS)


def run(job: Job) -> CommandOutcome:
    which = job.flags.WHICH
    if which in ("ls", "list"):
        return _list(job)
    if which == "parse":
        return _parse(job)
    if which == "run-operation":
        from dbtmagic.engine.operations import run_operation  # It would slow the first query cell.

        # dbt would write the macro's arguments into the session's folder unmasked.
        with_flags(job.flags, write_json=job.flags.WRITE_JSON and bool(job.flags.TARGET_PATH))
        return run_operation(job)
    if getattr(job.flags, "INLINE_DIRECT", None):
        return _show_directly(job)
    module, _, name = _GRAPH_TASKS[which].rpartition(".")
    return run_graph_task(job, getattr(import_module(f"dbt.task.{module}"), name))


def _list(job: Job) -> CommandOutcome:
    with prepared(job) as (config, manifest), task_contextvars(project_root=config.project_root):
        task = ListTask(job.flags, config, manifest)
        task.compiler = GraphCompiler(config)
        task.compile_manifest()
        selected = list(task._iterate_selected_nodes())
        vars(task)["_iterate_selected_nodes"] = lambda: iter(selected)  # Or each output would select again.
        columns = {
            "name": [node.search_name for node in selected],
            "resource_type": [str(node.resource_type) for node in selected],
            "package": [node.package_name for node in selected],
            "path": [node.original_file_path for node in selected],
            "unique_id": [node.unique_id for node in selected],
            "selector": list(task.generate_selectors()),
        }
        if job.flags.OUTPUT == "json":
            columns["json"] = list(task.generate_json())
    table = pa.table({name: pa.array(values, pa.string()) for name, values in columns.items()})
    return CommandOutcome("ls", job.project.target, value=ArrowTable(table))


def _parse(job: Job) -> CommandOutcome:
    project = job.project
    if not job.flags.PARTIAL_PARSE:
        project.parse(anew=True)
    for problem in project.problems:
        raise problem.as_error()
    with prepared(job) as (config, manifest):
        if job.flags.WRITE_JSON and job.flags.TARGET_PATH:
            write_manifest(manifest, config.project_target_path)
        elif job.flags.WRITE_JSON:
            artifacts.write_manifest(project, manifest)
    project.console.note(
        f"Parsed {count(len(manifest.nodes), 'node')} and {count(len(manifest.sources), 'source')}."
    )
    return CommandOutcome("parse", project.target)


def _show_directly(job: Job) -> CommandOutcome:
    connection, flags, started = job.project.connection, job.flags, time.perf_counter()
    job.project.cell_context()
    with connection.cell():
        _, rows = connection.run([flags.INLINE_DIRECT], flags.LIMIT if flags.LIMIT >= 0 else None)
    node = NodeOutcome("direct-query", "direct-query", "sql_operation", "success", rows=rows)
    return CommandOutcome("show", job.project.target, [node], seconds=time.perf_counter() - started)

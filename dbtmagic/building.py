"""Runs dbt commands and the builds of model, seed and test cells, and raises when a node fails."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dbtmagic.consent import Vetting
from dbtmagic.definitions.definition import Definition
from dbtmagic.definitions.store import Definitions, point_into_cell
from dbtmagic.docs_server import DocsServer
from dbtmagic.engine import commands, nodes
from dbtmagic.engine.places import line_that_made
from dbtmagic.engine.project import Project
from dbtmagic.engine.tasks import Job
from dbtmagic.errors import CELL, BuildError, DbtMagicError, Place, UsageError
from dbtmagic.querying import Query, QueryCells
from dbtmagic.results.outcomes import CommandOutcome, NodeOutcome, QueryOutcome
from dbtmagic.results.result import Result
from dbtmagic.wording import count, listing, shorten

IN_PLACE = "--in-place"
FAILING_ROWS = 100
_MOST_FAILURES_SHOWN = 10
_COMMAND_OF_CELL = {"model": "run", "seed": "seed", "test": "test"}


class Builder:
    def __init__(self, definitions: Definitions) -> None:
        self.docs = DocsServer()
        self._definitions = definitions
        self._cells = QueryCells()  # Its own, so that the user's `set` variables do not reach it.
        self._sibling: Project | None = None

    def command(self, project: Project, command: list[str], given: Sequence[str]) -> CommandOutcome:
        vetting = Vetting(self._definitions, IN_PLACE in given)
        given = [word for word in given if word != IN_PLACE]
        only = batches = None
        if command == ["retry"]:
            command, given, only, batches = commands.plan_retry(project, given)
            if not only:
                project.voice.note("Nothing failed, so there is nothing to retry.")
                return CommandOutcome("retry", project.target)
        flags = commands.flags_for(project, command, given)
        if command == ["docs", "serve"]:
            return CommandOutcome("serve", project.target, value=self.docs.serve(project, flags, given))
        job = Job(project, flags, vetting, only, batches=batches)
        location = commands.location_for(project, flags)
        if location == project.location:
            return self._run(job)
        # Other vars or another target parse differently, so they get a project of their own.
        sibling = self._sibling
        if sibling is None or sibling.location != location or not sibling.is_sibling_of(project):
            sibling = self._sibling = Project(location, project.root, project.host, project)
        sibling.mark_stale()
        try:
            with sibling.in_use():
                return self._run(replace(job, project=sibling))
        finally:
            sibling.disconnect()

    def build(self, project: Project, definition: Definition, *given: str) -> CommandOutcome:
        """Build the node of a model, seed or test cell."""
        node = self._node_of(project, definition)
        if node is None:
            project.voice.note(f"The {definition} is disabled, so nothing was built.")
            return CommandOutcome(definition.kind, project.target)
        job = self._cell_job(project, node, _COMMAND_OF_CELL[definition.kind], given)
        try:
            outcome = self._run(job)
        except BaseException as error:
            if definition.kind == "model":
                project.store_failure("main", error)
            if isinstance(error, DbtMagicError):
                point_into_cell(error, definition)
            raise
        if definition.kind != "test":
            if node.is_ephemeral_model:
                outcome.nodes.append(NodeOutcome(node.unique_id, node.name, "model", "success", "ephemeral"))
            if main := project.main_results.get(node.unique_id):
                project.registry["main"] = main
            built = next(each for each in outcome.nodes if each.unique_id == node.unique_id)
            built.rows = self._first_rows(project, node)
        return outcome

    def compiled_sql(self, project: Project, node: Any, *given: str) -> str:
        """A model's SQL as a build would compile it now, with its ephemeral CTEs."""
        if node.language == "python":
            raise UsageError(
                f"{node.name} is a Python model, which has no SQL and gives rows only when built."
            )
        if node.is_ephemeral_model:  # dbt reports an ephemeral model only when it is selected by name.
            given = (*given, "--select", node.name)
        outcome = self._run(self._cell_job(project, node, "compile", given))
        return next(each.sql or "" for each in outcome.nodes if each.unique_id == node.unique_id)

    def preview(
        self, project: Project, definition: Definition, limit: int | None, *given: str
    ) -> QueryOutcome:
        node = self._node_of(project, definition)
        if node is None:
            raise UsageError(f"The {definition} is disabled.")
        sql = f"{node.config.get('sql_header') or ''}\n{self.compiled_sql(project, node, *given)}".lstrip(
            "\n"
        )
        try:
            return self._cells.run(project, Query("{{ py.sql }}", {"sql": sql}, limit=limit))
        except DbtMagicError as error:
            failed = error.statement
            line = (
                failed
                and failed.error_line
                and line_that_made(definition.text, failed.sql, failed.error_line)
            )
            error.places = [Place.within(CELL, definition.text, line)] if line else []
            project.advise_building(error, nodes.parents(project, node))
            raise

    def _node_of(self, project: Project, definition: Definition) -> Any:
        made = nodes.defined_by(project, definition, self._definitions.layout.homes[definition.key].paths[:1])
        return made[0] if made else None

    def _cell_job(self, project: Project, node: Any, command: str, given: Sequence[str]) -> Job:
        flags = commands.flags_for(project, [command], [word for word in given if word != IN_PLACE])
        vetting = Vetting(self._definitions, IN_PLACE in given)
        return Job(project, flags, vetting, {node.unique_id}, is_cell=True)

    def _run(self, job: Job) -> CommandOutcome:
        outcome = commands.run(job)
        failed_tests = [node for node in outcome.nodes if node.failures and node.resource_type == "test"]
        for test in failed_tests[:_MOST_FAILURES_SHOWN]:
            test.rows = self._fetch(job.project, "{{ py.sql }}", FAILING_ROWS, sql=test.sql)
        if any(node.failed for node in outcome.nodes):
            raise _failure(outcome)
        return outcome

    def _first_rows(self, project: Project, node: Any) -> Result | None:
        rows = project.settings.display_rows
        ref = "ref(py.package, py.name, version=py.version)"
        text = f"{{{{ get_limit_subquery_sql('select * from ' ~ {ref}, {rows + 1}) }}}}"
        version = getattr(node, "version", None)
        return self._fetch(project, text, rows, package=node.package_name, name=node.name, version=version)

    def _fetch(self, project: Project, text: str, limit: int, **python: Any) -> Result | None:
        """Rows to show beside an outcome, which stands whether or not they can be read."""
        try:
            return self._cells.run(project, Query(text, python, limit=limit)).result
        except DbtMagicError as error:
            project.voice.warn(f"Its rows could not be read: {error.message}")
            return None


def _failure(outcome: CommandOutcome) -> BuildError:
    failed = [node for node in outcome.nodes if node.failed]
    first = failed[0]
    error = BuildError(f"{_title(first)}: {first.message.strip()}")
    if first.error:
        error.places, error.hints = first.error.places, list(first.error.hints)
    if len(failed) > 1:
        others = [
            f"  {_title(node)}: {shorten(node.message.strip(), 300)}"
            for node in failed[1:_MOST_FAILURES_SHOWN]
        ]
        error.hints.append("\n".join([f"{count(len(failed) - 1, 'other node')} failed too:", *others]))
    if skipped := [node.name for node in outcome.nodes if node.status == "skipped"]:
        error.hints.append(f"Skipped: {listing(skipped)}.")
    error.outcome = outcome
    return error


def _title(node: NodeOutcome) -> str:
    return f"{node.resource_type.replace('_', ' ').capitalize()} {node.name} failed"

"""Runs dbt commands and the builds of model, seed and test cells, and raises when a node fails."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from dbtmagic.core.consent import WRITING_COMMANDS, Vetting
from dbtmagic.core.definitions.definition import Definition
from dbtmagic.core.definitions.store import Definitions, point_into_cell
from dbtmagic.core.definitions.usage import defined_by
from dbtmagic.core.docs_server import DocsServer
from dbtmagic.core.querying import Query, QueryCells
from dbtmagic.engine import commands, nodes
from dbtmagic.engine.builds.tracker import BuildTracker
from dbtmagic.engine.hints import advise_building
from dbtmagic.engine.node_types import Macro, ManifestNode, SelectedNode
from dbtmagic.engine.places import line_that_made
from dbtmagic.engine.project import Project
from dbtmagic.engine.retry import RETRIED_COMMANDS, GivenCommand, Progress, previous_command
from dbtmagic.engine.tasks import Job
from dbtmagic.engine.variants import Variants
from dbtmagic.errors import CELL, BuildError, DbtMagicError, InternalError, Place, UsageError
from dbtmagic.results.outcomes import CommandOutcome, NodeOutcome, QueryOutcome
from dbtmagic.results.result import Result
from dbtmagic.wording import count, listing, shorten

IN_PLACE = "--in-place"
FAILING_ROWS = 100
_MOST_FAILURES_SHOWN = 10
_COMMAND_OF_CELL = {"model": "run", "seed": "seed", "test": "test"}


class Builder:
    """Runs commands and builds for one workspace, and remembers the last command for `retry`."""

    def __init__(self, definitions: Definitions, builds: BuildTracker) -> None:
        self.docs = DocsServer()
        self._definitions = definitions
        self._builds = builds
        self._cells = QueryCells()  # Its own, so that the user's `set` variables do not reach it.
        self._variants = Variants(most=1)
        self._last: GivenCommand | None = None

    def command(self, project: Project, command: list[str], given: Sequence[str]) -> CommandOutcome:
        if command == ["retry"]:
            return self._retry(project, given)
        if command == ["docs", "serve"]:
            flags = commands.flags_for(project, command, given)
            return CommandOutcome("serve", project.target, value=self.docs.serve(project, flags, given))
        return self._invoke(project, GivenCommand(command, list(given), project.location))

    def _retry(self, project: Project, given: Sequence[str]) -> CommandOutcome:
        flags = commands.flags_for(project, ["retry"], _for_dbt(given))
        previous = previous_command(project, flags, given, self._last)
        progress = previous.progress
        if left := progress.nodes_left(with_warnings=bool(flags.WARN_ERROR)):
            return self._invoke(project, previous.again(given), left, progress)
        if progress.has_succeeded:
            project.console.note(f"Nothing failed in `{previous}`, so there is nothing to retry.")
            return CommandOutcome("retry", project.target)
        if progress.selected is None:
            return self._invoke(project, previous.again(given))
        raise UsageError(
            f"No node of `{previous}` is left to run, but one of its hooks failed or it was interrupted.",
            f"Hooks run only with nodes. Run it again with: %{previous}",
        )

    def _invoke(
        self,
        project: Project,
        command: GivenCommand,
        only: set[str] | None = None,
        earlier: Progress | None = None,
    ) -> CommandOutcome:
        flags = commands.flags_for(project, command.words, _for_dbt(command.options), command.location)
        vetting = Vetting(self._definitions, self._builds, IN_PLACE in command.options)

        def check(job: Job, selected: list[SelectedNode]) -> None:
            vetting(job, selected)
            command.progress.has_begun = True

        with (
            self._recording(command),
            self._variants.for_command(project, commands.location_for(project, flags)) as chosen,
        ):
            # By name, since the profile's default target may be another by the time of a retry.
            command.location = replace(command.location, target=chosen.target)
            only = only and _still_defined(chosen, only)
            return self._run(Job(chosen, flags, check, only, progress=command.progress, earlier=earlier))

    @contextmanager
    def _recording(self, command: GivenCommand) -> Iterator[None]:
        """Keep a command for `retry`. One that stops before it begins does not displace a failed one."""
        if command.words[0] not in RETRIED_COMMANDS:
            yield
            return
        before, self._last, progress = self._last, command, command.progress
        try:
            yield
            progress.has_succeeded = True
        finally:
            if before and not before.progress.has_succeeded and not progress.has_begun:
                self._last = before

    def build(self, project: Project, definition: Definition, *given: str) -> CommandOutcome:
        """Build the node of a model, seed or test cell."""
        node = self._node_of(project, definition)
        if node is None:
            project.console.note(f"The {definition} is disabled, so nothing was built.")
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
            self._builds.note_columns(project, node, built.rows)
        return outcome

    def compiled_sql(self, project: Project, node: ManifestNode, *given: str) -> str:
        """A model's SQL as a build would compile it now, with its ephemeral CTEs."""
        if getattr(node, "language", None) == "python":
            raise UsageError(
                f"{node.name} is a Python model, which has no SQL and gives rows only when built."
            )
        job = self._cell_job(project, node, "compile", given)
        job.flags_in_jinja = self._cell_job(project, node, "run", given).flags
        outcome = self._run(job)
        return next(each.sql or "" for each in outcome.nodes if each.unique_id == node.unique_id)

    def preview(
        self, project: Project, definition: Definition, limit: int | None, *given: str
    ) -> QueryOutcome:
        node = self._node_of(project, definition)
        if node is None:
            raise UsageError(f"The {definition} is disabled.")
        header = node.config.get("sql_header") or ""
        sql = f"{header}\n{self.compiled_sql(project, node, *given)}".lstrip("\n")
        try:
            return self._cells.run(project, Query("{{ py.sql }}", {"sql": sql}, limit=limit))
        except DbtMagicError as error:
            line = None
            if (failed := error.statement) and failed.error_line:
                line = line_that_made(definition.text, failed.sql, failed.error_line)
            error.places = [Place.within(CELL, definition.text, line)] if line else []
            advise_building(error, project, nodes.inputs_of(project, node))
            raise

    def _node_of(self, project: Project, definition: Definition) -> ManifestNode | None:
        made = defined_by(project, definition, self._definitions.layout.homes[definition.key].paths[:1])
        return next((node for node in made if not isinstance(node, Macro)), None)

    def _cell_job(self, project: Project, node: ManifestNode, command: str, given: Sequence[str]) -> Job:
        # The job names its node itself. Models see the selection, and it has dbt report an ephemeral one.
        flags = commands.flags_for(project, [command], [*_for_dbt(given), "--select", node.name])
        vetting = Vetting(self._definitions, self._builds, IN_PLACE in given)
        return Job(project, flags, vetting, {node.unique_id}, is_cell=True)

    def _run(self, job: Job) -> CommandOutcome:
        if job.flags.WHICH in WRITING_COMMANDS:
            self._definitions.note_histories(job.project)
        try:
            outcome = commands.run(job)
        finally:
            self._builds.note_job(job)
        for node in outcome.nodes:
            if isinstance(node.error, InternalError):  # dbt has caught it, as it does any error of a node.
                node.error.hints.append(f"It arose in {node.unique_id}. Other nodes may have been built.")
                raise node.error
        failed_tests = [node for node in outcome.nodes if node.failures and node.resource_type == "test"]
        for test in failed_tests[:_MOST_FAILURES_SHOWN]:
            test.rows = self._fetch(job.project, "{{ py.sql }}", FAILING_ROWS, sql=test.sql)
        if any(node.failed for node in outcome.nodes):
            raise _failure(outcome)
        return outcome

    def _first_rows(self, project: Project, node: ManifestNode) -> Result | None:
        rows = project.settings.display_rows
        ref = "ref(py.package, py.name, version=py.version)"
        text = f"{{{{ get_limit_subquery_sql('select * from ' ~ {ref}, {rows + 1}) }}}}"
        version = getattr(node, "version", None)
        return self._fetch(project, text, rows, package=node.package_name, name=node.name, version=version)

    def _fetch(self, project: Project, text: str, limit: int, **python: object) -> Result | None:
        """Rows to show beside an outcome, which stands whether or not they can be read."""
        try:
            with project.connection.gate.read_only("Reading rows"):
                return self._cells.run(project, Query(text, python, limit=limit)).result
        except DbtMagicError as error:
            reason = error if isinstance(error, InternalError) else error.message
            project.console.warn(f"Its rows could not be read: {reason}")
            return None


def _for_dbt(given: Sequence[str]) -> list[str]:
    return [word for word in given if word != IN_PLACE]


def _still_defined(project: Project, unique_ids: set[str]) -> set[str]:
    manifest = project.manifest
    groups = (
        manifest.nodes,
        manifest.unit_tests,
        manifest.functions,
        manifest.exposures,
        manifest.saved_queries,
    )
    gone = unique_ids.difference(*groups)
    if gone and project.problems:
        raise project.problems[0].as_error("Mend it, and retry.")
    if gone:
        names = listing(sorted(unique_id.split(".")[2] for unique_id in gone))
        project.console.warn(f"Not retried, as they were removed, disabled or redefined since: {names}.")
    return unique_ids - gone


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

"""The one object that users hold. The magics and the side panel call these same methods."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import agate
import pandas as pd
from jinja2.defaults import DEFAULT_NAMESPACE

from dbtmagic.base import location
from dbtmagic.base.cell_run import CellRun
from dbtmagic.base.command_line import split_command, split_line
from dbtmagic.base.location import Location
from dbtmagic.base.reporting import Console, Reporter
from dbtmagic.base.secrets import Scrubber
from dbtmagic.base.versions import installed_version
from dbtmagic.core import scratch
from dbtmagic.core.building import IN_PLACE
from dbtmagic.core.consent import refuse_on_production
from dbtmagic.core.definitions import editing, naming, portability, properties, seeds
from dbtmagic.core.definitions.blocks import take_definitions
from dbtmagic.core.definitions.changes import Saved
from dbtmagic.core.definitions.definition import Definition
from dbtmagic.core.definitions.journal import Journal
from dbtmagic.core.definitions.saving import Saver
from dbtmagic.core.definitions.store import point_into_cell
from dbtmagic.core.macro_calls import Macros
from dbtmagic.core.querying import Query
from dbtmagic.core.workspace import Workspace
from dbtmagic.engine import nodes
from dbtmagic.engine.flags import HelpShown
from dbtmagic.engine.project import Project
from dbtmagic.engine.templating.scope import PYTHON
from dbtmagic.errors import DbtMagicError, MissingPackagesError, UsageError
from dbtmagic.explore.methods import Exploring
from dbtmagic.results.outcomes import CommandOutcome, QueryOutcome
from dbtmagic.results.registry import Registry
from dbtmagic.results.result import Result
from dbtmagic.settings import Settings
from dbtmagic.wording import did_you_mean, listing

PathLike = str | os.PathLike[str]


class Session(Exploring):
    """A warm dbt project with a registry of results. With no path, it finds the project as dbt does."""

    def __init__(
        self,
        path: PathLike | Location | None = None,
        *,
        scratch: bool = False,
        allow_writes: bool = False,
        settings: Settings | None = None,
        reporter: Reporter | None = None,
        lazy: bool = False,
        **flags: Any,
    ) -> None:
        """`flags` are those of `use`. A `lazy` session opens its project on first use."""
        self.settings = settings or Settings()
        self.results = Registry(self.settings)
        self.macros = Macros(self._context)
        self.scrub = Scrubber()
        self.console = Console(reporter or Reporter(), self.scrub)
        self.cell: CellRun | None = None
        """Set by a front end, so that running a cell again replaces what it defined."""
        self.python: Mapping[str, Any] = {}
        """Set by a front end: its Python variables. They can name a table, and no definition sees them."""
        self._journal = Journal(self.scrub)
        start = path if isinstance(path, Location) else location.choose(path, scratch) or location.discover()
        self.workspace = self._workspace_at(start.with_flags(**flags))
        if not lazy:
            try:
                self._open(self.workspace, allow_writes)
            except MissingPackagesError as error:
                self.console.warn(str(error))

    # Queries

    def query(self, sql: str, /, **variables: Any) -> pd.DataFrame | None:
        """Run Jinja-SQL as a query cell, with `variables` as its Python variables."""
        result = self.run_cell(Query(sql, variables)).result
        return None if result is None else result.df

    def compile(self, sql: str, /, **variables: Any) -> str:
        """The SQL that a query cell would run. `run_query` and `statement` inside it do run."""
        return self.compile_cell(Query(sql, variables))

    def run_query(self, sql: str, /, **variables: Any) -> agate.Table:
        result = self.run_cell(Query(sql, variables)).result
        return (result or Result(None, None, self.settings)).table

    def statement(
        self, name: str, sql: str, /, fetch_result: bool = False, auto_begin: bool = True, **variables: Any
    ) -> Result:
        """Run Jinja-SQL and store its result under `name`, as `{% call statement(name) %}` does."""
        outcome = self.run_cell(Query(sql, variables, name, autocommit=not auto_begin))
        if not fetch_result and outcome.result:
            self.results[name] = Result(None, outcome.result.response, self.settings, seconds=outcome.seconds)
        return self.results[name]

    def load_result(self, name: str) -> Result | None:
        result: Result | None = self.results.get(name)
        return result

    def ref(self, *name: str, **version: Any) -> Any:
        return self.macros.ref(*name, **version)

    def source(self, source_name: str, table_name: str) -> Any:
        return self.macros.source(source_name, table_name)

    def run_cell(self, query: Query, package: str | None = None) -> QueryOutcome:
        """Run a query cell with all its options, and give all that it did. Its blocks shadow `package`'s."""
        with self.workspace.working("Running") as project:
            try:
                defined, rest = self._define_blocks(project, query, package)
                outcome = self.workspace.cells.run(project, rest)
                outcome.defined = list(map(str, defined))
            except BaseException as error:
                if query.name:
                    project.store_failure(query.name, error)
                raise
            if query.name:
                self.results[query.name] = outcome.result or Result(None, outcome.response, self.settings)
            return outcome

    def compile_cell(self, query: Query) -> str:
        with self.workspace.working("Compiling") as project:
            return self.workspace.cells.compile(project, self._define_blocks(project, query)[1]).sql

    def dry_compile(self, query: Query) -> str:
        """Compile, and change nothing. Raises `NeedsWarehouseError` where a statement would be sent."""
        with self.workspace.working(None) as project:
            definitions, rest = take_definitions(query.text)
            drafts = "\n".join(definition.text for definition in definitions if definition.kind == "macro")
            return self.scrub(
                self.workspace.cells.preview(project, dataclasses.replace(query, text=rest), drafts).sql
            )

    def _define_blocks(
        self, project: Project, query: Query, package: str | None = None
    ) -> tuple[list[Definition], Query]:
        blocks, rest = take_definitions(query.text)
        definitions = [naming.in_package(project, block, package) for block in blocks]
        self._define(project, definitions)
        return definitions, dataclasses.replace(query, text=rest) if rest != query.text else query

    @contextmanager
    def _context(self) -> Iterator[Mapping[str, Any]]:
        with (
            self.workspace.working("Running") as project,
            self.workspace.cells.cell(project, Query("")) as context,
        ):
            yield context.values

    # Definitions

    def model(
        self,
        name: str,
        code: str,
        *,
        language: str = "sql",
        full_refresh: bool = False,
        in_place: bool = False,
    ) -> CommandOutcome:
        """Define a model and build it, as `dbt run -s NAME` does."""
        definition = _model(name, code, language)
        flags = ["--full-refresh"] * full_refresh + [IN_PLACE] * in_place
        return self._define_and_build(definition, *flags)

    def preview(
        self,
        name: str,
        code: str,
        *,
        language: str = "sql",
        full_refresh: bool = False,
        limit: int | None = None,
    ) -> QueryOutcome:
        """Define a model and fetch its rows, writing nothing."""
        definition = _model(name, code, language)
        with self.workspace.working(f"Previewing {definition.name}") as project:
            definition = naming.as_shadow(project, self.workspace.definitions, definition)
            self._define(project, [definition])
            try:
                with project.connection.gate.read_only("A preview"):
                    return self.workspace.builder.preview(
                        project, definition, limit, *["--full-refresh"] * full_refresh
                    )
            except DbtMagicError as error:
                point_into_cell(error, definition)
                raise

    def seed(self, name: str, csv: str, *, in_place: bool = False) -> CommandOutcome:
        """Define a seed and load it afresh."""
        definition = Definition.of_file("seed", name, seeds.tidied(csv))
        return self._define_and_build(definition, "--full-refresh", *([IN_PLACE] if in_place else []))

    def test(self, name: str, sql: str) -> CommandOutcome:
        """Define a singular test and run it. A failure raises."""
        return self._define_and_build(Definition.of_file("test", name, sql))

    def yaml(self, name: str, text: str, *, replace: bool = False) -> None:
        """Add to the project's properties, such as sources, tests and contracts. In scratch, packages too."""
        definition = Definition.of_file("yaml", name.removesuffix(".yaml"), text)
        content = properties.read_cell(definition.text)
        with self.workspace.working("Parsing", opened="packages" not in content) as project:
            if "packages" in content:
                scratch.set_packages(project, content)
                return
            properties.refuse_malformed(content)
            self._define(project, [dataclasses.replace(definition, replaces=replace)])

    def _define(self, project: Project, definitions: list[Definition]) -> None:
        self.workspace.definitions.define(project, definitions, self.cell)
        for definition in definitions:
            for name in portability.names_read(definition) & self._cell_only_names():
                self.console.warn(
                    f"The {definition} reads {name!r}, which only query cells can see, so it is empty there. "
                    "Pass it as an argument or a var."
                )

    def _cell_only_names(self) -> set[str]:
        return {PYTHON, *self.workspace.cells.sets, *self.python} - {
            *self.workspace.project.cell_context().values,
            *DEFAULT_NAMESPACE,
        }

    def _define_and_build(self, definition: Definition, *flags: str) -> CommandOutcome:
        workspace = self.workspace
        with workspace.working(f"Building {definition.name}") as project:
            if definition.kind != "test":
                refuse_on_production(project, f"the {definition}")
            if definition.kind == "model":
                definition = naming.as_shadow(project, workspace.definitions, definition)
            self._define(project, [definition])
            return workspace.builder.build(project, definition, *flags)

    def edit(self, name: str) -> str:
        """The text of a cell that defines a model, macro or `yaml:NAME` entry as it is now."""
        with self.workspace.working("Reading") as project:
            return editing.cell_for(project, self.workspace.definitions, name)

    def save(
        self,
        *names: str,
        to: PathLike | None = None,
        force: bool = False,
        dry_run: bool = False,
        undo: bool = False,
    ) -> Saved:
        """Write definitions into the project, or from scratch make a whole project in the folder `to`."""
        store = self.workspace.definitions
        # A save that has broken the project can still be undone.
        with self.workspace.working("Saving", opened=not undo) as project:
            saver, root = Saver(project, store, self._journal, force, dry_run), project.location.root
            destination = Path(to).expanduser().resolve() if to else None
            if destination and root:
                raise UsageError("--to makes a project out of scratch. Leave it out.")
            if undo and names:
                raise UsageError("--undo takes back the whole of the last save. Leave out the names.")
            if undo:
                return saver.undo(root.resolve() if root else destination or self._journal.last_destination())
            named = {definition for name in names for definition in self._definitions_named(project, name)}
            chosen = [definition for definition in store if definition in named or not names]
            if destination:
                return saver.as_project(chosen, self._cell_only_names(), destination)
            if chosen and not root:
                raise UsageError("Scratch has no folder. Name one with: %dbt save --to DIR")
            return saver.into_project(chosen, self._cell_only_names())

    def forget(self, *names: str) -> None:
        """Drop definitions or `set` variables. What a definition shadowed is back."""
        workspace = self.workspace
        with workspace.working("Forgetting", opened=False) as project:
            for name in names:
                variable = name.removeprefix("variable:")
                if variable in workspace.cells.sets:
                    found = naming.definitions_named(project, workspace.definitions, name)
                    choices = {f"variable:{variable}"}
                else:
                    found, choices = self._definitions_named(project, name), set()
                naming.refuse_ambiguous(name, choices.union(map(naming.exact_name, found)))
                workspace.definitions.forget(project, found)
                workspace.cells.sets.pop(variable, None)
                self.console.note(f"Forgot {listing([*map(str, found)]) or f'variable {variable}'}.")

    def end_cells(self, runs: Sequence[CellRun], wording: str) -> None:
        """For a front end: drop what these runs defined. `wording` is a sentence with a place for that."""
        if runs:
            with self.workspace.working(None, opened=False) as project:
                self.workspace.definitions.end_runs(project, runs, wording)

    def _definitions_named(self, project: Project, name: str) -> list[Definition]:
        if found := naming.definitions_named(project, self.workspace.definitions, name):
            return found
        known = [*(definition.name for definition in self.workspace.definitions), *self.workspace.cells.sets]
        hint = (
            f"To drop the result: %dbt results --drop {name}"
            if name in self.results
            else did_you_mean(name, known)
        )
        raise UsageError(f"The session has not defined {name!r}.", hint)

    # Commands

    def invoke(self, command: str | Sequence[str]) -> Any:
        """Run a dbt command, such as "build -s +orders". Node results come back as a DataFrame."""
        words = split_line(command, self.python) if isinstance(command, str) else command
        return self.run_command(words).returned()

    def run_command(self, words: Sequence[str]) -> CommandOutcome:
        command, given = split_command(words)
        needs_no_manifest = command in (["deps"], ["debug"])
        with self.workspace.working(f"dbt {' '.join(command)}", opened=not needs_no_manifest) as project:
            try:
                if not needs_no_manifest:
                    return self.workspace.builder.command(project, command, given)
                from dbtmagic.engine import tools

                install = tools.install_packages if project.location.root else scratch.install
                (install if command == ["deps"] else tools.debug)(project, given)
                return CommandOutcome(command[0])
            except HelpShown:
                return CommandOutcome("help")

    # The session itself

    def status(self) -> dict[str, str]:
        with self.workspace.working("Opening the project") as project:
            where = project.location
            status = {
                "project": f"{project.name} ({location.friendly(where.root)})" if where.root else "scratch",
                "target": project.target,
                "adapter": f"{project.adapter_type}: {nodes.default_schema(project)}",
                "connection": project.connection.describe(),
                "vars": str(where.vars or ""),
                "defer": f"to {location.friendly(where.state)}" if where.defer and where.state else "",
                "definitions": listing([str(definition) for definition in self.workspace.definitions], 50),
                "out of date": self.workspace.out_of_date(),
                "variables": listing(list(self.workspace.cells.sets), 50),
                "results": listing(list(self.results), 50),
                "artifacts": location.friendly(project.artifacts),
                "versions": ", ".join(
                    f"{name} {version}"
                    for name in ("dbtmagic", "dbt-core", f"dbt-{project.adapter_type}")
                    if (version := installed_version(name))
                ),
            }
        return {key: self.scrub(value) for key, value in status.items() if value}

    def use(
        self, path: PathLike | None = None, *, scratch: bool = False, allow_writes: bool = False, **flags: Any
    ) -> None:
        """Switch project, or with no `path` only flags: target, profile, profiles_dir, vars, defer, state."""
        old = self.workspace
        present = old.project.location
        wanted = (location.choose(path, scratch) or present).with_flags(**flags)
        if (wanted.root, wanted.database) == (present.root, present.database):
            with old.working("Opening the project", opened=False) as project:
                project.relocate(wanted)
            self._open(old, allow_writes)
        else:
            self._switch(self._workspace_at(wanted), allow_writes)
        self.console.note(f"Using {wanted}, with target {self.workspace.project.target}.")

    def _switch(self, new: Workspace, allow_writes: bool) -> None:
        missing_packages = None
        try:
            self._open(new, allow_writes)
        except MissingPackagesError as error:  # The switch stands, so that `deps` goes to the new project.
            missing_packages = error
        except BaseException as error:
            new.close()
            if isinstance(error, DbtMagicError):
                error.hints.append(f"The session still uses {self.workspace.project.location}.")
            raise
        old, self.workspace = self.workspace, new
        discarded = old.contents()
        if old.project.location == Location() and old.project.is_open and old.project.connection.gate.last:
            discarded.append("the tables of the scratch database")
        self.results.clear()
        old.close()
        if discarded:
            self.console.note(f"Discarded {listing(discarded, 50)}.")
        if missing_packages:
            raise missing_packages

    def _workspace_at(self, where: Location) -> Workspace:
        return Workspace(where, self.settings, self.console, self.scrub, self.results)

    def _open(self, workspace: Workspace, allow_writes: bool) -> None:
        with workspace.working("Opening the project") as project:
            project.services.consent.moved_to(project.full_target, allow_writes=allow_writes)

    def reset(self) -> None:
        """Forget the session's definitions, variables and results. Tables stay."""
        workspace = self.workspace
        with workspace.working("Resetting", opened=False) as project:
            discarded = workspace.contents()
            workspace.definitions.clear(project)
            workspace.cells.sets.clear()
            self.results.clear()
        self.console.note(
            f"Forgot {listing(discarded, 50)}." if discarded else "There was nothing to forget."
        )

    def disconnect(self) -> None:
        """Let go of the database. The next cell connects again."""
        with self.workspace.working("Disconnecting", opened=False) as project:
            project.disconnect()

    def close(self) -> None:
        """Disconnect, and remove the session's artifacts."""
        self.workspace.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<dbtmagic session on {self.workspace.project.location}>"


def _model(name: str, code: str, language: str) -> Definition:
    if language not in ("sql", "python"):
        raise UsageError(f"A model's language is sql or python, not {language!r}.")
    is_python = language == "python" or name.endswith(".py")
    return Definition.of_file("model", name, code, ".py" if is_python else ".sql")

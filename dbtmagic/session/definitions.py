"""Defining, saving and forgetting models, seeds, tests and properties."""

from __future__ import annotations

import dataclasses

from jinja2.defaults import DEFAULT_NAMESPACE

from dbtmagic.base.location import expanded
from dbtmagic.core import scratch
from dbtmagic.core.building import IN_PLACE
from dbtmagic.core.consent import refuse_on_production
from dbtmagic.core.definitions import editing, naming, portability, properties, seeds
from dbtmagic.core.definitions.changes import Saved
from dbtmagic.core.definitions.definition import Definition
from dbtmagic.core.definitions.saving import Saver
from dbtmagic.core.definitions.store import point_into_cell
from dbtmagic.engine.project import Project
from dbtmagic.engine.templating.scope import PYTHON
from dbtmagic.errors import DbtMagicError, UsageError
from dbtmagic.results.outcomes import CommandOutcome, QueryOutcome
from dbtmagic.session.arguments import public
from dbtmagic.session.state import PathLike, SessionState
from dbtmagic.wording import did_you_mean, listing


class DefinitionMethods(SessionState):
    """The part of `Session` that defines things."""

    @public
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
        return self._define_and_build(definition, *_flags(full_refresh=full_refresh, in_place=in_place))

    @public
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
                        project, definition, limit, *_flags(full_refresh=full_refresh)
                    )
            except DbtMagicError as error:
                point_into_cell(error, definition)
                raise

    @public
    def seed(self, name: str, csv: str, *, in_place: bool = False) -> CommandOutcome:
        """Define a seed and load it afresh."""
        definition = Definition.of_file("seed", name, seeds.tidied(csv))
        return self._define_and_build(definition, *_flags(full_refresh=True, in_place=in_place))

    @public
    def test(self, name: str, sql: str) -> CommandOutcome:
        """Define a singular test and run it. A failure raises."""
        return self._define_and_build(Definition.of_file("test", name, sql))

    @public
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

    @public
    def edit(self, name: str) -> str:
        """The text of a cell that defines a model, macro or `yaml:NAME` entry as it is now."""
        with self.workspace.working("Reading") as project:
            return editing.cell_for(project, self.workspace.definitions, name)

    @public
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
            destination = expanded(to).resolve() if to else None
            if destination and root:
                raise UsageError("--to makes a project out of scratch. Leave it out.")
            if undo and names:
                raise UsageError("--undo takes back the whole of the last save. Leave out the names.")
            if undo:
                return saver.undo(root.resolve() if root else destination or self._journal.last_destination())
            named = {definition for name in names for definition in self._definitions_named(project, name)}
            chosen = [definition for definition in store if definition in named or not names]
            if destination:
                return saver.as_project(chosen, self._cell_only_names(), destination, by_name=bool(names))
            if chosen and not root:
                raise UsageError("Scratch has no folder. Name one with: %dbt save --to DIR")
            return saver.into_project(chosen, self._cell_only_names())

    @public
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


def _flags(*, full_refresh: bool, in_place: bool = False) -> list[str]:
    flags = ["--full-refresh"] if full_refresh else []
    return [*flags, IN_PLACE] if in_place else flags


def _model(name: str, code: str, language: str) -> Definition:
    if language not in ("sql", "python"):
        raise UsageError(f"A model's language is sql or python, not {language!r}.")
    is_python = language == "python" or name.endswith(".py")
    return Definition.of_file("model", name, code, ".py" if is_python else ".sql")

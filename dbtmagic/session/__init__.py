"""The one object that users hold. The magics and the side panel call these same methods."""

from __future__ import annotations

from typing import Any, Self

from dbtmagic.base import location
from dbtmagic.base.location import Location
from dbtmagic.base.reporting import Console, Reporter
from dbtmagic.base.secrets import Scrubber
from dbtmagic.base.versions import installed_version
from dbtmagic.core.definitions.journal import Journal
from dbtmagic.core.macro_calls import Macros
from dbtmagic.core.querying import Query
from dbtmagic.core.workspace import Workspace
from dbtmagic.display.views import let_values_show_themselves
from dbtmagic.engine import nodes
from dbtmagic.errors import DbtMagicError, MissingPackagesError, UsageError
from dbtmagic.results.registry import Registry
from dbtmagic.session.arguments import public
from dbtmagic.session.commands import CommandMethods
from dbtmagic.session.exploring import ExploringMethods
from dbtmagic.session.front_end import FrontEndMethods
from dbtmagic.session.state import PathLike
from dbtmagic.settings import Settings
from dbtmagic.wording import listing

__all__ = ["Query", "Session"]

let_values_show_themselves()


class Session(ExploringMethods, CommandMethods, FrontEndMethods):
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
        if not isinstance(settings, Settings | None):
            raise UsageError(f"`settings` is a dbtmagic.settings.Settings, not a {type(settings).__name__}.")
        self.settings = settings or Settings()
        self.results = Registry(self.settings)
        self.macros = Macros(self._context)
        self.scrub = Scrubber()
        self.console = Console(reporter or Reporter(), self.scrub)
        self.cell = None
        self.python = {}
        self._journal = Journal(self.scrub)
        start = path if isinstance(path, Location) else location.choose(path, scratch) or location.discover()
        self.workspace = self._workspace_at(start.with_flags(**flags))
        if not lazy:
            try:
                self._open(self.workspace, allow_writes)
            except MissingPackagesError as error:
                self.console.warn(str(error))

    @public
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

    @public
    def use(
        self,
        /,
        path: PathLike | None = None,
        *,
        scratch: bool = False,
        allow_writes: bool = False,
        **flags: Any,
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

"""The state of a session, and the frame that all of its work runs in."""

from __future__ import annotations

import shutil
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

from dbtmagic.base.faults import internal_error, own_fault, raise_alone
from dbtmagic.base.folders import new_session_folder
from dbtmagic.base.location import CHECKPOINTS, Location
from dbtmagic.base.reporting import Console
from dbtmagic.base.secrets import Scrubber
from dbtmagic.core import scratch
from dbtmagic.core.building import Builder
from dbtmagic.core.definitions.store import Definitions
from dbtmagic.core.querying import QueryCells
from dbtmagic.engine.builds.tracker import BuildTracker
from dbtmagic.engine.causes import undecodable_settings
from dbtmagic.engine.failures import explain
from dbtmagic.engine.files import ProjectFiles
from dbtmagic.engine.project import Project
from dbtmagic.engine.reader import Overlay
from dbtmagic.engine.runtime import LOCK
from dbtmagic.engine.state import SessionServices
from dbtmagic.errors import DbtMagicError, ProjectError
from dbtmagic.results.registry import Registry
from dbtmagic.settings import Settings
from dbtmagic.warehouses import interrupts
from dbtmagic.warehouses.guarding import WriteConsent
from dbtmagic.wording import count, listing


class Workspace:
    """One project with the definitions made over it. `%dbt use PATH` replaces it whole."""

    def __init__(
        self, location: Location, settings: Settings, console: Console, scrubber: Scrubber, registry: Registry
    ) -> None:
        folder = new_session_folder()
        self._remove_folder = weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self.definitions = Definitions()
        self.cells = QueryCells()
        self.builds = BuildTracker()
        self.builder = Builder(self.definitions, self.builds)
        root: Path = location.root or scratch.create(folder, location.database)
        services = SessionServices(
            settings, console, scrubber, registry, self._overlay_for, folder, WriteConsent(settings)
        )
        self.project = Project(location, root, services)
        self._depth = 0
        self._has_warned_of_checkpoints = False

    def _overlay_for(self, files: ProjectFiles) -> Overlay:
        overlay, project = self.definitions.overlay_for(files), self.project
        if project.has_manifest and overlay.keys() - project.overlay.keys():
            self.builds.project_relations.note(project)
        return overlay

    @contextmanager
    def working(self, activity: str | None, *, opened: bool = True) -> Iterator[Project]:
        """Hold the project, up to date, and let out only errors that are explained and scrubbed.

        Work with no `activity` is not a cell's: it shows no progress and no warnings.
        """
        project, console = self.project, self.project.console
        with interrupts.Guard(), ExitStack() as stack:
            if activity:
                stack.enter_context(console.working(activity))
            stack.enter_context(LOCK)
            outer_depth = self._depth
            try:
                self._depth += 1
                if opened:
                    stack.enter_context(project.in_use())
                is_whole_cell = opened and activity and not outer_depth
                with self.builds.watching(project) if is_whole_cell else nullcontext():
                    yield project
                if is_whole_cell:
                    self._warn_of_broken_files()
                    self._warn_of_checkpoints()
            except KeyboardInterrupt as interrupt:
                for note in interrupt.__dict__.pop("__notes__", ()):
                    console.warn(note)
                raise
            except Exception as error:  # No error leaves unexplained, or with a secret in it.
                failure = self._explained(error)
            else:
                return
            finally:
                self._depth = outer_depth
        raise_alone(failure)

    def _explained(self, error: Exception) -> DbtMagicError:
        project = self.project
        explained: DbtMagicError
        try:
            if unreadable := undecodable_settings(error):
                explained = unreadable
            elif project.is_open:
                explained = explain(error, project)
            elif isinstance(error, DbtMagicError):
                explained = error
            else:
                explained = own_fault(error) or ProjectError(str(error))
        except Exception as fault:  # Whatever goes wrong in explaining is ours.
            explained = internal_error(fault)
        explained.scrub(project.scrubber)
        return explained

    def _warn_of_broken_files(self) -> None:
        if problems := self.project.problems:
            others = [problem.entry.path for problem in problems[1:]]
            also = f"\nAlso set aside, {count(len(others), 'file')}: {listing(others)}." if others else ""
            self.project.console.warn(f"{problems[0].as_error()}{also}")

    def _warn_of_checkpoints(self) -> None:
        if not self._has_warned_of_checkpoints and (copies := self.project.files.checkpoints()):
            self._has_warned_of_checkpoints = True
            self.project.console.warn(
                f"Jupyter keeps a copy in {copies[0].path}. Cells skip it, but the dbt command would not.\n"
                f"Add the line {CHECKPOINTS}/ to {Path(copies[0].root, '.dbtignore')}."
            )

    def out_of_date(self) -> str:
        """The relations that are older than their definitions, and how to rebuild them."""
        history = self.builds.history(self.project)
        return history.describe(stale) if (stale := history.all_out_of_date()) else ""

    def contents(self) -> list[str]:
        """What a reset would discard, in words."""
        return [
            *map(str, self.definitions),
            *(f"variable {name}" for name in self.cells.sets),
            *(f"result {name}" for name in self.project.registry),
        ]

    def close(self) -> None:
        self.builder.docs.stop()
        self.project.disconnect()
        self._remove_folder()

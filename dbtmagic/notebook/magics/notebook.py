"""What the magics keep for one IPython shell."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from dbtmagic.base import location
from dbtmagic.base.reporting import Console
from dbtmagic.errors import DbtMagicError
from dbtmagic.notebook.magics.cell_tracking import CellTracker
from dbtmagic.notebook.magics.output import Output
from dbtmagic.settings import Settings
from dbtmagic.startup import import_session

if TYPE_CHECKING:
    from dbtmagic.session import Session

# A DuckDB file is let go after an idle second. Reopening is slow, so only these cells get it sooner.
_MAY_OPEN_THE_DATABASE = re.compile(
    r"(?!\s*%%dbt\b).*?(?:^\s*!|=\s*!|%%?(?:ba)?sh\b|%(?:run|sx|script|sql)|subprocess|system|duckdb|dbtRunner)",
    re.S | re.M,
)


class UserVariables(Mapping[str, Any]):
    """The notebook's Python variables, without those that IPython put there."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell

    def __contains__(self, name: object) -> bool:
        variables, hidden = self._shell.user_ns, self._shell.user_ns_hidden
        return name in variables and (name not in hidden or hidden[name] is not variables[name])

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        return self._shell.user_ns[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name in list(self._shell.user_ns) if name in self and not name.startswith("_"))

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Notebook:
    def __init__(self, shell: Any, settings: Settings) -> None:
        self.shell = shell
        self.settings = settings
        self.variables = UserVariables(shell)
        self.output = Output(self)
        self._session: Session | None = None
        self._lock = threading.Lock()
        self.cells = CellTracker(shell, lambda: self._session)
        self._location: location.Location | None = None

    def start(self) -> None:
        """Say which project this is, and open it in the background."""
        try:
            self._location = location.discover()
        except DbtMagicError as error:  # Each cell raises it again, until it is mended.
            self.output.warn(str(error))
        else:
            self.output.note(f"dbtmagic: using {self._location}.")
        threading.Thread(target=self._warm_up, name="dbtmagic warm-up", daemon=True).start()

    def _warm_up(self) -> None:
        # The first cell meets any error again, and shows it there.
        with self.output.held_back(), suppress(Exception), self._created().workspace.working(None) as project:
            project.cell_context()

    @property
    def started_session(self) -> Session | None:
        """The session, if it exists already. Asking never waits for dbt to load."""
        return self._session

    @property
    def session(self) -> Session:
        if self._session is None:
            with Console(self.output, str).working("Loading dbt"):
                return self._created()
        return self._session

    def session_to_switch(self, has_destination: bool) -> Session:
        """The session for `%dbt use`, which must work where discovery failed."""
        if has_destination and self._session is None:
            self._location = self._location or location.Location()
        return self.session

    def _created(self) -> Session:
        with self._lock:
            if self._session is None:
                session_class = import_session()
                where = self._location or location.discover()
                self._session = session_class(where, settings=self.settings, reporter=self.output, lazy=True)
                self._session.python = self.variables
                self._session.cell = self.cells.run
            return self._session

    def before_cell(self, info: Any) -> None:
        self.cells.start(info)
        if self._session and _MAY_OPEN_THE_DATABASE.match(info.raw_cell):
            project = self._session.workspace.project
            if project.is_open:
                project.connection.release()

    def after_cell(self, result: Any) -> None:
        self.cells.finish(result)
        self.output.cell_ended()

    @contextmanager
    def running_magic(self, is_cell: bool) -> Iterator[None]:
        """Tell the registry which cell this is."""
        self.output.release()
        try:
            session = self.session if is_cell else self._session
            if session:
                session.results.cell = f"In [{self.shell.displayhook.prompt_count}]"
            yield
        except KeyboardInterrupt as interrupt:
            # IPython shows this in place of frames that say nothing about the cell.
            interrupt.__dict__["_render_traceback_"] = lambda: ["\x1b[31mKeyboardInterrupt\x1b[0m"]
            raise
        finally:
            if self._session:
                self._session.results.cell = None

    def close(self) -> None:
        self.output.close()
        with self._lock:
            if self._session:
                self._session.close()

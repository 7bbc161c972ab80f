"""What the magics, completion and the extension share in one IPython shell."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import TYPE_CHECKING

from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult, InteractiveShell

from dbtmagic.base import location
from dbtmagic.base.faults import reporting_faults
from dbtmagic.base.reporting import Console
from dbtmagic.base.secrets import Scrubber
from dbtmagic.errors import DbtMagicError
from dbtmagic.notebook.cell_tracking import CellTracker
from dbtmagic.notebook.ipython import Printers, kernel_of
from dbtmagic.notebook.reporter import NotebookReporter
from dbtmagic.settings import Settings
from dbtmagic.startup import import_session

if TYPE_CHECKING:
    from dbtmagic.explore.catalog import Catalog
    from dbtmagic.notebook.output import Output
    from dbtmagic.session import Session

# These follow the notebook's settings wherever they are displayed. By name, so that none is imported yet.
_DISPLAYED_TYPES = (
    "agate.table.Table",
    "dbtmagic.results.result.Result",
    "dbtmagic.explore.displayable.Displayable",
)
# A DuckDB file is closed after an idle second. Reopening is slow, so only these cells close it sooner.
_MAY_OPEN_THE_DATABASE = re.compile(
    r"(?!\s*%%dbt\b).*?(?:^\s*!|=\s*!|%%?(?:ba)?sh\b|%(?:run|sx|script|sql)|subprocess|system|duckdb|dbtRunner)",
    re.S | re.M,
)


class UserVariables(Mapping[str, object]):
    """The notebook's Python variables, without those that IPython put there."""

    def __init__(self, shell: InteractiveShell) -> None:
        self._shell = shell

    def __contains__(self, name: object) -> bool:
        variables, hidden = self._shell.user_ns, self._shell.user_ns_hidden
        return name in variables and (name not in hidden or hidden[name] is not variables[name])

    def __getitem__(self, name: str) -> object:
        if name not in self:
            raise KeyError(name)
        return self._shell.user_ns[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name in list(self._shell.user_ns) if name in self and not name.startswith("_"))

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Notebook:
    """One shell's session, which opens in the background, with its variables, cells and output."""

    def __init__(self, shell: InteractiveShell, settings: Settings) -> None:
        self.shell = shell
        self.kernel = kernel_of(shell)
        self.settings = settings
        self.variables = UserVariables(shell)
        self.reporter = NotebookReporter(in_kernel=self.kernel is not None)
        self.cells = CellTracker(shell, lambda: self._session)
        self.warmed_up = threading.Event()
        """Set once the project has stopped opening in the background, well or badly."""
        self._session: Session | None = None
        self._output: Output | None = None
        self._lock = threading.Lock()
        self._location: location.Location | None = None
        self._printers = Printers(shell)
        for name in _DISPLAYED_TYPES:
            self._printers.add(name, lambda value: self.output.bundle(value))

    def start(self) -> None:
        """Say which project this is, and open it in the background."""
        try:
            self._location = location.discover()
        except DbtMagicError as error:  # Each cell raises it again, until it is mended.
            self.reporter.warn(str(error))
        else:
            self.reporter.note(f"dbtmagic: using {self._location}.")
        threading.Thread(target=self._warm_up, name="dbtmagic warm-up", daemon=True).start()

    def _warm_up(self) -> None:
        # Of whatever kind an error is, the first cell meets it again and shows it there.
        with self.reporter.in_background(), suppress(Exception):
            self._created().warm_up()
        self.warmed_up.set()

    def scrubber(self) -> Scrubber:
        """The session's, or before there is one, one for the secrets of the environment."""
        return self._session.scrub if self._session else Scrubber()

    def scrub(self, text: str) -> str:
        return self.scrubber()(text)

    def catalog(self, *, may_connect: bool = True) -> AbstractContextManager[Catalog]:
        return self.session.catalog(self.shell.execution_count, may_connect=may_connect)

    @property
    def output(self) -> Output:
        if self._output is None:
            with self._lock:  # Two threads must not import pandas at once.
                if self._session is None:
                    import_session()
                from dbtmagic.notebook.output import Output

                self._output = self._output or Output(
                    self.shell, self.settings, self._printers, self.scrubber
                )
        return self._output

    @property
    def session(self) -> Session:
        if self._session is None:
            with Console(self.reporter, str).working("Loading dbt"):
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
                self._session = session_class(
                    where, settings=self.settings, reporter=self.reporter, lazy=True
                )
                self._session.python = self.variables
                self._session.cell = self.cells.run
            return self._session

    def before_cell(self, info: ExecutionInfo) -> None:
        self.cells.start(info)
        if self._session and _MAY_OPEN_THE_DATABASE.match(info.raw_cell or ""):
            self._session.release_database()

    def after_cell(self, result: ExecutionResult | None) -> None:
        self.cells.finish(result)
        self.reporter.cell_ended()
        if self._output:
            self._output.cell_ended()

    @contextmanager
    def running_magic(self, is_cell: bool) -> Iterator[None]:
        """Spans one magic. It tells the registry which cell this is, and reports a fault of ours as such."""
        self.reporter.show_postponed()
        try:
            with reporting_faults(self.scrub):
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
        self._printers.remove_all()
        with self._lock:
            if self._session:
                self._session.close()

"""Shows what the session returns. This imports pandas, so it is loaded on first use."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import TypeVar

import pandas as pd
import pyarrow as pa
from IPython.core.display_functions import display
from IPython.core.interactiveshell import InteractiveShell
from IPython.lib.pretty import RepresentationPrinter, pretty

from dbtmagic.base.faults import reporting_faults
from dbtmagic.base.secrets import Scrubber
from dbtmagic.display.commands import build_view, node_details, status_view
from dbtmagic.display.highlight import highlighted
from dbtmagic.display.line_numbers import MAGIC_LINE_OFFSET
from dbtmagic.display.masking import masking, masking_notes
from dbtmagic.display.queries import exact_notes
from dbtmagic.display.view import View, ViewOptions, caption
from dbtmagic.display.views import view_of
from dbtmagic.notebook.grid.cache import GridCache
from dbtmagic.notebook.grid.payload import MIME_TYPE, GridResult
from dbtmagic.notebook.ipython import Bundle, Printers, current_request, kernel_of
from dbtmagic.results.frames import exact_columns, to_frame
from dbtmagic.results.outcomes import CommandOutcome, QueryOutcome
from dbtmagic.results.result import Result
from dbtmagic.settings import Settings

T = TypeVar("T")
_LONGEST_CODE = 16_000


class CompiledSql(str):
    """Compiled SQL, which shows highlighted and with its secrets masked."""

    masked: str

    def _repr_pretty_(self, printer: RepresentationPrinter, _: bool) -> None:
        printer.text(self._repr_mimebundle_()["text/plain"])

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return highlighted(self.masked, longest=_LONGEST_CODE).bundle()


class Output:
    """Displays values, or returns them to be shown as a cell's value. Every view has its secrets masked."""

    def __init__(
        self,
        shell: InteractiveShell,
        settings: Settings,
        printers: Printers,
        scrubber: Callable[[], Scrubber],
    ) -> None:
        self.grids = GridCache(settings)
        self._shell = shell
        self._settings = settings
        self._printers = printers
        self._scrubber = scrubber
        self._cell_value: tuple[object, Callable[[], Bundle]] | None = None
        """What the running cell returns, and how that is to show."""
        self._after_cell = ExitStack()

    def cell_ended(self) -> None:
        self._cell_value = None
        self._after_cell.close()

    # Any value that has a view

    def bundle(self, value: object, *notes: str) -> Bundle:
        """The value's static view, and beside it any grid that the extension draws in its place."""
        rows = self._settings.display_rows
        scrub = self._scrubber()
        with reporting_faults(scrub), masking(scrub):
            bundle: Bundle = {**_with_masking_note(view_of(value, ViewOptions(rows, notes))).bundle()}
            # With no rows to show, a grid would hide a listing, whose static view has them all the same.
            is_wanted = kernel_of(self._shell) is not None and (rows or not isinstance(value, pa.Table))
            if is_wanted and (result := GridResult.of(value)):
                result.notes += notes
                # JupyterLab names the cell. Without one, as under nbconvert, no grid will ask for the rows.
                if cell := current_request(self._shell).get("metadata", {}).get("cellId"):
                    self.grids.keep(result, cell, self._shell.execution_count)
                bundle[MIME_TYPE] = result.payload(rows)
        return bundle

    def display(self, value: object, *views: Callable[..., View]) -> None:
        """Display a value now, by the view of its type or by the `views` given."""
        options = ViewOptions(self._settings.display_rows, line_offset=MAGIC_LINE_OFFSET)
        with masking(self._scrubber()):
            self.show(_with_masking_note(*(view(value, options) for view in views or [view_of])))

    def show(self, view: View) -> None:
        if view.text or view.html:
            display(view.bundle(), raw=True)

    def shown_as(self, returned: T, value: object, *notes: str) -> T:
        """Give back a plain DataFrame, which as this cell's value, and only there, shows as `value` does."""
        return self._returning(returned, lambda: self.bundle(value, *notes))

    def _returning(self, returned: T, bundle: Callable[[], Bundle]) -> T:
        self._printers.add(type(returned), self._bundle_of_cell_value)
        self._cell_value = returned, bundle
        return returned

    def _bundle_of_cell_value(self, value: object) -> Bundle | None:
        if self._cell_value is None or self._cell_value[0] is not value:
            own = getattr(type(value), "_repr_mimebundle_", None)
            return own(value) if own else None
        return self._cell_value[1]()

    # What verbs return

    def query(self, outcome: QueryOutcome, frame: pd.DataFrame | None) -> pd.DataFrame | None:
        if frame is not None and outcome.result:
            return self.shown_as(frame, outcome, *self._frame_notes(outcome.result, frame))
        if outcome.statements:
            self.display(outcome)
        return None

    def result(self, result: Result) -> pd.DataFrame:
        frame: pd.DataFrame = result.df
        return self.shown_as(frame, result, *self._frame_notes(result, frame))

    def _frame_notes(self, result: Result, frame: pd.DataFrame) -> list[str]:
        return exact_notes(exact_columns(result.arrow, frame)) if self._settings.decimals == "auto" else []

    def listing(self, table: pa.Table) -> pd.DataFrame:
        """A table of dbtmagic's own, such as the registry."""
        return self.shown_as(to_frame(table), table)

    def sql(self, sql: str) -> str:
        compiled = CompiledSql(sql)
        compiled.masked = self._scrubber()(sql)
        return compiled

    def build(self, outcome: CommandOutcome) -> None:
        self.display(outcome, build_view)

    def command(self, outcome: CommandOutcome) -> object:
        if outcome.command == "ls":
            return self.listing(outcome.value.arrow)
        returned = outcome.returned()
        if returned is outcome.value:
            return self._macro_value(returned)
        self.display(outcome, node_details)
        return self.shown_as(returned, outcome)

    def failed_command(self, outcome: CommandOutcome) -> None:
        self.display(outcome, view_of, node_details)

    def _macro_value(self, value: object) -> object:
        """What a macro returned. It shows with its secrets masked."""
        scrub = self._scrubber()
        masked = scrub(pretty(scrub.within(value)))
        if masked == pretty(value):
            return value
        self._after_cell.enter_context(self._printers.without_plain_text(type(value)))
        return self._returning(value, lambda: {"text/plain": masked})

    def status(self, status: Mapping[str, str]) -> None:
        self.show(status_view(status))

    def diff(self, text: str) -> None:
        if text:
            self.show(highlighted(self._scrubber()(text), "diff", longest=_LONGEST_CODE))


def _with_masking_note(*views: View) -> View:
    return View.joined(*views, *map(caption, masking_notes()))

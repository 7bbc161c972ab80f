"""Publishes what the session says and gives, to a terminal or a notebook."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from IPython.display import display
from IPython.lib.pretty import pretty

from dbtmagic.base.reporting import Reporter
from dbtmagic.display.masking import masking
from dbtmagic.display.view import View, caption
from dbtmagic.notebook.lab.shelf import Shelf

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from dbtmagic.explore.diff import Diff
    from dbtmagic.notebook.magics.notebook import Notebook
    from dbtmagic.results.outcomes import CommandOutcome, QueryOutcome
    from dbtmagic.results.result import Result

Bundle = dict[str, Any]
_LISTED_ROWS = 60
P = ParamSpec("P")
T = TypeVar("T")


def _masks_secrets(method: Callable[Concatenate[Output, P], T]) -> Callable[Concatenate[Output, P], T]:
    """For a method that makes views of rows."""

    @wraps(method)
    def masked_method(self: Output, /, *arguments: P.args, **options: P.kwargs) -> T:
        session = self._notebook.started_session
        with masking(session.scrub if session else str):
            return method(self, *arguments, **options)

    return masked_method


class CompiledSql(str):
    """Compiled SQL, which shows highlighted."""

    shown: str

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(self._repr_mimebundle_()["text/plain"])

    def _repr_mimebundle_(self, **_: Any) -> Bundle:
        from dbtmagic.display.highlight import highlighted

        return highlighted(self.shown, longest=16_000).bundle()


class Output(Reporter):
    def __init__(self, notebook: Notebook) -> None:
        self._notebook = notebook
        self._shell = notebook.shell
        self._settings = notebook.settings
        self._offer: tuple[Any, Callable[[], Bundle]] | None = None
        self.shelf = Shelf(notebook.settings)
        self._progress: Any = None
        self._after_cell = ExitStack()
        self._held: list[str] = []
        self._holder: int | None = None
        self.warmed_up = threading.Event()
        """Set once the project has stopped opening in the background, well or badly."""
        formatter = self._shell.display_formatter.mimebundle_formatter
        formatter.for_type_by_name("agate.table", "Table", self._show_agate)
        formatter.for_type_by_name("dbtmagic.results.result", "Result", self._show_result)
        formatter.for_type_by_name("dbtmagic.explore.diff", "Diff", self._show_diff)

    def close(self) -> None:
        formatter = self._shell.display_formatter.mimebundle_formatter
        for printers in (formatter.type_printers, formatter.deferred_printers):
            for kind in [kind for kind, show in printers.items() if getattr(show, "__self__", None) is self]:
                del printers[kind]

    # What the session says

    def warn(self, text: str) -> None:
        if threading.get_ident() == self._holder:
            self._held.append(text)
        else:
            super().warn(text)

    @contextmanager
    def held_back(self) -> Iterator[None]:
        """Spans the warm-up. Keep its warnings for the next cell, since they belong to none."""
        self._holder = threading.get_ident()
        try:
            yield
        finally:
            self._holder = None
            self.warmed_up.set()

    def release(self) -> None:
        while self._held:
            self.warn(self._held.pop(0))

    def progress(self, text: str | None) -> None:
        if threading.get_ident() == self._holder:
            return
        if not hasattr(self._shell, "kernel"):
            super().progress(text)
            return
        bundle = caption(text).bundle() if text else {"text/plain": "", "text/html": ""}
        if self._progress is None:
            self._progress = display(bundle, raw=True, display_id=True)
        else:
            self._progress.update(bundle, raw=True)

    # What the session gives

    def show(self, view: View) -> None:
        if view.text or view.html:
            display(view.bundle(), raw=True)

    def offer(self, frame: T, bundle: Callable[[], Bundle]) -> T:
        """Return a plain DataFrame or other value. It shows as `bundle`, but only as this cell's value."""
        formatter = self._shell.display_formatter.mimebundle_formatter
        if type(frame) not in formatter.type_printers:
            formatter.for_type(type(frame), self._show_offered)
        self._offer = frame, bundle
        return frame

    def cell_ended(self) -> None:
        self._offer = self._progress = None
        self._after_cell.close()

    @_masks_secrets
    def _show_offered(self, frame: Any) -> Bundle | None:
        if self._offer is None or self._offer[0] is not frame:
            own = getattr(type(frame), "_repr_mimebundle_", None)
            return own(frame) if own else None
        return self._offer[1]()

    def query(self, outcome: QueryOutcome, frame: pd.DataFrame | None) -> pd.DataFrame | None:
        from dbtmagic.display.outcomes import query_view

        rows = self._settings.display_rows
        if frame is not None and outcome.result:
            notes = self._frame_notes(outcome.result, frame)
            return self.offer(
                frame, lambda: self._with_grid(query_view(outcome, rows, *notes), outcome, *notes)
            )
        if outcome.statements:
            self.show(query_view(outcome, rows))
        return None

    def result(self, result: Result) -> pd.DataFrame:
        frame: pd.DataFrame = result.df
        notes = self._frame_notes(result, frame)
        return self.offer(frame, lambda: self._show_result(result, *notes))

    def _frame_notes(self, result: Result, frame: pd.DataFrame) -> list[str]:
        from dbtmagic.display.outcomes import exact_notes
        from dbtmagic.results.frames import exact_columns

        return exact_notes(exact_columns(result.arrow, frame)) if self._settings.decimals == "auto" else []

    def table(self, table: pa.Table) -> pd.DataFrame:
        """A listing of dbtmagic's own, such as the registry."""
        from dbtmagic.display.outcomes import table_view
        from dbtmagic.results.frames import to_frame

        def bundle() -> Bundle:
            view = table_view(table, _LISTED_ROWS, types=False)
            # These rows are not the user's data, so they show even where no data does.
            return self._with_grid(view, table) if self._settings.display_rows else view.bundle()

        return self.offer(to_frame(table), bundle)

    @_masks_secrets
    def _show_result(self, result: Result, *notes: str) -> Bundle:
        from dbtmagic.display.outcomes import result_view

        return self._with_grid(result_view(result, self._settings.display_rows, *notes), result, *notes)

    @_masks_secrets
    def _show_diff(self, diff: Diff) -> Bundle:
        from dbtmagic.display.diff import diff_view

        return diff_view(diff, self._settings.display_rows).bundle()

    @_masks_secrets
    def _show_agate(self, table: Any) -> Bundle:
        from dbtmagic.display.outcomes import table_view
        from dbtmagic.results.tables import to_arrow

        arrow = to_arrow(table)
        return self._with_grid(table_view(arrow, self._settings.display_rows, "agate table"), arrow)

    def _with_grid(self, view: View, subject: QueryOutcome | Result | pa.Table, *notes: str) -> Bundle:
        """The static view, and beside it what the JupyterLab extension draws in its place."""
        from dbtmagic.notebook.lab.payload import MIME_TYPE, Shown

        bundle: Bundle = view.bundle()
        if hasattr(self._shell, "kernel") and (shown := Shown.of(subject)):
            shown.notes += notes
            # JupyterLab names the cell. Without one, as under nbconvert, no grid will ask for the rows.
            if cell := self._shell.get_parent().get("metadata", {}).get("cellId"):
                self.shelf.keep(shown, cell, self._shell.execution_count)
            bundle[MIME_TYPE] = shown.payload(self._settings.display_rows)
        return bundle

    def sql(self, sql: str) -> str:
        compiled = CompiledSql(sql)
        compiled.shown = self._notebook.session.scrub(sql)
        return compiled

    @_masks_secrets
    def build(self, outcome: CommandOutcome) -> None:
        from dbtmagic.display.outcomes import build_view

        self.show(build_view(outcome, self._settings.display_rows))

    @_masks_secrets
    def command(self, outcome: CommandOutcome) -> Any:
        from dbtmagic.display.outcomes import command_view, node_details

        if outcome.command == "ls":
            return self.table(outcome.value.arrow)
        value = outcome.returned()
        if value is outcome.value:
            return self._macro_value(value)
        self.show(node_details(outcome, self._settings.display_rows, self._notebook.session.scrub))
        return self.offer(value, lambda: command_view(outcome).bundle())

    def _macro_value(self, value: Any) -> Any:
        """What a macro returned. It shows with its secrets masked."""
        scrub = self._notebook.session.scrub
        text = pretty(value)
        shown = scrub(pretty(scrub.within(value)))
        if shown == text:
            return value
        # For text, lists and dicts, IPython prefers its own printer to a bundle, so that is set aside.
        printers = self._shell.display_formatter.formatters["text/plain"].type_printers
        if printer := printers.pop(type(value), None):
            self._after_cell.callback(printers.setdefault, type(value), printer)
        return self.offer(value, lambda: {"text/plain": shown})

    @_masks_secrets
    def failed_command(self, outcome: CommandOutcome) -> None:
        from dbtmagic.display.outcomes import command_view, node_details

        details = node_details(outcome, self._settings.display_rows, self._notebook.session.scrub)
        self.show(View.joined(command_view(outcome), details))

    def status(self, status: Mapping[str, str]) -> None:
        from dbtmagic.display.outcomes import status_view

        self.show(status_view(status))

    def diff(self, text: str) -> None:
        from dbtmagic.display.highlight import highlighted

        if text:
            self.show(highlighted(self._notebook.session.scrub(text), "diff", longest=16_000))

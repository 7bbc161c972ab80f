"""The comm that the extension asks over. Nothing here may import dbt or pandas before it is needed."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dbtmagic.errors import DbtMagicError, UsageError

if TYPE_CHECKING:
    from dbtmagic.assist.assistant import Assistant
    from dbtmagic.lab.panel import Panel
    from dbtmagic.magics.notebook import Notebook

TARGET = "dbtmagic.v1"
_ROW_METHODS = ("page", "value", "csv", "chart")
_PANEL_METHODS = ("overview", "search", "details", "result", "drop", "place")
_PATIENCE_SECONDS = 0.2


class Channel:
    def __init__(self, notebook: Notebook, assistant: Assistant) -> None:
        import comm

        self._notebook = notebook
        self._assistant = assistant
        self._manager = comm.get_comm_manager()
        # Listed but never opened: a front end without the extension would log an error for the opening.
        self._comm = comm.create_comm(target_name=TARGET, comm_id=TARGET, primary=False)
        # `on_msg` would also fire IPython's execution events, which draw the figures of a running cell.
        self._comm.handle_msg = self._receive
        self._manager.register_comm(self._comm)

    def close(self) -> None:
        self._manager.unregister_comm(self._comm)
        self._comm._closed = True  # Or it would announce its end when it is collected.

    def _receive(self, message: dict[str, Any]) -> None:
        request = message["content"]["data"]
        try:
            reply = self._answer(request["method"], request["params"])
        except DbtMagicError as error:
            reply = {"error": str(error)}
        except Exception as error:
            reply = {"error": f"{type(error).__name__}: {error}"}
        if "error" in reply and (session := self._notebook.started_session):
            reply["error"] = session.scrub(reply["error"])
        self._comm.send(reply)

    def _answer(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        if method == "open" or method in _ROW_METHODS:
            return {"value": self._about_rows(method, **params)}
        # Waiting for a first parse here would hold up the cells queued behind.
        if not self._notebook.output.warmed_up.wait(_PATIENCE_SECONDS):
            return {"opening": True}
        return {"value": self._session_method(method)(**params)}

    def _about_rows(self, method: str, id: str, filter: str = "", sort: Any = (), **params: Any) -> Any:
        shown = self._notebook.output.shelf.find(id)
        if method == "open":
            return shown and shown.in_full()
        if shown is None:
            raise UsageError("The kernel no longer holds this result. Run the cell again.")
        shown.grid.select(filter, list(sort))
        return getattr(shown.grid, method)(**params)

    def _session_method(self, method: str) -> Callable[..., Any]:
        session = self._notebook.session
        from dbtmagic.lab import editing

        if method in _PANEL_METHODS:
            return getattr(self._panel, method)  # type: ignore[no-any-return]
        if method == "preview":
            return lambda cell: editing.preview(self._notebook, cell)
        if method == "format":
            return lambda cell: editing.formatted(cell, session.workspace.project.root)
        raise UsageError(f"The extension asked for {method!r}, which this kernel's dbtmagic does not know.")

    @cached_property
    def _panel(self) -> Panel:
        from dbtmagic.lab.panel import Panel

        return Panel(self._notebook, self._assistant)

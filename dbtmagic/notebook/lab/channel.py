"""Answers the extension's requests. Nothing here may import dbt or pandas before it is needed.

A request is a `comm_info_request` with extra fields, which Jupyter's protocol allows. Those about rows come
on the control channel, whose thread answers while a cell runs. The rest wait their turn on the shell channel.

A comm on a subshell would disturb the running cell: Jupyter would take the kernel for idle, and ipykernel
would send what the cell's threads print to the request. It also ties a comm to the shell of its last reply.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from dbtmagic.base.faults import reporting_faults
from dbtmagic.errors import DbtMagicError, UsageError
from dbtmagic.notebook.state import Notebook

if TYPE_CHECKING:
    from dbtmagic.notebook.grid.rows import SortKey
    from dbtmagic.notebook.lab.panel import Panel

Handler = Callable[[object, object, dict[str, Any]], object]
"""Takes a stream, the identities to reply to, and a message."""
TARGET = "dbtmagic.v1"
_REQUEST = "comm_info_request"
_ROW_METHODS = ("open", "page", "value", "csv", "chart")
_PANEL_METHODS = ("overview", "search", "details", "result", "drop", "place")
_WAIT_SECONDS = 0.2


class Channel:
    """Takes the extension's requests out of those that the kernel handles."""

    def __init__(self, notebook: Notebook) -> None:
        self._notebook = notebook
        self._replaced: list[tuple[dict[str, Handler], Handler]] = []

    def install(self) -> None:
        """A kernel without these handlers is left alone. Its grids show the rows saved in the output."""
        kernel = self._notebook.kernel
        for name in ("shell_handlers", "control_handlers"):
            handlers = getattr(kernel, name, None)
            if isinstance(handlers, dict) and _REQUEST in handlers:
                self._replaced.append((handlers, handlers[_REQUEST]))
                handlers[_REQUEST] = partial(self._receive, handlers[_REQUEST])

    def remove(self) -> None:
        for handlers, usual in self._replaced:
            handlers[_REQUEST] = usual

    def _receive(self, usual: Handler, stream: Any, ident: Any, message: dict[str, Any]) -> object:
        request = message["content"]
        if request.get("target_name") != TARGET:
            return usual(stream, ident, message)

        def reply(answer: dict[str, object]) -> None:
            content = {"status": "ok", "comms": {}, "answer": answer}
            kernel = self._notebook.kernel
            assert kernel
            assert kernel.session
            kernel.session.send(stream, "comm_info_reply", content, message, ident)

        try:
            with reporting_faults(self._notebook.scrub):
                reply(self._answer(request["method"], request["params"], message["header"]["session"]))
        except (Exception, KeyboardInterrupt) as error:  # The extension waits until it has a reply.
            text = str(error) if isinstance(error, DbtMagicError) else f"{type(error).__name__}: {error}"
            reply({"error": self._notebook.scrub(text)})
        return None

    def _answer(self, method: str, params: dict[str, Any], client: str) -> dict[str, object]:
        if method == "cells":
            self._notebook.cells.list_cells(client, **params)
            return {"value": None}
        if method in _ROW_METHODS:
            return {"value": self._about_rows(method, **params)}
        # Waiting for a first parse here would hold up the cells queued behind.
        if not self._notebook.warmed_up.wait(_WAIT_SECONDS):
            return {"opening": True}
        return {"value": self._session_method(method)(**params)}

    def _about_rows(
        self, method: str, id: str, filter: str = "", sort: Sequence[SortKey] = (), **params: object
    ) -> object:
        result = self._notebook.output.grids.find(id)
        if method == "open":
            return result and result.in_full()
        if result is None:
            raise UsageError("The kernel no longer holds this result. Run the cell again.")
        result.grid.select(filter, list(sort))
        return getattr(result.grid, method)(**params)

    def _session_method(self, method: str) -> Callable[..., object]:
        session = self._notebook.session
        from dbtmagic.notebook.lab import editing

        if method in _PANEL_METHODS:
            of_panel: Callable[..., object] = getattr(self._panel, method)
            return of_panel
        if method == "preview":
            return lambda cell: editing.preview(self._notebook, cell)
        if method == "format":
            return lambda cell: editing.formatted(cell, session.project_root)
        raise UsageError(f"The extension asked for {method!r}, which this kernel's dbtmagic does not know.")

    @cached_property
    def _panel(self) -> Panel:
        from dbtmagic.notebook.lab.panel import Panel

        return Panel(self._notebook)

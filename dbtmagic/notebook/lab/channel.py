"""Answers the extension's requests. Nothing here may import dbt or pandas before it is needed.

A request is a `comm_info_request` with extra fields, which Jupyter's protocol allows. Those about rows come
on the control channel, whose thread answers while a cell runs. The rest wait their turn on the shell channel.

A comm on a subshell would disturb the running cell: Jupyter would take the kernel for idle, and ipykernel
would send what the cell's threads print to the request. It also ties a comm to the shell of its last reply.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from dbtmagic.errors import DbtMagicError, UsageError

if TYPE_CHECKING:
    from dbtmagic.notebook.assist.assistant import Assistant
    from dbtmagic.notebook.lab.panel import Panel
    from dbtmagic.notebook.magics.notebook import Notebook

TARGET = "dbtmagic.v1"
_REQUEST = "comm_info_request"
_ROW_METHODS = ("open", "page", "value", "csv", "chart")
_PANEL_METHODS = ("overview", "search", "details", "result", "drop", "place")
_PATIENCE_SECONDS = 0.2


class Channel:
    def __init__(self, notebook: Notebook, assistant: Assistant) -> None:
        self._notebook = notebook
        self._assistant = assistant
        self._kernel = kernel = notebook.shell.kernel
        self._replaced = [(each, each[_REQUEST]) for each in (kernel.shell_handlers, kernel.control_handlers)]
        for handlers, usual in self._replaced:
            handlers[_REQUEST] = partial(self._receive, usual)

    def close(self) -> None:
        for handlers, usual in self._replaced:
            handlers[_REQUEST] = usual

    def _receive(self, usual: Callable[..., Any], stream: Any, ident: Any, message: dict[str, Any]) -> Any:
        request = message["content"]
        if request.get("target_name") != TARGET:
            return usual(stream, ident, message)

        def reply(answer: dict[str, Any]) -> None:
            content = {"status": "ok", "comms": {}, "answer": answer}
            self._kernel.session.send(stream, "comm_info_reply", content, message, ident)

        try:
            reply(self._answer(request["method"], request["params"], message["header"]["session"]))
        except (Exception, KeyboardInterrupt) as error:  # The extension waits until it has a reply.
            text = str(error) if isinstance(error, DbtMagicError) else f"{type(error).__name__}: {error}"
            session = self._notebook.started_session
            reply({"error": session.scrub(text) if session else text})
        return None

    def _answer(self, method: str, params: dict[str, Any], client: str) -> dict[str, Any]:
        if method == "cells":
            self._notebook.cells.list_cells(client, **params)
            return {"value": None}
        if method in _ROW_METHODS:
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
        from dbtmagic.notebook.lab import editing

        if method in _PANEL_METHODS:
            return getattr(self._panel, method)  # type: ignore[no-any-return]
        if method == "preview":
            return lambda cell: editing.preview(self._notebook, cell)
        if method == "format":
            return lambda cell: editing.formatted(cell, session.workspace.project.root)
        raise UsageError(f"The extension asked for {method!r}, which this kernel's dbtmagic does not know.")

    @cached_property
    def _panel(self) -> Panel:
        from dbtmagic.notebook.lab.panel import Panel

        return Panel(self._notebook, self._assistant)

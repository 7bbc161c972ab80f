"""`docs serve` on a thread, since dbt's own would block the kernel and change its working folder."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from dbtmagic.engine.commands import Flags
from dbtmagic.engine.project import Project
from dbtmagic.errors import UsageError

_LOOPBACK = "127.0.0.1"


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        """Requests would otherwise be printed into whichever cell ran last."""


class DocsServer:
    """At most one server of a project's generated docs."""

    def __init__(self) -> None:
        self._server: ThreadingHTTPServer | None = None

    def serve(self, project: Project, flags: Flags, given: Sequence[str]) -> str:
        """Start serving, in place of any earlier server, and give the address."""
        folder = project.root / flags.TARGET_PATH if flags.TARGET_PATH else project.configuration.own_target
        if not (folder / "index.html").is_file():
            raise UsageError("There are no docs to serve yet.", "Make them with: %dbt docs generate")
        if flags.HOST not in (_LOOPBACK, "localhost"):
            raise UsageError(f"In a notebook, docs are served on {_LOOPBACK} only.")
        self.stop()
        handler = partial(_QuietHandler, directory=str(folder))
        try:
            self._server = ThreadingHTTPServer((_LOOPBACK, flags.PORT), handler)
        except (OSError, OverflowError) as error:
            if any(word.startswith("--port") for word in given):
                raise UsageError(f"Port {flags.PORT} cannot be used: {error}") from None
            self._server = ThreadingHTTPServer((_LOOPBACK, 0), handler)
        threading.Thread(target=self._server.serve_forever, name="dbtmagic docs", daemon=True).start()
        return f"http://{_LOOPBACK}:{self._server.server_port}"

    def stop(self) -> None:
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

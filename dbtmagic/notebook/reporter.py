"""Shows a session's notes, warnings and progress in a notebook or a terminal."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from IPython.core.display_functions import DisplayHandle, display

from dbtmagic.base.reporting import Reporter
from dbtmagic.display.view import caption


class NotebookReporter(Reporter):
    """In a kernel, progress is one output that is updated in place."""

    def __init__(self, *, in_kernel: bool) -> None:
        self._in_kernel = in_kernel
        self._progress: DisplayHandle | None = None
        self._postponed: list[str] = []
        self._background_thread: int | None = None

    def warn(self, text: str) -> None:
        if threading.get_ident() == self._background_thread:
            self.warn_later(text)
        else:
            super().warn(text)

    def warn_later(self, text: str) -> None:
        """Keep a warning for the next dbt cell or line."""
        if text not in self._postponed:
            self._postponed.append(text)

    @contextmanager
    def in_background(self) -> Iterator[None]:
        """Work that belongs to no cell shows no progress, and its warnings wait for the next cell."""
        self._background_thread = threading.get_ident()
        try:
            yield
        finally:
            self._background_thread = None

    def show_postponed(self) -> None:
        while self._postponed:
            self.warn(self._postponed.pop(0))

    def progress(self, text: str | None) -> None:
        if threading.get_ident() == self._background_thread:
            return
        if not self._in_kernel:
            super().progress(text)
            return
        bundle = caption(text).bundle() if text else {"text/plain": "", "text/html": ""}
        if self._progress is None:
            self._progress = display(bundle, raw=True, display_id=True)
        else:
            self._progress.update(bundle, raw=True)

    def cell_ended(self) -> None:
        self._progress = None

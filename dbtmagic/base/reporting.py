"""What a session says while it works."""

from __future__ import annotations

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

_QUIET_SECONDS = 1.0
_TICK_SECONDS = 0.25
_IDLE_TICKS = 240


class Reporter:
    """Writes to the standard streams. A front end overrides what it can show better."""

    def log(self, text: str) -> None:
        """Output of the user's own `log` and `print`, and dbt's line for each node."""
        _write_line(text, sys.stdout)

    def note(self, text: str) -> None:
        """Something that the session did, such as shadowing a file."""
        _write_line(text, sys.stdout)

    def warn(self, text: str) -> None:
        _write_line(text, sys.stderr)

    def progress(self, text: str | None) -> None:
        """Replace the progress line, from any thread; `None` removes it."""
        if sys.stderr.isatty():
            print(f"\r\x1b[K{text or ''}", end="", file=sys.stderr, flush=True)


def _write_line(text: str, stream: TextIO) -> None:
    # In one piece, or the lines of two threads would run together.
    print(f"{text}\n", end="", file=stream, flush=True)


@contextmanager
def silenced(logger: logging.Logger) -> Iterator[None]:
    """Keep a library's own logging out of the notebook."""
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled


class Console:
    """The session's side of a reporter: it scrubs secrets, and shows progress once work is slow."""

    def __init__(self, reporter: Reporter, scrub: Callable[[str], str]) -> None:
        self.reporter = reporter
        self.activity = ""
        self.step = ""
        """Shown in place of the activity. Work in the background sets it, for a cell that is waiting."""
        self._scrub = scrub
        self._lock = threading.Lock()
        self._started: float | None = None
        self._shown = False
        self._ticking = False

    def log(self, text: str) -> None:
        self.reporter.log(self._scrub(text))

    def note(self, text: str) -> None:
        self.reporter.note(self._scrub(text))

    def warn(self, text: str) -> None:
        self.reporter.warn(self._scrub(text))

    @contextmanager
    def working(self, activity: str) -> Iterator[None]:
        """Name the work in hand. Nested work keeps the outer clock."""
        outer, self.activity = self.activity, activity
        with self._lock:
            outermost = self._started is None
            if outermost:
                self._started = time.monotonic()
            if not self._ticking:
                self._ticking = True
                threading.Thread(target=self._tick, name="dbtmagic progress", daemon=True).start()
        try:
            yield
        finally:
            self.activity = outer
            if outermost:
                self._stop_clock()

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Spans a wait for the user, which shows no progress."""
        started = self._started
        self._stop_clock()
        try:
            yield
        finally:
            self._started = started and time.monotonic()

    def _stop_clock(self) -> None:
        with self._lock:
            self._started = None
            if self._shown:
                self._shown = False
                self.reporter.progress(None)

    def _tick(self) -> None:
        # Polling costs a fast cell nothing, where waking a thread would.
        idle = 0
        while True:
            time.sleep(_TICK_SECONDS)
            with self._lock:
                idle = idle + 1 if self._started is None else 0
                if idle > _IDLE_TICKS:
                    self._ticking = False
                    return
                if self._started and (seconds := time.monotonic() - self._started) >= _QUIET_SECONDS:
                    self._shown = True
                    self.reporter.progress(f"{self._scrub(self.step or self.activity)}… {seconds:.0f} s")

"""Keeps an interrupt out of the setup and cleanup of `with` blocks, and sees that none is lost.

Python raises KeyboardInterrupt at any instruction. Inside `__enter__` or `__exit__` it would leave a lock
held or one of dbt's globals swapped, so there it is postponed until the next call outside them.
"""

from __future__ import annotations

import _thread
import signal
import sys
import threading
import time
from types import FrameType
from typing import Any

_LONGEST_DELAY_SECONDS = 0.25  # A setup can also be slow: it may parse the project, or wait for a lock.
_SETUP_AND_CLEANUP = frozenset({"__enter__", "__exit__", "__del__"})


class SafeInterrupts:
    """Spans a cell's work, which ends in KeyboardInterrupt if one came. Inert if nested or on a thread."""

    def __init__(self) -> None:
        self.outer_handler: Any = None
        self.is_postponed = False
        self.was_raised = False

    def __enter__(self) -> None:
        global _current
        if _current or threading.current_thread() is not threading.main_thread():
            return
        if callable(handler := signal.getsignal(signal.SIGINT)):
            self.outer_handler = handler
            signal.signal(signal.SIGINT, self.on_signal)
            _current = self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        global _current
        if self.outer_handler is None:
            return
        _current = None
        signal.signal(signal.SIGINT, self.outer_handler)
        if kind is KeyboardInterrupt:
            self._stop_waiting()
        elif self.is_postponed:
            self._deliver(None)
        elif self.was_raised:  # A library caught it, or turned it into an error of its own.
            raise KeyboardInterrupt from None

    def on_signal(self, _: int, frame: FrameType | None) -> None:
        is_installed = signal.getsignal(signal.SIGINT) == self.on_signal  # Else another handler chose now.
        if self.is_postponed or not is_installed or sys.getprofile() or not _in_setup_or_cleanup(frame):
            self._deliver(frame)
            return
        self.is_postponed = True
        _thread.start_new_thread(self._signal_again, ())
        sys.setprofile(self._deliver_when_safe)

    def _deliver_when_safe(self, frame: FrameType, event: str, _: object) -> None:
        if event == "call" and not _in_setup_or_cleanup(frame):
            self._deliver(frame)

    def _signal_again(self) -> None:
        time.sleep(_LONGEST_DELAY_SECONDS)
        if self.is_postponed:
            interrupt_main_thread()

    def _stop_waiting(self) -> None:
        if self.is_postponed:
            self.is_postponed = False
            sys.setprofile(None)

    def _deliver(self, frame: FrameType | None) -> None:
        self._stop_waiting()
        try:
            self.outer_handler(signal.SIGINT, frame)
        except KeyboardInterrupt:
            self.was_raised = True
            raise


_current: SafeInterrupts | None = None


def _in_setup_or_cleanup(frame: FrameType | None) -> bool:
    while frame and frame.f_code.co_name not in _SETUP_AND_CLEANUP:
        frame = frame.f_back
    return frame is not None


def interrupt_main_thread() -> None:
    if hasattr(signal, "pthread_kill"):  # Only a real signal ends a wait on a socket or a lock.
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    else:
        _thread.interrupt_main()

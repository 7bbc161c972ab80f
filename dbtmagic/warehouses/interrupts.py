"""Turns an interrupt into a cancellation in the warehouse.

A driver that waits in C never sees KeyboardInterrupt, and one that waits in Python is left with half a
message on its socket. So while the main thread waits for a statement, the interrupt is held back, and a
watcher thread, which the signal wakes, cancels the statement. The driver returns with an error of its
own, and only then is the interrupt raised.
"""

from __future__ import annotations

import _thread
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

PATIENCE_SECONDS = 3.0
"""How long a cancelled statement is waited for."""
_REPEAT_SECONDS = 0.2


class Deferral:
    """Holds back an interrupt until its block ends. Within another, or off the main thread, it is inert."""

    def __init__(self, cancel: Callable[[], None], sever: Callable[[], None]) -> None:
        """`sever` unblocks a driver whose warehouse does not answer the cancellation."""
        self.cancel, self.sever = cancel, sever
        self.is_over = False
        self.is_interrupted = False
        self.is_seen = threading.Lock()
        self.outer_wakeup = -1
        self._handler: Any = None

    def __enter__(self) -> None:
        global _current
        if _current or threading.current_thread() is not threading.main_thread():
            return
        if callable(signal.getsignal(signal.SIGINT)):
            wakeup = _watcher().wakeup
            self._handler = signal.signal(signal.SIGINT, self._hold)
            self.is_seen.acquire()
            _current = self
            self.outer_wakeup = signal.set_wakeup_fd(wakeup.fileno(), warn_on_full_buffer=False)

    def _hold(self, *arguments: Any) -> None:
        if self.is_interrupted and not self.is_over:
            self._handler(*arguments)
        self.is_interrupted = True

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        global _current
        if self._handler is None:
            return
        self.is_over = True
        signal.set_wakeup_fd(self.outer_wakeup)
        if self.is_interrupted or kind is KeyboardInterrupt:
            # A cancellation that is still on its way would hit the next statement.
            self.is_seen.acquire(timeout=PATIENCE_SECONDS)
        _current = None
        signal.signal(signal.SIGINT, self._handler)
        if self.is_interrupted and kind is not KeyboardInterrupt:
            try:
                self._handler(signal.SIGINT, None)
            except KeyboardInterrupt as interrupt:
                raise interrupt from None


def is_pending() -> bool:
    """Whether an interrupt is being held back."""
    return bool(_current and _current.is_interrupted)


def raise_if_pending() -> None:
    """For work in Python, which no cancellation in the warehouse would stop."""
    if is_pending():
        raise Cancelled


class Cancelled(Exception):
    """Work that was given up for an interrupt, and is known not to have taken effect."""


def cancel_until(is_over: Callable[[], bool], cancel: Callable[[], None]) -> bool:
    """Cancel repeatedly, since a warehouse ignores one that overtakes its statement. False if in vain."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_over():
        if time.monotonic() > deadline:
            return False
        with suppress(Exception):  # It is tried again, and at last given up.
            cancel()
        again = time.monotonic() + _REPEAT_SECONDS
        while not is_over() and time.monotonic() < again:
            time.sleep(0.002)
    return True


class _Watcher(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="dbtmagic interrupts", daemon=True)
        self._signals, self.wakeup = socket.socketpair()
        self.wakeup.setblocking(False)
        self.start()

    def run(self) -> None:
        while number := self._signals.recv(1):
            if deferral := _current:
                self._act(deferral, number)

    def _act(self, deferral: Deferral, number: bytes) -> None:
        if number[0] != signal.SIGINT:
            with suppress(OSError):  # An event loop hears of its own signals this way.
                os.write(deferral.outer_wakeup, number)
        elif deferral.is_seen.locked():
            if not cancel_until(lambda: deferral.is_over, deferral.cancel):
                deferral.is_interrupted = True
                _interrupt_main_thread()
                with suppress(Exception):
                    deferral.sever()
            deferral.is_seen.release()


def _interrupt_main_thread() -> None:
    if hasattr(signal, "pthread_kill"):  # Only a real signal ends a wait on a socket.
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    else:
        _thread.interrupt_main()


_current: Deferral | None = None
_started: _Watcher | None = None


def _watcher() -> _Watcher:
    global _started
    if _started is None or not _started.is_alive():  # No thread survives a fork.
        _started = _Watcher()
    return _started

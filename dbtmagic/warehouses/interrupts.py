"""An interrupt can come at any instruction. This lets it through only where it leaves nothing half done.

While dbtmagic works, `Guard` handles SIGINT. It raises the interrupt at once, unless Python is setting up or
cleaning up, and then it tries again in a moment.

A driver that waits in C never sees KeyboardInterrupt, and one that waits in Python is left with half a
message on its socket. So while the main thread waits for a statement, a `Deferral` holds the interrupt back,
and a watcher thread, which the signal wakes, cancels the statement. The driver returns with an error of its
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
from types import FrameType

PATIENCE_SECONDS = 3.0
"""How long a cancelled statement is waited for."""
_REPEAT_SECONDS = 0.2
_RETRY_SECONDS = 0.002
# Some setting up is slow, such as a parse or a login. An import that is cut short cannot be repeated.
_MOST_RETRIES, _MOST_RETRIES_IN_IMPORTS = 40, 1000
_DELICATE_FUNCTIONS = frozenset({"__enter__", "__exit__", "__del__", "enter_context"})
_THIS_PACKAGE = os.path.dirname(__file__) + os.sep
_FLUSH = b"\0"


class Guard:
    """Spans all work of a cell, and ends it in KeyboardInterrupt if one came, whatever caught that.

    Within another, or off the main thread, it is inert.
    """

    def __init__(self) -> None:
        self.is_interrupted = False
        self.is_waiting = False
        """Whether an interrupt has come and has not been raised yet."""
        self._retries = 0
        self._resending = _thread.allocate_lock()
        self._handler: Callable[[int, FrameType | None], object] = signal.default_int_handler

    def __enter__(self) -> None:
        global _guard
        if not _guard and _is_main_thread() and callable(handler := signal.getsignal(signal.SIGINT)):
            self._handler = handler
            signal.signal(signal.SIGINT, self._on_signal)
            _guard = self

    def _on_signal(self, _: int, frame: FrameType | None) -> None:
        self.is_interrupted = self.is_waiting = True
        if _deferral and not _deferral.is_abandoned:
            _watcher().wake(bytes([signal.SIGINT]))  # The signal may have come before the deferral.
        elif not _deferral and self._retries < _retries_allowed(frame):
            self._retries += 1
            _thread.start_new_thread(self._resend, ())
        else:
            self.let_through()

    def _resend(self) -> None:
        time.sleep(_RETRY_SECONDS)
        with self._resending:
            if self.is_waiting and _guard is self:
                _interrupt_main_thread()

    def let_through(self) -> None:
        self.is_waiting, self._retries = False, 0
        try:
            self._handler(signal.SIGINT, None)
        except KeyboardInterrupt as interrupt:
            raise interrupt from None
        self.is_interrupted = False  # The program's own handler has taken it.

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        global _guard
        if _guard is not self:
            return
        with self._resending:
            _guard = None
        signal.signal(signal.SIGINT, self._handler)
        if self.is_interrupted and kind is not KeyboardInterrupt:
            self.let_through()


def _retries_allowed(frame: FrameType | None) -> int:
    allowed = 0
    while frame:
        code = frame.f_code
        if code.co_filename.startswith("<frozen importlib"):
            return _MOST_RETRIES_IN_IMPORTS
        if code.co_name in _DELICATE_FUNCTIONS or code.co_filename.startswith(_THIS_PACKAGE):
            allowed = _MOST_RETRIES
        frame = frame.f_back
    return allowed


class Deferral:
    """Holds back an interrupt until its block ends. Within another, or with no guard, it is inert."""

    def __init__(self, cancel: Callable[[], None], sever: Callable[[], None]) -> None:
        """`sever` unblocks a driver whose warehouse does not answer the cancellation."""
        self.cancel, self.sever = cancel, sever
        self.is_over = False
        self.is_abandoned = False
        self.outer_wakeup = -1

    def __enter__(self) -> None:
        global _deferral
        if _guard and not _deferral and _is_main_thread():
            self.outer_wakeup = signal.set_wakeup_fd(_watcher().wakeup.fileno(), warn_on_full_buffer=False)
            _deferral = self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        global _deferral
        if _deferral is not self or not _guard:
            return
        self.is_over = True
        signal.set_wakeup_fd(self.outer_wakeup)
        _deferral = None
        if _guard.is_interrupted:
            _watcher().flush()  # A cancellation that is still on its way would hit the next statement.
        if _guard.is_waiting:
            if kind is KeyboardInterrupt:
                _guard.is_waiting = False
            else:
                _guard.let_through()


def has_come() -> bool:
    """Whether the work in hand has been interrupted, even if that was held back or caught."""
    return bool(_guard and _guard.is_interrupted)


def raise_if_come() -> None:
    """For a point at which nothing is half done, and past which an interrupted cell must not go."""
    if _guard and _guard.is_interrupted and not _deferral and _is_main_thread():
        _guard.let_through()


def give_up_if_waiting() -> None:
    """For work in Python during a statement, which no cancellation in the warehouse would stop."""
    if _guard and _guard.is_waiting:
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
            time.sleep(_RETRY_SECONDS)
    return True


class _Watcher(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="dbtmagic interrupts", daemon=True)
        self._signals, self.wakeup = socket.socketpair()
        self.wakeup.setblocking(False)
        self._flushed = threading.Event()
        self.start()

    def wake(self, message: bytes) -> None:
        with suppress(BlockingIOError):
            self.wakeup.send(message)

    def flush(self) -> None:
        """Wait until all signals so far have been dealt with."""
        self._flushed.clear()
        self.wake(_FLUSH)
        self._flushed.wait(PATIENCE_SECONDS)

    def run(self) -> None:
        while message := self._signals.recv(1):
            if message == _FLUSH:
                self._flushed.set()
            elif deferral := _deferral:
                self._act(deferral, message)

    def _act(self, deferral: Deferral, message: bytes) -> None:
        if message[0] != signal.SIGINT:
            with suppress(OSError):  # An event loop hears of its own signals this way.
                os.write(deferral.outer_wakeup, message)
        elif not deferral.is_abandoned and not cancel_until(lambda: deferral.is_over, deferral.cancel):
            deferral.is_abandoned = True
            _interrupt_main_thread()
            with suppress(Exception):  # This thread must outlive any driver's error.
                deferral.sever()


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _interrupt_main_thread() -> None:
    if hasattr(signal, "pthread_kill"):  # Only a real signal ends a wait on a socket.
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    else:
        _thread.interrupt_main()


_guard: Guard | None = None
_deferral: Deferral | None = None
_started: _Watcher | None = None


def _watcher() -> _Watcher:
    global _started
    if _started is None or not _started.is_alive():  # No thread survives a fork.
        _started = _Watcher()
    return _started

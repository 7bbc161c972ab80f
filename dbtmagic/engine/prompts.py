"""Reads a typed line for one of a build's threads. Only the main thread's `input` can be interrupted."""

from __future__ import annotations

import queue
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager

from dbt.graph.queue import GraphQueue

_POLL_SECONDS = 0.05


class Prompts:
    """Passes a thread's question to the thread that waits for the build, and the answer back."""

    def __init__(self) -> None:
        self._requests: queue.SimpleQueue[tuple[str, Future[str]]] = queue.SimpleQueue()
        self._reader: threading.Thread | None = None
        self._is_closed = False

    def ask(self, prompt: str) -> str:
        """As `input`. Raises `CancelledError` once the build is being stopped."""
        if self._reader in (None, threading.current_thread()):
            return input(prompt)
        answer: Future[str] = Future()
        self._requests.put((prompt, answer))
        while not self._is_closed:
            try:
                return answer.result(_POLL_SECONDS)
            except TimeoutError:
                continue
        raise CancelledError

    @contextmanager
    def answered_while_waiting_on(self, job_queue: GraphQueue) -> Iterator[None]:
        """Spans a run of dbt's queue of nodes, during which this thread does little but wait on it."""
        inner = job_queue.inner
        inner.not_empty = _AnsweringCondition(inner.mutex, self)
        inner.all_tasks_done = _AnsweringCondition(inner.mutex, self)
        job_queue.some_task_done = _AnsweringCondition(job_queue.lock, self)
        self._reader, self._is_closed = threading.current_thread(), False
        try:
            yield
        finally:
            self._is_closed = True

    def answer_waiting(self) -> None:
        while self._reader is threading.current_thread() and not self._requests.empty():
            prompt, answer = self._requests.get()
            try:
                answer.set_result(input(prompt))
            except Exception as error:  # It is raised again in the thread that asked.
                answer.set_exception(error)


class _AnsweringCondition(threading.Condition):
    def __init__(self, lock: threading.Lock, prompts: Prompts) -> None:
        super().__init__(lock)
        self._prompts = prompts

    def wait(self, timeout: float | None = None) -> bool:
        """Wakes early, which is harmless: dbt and `queue` both wait in a loop."""
        was_notified = super().wait(_POLL_SECONDS if timeout is None else timeout)
        self._prompts.answer_waiting()
        return was_notified

"""The one point that every statement passes, whoever sends it."""

from __future__ import annotations

import copy
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import agate

from dbtmagic.errors import LimitError, NeedsWarehouseError
from dbtmagic.results.outcomes import Statement
from dbtmagic.warehouses.base import Warehouse

NOTEBOOK = "notebook"
_STATEMENT = "dbtmagic_statement"


class Supervisor(Protocol):
    """Decides the transaction of the statements on one connection."""

    def before(self, sql: str) -> None: ...

    def after(self, sql: str, statement: Statement) -> None: ...

    def committed(self) -> None: ...


class Gate:
    def __init__(self, warehouse: Warehouse, scrub: Callable[[str], str]) -> None:
        self.warehouse = warehouse
        self.dry = False
        """While set, the first statement raises `NeedsWarehouseError` in place of being sent."""
        self._scrub = scrub
        self._logs: list[list[Statement]] = []
        self._thread = threading.local()

    def guard(self, adapter: Any, *, shared: bool = False) -> None:
        """Route an adapter's statements through here. A shared adapter has one connection for all threads."""
        connections = adapter.connections
        mixin = _SharedConnections if shared else _GatedConnections
        connections.__class__ = _subclass(mixin, type(connections))
        connections.gate = self
        connections.profile = copy.copy(connections.profile)
        connections.profile.credentials = self.warehouse.credentials

    @contextmanager
    def recording(self) -> Iterator[list[Statement]]:
        """Collect the statements sent meanwhile, each from the moment that it starts."""
        self._logs.append([])
        try:
            yield self._logs[-1]
        finally:
            self._logs.pop()

    @property
    def last(self) -> Statement | None:
        """The latest statement of this thread."""
        return getattr(self._thread, "last", None)

    def refuse_if_dry(self) -> None:
        if self.dry:
            raise NeedsWarehouseError("This needs an answer from the warehouse. Run the cell to see it.")

    def send(self, connections: Any, sql: str, deliver: Callable[[], tuple[Any, Any]]) -> Any:
        """Log, time and supervise `deliver`, which sends `sql` and gives its response and a value."""
        self.refuse_if_dry()
        if len(sql) > (longest := self.warehouse.settings.max_sql_length):
            raise sql_too_long(longest)
        supervisor: Supervisor | None = connections.supervisor
        if supervisor:
            supervisor.before(sql)
        statement = Statement(self._scrub(sql), connections.get_thread_connection().name or "")
        for log in self._logs:
            log.append(statement)
        started = time.perf_counter()
        try:
            response, value = deliver()
        except BaseException as error:
            statement.failed = True
            statement.response = self._scrub(str(getattr(error, "msg", error))) or "Interrupted"
            statement.error_line = self.warehouse.error_line(connections, sql, error)
            if failed_statement(error) is None:
                setattr(error, _STATEMENT, statement)
            raise
        else:
            statement.response = self._scrub(str(response))
            statement.details = self.warehouse.details(response)
            return value
        finally:
            statement.seconds = time.perf_counter() - started
            self._thread.last = statement
            if supervisor:
                supervisor.after(sql, statement)


def failed_statement(error: BaseException) -> Statement | None:
    """The statement that raised `error`, if one did."""
    return getattr(error, _STATEMENT, None)


def sql_too_long(longest: int) -> LimitError:
    return LimitError(
        f"The SQL passed the limit of {longest:,} characters.",
        "Pass large data as a DataFrame, or raise %config DbtMagics.max_sql_length.",
    )


class _GatedConnections:
    """Mixed in before an adapter's connection manager."""

    gate: Gate
    supervisor: Supervisor | None = None
    # The SQL that this thread is executing, so that the adapter's own `add_query` does not log it again.
    _executing = threading.local()

    def execute(
        self, sql: str, auto_begin: bool = False, fetch: bool = False, limit: int | None = None, **extra: Any
    ) -> tuple[Any, agate.Table]:
        plain = super().execute  # type: ignore[misc]
        auto_begin = self._begin_if_asked(auto_begin)

        def deliver() -> tuple[Any, Any]:
            self._executing.active = True
            try:
                if extra:
                    answer = plain(sql, auto_begin=auto_begin, fetch=fetch, limit=limit, **extra)
                else:
                    answer = self.gate.warehouse.execute(self, plain, sql, auto_begin, fetch, limit or None)
            finally:
                self._executing.active = False
            return answer[0], answer

        answer: tuple[Any, agate.Table] = self.gate.send(self, sql, deliver)
        return answer

    def add_query(self: Any, sql: str, auto_begin: bool = True, *args: Any, **kwargs: Any) -> Any:
        plain = super().add_query  # type: ignore[misc]
        if getattr(self._executing, "active", False):
            return plain(sql, auto_begin, *args, **kwargs)
        auto_begin = self._begin_if_asked(auto_begin)

        def deliver() -> tuple[Any, Any]:
            connection, cursor = plain(sql, auto_begin, *args, **kwargs)
            return self.get_response(cursor), (connection, cursor)

        return self.gate.send(self, sql, deliver)

    def _begin_if_asked(self: Any, auto_begin: bool) -> bool:
        """Begin here, so that the log has `begin` before the statement. A supervisor decides for itself."""
        self.gate.refuse_if_dry()
        if auto_begin and not self.supervisor and not getattr(self, "disable_transactions", False):
            self.begin_unless_open()
        return False

    def begin_unless_open(self: Any) -> None:
        self.gate.refuse_if_dry()
        if not self.get_thread_connection().transaction_open:
            self.begin()

    def begin(self) -> Any:
        with self._unsupervised():
            return super().begin()  # type: ignore[misc]

    def commit(self: Any) -> Any:
        # A cell begins its transaction only when it must, so there may be none to commit.
        if self.supervisor and not self.get_thread_connection().transaction_open:
            return None
        with self._unsupervised():
            connection = super().commit()  # type: ignore[misc]
        if self.supervisor:
            self.supervisor.committed()
        return connection

    @contextmanager
    def _unsupervised(self) -> Iterator[None]:
        if self.supervisor is None:
            yield
            return
        supervisor, self.supervisor = self.supervisor, None
        try:
            yield
        finally:
            self.supervisor = supervisor


class _SharedConnections(_GatedConnections):
    @staticmethod
    def get_thread_identifier() -> str:
        return NOTEBOOK


_SUBCLASSES: dict[tuple[type, type], type] = {}


def _subclass(mixin: type, manager: type) -> type:
    if (mixin, manager) not in _SUBCLASSES:
        _SUBCLASSES[mixin, manager] = type(manager.__name__, (mixin, manager), {})
    return _SUBCLASSES[mixin, manager]

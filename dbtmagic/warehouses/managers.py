"""What is mixed into an adapter's connection manager, so that its statements pass the gate."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any, Protocol, TypeVar, cast

from dbt.adapters.base.impl import BaseAdapter
from dbt.adapters.contracts.connection import AdapterResponse, Connection
from dbt_common.exceptions import DbtRuntimeError

from dbtmagic.warehouses import interrupts
from dbtmagic.warehouses.base import Transactions, Warehouse
from dbtmagic.warehouses.guarding import WriteBan
from dbtmagic.warehouses.interfaces import Answer, Connections, Cursor, Execute

NOTEBOOK = "notebook"
T = TypeVar("T")
Delivery = Callable[[], tuple[AdapterResponse, T]]
"""Sends a statement, and gives its response and a value for the caller."""


class StatementGate(Protocol):
    """What a connection manager needs of `gate.Gate`."""

    warehouse: Warehouse

    @property
    def ban(self) -> WriteBan | None: ...

    def refuse_if_dry(self) -> None: ...

    def send(
        self, connections: Connections, sql: str, deliver: Delivery[T], *, leaves_cursor: bool = False
    ) -> T: ...


class _ThreadState(threading.local):
    is_past_the_gate = False
    """So that the calls that an adapter makes to itself for one statement are not logged as more."""
    spare: Hashable | None = None
    """The key of a connection that stands in for the thread's own."""


_thread = _ThreadState()


class Gated(Connections):
    """Each thread has a connection of its own, as under the dbt command."""

    gate: StatementGate
    busy: list[int]
    """The ids of the connections that are waiting for the warehouse."""
    _stopped_by: int | None = None

    def get_thread_identifier(self) -> Hashable:  # type: ignore[override]
        return _thread.spare or super().get_thread_identifier()

    def get_thread_connection(self) -> Connection:
        self.gate.refuse_if_dry()  # Some adapters call their warehouse's API without sending SQL.
        return super().get_thread_connection()

    def open(self, connection: Connection) -> Connection:  # type: ignore[override]
        self.gate.refuse_if_dry()
        return self.gate.warehouse.open(super().open, connection)

    def opened(self) -> Connection:
        """This thread's connection. A failed login is thereby no failed statement."""
        if self._stopped_by and self._stopped_by != threading.get_ident():
            raise DbtRuntimeError("Cancelled")
        connection = self.get_thread_connection()
        if connection.handle is None:
            self.open(connection)
        return connection

    def execute(
        self, sql: str, auto_begin: bool = False, fetch: bool = False, limit: int | None = None, **extra: Any
    ) -> Answer:
        plain: Execute = partial(super().execute, auto_begin=False, fetch=fetch, limit=limit, **extra)
        if _thread.is_past_the_gate:
            return plain(sql)
        self._begin_if_asked(auto_begin)
        warehouse = self.gate.warehouse
        # A script goes one statement at a time, where each must be judged or its outcome known.
        if ";" in sql and (self.supervisor or self.gate.ban) and len(spans := warehouse.split(sql)) > 1:
            if self.supervisor:
                self.supervisor.plan([warehouse.judge(span.sql) for span in spans])
            for span in spans[:-1]:
                self.execute(span.sql, **extra)
            return self.execute(spans[-1].sql, fetch=fetch, limit=limit, **extra)

        def deliver() -> tuple[AdapterResponse, Answer]:
            answer = plain(sql) if extra else warehouse.execute(self, plain, sql, fetch, limit or None)
            return answer[0], answer

        return self.gate.send(self, sql, deliver)

    def add_query(
        self, sql: str, auto_begin: bool = True, *args: Any, **kwargs: Any
    ) -> tuple[Connection, Any]:
        plain = partial(super().add_query, sql, False, *args, **kwargs)
        if _thread.is_past_the_gate:
            return plain()
        self._begin_if_asked(auto_begin)

        def deliver() -> tuple[AdapterResponse, tuple[Connection, Cursor]]:
            connection, cursor = plain()
            return self.get_response(cursor), (connection, cursor)

        return self.gate.send(self, sql, deliver, leaves_cursor=True)

    def past_the_gate(self, connection: Connection, work: Callable[[], T]) -> T:
        outer, _thread.is_past_the_gate = _thread.is_past_the_gate, True
        self.busy.append(key := id(connection))
        try:
            return work()
        finally:
            self.busy.remove(key)
            _thread.is_past_the_gate = outer

    def aside(self, work: Callable[[], T]) -> T:
        """Do work of dbtmagic's own on this thread's connection. It can be interrupted, but is not logged."""
        connection = self.opened()
        with self.cancellable(connection):
            return self.past_the_gate(connection, work)

    def _begin_if_asked(self, auto_begin: bool) -> None:
        """Begin here, so that the log has `begin` before the statement. A supervisor decides for itself."""
        self.gate.refuse_if_dry()
        if auto_begin and not self.supervisor and not getattr(self, "disable_transactions", False):
            self.begin_unless_open()

    def begin_unless_open(self) -> None:
        self.gate.refuse_if_dry()
        if not self.is_in_transaction():
            self.begin()

    def is_in_transaction(self) -> bool:
        connection = self.get_if_exists()
        return bool(connection and connection.transaction_open)

    def rollback_if_open(self) -> None:
        if self.is_in_transaction():  # dbt would open a connection in order to find that out.
            super().rollback_if_open()

    def cancellable(self, connection: Connection) -> interrupts.Deferral:
        warehouse = self.gate.warehouse
        return interrupts.Deferral(
            partial(warehouse.cancel, self, connection), partial(warehouse.sever, connection)
        )

    def uninterrupted(self) -> interrupts.Deferral:
        """For cleaning up, which a cancellation would leave undone."""
        sever = partial(self.gate.warehouse.sever, self.get_thread_connection())
        return interrupts.Deferral(lambda: None, sever)

    def cancel_open(self) -> list[str]:
        """Stop the other threads for good. dbt cancels once, which misses a thread between two statements."""
        self._stopped_by = threading.get_ident()
        own = self.get_if_exists()
        others = [c for c in list(self.thread_connections.values()) if c is not own and c.state == "open"]

        def cancel(*, idle_too: bool = False) -> None:
            for connection in others:
                if idle_too or id(connection) in self.busy:
                    with suppress(Exception):  # It may have ended meanwhile.
                        self.gate.warehouse.cancel(self, connection)

        cancel(idle_too=True)  # A Python model works on its connection without passing the gate.
        if not interrupts.cancel_until(lambda: not self.busy, cancel):
            for connection in others:
                self.gate.warehouse.sever(connection)
        return []

    def cleanup_all(self) -> None:
        if self.busy:  # An interrupt came while dbt was listing relations, or waiting for its last threads.
            self.cancel_open()
        super().cleanup_all()

    @contextmanager
    def on_spare_connection(self) -> Iterator[None]:
        outer = _thread.spare, _thread.is_past_the_gate
        _thread.spare, _thread.is_past_the_gate = ("spare", threading.get_ident()), True
        try:
            self.set_connection_name("cancel")
            yield
        finally:
            self.discard()
            _thread.spare, _thread.is_past_the_gate = outer

    def discard(self) -> None:
        """Close and forget this thread's connection, whatever state it is in."""
        with suppress(Exception):  # Each driver has its own errors for a connection that is lost.
            self.close(self.get_thread_connection())
        self.clear_thread_connection()


class Shared(Gated):
    """The notebook's one connection, whose transactions belong to the cell."""

    def get_thread_identifier(self) -> Hashable:  # type: ignore[override]
        return _thread.spare or NOTEBOOK

    def open(self, connection: Connection) -> Connection:  # type: ignore[override]
        opened = super().open(connection)
        if not _thread.spare:
            self.gate.warehouse.prepare(self)
        return opened

    def begin_unless_open(self) -> None:
        if self.supervisor:  # Or the cell would take this transaction for one that an earlier cell left.
            self.gate.refuse_if_dry()
            self.supervisor.use()
        super().begin_unless_open()

    def begin(self) -> None:
        if self.gate.warehouse.transactions is not Transactions.NONE:
            self._control("BEGIN", super().begin)

    def commit(self) -> None:
        # A cell begins its transaction only when it must, so there may be none to commit.
        if self.is_in_transaction():
            interrupts.raise_if_come()
            self._control("COMMIT", super().commit)

    def _control(self, sql: str, as_in_dbt: Callable[[], object]) -> None:
        warehouse, connection = self.gate.warehouse, self.opened()
        supervisor, self.supervisor, failure = self.supervisor, None, None
        # An interrupt must not come between the statement and the record of it.
        with self.cancellable(connection):
            try:
                if warehouse.transactions is Transactions.TYPED:
                    self.gate.send(self, sql, lambda: (self._send_plainly(sql), None))
                else:
                    as_in_dbt()
                if warehouse.transactions is Transactions.TYPED or sql == "COMMIT":
                    connection.transaction_open = sql == "BEGIN"
                if sql == "COMMIT":
                    warehouse.end_implicit_transaction(connection, keep=True)
            except BaseException as error:
                failure = error
                raise
            finally:
                self.supervisor = supervisor
                if supervisor and sql == "COMMIT":
                    supervisor.committed(failure)

    def rollback_if_open(self) -> None:
        if self.is_in_transaction() and self.gate.warehouse.transactions is Transactions.TYPED:
            self.get_thread_connection().transaction_open = False
            with suppress(DbtRuntimeError):  # The connection is lost, and the warehouse has rolled back.
                self._send_plainly("ROLLBACK")
        super().rollback_if_open()

    def _send_plainly(self, sql: str) -> AdapterResponse:
        with self.exception_handler(sql):
            cursor = self.get_thread_connection().handle.cursor()
            cursor.execute(sql)
            return self.get_response(cursor)


def mix_in(adapter: BaseAdapter, gate: StatementGate, *, shared: bool) -> Connections:
    adapter.connections.__class__ = _subclass(Shared if shared else Gated, adapter.connections.__class__)
    connections = cast(Gated, adapter.connections)
    connections.gate, connections.busy = gate, []
    return connections


@cache
def _subclass(mixin: type, manager: type) -> type:
    return type(manager.__name__, (mixin, manager), {})

"""The one point that every statement passes, whoever sends it."""

from __future__ import annotations

import copy
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import ParamSpec, TypeVar

from dbt.adapters.base.impl import BaseAdapter
from dbt.adapters.contracts.connection import Connection

from dbtmagic.errors import LimitError, NeedsWarehouseError
from dbtmagic.results.outcomes import Statement
from dbtmagic.warehouses import interrupts, managers
from dbtmagic.warehouses.base import Warehouse
from dbtmagic.warehouses.guarding import WriteBan
from dbtmagic.warehouses.interfaces import Connections
from dbtmagic.warehouses.sqltext import SqlStatement
from dbtmagic.warehouses.write_guard import WriteGuard

P = ParamSpec("P")
T = TypeVar("T")
_STATEMENT = "dbtmagic_statement"


class Gate:
    """Refuses, logs, times and scrubs the statements of all adapters on one warehouse."""

    def __init__(self, warehouse: Warehouse, scrub: Callable[[str], str]) -> None:
        self.warehouse = warehouse
        self.scrub = scrub
        self.dry = False
        """While set, the first statement raises `NeedsWarehouseError` in place of being sent."""
        self.kept_writes: list[SqlStatement] = []
        """What query cells have changed, until the build record takes note of it."""
        self._target_ban: Callable[[], WriteBan | None] = lambda: None
        self._read_only_work: str | None = None
        self._logs: list[list[Statement]] = []
        self._thread = threading.local()

    def guard(self, adapter: BaseAdapter, *, shared: bool = False) -> None:
        """Route an adapter's statements through here. A shared adapter has one connection for all threads."""
        connections = managers.mix_in(adapter, self, shared=shared)
        connections.profile = copy.copy(connections.profile)
        connections.profile.credentials = self.warehouse.credentials
        self.warehouse.take_over_reading(connections)
        for name in self.warehouse.writing_methods:
            if method := getattr(adapter, name, None):
                setattr(adapter, name, self._unless_banned(name, method))

    @contextmanager
    def in_use(self, target_ban: Callable[[], WriteBan | None]) -> Iterator[None]:
        """Spans all work on one target. Two targets with the same credentials share a gate."""
        outer, self._target_ban = self._target_ban, target_ban
        try:
            with self.warehouse.in_use(lambda: not (self.dry or self.ban)):
                yield
        finally:
            self._target_ban = outer

    @contextmanager
    def read_only(self, work: str) -> Iterator[None]:
        """Spans work on the project's models that must leave no write behind, such as "A preview"."""
        outer, self._read_only_work, self.warehouse.runs_models = self._read_only_work, work, True
        try:
            yield
        finally:
            self._read_only_work, self.warehouse.runs_models = outer, bool(outer)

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

    @property
    def ban(self) -> WriteBan | None:
        """Why nothing may be written now, if that is so."""
        if self._read_only_work:
            return WriteBan(
                f"{self._read_only_work} changes nothing in the warehouse",
                "Only a build or a query cell can send that.",
            )
        return self._target_ban()

    def _unless_banned(self, name: str, method: Callable[P, T]) -> Callable[P, T]:
        def call(*args: P.args, **kwargs: P.kwargs) -> T:
            if ban := self.ban:
                raise ban.error(f"adapter.{name}")
            return method(*args, **kwargs)

        return call

    def send(
        self,
        connections: Connections,
        sql: str,
        deliver: managers.Delivery[T],
        *,
        leaves_cursor: bool = False,
    ) -> T:
        """Check, log, time and supervise `deliver`. With `leaves_cursor`, its rows are read afterwards."""
        self.refuse_if_dry()
        if len(sql) > (longest := self.warehouse.settings.max_sql_length):
            raise sql_too_long(longest)
        interrupts.raise_if_come()
        supervisor = connections.supervisor
        if supervisor:
            supervisor.use()
        connection, ban = connections.opened(), self.ban
        with connections.cancellable(connection):
            if not (supervisor or ban):
                return self._deliver(connections, connection, sql, deliver)
            statement, failure = self.warehouse.judge(sql), None
            guard = ban and WriteGuard(ban, statement, self.warehouse, connections, self.scrub)
            if guard:
                guard.refuse_if_write()
            if supervisor:
                supervisor.before(statement)
            interrupts.give_up_if_waiting()
            try:
                with guard.sending(leaves_cursor=leaves_cursor) if guard else nullcontext():
                    return self._deliver(connections, connection, sql, deliver)
            except BaseException as error:
                failure = error
                raise
            finally:
                if supervisor:
                    supervisor.after(statement, failure)

    def _deliver(
        self, connections: Connections, connection: Connection, sql: str, deliver: managers.Delivery[T]
    ) -> T:
        statement = Statement(self.scrub(sql), connection.name or "")
        for log in self._logs:
            log.append(statement)
        started = time.perf_counter()
        try:
            response, value = connections.past_the_gate(connection, deliver)
        except BaseException as error:
            self._note_failure(connections, sql, statement, error)
            raise
        else:
            statement.response = self.scrub(str(response))
            statement.details = self.warehouse.details(response)
            return value
        finally:
            statement.seconds = time.perf_counter() - started
            self._thread.last = statement

    def _note_failure(
        self, connections: Connections, sql: str, statement: Statement, error: BaseException
    ) -> None:
        statement.failed = True
        if interrupts.has_come() or isinstance(error, KeyboardInterrupt):
            statement.response = "Interrupted"
        else:
            statement.response = self.scrub(self.warehouse.error_message(error))
            statement.error_line = self.warehouse.error_line(connections, sql, error)
        if failed_statement(error) is None:
            setattr(error, _STATEMENT, statement)


def failed_statement(error: BaseException) -> Statement | None:
    """The statement that raised `error`, if one did."""
    return getattr(error, _STATEMENT, None)


def sql_too_long(longest: int) -> LimitError:
    return LimitError(
        f"The SQL passed the limit of {longest:,} characters.",
        "Pass large data as a DataFrame, or raise %config DbtMagics.max_sql_length.",
    )

"""The plain path, which works with any dbt adapter."""

from __future__ import annotations

import os
import re
import select
import socket
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from enum import Enum, auto
from functools import cached_property, partial
from pathlib import Path
from typing import Protocol

import agate
import pyarrow as pa
from dbt.adapters.base.impl import BaseAdapter
from dbt.adapters.base.relation import BaseRelation
from dbt.adapters.contracts.connection import AdapterResponse, Connection, Credentials
from dbt.adapters.sql.connections import SQLConnectionManager

from dbtmagic.base.reporting import Console
from dbtmagic.results.agate_view import ArrowTable
from dbtmagic.results.tables import to_arrow
from dbtmagic.settings import Settings
from dbtmagic.warehouses import fetching, sqltext, uploads
from dbtmagic.warehouses.interfaces import Answer, Connections, Cursor, Execute, connections_of
from dbtmagic.warehouses.literals import Literals
from dbtmagic.warehouses.sqltext import Effect, SqlStatement

_BLAMED_LINE = re.compile(r"\bline (\d+)", re.I)
_DIALECTS = {"sqlserver": "tsql", "synapse": "tsql", "mariadb": "mysql", "glue": "spark"}


class Transactions(Enum):
    """How a cell gets its transaction."""

    ADAPTER = auto()
    """From the adapter's `begin` and `commit`, whatever those do."""
    TYPED = auto()
    """From statements, since the adapter's `begin` sends none."""
    NONE = auto()


class Placement(Enum):
    """Where a statement runs, as to the cell's transaction."""

    INSIDE = auto()
    EITHER = auto()
    """It needs none, and leaves one that is open as it is."""
    OUTSIDE = auto()
    """The warehouse refuses it inside one."""
    COMMITS = auto()
    """The warehouse commits the open one first."""


class ReadOnlyMode(Protocol):
    """A warehouse's own way to stop the writes of one statement, other than to temporary objects."""

    def admits(self, statement: SqlStatement) -> bool:
        """Whether the statement may be sent in this mode."""

    def sending(self, statement: SqlStatement, *, leaves_cursor: bool) -> AbstractContextManager[None]: ...

    def is_refusal(self, error: BaseException) -> bool: ...


class Warehouse:
    """What is particular to one kind of warehouse. `connections` is always dbt's connection manager."""

    autocommits = False
    """Whether a statement outside a transaction commits by itself, so that a lone one needs no `begin`."""
    transactions = Transactions.ADAPTER
    is_known = False
    """Whether it is known which statements a rollback undoes."""
    writing_methods: tuple[str, ...] = ("submit_python_job",)
    """The adapter's methods that write without sending SQL."""

    def __init__(self, credentials: Credentials, root: Path, settings: Settings, console: Console) -> None:
        self.credentials = credentials
        """What connections are opened with: the profile's, with paths resolved against the project."""
        self.root = root
        self.empty_at: float | None = None
        """A time at which the warehouse is known to have held nothing."""
        self.runs_models = False
        """Whether the notebook's connection is running the SQL of the project's models, not a cell's own."""
        self.settings = settings
        self.console = console

    @cached_property
    def dialect(self) -> str | None:
        """The sqlglot dialect, if it has one."""
        from sqlglot import Dialect

        name: str = _DIALECTS.get(self.credentials.type, self.credentials.type)
        return name if Dialect.get(name) else None

    @cached_property
    def literals(self) -> Literals:
        return Literals(self.dialect)

    @property
    def identity(self) -> str | None:
        """What tells this warehouse from others, in any process. One in memory has none."""
        credentials = self.credentials
        with suppress(NotImplementedError):
            return f"{credentials.type} {credentials.unique_field} {getattr(credentials, 'port', '')}"
        return f"{credentials.type} {list(credentials.connection_info())}"

    # Connections

    @contextmanager
    def in_use(self, may_write: Callable[[], bool] = bool) -> Iterator[None]:
        """Spans all work of one cell or command."""
        yield

    def open(self, plain: Callable[[Connection], Connection], connection: Connection) -> Connection:
        """Open any connection. `plain` is the adapter's own `open`."""
        return plain(connection)

    def prepare(self, connections: Connections) -> None:
        """Set up the notebook's connection, just after it was opened."""

    def close(self) -> None:
        """Let go of the database, after all connections were closed."""

    def release(self) -> None:
        """Let other programs have the database, if that loses nothing. Safe on any thread, at any time."""

    def why_kept(self) -> str:
        """Why `release` does not let go, if it does not."""
        return ""

    def is_lost(self, adapter: BaseAdapter, *, is_suspect: bool) -> bool:
        """Whether the notebook's open connection is dead. The warehouse is asked only on a suspicion."""
        connection = adapter.connections.get_thread_connection()
        if not is_suspect and not _has_unread_input(connection.handle):
            return False
        try:
            connections_of(adapter).aside(adapter.debug_query)
            self.end_implicit_transaction(connection, keep=False)
        except Exception:  # Each driver has its own errors for a connection that is lost.
            return True
        return False

    def cancel(self, connections: Connections, connection: Connection) -> None:
        """Stop the statement that another thread is waiting for."""
        if hasattr(connection.handle, "cancel"):
            connection.handle.cancel()
        elif hasattr(connections, "cancel"):
            # Most adapters cancel by a statement, which cannot go on the busy connection.
            with connections.on_spare_connection():
                connections.cancel(connection)

    def sever(self, connection: Connection) -> None:
        """Wake a driver that waits in C for a warehouse that no longer answers."""
        with (
            suppress(OSError, AttributeError),
            socket.socket(fileno=os.dup(connection.handle.fileno())) as twin,
        ):
            twin.shutdown(socket.SHUT_RDWR)

    # Statements

    def split(self, sql: str) -> list[sqltext.Span]:
        return sqltext.split(sql, self.dialect)

    def judge(self, sql: str) -> SqlStatement:
        return sqltext.judge(sql, self.dialect)

    def execute(
        self, connections: Connections, plain: Execute, sql: str, fetch: bool, limit: int | None
    ) -> Answer:
        """Send `sql` and give dbt's response and table. `plain` is the adapter's own way to do that."""
        response, table = plain(sql)
        return response, ArrowTable(to_arrow(table)) if fetch else table

    def take_over_reading(self, connections: Connections) -> None:
        """Put `read` in the place of dbt's way from a cursor to agate, unless the adapter has its own."""
        own = getattr(connections, "get_result_from_cursor", None)
        if own and own.__func__ is vars(SQLConnectionManager)["get_result_from_cursor"].__func__:
            vars(connections)["get_result_from_cursor"] = partial(self._read_as_table, connections)

    def _read_as_table(self, connections: Connections, cursor: Cursor, limit: int | None) -> agate.Table:
        with connections.exception_handler("fetch"):  # Some warehouses run a query only when it is read.
            return ArrowTable(self.read(connections, cursor, limit or None))

    def read(self, connections: Connections, cursor: Cursor, limit: int | None) -> pa.Table:
        return fetching.from_cursor(cursor, self.budget(limit), connections.data_type_code_to_name)

    def budget(self, limit: int | None) -> fetching.Budget:
        return fetching.Budget(limit, self.settings.max_result_bytes)

    def gives_rows(self, sql: str, table: pa.Table) -> bool:
        """Whether `table` is rows, and not a count or a status."""
        return bool(table.num_columns) and not self.judge(sql).gives_only_a_count

    def error_message(self, error: BaseException) -> str:
        return str(getattr(error, "msg", error))

    def error_line(self, connections: Connections, sql: str, error: BaseException) -> int | None:
        """The line of `sql` that an error blames."""
        if not (blamed := self.blamed_line(str(error))):
            return None
        comment: str = connections._add_query_comment("\0").partition("\0")[0]
        return blamed - comment.count("\n")

    def blamed_line(self, message: str) -> int | None:
        return int(blamed[1]) if (blamed := _BLAMED_LINE.search(message)) else None

    def details(self, response: AdapterResponse) -> dict[str, str]:
        """What to show under a result, beside its rows."""
        return {}

    # Transactions

    def has_transactions(self, connections: Connections) -> bool:
        return self.transactions is not Transactions.NONE

    def placement(self, statement: SqlStatement) -> Placement:
        return Placement.INSIDE

    def can_join(
        self, connections: Connections, statement: SqlStatement, pending: list[SqlStatement]
    ) -> bool:
        """Whether a statement can be in one transaction with these writes. In doubt it is tried."""
        return True

    def survives_rollback(self, statement: SqlStatement) -> bool:
        return False

    def may_fail_halfway(self, statement: SqlStatement) -> bool:
        """Whether some of its work can stay if it fails outside a transaction, as a procedure's can."""
        return statement.effect is Effect.UNKNOWN and statement.verb in ("block", "call", "execute", "exec")

    def leave_any_transaction(self, connection: Connection) -> None:
        """After a failure, when a cancellation may have hit the `begin` or the `rollback` itself."""

    def read_only_mode(self, connections: Connections) -> ReadOnlyMode | None:
        return None

    def end_implicit_transaction(self, connection: Connection, *, keep: bool) -> None:
        """Many drivers begin a transaction unasked, and know of its end only if they are told."""
        if not self.autocommits and (
            end := getattr(connection.handle, "commit" if keep else "rollback", None)
        ):
            with suppress(NotImplementedError):
                end()

    def holds_transaction(self, connections: Connections) -> bool:
        """Whether closing this thread's connection now would roll something back."""
        return self.transactions is not Transactions.NONE and bool(connections.is_in_transaction())

    @contextmanager
    def building(self, adapter: BaseAdapter, relations: list[BaseRelation]) -> Iterator[None]:
        """Spans a dbt command that rebuilds these relations."""
        yield

    # DataFrames

    def upload(self, connections: Connections, name: str, table: pa.Table) -> str:
        """Make `table` readable on this connection, and give the SQL that names it."""
        for sql in uploads.as_inserts(name, self.sendable(table), self.literals):
            connections.execute(sql)
        return name

    def sendable(self, table: pa.Table) -> pa.Table:
        return uploads.in_plain_types(table, self.settings.max_upload_bytes)

    def drop_upload(self, connections: Connections, name: str) -> None:
        """Remove what `upload` made, if it made anything and no rollback has removed it."""
        connections.execute(f"drop table if exists {name}")


def _has_unread_input(handle: socket.socket) -> bool:
    """A server that closes a connection says so first, or at least closes the socket."""
    try:
        return hasattr(handle, "fileno") and bool(select.select([handle], [], [], 0)[0])
    except Exception:  # Each driver has its own errors for a connection that is closed.
        return True

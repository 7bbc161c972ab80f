"""The types by which a warehouse sees dbt's connection manager and a driver's cursor."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast

import agate
from dbt.adapters.base.impl import BaseAdapter
from dbt.adapters.contracts.connection import AdapterResponse, Connection

from dbtmagic.warehouses.sqltext import SqlStatement

if TYPE_CHECKING:
    from dbt.adapters.sql.connections import SQLConnectionManager as Manager
else:
    Manager = object  # The real base is the adapter's own manager, which is known only once it is loaded.

T = TypeVar("T")
Answer = tuple[AdapterResponse, agate.Table]
Execute = Callable[[str], Answer]
"""The adapter's own way to send a statement."""
Row = Sequence[Any]


class Cursor(Protocol):
    """What every DB-API cursor has."""

    @property
    def description(self) -> Sequence[Row] | None: ...

    def fetchall(self) -> Sequence[Row]: ...


class Supervisor(Protocol):
    """Decides the transaction of the statements on one connection."""

    def use(self) -> None: ...

    def plan(self, statements: list[SqlStatement]) -> None: ...

    def before(self, statement: SqlStatement) -> None: ...

    def after(self, statement: SqlStatement, failure: BaseException | None) -> None: ...

    def committed(self, failure: BaseException | None) -> None: ...


class Connections(Manager):
    """An adapter's connection manager, with what `managers.py` mixes into it."""

    supervisor: Supervisor | None = None

    if TYPE_CHECKING:

        def begin(self) -> None: ...

        def commit(self) -> None: ...

        def opened(self) -> Connection: ...

        def aside(self, work: Callable[[], T]) -> T: ...

        def past_the_gate(self, connection: Connection, work: Callable[[], T]) -> T: ...

        def begin_unless_open(self) -> None: ...

        def is_in_transaction(self) -> bool: ...

        def cancellable(self, connection: Connection) -> AbstractContextManager[None]: ...

        def uninterrupted(self) -> AbstractContextManager[None]: ...

        def on_spare_connection(self) -> AbstractContextManager[None]: ...

        def discard(self) -> None: ...


def connections_of(adapter: BaseAdapter) -> Connections:
    """Of an adapter that the gate guards."""
    return cast(Connections, adapter.connections)

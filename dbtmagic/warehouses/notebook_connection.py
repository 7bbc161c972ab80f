"""The notebook's own connection, which lasts from cell to cell."""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

import pyarrow as pa
from dbt.adapters.base.impl import BaseAdapter
from dbt.adapters.contracts.connection import AdapterResponse

from dbtmagic.errors import DatabaseError, DbtMagicError, UsageError
from dbtmagic.results.agate_view import ArrowTable
from dbtmagic.results.result import Result
from dbtmagic.results.tables import to_arrow
from dbtmagic.warehouses import interrupts
from dbtmagic.warehouses.base import Placement
from dbtmagic.warehouses.gate import Gate
from dbtmagic.warehouses.interfaces import connections_of
from dbtmagic.warehouses.managers import NOTEBOOK
from dbtmagic.warehouses.sqltext import SqlStatement
from dbtmagic.warehouses.transaction import CellTransaction

# Never reused, so that SQL kept from an earlier cell cannot read another frame's rows.
_upload_numbers = itertools.count(1)
# A firewall or an expiring login can end an idle connection without a word.
_TRUSTED_IDLE_SECONDS = 60


class NotebookConnection:
    """Runs query cells, each in a transaction, and reconnects between them when it must."""

    def __init__(self, adapter: BaseAdapter, gate: Gate) -> None:
        self.gate = gate
        self.warehouse = gate.warehouse
        self._connections = connections_of(adapter)
        self._transaction: CellTransaction | None = None
        self._uploads: dict[int, tuple[object, str, str]] = {}
        self._last_used = time.time()
        self.adopt(adapter)

    @property
    def is_open(self) -> bool:
        connection = self._connections.get_if_exists()
        return bool(connection and connection.state == "open")

    def adopt(self, adapter: BaseAdapter) -> None:
        """Hand the connection to an adapter with newer settings."""
        self.gate.guard(adapter, shared=True)
        adapter.connections.thread_connections = self._connections.thread_connections
        self.adapter = adapter
        self._connections = connections_of(adapter)

    @contextmanager
    def cell(self, *, autocommit: bool = False) -> Iterator[None]:
        """Run the block as one cell. On an error, notes on it say what was rolled back and what stayed."""
        if self._transaction:
            yield
            return
        self._connections.set_connection_name(NOTEBOOK)  # It opens when the first statement needs it.
        self.adapter.cache.clear()
        transaction = CellTransaction(
            self.adapter, self.warehouse, self.gate.scrub, self._revive, autocommit=autocommit
        )
        try:
            self._transaction = self._connections.supervisor = transaction
            yield
            interrupts.raise_if_come()
            transaction.commit()
        except BaseException as error:
            # A driver or dbt may have turned the interrupt into an error of its own.
            is_disguised = interrupts.has_come() and isinstance(error, Exception)
            failure = KeyboardInterrupt() if is_disguised else error
            self._finish(transaction, failure)
            if is_disguised:
                raise failure from None
            raise
        self._finish(transaction, None)

    def _finish(self, transaction: CellTransaction, failure: BaseException | None) -> None:
        self._transaction = self._connections.supervisor = None
        if not transaction.is_used:
            self._uploads = {}
            return
        self._last_used = time.time()
        writes = transaction.writes
        self.gate.kept_writes += writes.kept
        if not failure and writes.has_seen_rollback and (summary := writes.notes()):
            self.warehouse.console.note("\n".join(summary))
        if not (failure or self._uploads):
            return
        notes = []
        try:
            with self._connections.uninterrupted():
                notes = self._recover(transaction) if failure else []
                self._drop_uploads(transaction)
        except KeyboardInterrupt as interrupt:
            failure = interrupt
            raise
        finally:
            for note in notes:
                assert failure, "only a failure has notes"
                failure.add_note(note)

    def _revive(self) -> None:
        """Before a cell's first statement, when nothing can yet be sent twice."""
        if not self.is_open:
            return
        self._connections.rollback_if_open()  # Left by an interrupt that came during a rollback.
        is_stale = time.time() - self._last_used > _TRUSTED_IDLE_SECONDS
        if self.warehouse.is_lost(self.adapter, is_suspect=is_stale):
            self._discard()
            self._connections.opened()
            self.warehouse.console.warn(
                "The connection was lost, and has been reopened. Its temporary tables and settings are gone."
            )

    def _recover(self, transaction: CellTransaction) -> list[str]:
        is_lost = False
        if self.is_open:
            transaction.roll_back()
            with suppress(Exception):  # The connection is lost, as the next line finds.
                transaction.end_unless_open(keep=False)
            is_lost = transaction.has_failed and self.warehouse.is_lost(self.adapter, is_suspect=True)
        caveat = "" if self.warehouse.is_known else ", as far as this warehouse can"
        notes = transaction.writes.notes(is_lost=is_lost, caveat=caveat)
        if is_lost:
            self._discard()
            notes.append("The connection was lost, with its temporary tables. The next cell opens a new one.")
        return notes

    def _discard(self) -> None:
        self._connections.discard()
        self.warehouse.close()
        self._connections.set_connection_name(NOTEBOOK)

    def run(
        self, statements: list[str], limit: int | None = None
    ) -> tuple[AdapterResponse | None, Result | None]:
        """Send the last statements of a cell. Gives the last response, and the last result that has rows."""
        assert self._transaction, "statements are sent inside `cell()`"
        judged = [self.warehouse.judge(sql) for sql in statements]
        self._refuse_views_of_uploads(judged)
        self._transaction.plan(judged, are_last=True)
        response = last = None
        for sql in statements:
            response, result = self.fetch(sql, limit)
            last = result or last
        return response, last

    def fetch(self, sql: str, limit: int | None = None) -> tuple[AdapterResponse | None, Result | None]:
        """Send one statement, inside `cell()`. Gives its response, and its result if it has rows."""
        # One row more shows whether the limit left any out.
        response, table = self.adapter.execute(sql, fetch=True, limit=None if limit is None else limit + 1)
        arrow: pa.Table = to_arrow(table)
        if not self.warehouse.gives_rows(sql, arrow):
            return response, None
        cut_short = limit is not None and arrow.num_rows > limit
        return response, Result(
            ArrowTable(arrow.slice(0, limit)) if cut_short else table,
            response,
            self.warehouse.settings,
            seconds=self.gate.last.seconds if self.gate.last else None,
            limit=limit,
            cut_short=cut_short,
        )

    def relation_for(self, table: object) -> str:
        """The SQL that names a DataFrame or other table until the end of the cell."""
        if self.gate.dry:
            return "dbtmagic_frame"
        if id(table) not in self._uploads:
            arrow = to_arrow(table)
            if not arrow.num_columns:
                raise UsageError("This table has no columns, so SQL cannot read it.")
            name = f"dbtmagic_frame_{next(_upload_numbers)}"
            self._uploads[id(table)] = table, name, name  # First, so that half an upload is dropped too.
            self._uploads[id(table)] = table, name, self._upload(name, arrow)
        return self._uploads[id(table)][2]

    def _upload(self, name: str, table: pa.Table) -> str:
        transaction = self._transaction
        assert transaction, "tables are sent inside `cell()`"
        transaction.use()
        if (
            self.warehouse.placement(self.warehouse.judge(f"create temporary table {name}"))
            is Placement.COMMITS
        ):
            transaction.commit_before(None)
        self._connections.opened()
        try:
            relation: str = self._connections.aside(
                lambda: self.warehouse.upload(self._connections, name, table)
            )
        except DbtMagicError:
            raise
        except Exception as error:  # Each driver has errors of its own.
            transaction.has_failed = True
            reason = self.warehouse.error_message(error)
            raise DatabaseError(f"The DataFrame could not be sent to the warehouse: {reason}") from None
        transaction.end_unless_open(keep=True)
        return relation

    def _drop_uploads(self, transaction: CellTransaction) -> None:
        uploads, self._uploads = self._uploads, {}
        for _, name, _ in uploads.values() if self.is_open else ():
            is_dropped = False
            with suppress(Exception):  # It is temporary, and the cell's own outcome matters more.
                self._connections.aside(partial(self.warehouse.drop_upload, self._connections, name))
                is_dropped = True
            with suppress(Exception):  # The next cell finds a connection that is lost.
                transaction.end_unless_open(keep=is_dropped)

    def _refuse_views_of_uploads(self, statements: list[SqlStatement]) -> None:
        for (_, name, _), statement in itertools.product(self._uploads.values(), statements):
            if statement.kind in ("view", "macro", "function") and name in statement.sql:
                raise UsageError(
                    f"A {statement.kind} cannot read a DataFrame, which the warehouse sees for one cell.",
                    "Use `create table … as` to keep the rows.",
                )

    def describe(self) -> str:
        """The state of the connection, for the session's status."""
        if not self.is_open:
            return "opens with the next statement"
        return f"open; {reason}" if (reason := self.warehouse.why_kept()) else "open"

    def release(self) -> None:
        """Let other programs have the database, if that loses nothing. It needs no lock and no activation."""
        self.warehouse.release()

    def disconnect(self) -> None:
        self._connections.discard()

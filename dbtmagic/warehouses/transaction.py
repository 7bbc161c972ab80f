"""A cell is one transaction, unless it brings its own or holds a statement that cannot run in one."""

from __future__ import annotations

from typing import Any

from dbtmagic import sqltext
from dbtmagic.errors import DatabaseError, UsageError, shorten
from dbtmagic.reporting import count
from dbtmagic.results.outcomes import Statement
from dbtmagic.warehouses.base import Warehouse

_MOST_LISTED = 5


class CellTransaction:
    """Supervises the notebook's connection for one cell."""

    def __init__(self, adapter: Any, warehouse: Warehouse, *, autocommit: bool) -> None:
        self._adapter = adapter
        self._connections = adapter.connections
        self._warehouse = warehouse
        self._wrapped = not autocommit
        self._planned = False
        self._alone = False
        self._typed_begin = False
        self._last_write: list[str] = []
        self._pending: list[str] = []
        self._stayed: list[str] = []
        self._rolled_back = 0
        self._parts: list[tuple[str, str]] = []

    @property
    def _open(self) -> bool:
        connection = self._connections.get_if_exists()
        return bool(connection and connection.transaction_open)

    def plan(self, statements: list[str]) -> None:
        """Take notice of all that the cell has left to send."""
        self._decide(statements)
        self._planned = True
        self._alone = len(statements) == 1 and self._warehouse.autocommits

    def before(self, sql: str) -> None:
        if self._rolled_back:
            self._refuse_after_swallowed_error()
        statements = [sql] if self._planned else [span.sql for span in self._warehouse.split(sql)]
        self._parts = [(part, sqltext.verb(part, self._warehouse.dialect)) for part in statements]
        if not self._planned:
            self._decide(statements)
        if self._wrapped and not self._alone:
            self._connections.begin_unless_open()

    def _decide(self, statements: list[str]) -> None:
        if not self._wrapped:
            return
        verbs = (sqltext.verb(sql, self._warehouse.dialect) for sql in statements)
        control = next((verb for verb in verbs if verb in sqltext.BEGINS or verb in sqltext.ENDS), None)
        if control or not self._warehouse.fits_transaction(self._connections, self._last_write + statements):
            self._wrapped = False
            # A typed `commit` or `rollback` ends the transaction that is open, so that one is left to it.
            if control not in sqltext.ENDS:
                self._connections.commit()

    def after(self, sql: str, statement: Statement) -> None:
        if statement.failed:
            if not self._open and not self._typed_begin:  # The adapter has rolled back.
                self._rolled_back += len(self._pending)
                self._pending.clear()
            return
        for part, verb in self._parts:
            if verb in sqltext.BEGINS:
                self._typed_begin = True
            elif verb in sqltext.ENDS:
                self._end_typed(part, verb)
            elif verb not in sqltext.QUERIES:
                self._adapter.cache.clear()
                undoable = (self._open or self._typed_begin) and not self._warehouse.survives_rollback(part)
                (self._pending if undoable else self._stayed).append(part)
                if undoable and verb in sqltext.WRITES and not sqltext.creates_temporary(part):
                    self._last_write = [part]
        if not self._open and not self._typed_begin:
            self._warehouse.commit_unwrapped(self._connections)

    def _end_typed(self, sql: str, verb: str) -> None:
        if "to" in sql[sqltext.lead(sql) :].lower().split()[:3]:  # Back to a savepoint.
            return
        self._typed_begin = False
        self._connections.get_thread_connection().transaction_open = False
        self._adapter.cache.clear()
        if verb in ("commit", "end"):
            self.committed()
        self._pending.clear()

    def committed(self) -> None:
        self._stayed += self._pending
        self._pending, self._last_write = [], []

    def commit(self) -> None:
        if self._rolled_back:
            self._refuse_after_swallowed_error()
        if self._typed_begin:
            raise UsageError(
                "The cell began a transaction and did not end it.",
                "End the cell with `commit` or `rollback`: a transaction does not last from cell to cell.",
            )
        if self._open:
            self._connections.commit()

    def roll_back(self) -> list[str]:
        """Undo what can be undone, and say what was and what stayed."""
        if self._typed_begin:
            self._connections.get_thread_connection().transaction_open = True
        self._connections.rollback_if_open()
        self._adapter.cache.clear()
        undone = self._rolled_back + len(self._pending)
        notes = [f"Rolled back: {count(undone, 'statement')}."] if undone else []
        if self._stayed:
            shown = [f"  {_first_line(sql)}" for sql in self._stayed[:_MOST_LISTED]]
            more = [f"  and {len(self._stayed) - _MOST_LISTED:,} more"] if self._stayed[_MOST_LISTED:] else []
            notes.append("\n".join(["These stayed in effect:", *shown, *more]))
        return notes

    def _refuse_after_swallowed_error(self) -> None:
        raise DatabaseError(
            "A statement failed and its error was caught, but it ended the cell's transaction."
        )


def _first_line(sql: str) -> str:
    return shorten(" ".join(sql[sqltext.lead(sql) :][:400].split()), 100).partition("… (")[0]

"""A cell is one transaction, unless it brings its own or holds a statement that cannot run in one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from dbtmagic import sqltext
from dbtmagic.errors import DatabaseError, UsageError
from dbtmagic.warehouses.base import Transactions, Warehouse
from dbtmagic.wording import count, gist

_MOST_LISTED = 5
_LONGEST_LISTED = 100
# These run statements of their own, so a failure may come after some took effect.
_SCRIPTS = (sqltext.BLOCK, "declare", "call", "execute")


class CellTransaction:
    """Supervises the notebook's connection for one cell."""

    def __init__(
        self, adapter: Any, warehouse: Warehouse, on_first_use: Callable[[], None], *, autocommit: bool
    ) -> None:
        self.is_used = False
        self.has_failed = False
        self._adapter = adapter
        self._connections = adapter.connections
        self._warehouse = warehouse
        self._on_first_use = on_first_use
        self._wrapped = not autocommit and warehouse.transactions is not Transactions.NONE
        self._planned = False
        self._alone = False
        self._typed_begin = False
        self._parts: list[tuple[str, str]] = []
        self._was_enclosed = False
        self._last_write: list[str] = []
        self._pending: list[str] = []
        self._stayed: list[str] = []
        self._rolled_back = 0
        self._unanswered: list[str] = []
        """Writes that would have lasted, had they not failed. They have, if only the answer was lost."""
        self._is_in_doubt = False

    @property
    def _is_enclosed(self) -> bool:
        return self._typed_begin or bool(self._connections.is_in_transaction())

    def use(self) -> None:
        if not self.is_used:
            self.is_used = True
            self._on_first_use()

    def plan(self, statements: list[str]) -> None:
        """Take notice of all that the cell has left to send."""
        self._planned = True
        self._alone = len(statements) == 1 and self._warehouse.autocommits
        if self._alone and "returning" in statements[0].lower():  # Reading its rows can still fail.
            self._alone = False
        if statements and (not self._alone or self._is_enclosed):
            self.use()
            self._decide(statements)

    def before(self, sql: str) -> None:
        self.use()
        if self._rolled_back:
            self._refuse_after_swallowed_error()
        warehouse = self._warehouse
        statements = [sql] if self._planned else [span.sql for span in warehouse.split(sql)]
        self._parts = [(part, sqltext.verb(part, warehouse.dialect)) for part in statements]
        if not self._planned:
            self._decide(statements)
        if any(warehouse.commits_first(verb) for _, verb in self._parts):
            self.commit_so_far()
        elif (
            self._wrapped and not self._alone and any(warehouse.needs_transaction(v) for _, v in self._parts)
        ):
            self._connections.begin_unless_open()
        self._was_enclosed = self._is_enclosed

    def commit_so_far(self) -> None:
        if self._typed_begin:
            self._connections.get_thread_connection().transaction_open = True
            self._typed_begin = False
        self._connections.commit()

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

    def after(self, failure: BaseException | None) -> None:
        if failure:
            self._after_failure(failure)
            return
        warehouse = self._warehouse
        has_transactions = warehouse.transactions is not Transactions.NONE
        for part, verb in self._parts:
            if verb in sqltext.BEGINS and has_transactions:
                self._typed_begin = True
            elif verb in sqltext.ENDS:
                self._end_typed(part, verb)
            elif not sqltext.only_reads(part, warehouse.dialect):
                self._adapter.cache.clear()
                undoable = self._is_enclosed and not warehouse.survives_rollback(part)
                (self._pending if undoable else self._stayed).append(part)
                if undoable and verb in sqltext.WRITES and not sqltext.creates_temporary(part):
                    self._last_write = [part]
        self.end_unless_enclosed(keep=True)

    def end_unless_enclosed(self, *, keep: bool) -> None:
        if not self._warehouse.autocommits and not self._is_enclosed:
            self._warehouse.end_implicit_transaction(self._connections.get_thread_connection(), keep=keep)

    def _after_failure(self, failure: BaseException) -> None:
        self.has_failed = True
        verbs = [verb for _, verb in self._parts]
        commits = "commit" in verbs or "end" in verbs
        if commits or not self._was_enclosed:
            controls = sqltext.BEGINS | sqltext.ENDS
            writes = [part for part, verb in self._parts if verb not in controls]
            writes = [part for part in writes if not sqltext.only_reads(part, self._warehouse.dialect)]
            self._unanswered = self._pending + writes
            is_script = len(verbs) > 1 or any(verb in _SCRIPTS for verb in verbs)
            self._is_in_doubt = is_script or isinstance(failure, KeyboardInterrupt)
        if not self._is_enclosed:  # The adapter has rolled back.
            self._rolled_back += len(self._pending)
            self._pending = []

    def _end_typed(self, sql: str, verb: str) -> None:
        words = sqltext.without_lead(sql).lower().split()[:5]
        if "to" in words[:3]:  # Back to a savepoint.
            return
        self._typed_begin = "chain" in words and "no" not in words
        self._connections.get_thread_connection().transaction_open = False
        self._adapter.cache.clear()
        if verb in ("commit", "end"):
            self.committed(None)
        self._pending = []

    def committed(self, failure: BaseException | None) -> None:
        if failure:
            self.has_failed = True
            self._unanswered, self._is_in_doubt = self._pending, isinstance(failure, KeyboardInterrupt)
        else:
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
        if self.is_used:
            self._connections.commit()

    def roll_back(self) -> None:
        if self._typed_begin:
            self._connections.get_thread_connection().transaction_open = True
            self._typed_begin = False
        self._connections.rollback_if_open()
        self._adapter.cache.clear()

    def notes(self, scrub: Callable[[str], str], *, is_lost: bool) -> list[str]:
        """After a rollback: what was undone, what stayed, and what cannot be known."""
        doubtful = self._unanswered if is_lost or self._is_in_doubt else []
        notes = []
        if (undone := self._rolled_back + len(self._pending)) and not doubtful:
            caveat = "" if self._warehouse.is_known else ", as far as this warehouse can"
            notes.append(f"Rolled back: {count(undone, 'statement')}{caveat}.")
        if self._stayed:
            notes.append(_listed("These stayed in effect:", self._stayed, scrub))
        if doubtful:
            notes.append(_listed("Check whether these took effect. None was sent again:", doubtful, scrub))
        return notes

    def _refuse_after_swallowed_error(self) -> None:
        raise DatabaseError(
            "A statement failed and its error was caught, but it ended the cell's transaction."
        )


def _listed(title: str, statements: list[str], scrub: Callable[[str], str]) -> str:
    # Scrubbed first, since half a secret would no longer be found.
    lines = [gist(scrub(sqltext.without_lead(sql)), _LONGEST_LISTED) for sql in statements[:_MOST_LISTED]]
    if (rest := len(statements) - _MOST_LISTED) > 0:
        lines.append(f"and {rest:,} more")
    return "\n  ".join([title, *lines])

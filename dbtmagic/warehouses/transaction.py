"""A cell is one transaction. Its own `commit`, `rollback` and savepoints act on that one."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable

from dbt.adapters.base.impl import BaseAdapter

from dbtmagic.errors import DatabaseError, UsageError
from dbtmagic.warehouses.base import Placement, Warehouse
from dbtmagic.warehouses.interfaces import connections_of
from dbtmagic.warehouses.sqltext import Effect, SqlStatement
from dbtmagic.warehouses.write_log import WriteLog, quoted

_UNDOES = (Effect.ROLLBACK, Effect.ROLLBACK_TO)
_REMOVALS = ("delete", "truncate", "drop")
_ADDITIONS = ("insert", "create", "merge", "copy", "update", "alter")


class CellTransaction:
    """Supervises the notebook's connection for one cell."""

    def __init__(
        self,
        adapter: BaseAdapter,
        warehouse: Warehouse,
        scrub: Callable[[str], str],
        on_first_use: Callable[[], None],
        *,
        autocommit: bool,
    ) -> None:
        self.is_used = False
        self.has_failed = False
        self.writes = WriteLog(scrub)
        self._adapter = adapter
        self._connections = connections_of(adapter)
        self._warehouse = warehouse
        self._scrub = scrub
        self._on_first_use = on_first_use
        self._has_transactions = warehouse.has_transactions(self._connections)
        self._wraps = self._has_transactions and not autocommit
        self._upcoming: deque[SqlStatement] = deque()
        self._is_last_alone = False
        self._has_own_begin = False
        self._was_open = False
        self._has_lost_writes = False
        """Whether a failure rolled writes back. The cell may go on, if the error was caught."""

    @property
    def _is_open(self) -> bool:
        return bool(self._connections.is_in_transaction())

    def use(self) -> None:
        if not self.is_used:
            self.is_used = True
            self._on_first_use()

    def plan(self, statements: list[SqlStatement], *, are_last: bool = False) -> None:
        """Take notice of the statements that come next. With `are_last`, the cell sends no others."""
        self._refuse_control_without_transaction(statements)
        self._upcoming = deque(statements)
        if are_last and len(statements) == 1 and self._warehouse.autocommits:
            only = statements[0]
            can_fail_later = only.effect is Effect.WRITE and not only.gives_only_a_count  # Reading its rows.
            self._is_last_alone = not can_fail_later and not only.controls_transaction

    def before(self, statement: SqlStatement) -> None:
        self._refuse_after_caught_error()
        if self._upcoming and self._upcoming[0].sql == statement.sql:
            self._upcoming.popleft()
        else:
            self._refuse_control_without_transaction([statement])
        placement = self._warehouse.placement(statement)
        if statement.effect is Effect.BEGIN:
            if not self._has_own_begin:
                self._commit_before_own_begin()
        elif statement.effect is Effect.COMMIT and self._has_transactions:
            self._connections.begin_unless_open()  # Some warehouses refuse a `commit` with nothing to end.
        elif placement is Placement.COMMITS or (placement is Placement.OUTSIDE and not self._has_own_begin):
            self.commit_before(statement)
        elif self._wraps and not self._has_own_begin and (self._is_open or not self._is_last_alone):
            if not self._warehouse.can_join(self._connections, statement, self.writes.pending):
                self.commit_before(statement)
            if placement is Placement.INSIDE:
                self._connections.begin_unless_open()
        self._was_open = self._is_open

    def _commit_before_own_begin(self) -> None:
        """A `begin` one statement too low would otherwise keep the very change that it was meant for."""
        pending = self.writes.pending
        change = next((each for each in pending if each.verb in (*_REMOVALS, "update", "merge")), None)
        if not (change and self._rolls_back_next()):
            change = _unreplaced_removal(pending) if self._adds_next(None) else None
        if change:
            raise UsageError(
                f"`begin` commits what came before it, so nothing could undo {quoted(change, self._scrub)}.",
                "Move `begin` above that, or to keep it, put `commit;` before `begin`.",
            )
        self._connections.commit()

    def _rolls_back_next(self) -> bool:
        ends = (*_UNDOES, Effect.COMMIT, Effect.BEGIN)
        return next((each.effect for each in self._upcoming if each.effect in ends), None) in _UNDOES

    def commit_before(self, statement: SqlStatement | None) -> None:
        """End the transaction for what cannot be part of it: a statement, or with none an upload."""
        what = quoted(statement, self._scrub) if statement else "Sending a DataFrame"
        cause = f"{what} cannot be part of the cell's transaction on this warehouse"
        if self._rolls_back_next() and (self.writes.pending or (statement and statement.may_write)):
            raise UsageError(
                f"{cause}, so the rollback after it would not undo the cell.", "Run it on its own."
            )
        if (removal := _unreplaced_removal(self.writes.pending)) and self._adds_next(statement):
            raise UsageError(
                f"{cause}, so {quoted(removal, self._scrub)} would stay even if the rest failed.",
                "To accept that, put `commit;` before it.",
            )
        self._connections.commit()

    def _adds_next(self, statement: SqlStatement | None) -> bool:
        if statement and statement.verb in _ADDITIONS and statement.kind != "index":
            return True
        return any(each.verb in _ADDITIONS and each.kind != "index" for each in self._upcoming)

    def _refuse_control_without_transaction(self, statements: Iterable[SqlStatement]) -> None:
        """A `rollback` that finds no transaction undoes nothing, and some warehouses do not say so."""
        if self._wraps and self._warehouse.is_known:
            return
        is_open = self._has_own_begin or (self._has_transactions and self._is_open and not self._wraps)
        for step in (part for statement in statements for part in statement.parts or [statement]):
            is_harmless = step.effect is Effect.COMMIT and self._has_transactions
            if step.controls_transaction and not (is_open or is_harmless or step.effect is Effect.BEGIN):
                raise self._no_transaction_for(step)
            if step.effect in (Effect.BEGIN, Effect.COMMIT, Effect.ROLLBACK):
                is_open = step.effect is Effect.BEGIN

    def _no_transaction_for(self, control: SqlStatement) -> UsageError:
        if not self._has_transactions:
            reason, remedy = "this warehouse gives a cell none", "Look at the rows with a select first."
        elif self._wraps:
            reason, remedy = "this adapter is not known to give a cell one", "Start with `begin`."
        else:
            reason, remedy = "the cell has --autocommit", "Leave that out, or start with `begin`."
        return UsageError(f"`{control.verb}` needs a transaction, and {reason}.", remedy)

    def after(self, statement: SqlStatement, failure: BaseException | None) -> None:
        if failure:
            self._after_failure(statement, failure)
            return
        if statement.controls_transaction:
            self._after_control(statement)
        elif statement.effect is not Effect.READ:
            self._adapter.cache.clear()
            can_be_undone = self._is_open and not self._warehouse.survives_rollback(statement)
            (self.writes.pending if can_be_undone else self.writes.kept).append(statement)
        self.end_unless_open(keep=True)

    def _after_control(self, statement: SqlStatement) -> None:
        self._adapter.cache.clear()
        self.writes.follow(statement)
        if statement.effect in (Effect.BEGIN, Effect.COMMIT, Effect.ROLLBACK):
            words = statement.head
            is_chained = "chain" in words and "no" not in words
            is_open = is_chained or statement.effect is Effect.BEGIN
            self._connections.get_thread_connection().transaction_open = is_open
            self._has_own_begin = self._has_own_begin if is_chained else is_open

    def end_unless_open(self, *, keep: bool) -> None:
        if not self._warehouse.autocommits and not self._is_open:
            self._warehouse.end_implicit_transaction(self._connections.get_thread_connection(), keep=keep)

    def _after_failure(self, statement: SqlStatement, failure: BaseException) -> None:
        self.has_failed = True
        # A procedure or a block may fail after some of its statements took effect.
        is_in_doubt = isinstance(failure, KeyboardInterrupt) or (
            self._warehouse.may_fail_halfway(statement) and not isinstance(failure, UsageError)
        )
        if statement.effect is Effect.COMMIT:
            self.writes.unanswered(self.writes.pending, is_in_doubt=is_in_doubt)
        elif statement.may_write and not self._was_open:
            self.writes.unanswered([statement], is_in_doubt=is_in_doubt)
        if not self._is_open:  # The adapter has rolled back.
            self._has_lost_writes |= bool(self.writes.pending) or self._has_own_begin
            self._has_own_begin = False
            self.writes.rolled_back()

    def committed(self, failure: BaseException | None) -> None:
        if failure:
            self.has_failed = True
            self.writes.unanswered(self.writes.pending, is_in_doubt=isinstance(failure, KeyboardInterrupt))
        else:
            self._has_own_begin = False
            self.writes.committed()

    def commit(self) -> None:
        self._refuse_after_caught_error()
        if self._has_own_begin:
            raise UsageError(
                "The cell began a transaction and did not end it.",
                "End the cell with `commit` or `rollback`: a transaction does not last from cell to cell.",
            )
        if self.is_used:
            self._connections.commit()

    def roll_back(self) -> None:
        self._connections.rollback_if_open()
        self._warehouse.leave_any_transaction(self._connections.get_thread_connection())
        self._adapter.cache.clear()
        self.writes.rolled_back()

    def _refuse_after_caught_error(self) -> None:
        if self._has_lost_writes:
            raise DatabaseError(
                "A statement failed and its error was caught, but it ended the cell's transaction."
            )


def _unreplaced_removal(writes: list[SqlStatement]) -> SqlStatement | None:
    """A `delete`, `truncate` or `drop` after which nothing was put in its place."""
    removals = {}
    for write in writes:
        for target in write.targets:
            if write.verb in _REMOVALS and write.kind in ("", "table", "schema"):
                removals[target] = write
            else:
                removals.pop(target, None)
    return next(iter(removals.values()), None)

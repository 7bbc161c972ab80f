"""Refuses writes on a guarded target, and during work that must leave none behind."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dbtmagic.warehouses.base import Placement, Warehouse
from dbtmagic.warehouses.guarding import WriteBan
from dbtmagic.warehouses.interfaces import Connections
from dbtmagic.warehouses.sqltext import Effect, Name, SqlStatement
from dbtmagic.warehouses.write_log import quoted


class WriteGuard:
    """Judges one statement by its tokens. Where the warehouse has a read-only mode, that stands behind it."""

    def __init__(
        self,
        ban: WriteBan,
        statement: SqlStatement,
        warehouse: Warehouse,
        connections: Connections,
        scrub: Callable[[str], str],
    ) -> None:
        self._ban, self._statement, self._scrub = ban, statement, scrub
        self._warehouse, self._connections = warehouse, connections
        self._mode = warehouse.read_only_mode(connections)

    def refuse_if_write(self) -> None:
        statement = self._statement
        if self._mode is None:
            temporary = set(self._temporary_names())
            for step in statement.parts or [statement]:
                if step.effect is Effect.UNKNOWN or (
                    step.may_write and not temporary.issuperset(step.targets)
                ):
                    raise self._refusal(step)
                self._follow(step, temporary)
        elif (statement.parts and statement.may_write) or not self._mode.admits(statement):
            raise self._refusal(statement)

    @contextmanager
    def sending(self, *, leaves_cursor: bool) -> Iterator[None]:
        statement = self._statement
        if self._mode is None:
            yield
            if not statement.parts:  # What a block makes may end with it.
                self._follow(statement, self._temporary_names())
            return
        try:
            with self._mode.sending(statement, leaves_cursor=leaves_cursor):
                yield
        except Exception as error:  # Each driver has errors of its own. All but a refusal go on as they are.
            if self._mode.is_refusal(error):
                raise self._refusal(statement, is_sure=True) from None
            raise

    def _temporary_names(self) -> set[Name | None]:
        """The temporary objects that this connection is known to have. They end with its handle."""
        connection = self._connections.get_thread_connection()
        names: set[Name | None]
        handle, names = vars(connection).get("dbtmagic_temporary", (None, set()))
        if handle is not connection.handle:
            names = set()
            vars(connection)["dbtmagic_temporary"] = connection.handle, names
        return names

    def _follow(self, step: SqlStatement, temporary: set[Name | None]) -> None:
        if step.temporary and not self._could_be_rolled_back(step):
            temporary.add(step.temporary)
        elif step.verb == "drop" or (step.verb == "alter" and step.has_word("rename")):
            temporary.difference_update(step.targets)
        elif step.verb in ("use", "discard"):  # A name may now mean a table that lasts.
            temporary.clear()

    def _could_be_rolled_back(self, step: SqlStatement) -> bool:
        """After a rollback, its name would mean a table that lasts."""
        has_transactions = self._warehouse.has_transactions(self._connections)
        return has_transactions and self._warehouse.placement(step) is not Placement.COMMITS

    def _refusal(self, step: SqlStatement, *, is_sure: bool = False) -> Exception:
        return self._ban.error(
            quoted(step, self._scrub), is_sure=is_sure or step.effect is not Effect.UNKNOWN
        )

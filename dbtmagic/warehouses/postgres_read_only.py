"""PostgreSQL's read-only mode, which also stops the writes that a function or a view hides."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg2
from psycopg2 import errors, extensions

from dbtmagic.warehouses.base import ReadOnlyMode
from dbtmagic.warehouses.sqltext import Effect, SqlStatement

_SAVEPOINT = "dbtmagic_read_only"
_OF_RELATIONS = ("", "table", "view", "index", "sequence")
# A name that means nothing can be written to harmlessly, as by `drop table if exists`.
_LASTING = """
    select count(*) from unnest(%s::text[]) as name
    join pg_catalog.pg_class on oid = to_regclass(name) where relpersistence <> 't'
"""
# A relation that was dropped has a lock and no row.
_WRITE_LOCKS = """
    select relation, mode from pg_catalog.pg_locks left join pg_catalog.pg_class c on c.oid = relation
    where pid = pg_backend_pid() and locktype = 'relation' and mode <> 'AccessShareLock'
    and c.relpersistence is distinct from 't' and relation >= 16384
"""


def is_in_transaction(handle: Any) -> bool:
    return bool(handle.info.transaction_status != extensions.TRANSACTION_STATUS_IDLE)


class _HiddenWrite(Exception):
    """A statement that makes a temporary object wrote to a lasting one too."""


class PostgresReadOnly(ReadOnlyMode):
    def __init__(self, connections: Any) -> None:
        self._connections = connections
        self._handle = connections.get_thread_connection().handle

    def admits(self, statement: SqlStatement) -> bool:
        if not statement.is_lasting_write:
            return True
        names = [name.sql for name in statement.targets if name]
        makes_one = statement.verb in ("create", "select") and statement.kind != "index"
        if makes_one or len(names) < len(statement.targets) or statement.kind not in _OF_RELATIONS:
            return False
        return not self._ask(_LASTING, names)[0][0]

    @contextmanager
    def sending(self, statement: SqlStatement) -> Iterator[None]:
        if statement.controls_transaction or statement.verb in ("set", "reset", "discard"):
            yield
            return
        # A savepoint's mode ends with it, so that the cell can go on to make a temporary table.
        is_nested = is_in_transaction(self._handle)
        opening = f"savepoint {_SAVEPOINT}" if is_nested else "begin"
        try:
            if statement.effect is not Effect.WRITE or not _is_refused_even_if_temporary(statement):
                self._ask(f"{opening}; set transaction read only")
                yield
            elif statement.temporary:
                held = self._ask(f"{opening}; {_WRITE_LOCKS}")
                yield
                if set(self._ask(_WRITE_LOCKS)).difference(held):
                    raise _HiddenWrite
            else:
                self._ask(opening)
                yield
            self._ask(f"release {_SAVEPOINT}" if is_nested else "commit")
        except BaseException:
            with suppress(psycopg2.Error):  # The connection is lost, or dbt has rolled back already.
                if is_in_transaction(self._handle):
                    self._handle.cursor().execute(f"rollback to {_SAVEPOINT}" if is_nested else "rollback")
            raise

    def is_refusal(self, error: BaseException) -> bool:
        return isinstance(error, _HiddenWrite) or isinstance(error.__cause__, errors.ReadOnlySqlTransaction)

    def _ask(self, sql: str, *bindings: object) -> list[Any]:
        cursor = self._handle.cursor()
        with self._connections.exception_handler(sql):
            cursor.execute(sql, bindings or None)
            return cursor.fetchall() if cursor.description else []


def _is_refused_even_if_temporary(statement: SqlStatement) -> bool:
    return bool(statement.temporary or statement.kind or statement.verb == "truncate")

"""PostgreSQL's read-only mode, which also stops the writes that a function or a view hides."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg2
from psycopg2 import errors, extensions

from dbtmagic.warehouses.base import ReadOnlyMode
from dbtmagic.warehouses.interfaces import Connections
from dbtmagic.warehouses.sqltext import Effect, SqlStatement

_SAVEPOINT = "dbtmagic_read_only"
_OF_RELATIONS = ("", "table", "view", "index", "sequence")
# A name that means nothing can be written to harmlessly, as by `drop table if exists`.
_LASTING = """
    select count(*) from unnest(%s::text[]) as name
    join pg_catalog.pg_class on oid = to_regclass(name) where relpersistence <> 't'
"""
# How far this transaction has written to lasting relations. One that was dropped has a lock and no row.
_WRITTEN = """
    select relation, mode from pg_catalog.pg_locks left join pg_catalog.pg_class c on c.oid = relation
    where pid = pg_backend_pid() and locktype = 'relation' and mode <> 'AccessShareLock'
    and coalesce(c.relpersistence <> 't', %s) and relation >= 16384
    union all select relid, (n_tup_ins + n_tup_upd + n_tup_del)::text from pg_catalog.pg_stat_xact_user_tables
    where n_tup_ins + n_tup_upd + n_tup_del > 0 and schemaname !~ '^pg_temp'
"""


def is_in_transaction(handle: extensions.connection) -> bool:
    return bool(handle.info.transaction_status != extensions.TRANSACTION_STATUS_IDLE)


class _HiddenWrite(Exception):
    """DDL on a temporary object wrote to a lasting one too."""


class PostgresReadOnly(ReadOnlyMode):
    """Runs a statement read-only. DDL on temporary objects cannot be, so it is checked afterwards."""

    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._handle = connections.get_thread_connection().handle

    def admits(self, statement: SqlStatement) -> bool:
        # DDL runs outside read-only mode, and no rollback puts a sequence back.
        runs_query = any(map(statement.has_word, ("select", "values", "using")))
        if (
            _is_refused_even_if_temporary(statement)
            and runs_query
            and any(map(statement.has_word, ("nextval", "setval")))
        ):
            return False
        if not statement.is_lasting_write:
            return True
        names = [name.sql for name in statement.targets if name]
        makes_one = statement.verb in ("create", "select") and statement.kind != "index"
        if makes_one or len(names) < len(statement.targets) or statement.kind not in _OF_RELATIONS:
            return False
        return not self._ask(_LASTING, names)[0][0]

    @contextmanager
    def sending(self, statement: SqlStatement, *, leaves_cursor: bool) -> Iterator[None]:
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
            else:
                is_new = bool(statement.temporary)  # Any other DDL may drop temporary relations of its own.
                before = self._ask(f"{opening}; {_WRITTEN}", is_new)
                yield
                if set(self._ask(_WRITTEN, is_new)).difference(before):
                    raise _HiddenWrite
            self._ask(f"release {_SAVEPOINT}" if is_nested else "commit")
        except BaseException:
            with suppress(psycopg2.Error):  # The connection is lost, or dbt has rolled back already.
                if is_in_transaction(self._handle):
                    self._handle.cursor().execute(f"rollback to {_SAVEPOINT}" if is_nested else "rollback")
            raise

    def is_refusal(self, error: BaseException) -> bool:
        return isinstance(error, _HiddenWrite) or isinstance(error.__cause__, errors.ReadOnlySqlTransaction)

    def _ask(self, sql: str, *bindings: object) -> list[tuple[object, ...]]:
        cursor = self._handle.cursor()
        with self._connections.exception_handler(sql):
            cursor.execute(sql, bindings or None)
            return cursor.fetchall() if cursor.description else []


def _is_refused_even_if_temporary(statement: SqlStatement) -> bool:
    return bool(statement.temporary or statement.kind or statement.verb in ("truncate", "comment"))

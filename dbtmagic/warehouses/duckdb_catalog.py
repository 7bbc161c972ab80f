"""Which of DuckDB's databases a statement writes to, and its read-only mode."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import duckdb

from dbtmagic.warehouses.base import ReadOnlyMode
from dbtmagic.warehouses.sqltext import Effect, Name, SqlStatement

TEMPORARY = "temp"
_RELATIONS = (("duckdb_tables", "table_name"), ("duckdb_views", "view_name"))
_FUNCTIONS = (("duckdb_functions", "function_name"),)
_LISTINGS = {
    "": _RELATIONS,
    "table": _RELATIONS,
    "view": _RELATIONS,
    "index": (*_RELATIONS, ("duckdb_indexes", "index_name")),
    "sequence": (("duckdb_sequences", "sequence_name"),),
    "type": (("duckdb_types", "type_name"),),
    "macro": _FUNCTIONS,
    "function": _FUNCTIONS,
}
# These write to another system or to files, which a read-only transaction does not stop.
_WRITING_FUNCTIONS = (
    *("postgres_execute", "mysql_execute", "ducklake_expire_snapshots", "ducklake_cleanup_old_files"),
    *("ducklake_merge_adjacent_files", "ducklake_delete_orphaned_files"),
)
_BEGIN = "begin transaction read only"


class Catalog:
    """Looks names up in DuckDB's catalog."""

    def __init__(self, cursor: duckdb.DuckDBPyConnection) -> None:
        self._cursor = cursor

    def _databases(self) -> dict[str, bool]:
        """The attached databases, and for each whether it is the current one."""
        listed = "select lower(database_name), database_name = current_database() from duckdb_databases()"
        return dict(self._cursor.execute(f"{listed} where not internal").fetchall())

    def holders(self, name: Name, kind: str) -> set[str]:
        """The databases in which an object has the last part of this name."""
        selects = (
            f"select lower(database_name) from {listing}() where lower({column}) = $1"
            for listing, column in _LISTINGS.get(kind, ())
        )
        sql = " union ".join(selects)
        return (
            {row[0] for row in self._cursor.execute(sql, name.plain_parts[-1:]).fetchall()} if sql else set()
        )

    def written_database(self, statement: SqlStatement) -> str | None:
        """The database that a statement surely changes, if it is not the temporary one."""
        if (name := statement.targets[0]) is None:
            return None
        databases = self._databases()
        first, *rest = name.plain_parts
        if rest and (first in databases or first == TEMPORARY):
            return first if first in databases else None
        current = next(database for database, is_current in databases.items() if is_current)
        if len(databases) == 1 or (statement.verb == "create" and statement.kind != "index"):
            return current
        holders = self.holders(name, statement.kind)
        return current if current in holders and (rest or TEMPORARY not in holders) else None


class DuckDBReadOnly(ReadOnlyMode):
    """Runs a statement in a read-only transaction, in which DuckDB still allows temporary objects."""

    def __init__(self, cursor: duckdb.DuckDBPyConnection) -> None:
        self._cursor = cursor

    def admits(self, statement: SqlStatement) -> bool:
        if any(map(statement.has_word, _WRITING_FUNCTIONS)):
            return False
        if not statement.is_lasting_write:
            return True
        makes_one = statement.verb == "create" and statement.kind != "index"
        if makes_one or statement.kind not in _LISTINGS:
            return False
        return all(name and self._is_temporary(name, statement.kind) for name in statement.targets)

    def _is_temporary(self, name: Name, kind: str) -> bool:
        """A name that means nothing counts, as in `drop table if exists`."""
        holders = Catalog(self._cursor).holders(name, kind)
        return not holders or (
            TEMPORARY in holders and name.plain_parts[:-1] in ([], ["temp"], ["temp", "main"])
        )

    @contextmanager
    def sending(self, statement: SqlStatement, *, leaves_cursor: bool) -> Iterator[None]:
        if statement.effect is Effect.BEGIN:
            yield
            self._cursor.execute(f"rollback; {_BEGIN}")
        # A view or a macro can hide `nextval`. The `commit` here would discard rows that are not read yet.
        elif (
            statement.may_write or (statement.effect is Effect.READ and not leaves_cursor)
        ) and not self._is_in_transaction():
            try:
                self._cursor.execute(_BEGIN)
                yield
                self._cursor.execute("commit")
            except BaseException:
                with suppress(duckdb.Error):
                    self._cursor.execute("rollback")
                raise
        else:
            yield

    def _is_in_transaction(self) -> bool:
        first, second = (self._cursor.execute("select txid_current()").fetchall() for _ in range(2))
        return bool(first == second)

    def is_refusal(self, error: BaseException) -> bool:
        return "transaction is launched in read-only mode" in str(error)

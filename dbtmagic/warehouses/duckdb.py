"""DuckDB: results stream out as Arrow, and DataFrames are read where they are."""

from __future__ import annotations

import copy
import itertools
import re
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import agate
import duckdb
import pyarrow as pa
from dbt.adapters.duckdb import environments
from dbt.adapters.duckdb.connections import DuckDBConnectionManager

from dbtmagic import sqltext
from dbtmagic.reporting import Voice
from dbtmagic.results.agate_view import ArrowTable
from dbtmagic.results.result import NO_ROWS
from dbtmagic.settings import Settings
from dbtmagic.warehouses.base import Execute, Warehouse
from dbtmagic.warehouses.duckdb_file import FileHold, is_file, waiting_for_lock
from dbtmagic.warehouses.duckdb_paths import RelativePaths
from dbtmagic.warehouses.fetching import table_of
from dbtmagic.warehouses.literals import Literals

_BATCH_ROWS = 65_536
# DuckDB's Arrow export garbles these types, so they leave as text. Quoted names are stepped over.
_GARBLED = re.compile(
    r"""("(?:[^"]|"")*"|'(?:[^']|'')*')|\b(?:UHUGEINT|BIGNUM|BIT|VARIANT|TIME WITH TIME ZONE)\b"""
)
_NATIVE = {
    "HUGEINT": "integer",
    "UHUGEINT": "integer",
    "BIGNUM": "integer",
    "UUID": "uuid",
    "TIME WITH TIME ZONE": "time",
}
_OUTSIDE_TRANSACTIONS = frozenset({"checkpoint", "force", "attach", "detach", "use", "vacuum"})
_CALLS_CHECKPOINT = re.compile(r"\s*(?:call|pragma)\s+(?:force_)?checkpoint\b", re.I)
_COPIES_OUT = re.compile(r"\bto\s+'", re.I)


class DuckDBLiterals(Literals):
    def text(self, value: str) -> str:
        parts = ["'" + part.replace("'", "''") + "'" for part in value.split("\0")]
        return parts[0] if len(parts) == 1 else f"({' || chr(0) || '.join(parts)})"

    def binary(self, value: bytes) -> str:
        return f"unhex('{value.hex()}')"


class DuckDB(Warehouse):
    autocommits = True
    is_known = True
    dialect = "duckdb"
    literals = DuckDBLiterals("duckdb")

    def __init__(self, credentials: Any, root: Path, settings: Settings, voice: Voice) -> None:
        # dbt would resolve these against the working folder, and make a new, empty database there.
        located = copy.copy(credentials)
        located.path = _locate(credentials.path, root)
        if credentials.attach:
            located.attach = [replace(other, path=_locate(other.path, root)) for other in credentials.attach]
        if credentials.module_paths:
            located.module_paths = [str(root / path) for path in credentials.module_paths]
        if located.path == ":memory:":
            # DuckDB would spill into the working folder.
            spill = Path(tempfile.gettempdir(), f"dbtmagic-{uuid.uuid4().hex}")
            located.config_options = {"temp_directory": str(spill), **(credentials.config_options or {})}
        super().__init__(located, root, settings, voice)
        self._hold = FileHold(located)
        self._paths = RelativePaths(root)
        self._is_invalidated = False

    @cached_property
    def _environment(self) -> Any:
        return environments.create(self.credentials)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        # dbt-duckdb keeps one database for the whole process.
        other, DuckDBConnectionManager._ENV = DuckDBConnectionManager._ENV, self._environment
        try:
            with self._hold.in_use(self._environment):
                yield
        finally:
            DuckDBConnectionManager._ENV = other

    def open(self, plain: Callable[[Any], Any], connection: Any) -> Any:
        return waiting_for_lock(lambda: plain(connection))

    def prepare(self, connections: Any) -> None:
        cursor = _cursor(connections)
        # Otherwise a missing table could be answered by a Python variable of dbtmagic's own.
        cursor.execute("set python_enable_replacements = false")
        self._paths.start(cursor)
        self._hold.watch(connections.get_thread_connection())

    def close(self) -> None:
        self._is_invalidated = False
        if "_environment" in self.__dict__:
            self._environment.close()

    def release(self) -> None:
        self._hold.release()

    def why_kept(self) -> str:
        return self._hold.why_kept()

    def is_lost(self, adapter: Any, *, is_suspect: bool) -> bool:
        return self._is_invalidated

    def cancel(self, connections: Any, connection: Any) -> None:
        connections.cancel(connection)

    def execute(
        self, connections: Any, plain: Execute, sql: str, fetch: bool, limit: int | None
    ) -> tuple[Any, agate.Table]:
        connection = connections.get_thread_connection()
        cursor = connection.handle.cursor()
        with connections.exception_handler(sql):
            if not connections.supervisor:
                return self._execute(connections, cursor, sql, fetch, limit)
            self._hold.before(connection, sql)
            with self._paths.resolving(cursor, sql):
                return self._execute(connections, cursor, sql, fetch, limit)

    def _execute(
        self, connections: Any, cursor: Any, sql: str, fetch: bool, limit: int | None
    ) -> tuple[Any, agate.Table]:
        head, last = sqltext.last_apart(sql, self.dialect) if fetch else (sql, "")
        if head:
            cursor.execute(head)
        if not last:
            return connections.get_response(cursor), ArrowTable(NO_ROWS)
        if sqltext.gives_only_a_count(last, self.dialect):
            cursor.execute(last)
            response = connections.get_response(cursor)
            name = cursor.description[0][0]
            return response, ArrowTable(pa.table({name: [row[0] for row in cursor.fetchall()]}))
        return connections.get_response(None), ArrowTable(self._fetch(cursor, last, limit))

    def _fetch(self, cursor: Any, sql: str, limit: int | None) -> pa.Table:
        try:
            relation = cursor.sql(sql)
        except (duckdb.BinderException, duckdb.CatalogException):
            # Nothing has run. Only `execute` says which line it could not bind.
            cursor.execute(sql)
            raise
        if relation is None:
            return NO_ROWS
        names, types = relation.columns, [str(kind) for kind in relation.types]
        exported = [_GARBLED.sub(lambda match: match[1] or "VARCHAR", kind) for kind in types]
        is_projected = exported != types
        if is_projected:
            casts = (f"cast(#{position} as {kind})" for position, kind in enumerate(exported, 1))
            relation = relation.project(", ".join(casts))
        try:
            with relation.to_arrow_reader(min(limit or _BATCH_ROWS, _BATCH_ROWS)) as reader:
                table = pa.Table.from_batches(self.budget(limit).take(reader), reader.schema)
        except (duckdb.Error, OSError) as error:
            if is_projected:
                added = relation.sql_query().partition(sql.strip())[0].count("\n")
                blank = sqltext.blank_lines_before(sql)
                error.args = (sqltext.with_lines_moved(str(error), blank - added),)
            raise
        columns = zip(table.columns, types, strict=True)
        return table_of(names, ((_widen(column, kind), kind, _NATIVE.get(kind)) for column, kind in columns))

    def error_message(self, error: BaseException) -> str:
        self._is_invalidated = isinstance(error.__cause__, duckdb.FatalException)
        return super().error_message(error)

    def gives_rows(self, sql: str, table: pa.Table) -> bool:
        is_status = not table.num_rows and table.column_names == ["Success"]
        if is_status and sqltext.verb(sql, self.dialect) not in sqltext.QUERIES:
            return False
        return super().gives_rows(sql, table)

    def error_line(self, connections: Any, sql: str, error: BaseException) -> int | None:
        return sqltext.quoted_line(self.error_message(error))

    def fits_transaction(self, connections: Any, statements: list[str]) -> bool:
        if connections.disable_transactions:
            return False
        verbs = [sqltext.verb(sql, self.dialect) for sql in statements]
        if _OUTSIDE_TRANSACTIONS.intersection(verbs) or any(map(_CALLS_CHECKPOINT.match, statements)):
            return False
        writes = [sql for sql, verb in zip(statements, verbs, strict=True) if verb in sqltext.WRITES]
        return len(writes) < 2 or len(self._written_databases(connections, writes)) < 2

    def _written_databases(self, connections: Any, writes: list[str]) -> set[str]:
        """One transaction can write to only one database, temporary tables aside."""
        listed = "select lower(database_name), database_name = current_database() from duckdb_databases()"
        databases = dict(_cursor(connections).execute(f"{listed} where not internal").fetchall())
        if len(databases) < 2:
            return set(databases)
        current = next(name for name, is_current in databases.items() if is_current)
        written = set()
        for sql in writes:
            words = [token.text.lower() for token in sqltext.tokens(sql, self.dialect)]
            end = next((i for i, word in enumerate(words) if word in ("as", "(", "select", "set")), None)
            head = words[:end]
            if not sqltext.creates_temporary(sql):
                qualifiers = (word for word, after in itertools.pairwise(head) if after == ".")
                written.add(next((word for word in qualifiers if word in databases), current))
        return written

    def survives_rollback(self, sql: str) -> bool:
        verb = sqltext.verb(sql, self.dialect)
        return verb in ("set", "reset", "export", "install", "load") or (
            verb == "copy" and bool(_COPIES_OUT.search(sql))
        )

    @contextmanager
    def building(self, adapter: Any, relations: list[Any]) -> Iterator[None]:
        self._paths.forget_views()
        yield

    def upload(self, connections: Any, name: str, table: pa.Table) -> str:
        _cursor(connections).register(name, table)
        return name

    def drop_upload(self, connections: Any, name: str) -> None:
        _cursor(connections).unregister(name)


@contextmanager
def apart_from_sessions() -> Iterator[None]:
    """For dbt code that makes its own adapter. It would close a session's database and keep its own."""
    other, DuckDBConnectionManager._ENV = DuckDBConnectionManager._ENV, None
    try:
        yield
    finally:
        DuckDBConnectionManager.close_all_connections()
        DuckDBConnectionManager._ENV = other


def _cursor(connections: Any) -> Any:
    return connections.get_thread_connection().handle.cursor()


def _locate(path: str, root: Path) -> str:
    return str(root / Path(path).expanduser()) if is_file(path) else path


def _widen(column: pa.ChunkedArray, kind: str) -> pa.ChunkedArray:
    """Give integers past 38 digits a decimal type that holds them."""
    if kind == "UHUGEINT":
        return column.cast(pa.decimal256(39, 0))
    if kind == "HUGEINT":
        try:
            column.validate(full=True)
        except pa.ArrowInvalid:
            return column.cast(pa.decimal256(39, 0))
    return column

"""DuckDB: results stream out as Arrow, and DataFrames are read where they are."""

from __future__ import annotations

import copy
import os
import re
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import duckdb
import pyarrow as pa
from dbt.adapters.base.impl import BaseAdapter
from dbt.adapters.base.relation import BaseRelation
from dbt.adapters.contracts.connection import Connection
from dbt.adapters.duckdb import environments
from dbt.adapters.duckdb.connections import DuckDBConnectionManager
from dbt.adapters.duckdb.credentials import DuckDBCredentials
from dbt.adapters.duckdb.environments import Environment
from dbt.adapters.duckdb.utils import SourceConfig

from dbtmagic.base.location import expanded
from dbtmagic.base.reporting import Console
from dbtmagic.results.agate_view import ArrowTable
from dbtmagic.results.columns import type_name
from dbtmagic.results.result import NO_ROWS
from dbtmagic.settings import Settings
from dbtmagic.warehouses import sqltext
from dbtmagic.warehouses.base import Placement, ReadOnlyMode, Warehouse
from dbtmagic.warehouses.duckdb_catalog import Catalog, DuckDBReadOnly
from dbtmagic.warehouses.duckdb_fetching import fetch_arrow
from dbtmagic.warehouses.duckdb_file import FileHold, is_file, waiting_for_lock
from dbtmagic.warehouses.duckdb_paths import RelativePaths
from dbtmagic.warehouses.interfaces import Answer, Connections, Execute
from dbtmagic.warehouses.literals import Literals
from dbtmagic.warehouses.sqltext import SqlStatement

# A result that goes back gets these types again. DuckDB would read them from Arrow as text or decimals.
_LOST_IN_ARROW = re.compile(
    r"^(?:U?HUGEINT|BIGNUM|BIT|UUID|JSON|TIME WITH TIME ZONE|ENUM\(.*\))(?:\[\d*\])*$", re.S
)
_CHECKPOINTS = {"checkpoint", "force_checkpoint"}


class DuckDBLiterals(Literals):
    """Values as DuckDB reads them."""

    def text(self, value: str) -> str:
        parts = ["'" + part.replace("'", "''") + "'" for part in value.split("\0")]
        return parts[0] if len(parts) == 1 else f"({' || chr(0) || '.join(parts)})"

    def binary(self, value: bytes) -> str:
        return f"unhex('{value.hex()}')"


class DuckDB(Warehouse):
    """DuckDB, with a database of its own in place of the one that dbt-duckdb keeps for the process."""

    credentials: DuckDBCredentials
    autocommits = True
    is_known = True
    dialect = "duckdb"
    literals = DuckDBLiterals("duckdb")
    writing_methods = ("submit_python_job", "store_relation")

    def __init__(
        self, credentials: DuckDBCredentials, root: Path, settings: Settings, console: Console
    ) -> None:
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
        super().__init__(located, root, settings, console)
        if is_file(located.path) and not os.path.exists(located.path):
            self.empty_at = time.time()
        self._hold = FileHold(located)
        self._paths = RelativePaths(root)
        self._is_invalidated = False
        self._written_database: str | None = None
        self._may_write: Callable[[], bool] = bool
        self._unloaded_sources: set[str] = set()

    @property
    def identity(self) -> str | None:
        path: str = self.credentials.path
        if not path or path.startswith(":memory:"):
            return None
        return os.path.realpath(path) if is_file(path) else path.partition("?")[0]

    @cached_property
    def _environment(self) -> Environment:
        environment = environments.create(self.credentials)
        vars(environment)["load_source"] = partial(self._load_source, environment.load_source)
        return environment

    def _load_source(
        self, load: Callable[[str, SourceConfig], object], plugin: str, source: SourceConfig
    ) -> None:
        """dbt-duckdb copies a plugin's source into a table whenever `source()` names it."""
        if self._may_write():
            load(plugin, source)
        elif source.name not in self._unloaded_sources:
            self._unloaded_sources.add(source.name)
            self.console.warn(
                f"The source {source.name} is read as it was last loaded, since loading it writes."
            )

    @contextmanager
    def in_use(self, may_write: Callable[[], bool] = bool) -> Iterator[None]:
        outer, self._may_write, self._unloaded_sources = self._may_write, may_write, set()
        other = _use_environment(self._environment)
        try:
            with self._hold.in_use(self._environment):
                yield
        finally:
            self._may_write = outer
            _use_environment(other)

    def open(self, plain: Callable[[Connection], Connection], connection: Connection) -> Connection:
        return waiting_for_lock(lambda: plain(connection))

    def prepare(self, connections: Connections) -> None:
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

    def is_lost(self, adapter: BaseAdapter, *, is_suspect: bool) -> bool:
        return self._is_invalidated

    def cancel(self, connections: Connections, connection: Connection) -> None:
        connections.cancel(connection)

    def execute(
        self, connections: Connections, plain: Execute, sql: str, fetch: bool, limit: int | None
    ) -> Answer:
        connection = connections.get_thread_connection()
        cursor = connection.handle.cursor()
        with connections.exception_handler(sql):
            if not connections.supervisor:
                return self._execute(connections, cursor, sql, fetch, limit)
            statement = self.judge(sql)
            self._hold.before(connection, statement)
            with self._paths.resolving(cursor, statement, is_models=self.runs_models) as resolved:
                return self._execute(connections, cursor, resolved, fetch, limit)

    def _execute(
        self,
        connections: Connections,
        cursor: duckdb.DuckDBPyConnection,
        sql: str,
        fetch: bool,
        limit: int | None,
    ) -> Answer:
        head, last = sqltext.last_apart(sql, self.dialect) if fetch else (sql, "")
        if head:
            cursor.execute(head).complete()  # A query runs only as far as it is read.
        if not last:
            return connections.get_response(cursor), ArrowTable(NO_ROWS)
        if self.judge(last).gives_only_a_count:
            cursor.execute(last)
            response = connections.get_response(cursor)
            name = cursor.description[0][0]
            return response, ArrowTable(pa.table({name: [row[0] for row in cursor.fetchall()]}))
        return connections.get_response(None), ArrowTable(
            fetch_arrow(cursor, self.judge(last), self.budget(limit))
        )

    def error_message(self, error: BaseException) -> str:
        self._is_invalidated = isinstance(error.__cause__, duckdb.FatalException)
        message = super().error_message(error)
        is_second_database = "can only write to a single attached database" in message
        return f"{message}\nPut `commit;` before this statement." if is_second_database else message

    def gives_rows(self, sql: str, table: pa.Table) -> bool:
        is_status = not table.num_rows and table.column_names == ["Success"]
        if is_status and sqltext.verb(sql, self.dialect) not in sqltext.QUERIES:
            return False
        return super().gives_rows(sql, table)

    def error_line(self, connections: Connections, sql: str, error: BaseException) -> int | None:
        return sqltext.quoted_line(self.error_message(error))

    def has_transactions(self, connections: Connections) -> bool:
        return not self.credentials.disable_transactions

    def placement(self, statement: SqlStatement) -> Placement:
        is_checkpoint = statement.verb in ("checkpoint", "force", "call", "pragma")
        if statement.verb == "detach" or (is_checkpoint and _CHECKPOINTS.intersection(statement.head[:2])):
            return Placement.OUTSIDE
        return Placement.INSIDE

    def can_join(
        self, connections: Connections, statement: SqlStatement, pending: list[SqlStatement]
    ) -> bool:
        """One transaction can write to only one database, temporary tables aside."""
        if not pending:
            self._written_database = None
        if not statement.is_lasting_write or (pending and pending[-1].targets == statement.targets):
            return True
        with connections.exception_handler(statement.sql):
            wanted = Catalog(_cursor(connections)).written_database(statement)
        earlier, self._written_database = self._written_database, wanted or self._written_database
        return earlier in (None, self._written_database)

    def survives_rollback(self, statement: SqlStatement) -> bool:
        copies_out = statement.verb == "copy" and statement.targets == (None,)
        return copies_out or statement.verb in ("set", "reset", "use", "export", "install", "load")

    def leave_any_transaction(self, connection: Connection) -> None:
        with suppress(duckdb.Error):  # There is none.
            connection.handle.cursor().execute("rollback")

    def read_only_mode(self, connections: Connections) -> ReadOnlyMode | None:
        return DuckDBReadOnly(_cursor(connections)) if self.has_transactions(connections) else None

    @contextmanager
    def building(self, adapter: BaseAdapter, relations: list[BaseRelation]) -> Iterator[None]:
        self._paths.forget_views()
        yield

    def upload(self, connections: Connections, name: str, table: pa.Table) -> str:
        cursor = _cursor(connections)
        types = [type_name(field) for field in table.schema]
        if not any(map(_LOST_IN_ARROW.search, types)):
            cursor.register(name, table)
            return name
        columns = (
            f"cast(#{position} as {kind})" if _LOST_IN_ARROW.search(kind) else f"#{position}"
            for position, kind in enumerate(types, 1)
        )
        names = map(self.literals.identifier, table.column_names)
        # Arrow's widest decimals are past DuckDB's, so they go as text.
        wide = [f.with_type(pa.string()) if pa.types.is_decimal256(f.type) else f for f in table.schema]
        relation = cursor.from_arrow(table.cast(pa.schema(wide)))
        cursor.register(name, relation.project(", ".join(map("{} as {}".format, columns, names))))
        return name

    def drop_upload(self, connections: Connections, name: str) -> None:
        _cursor(connections).unregister(name)


@contextmanager
def apart_from_sessions() -> Iterator[None]:
    """For dbt code that makes its own adapter. It would close a session's database and keep its own."""
    other = _use_environment(None)
    try:
        yield
    finally:
        DuckDBConnectionManager.close_all_connections()
        _use_environment(other)


def _use_environment(environment: Environment | None) -> Environment | None:
    """dbt-duckdb keeps one database for the whole process. Gives the one that this replaces."""
    other, DuckDBConnectionManager._ENV = DuckDBConnectionManager._ENV, environment  # type: ignore[assignment]
    return other


def _cursor(connections: Connections) -> duckdb.DuckDBPyConnection:
    cursor: duckdb.DuckDBPyConnection = connections.get_thread_connection().handle.cursor()
    return cursor


def _locate(path: str, root: Path) -> str:
    return str(root / expanded(path)) if is_file(path) else path

"""PostgreSQL: rows travel by COPY in both directions, and never become Python objects."""

from __future__ import annotations

import io
import zoneinfo
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import psycopg2
import pyarrow as pa
from dbt.adapters.base.impl import BaseAdapter
from dbt.adapters.base.relation import BaseRelation
from dbt.adapters.contracts.connection import AdapterResponse, Connection, Credentials
from dbt_common.exceptions import DbtDatabaseError, DbtRuntimeError
from psycopg2 import extensions
from pyarrow import csv

from dbtmagic.base.reporting import Console
from dbtmagic.errors import DbtMagicError
from dbtmagic.results.agate_view import ArrowTable
from dbtmagic.results.result import NO_ROWS
from dbtmagic.settings import Settings
from dbtmagic.warehouses import postgres_limits, postgres_text, sqltext
from dbtmagic.warehouses.base import Placement, ReadOnlyMode, Transactions, Warehouse
from dbtmagic.warehouses.fetching import Budget, table_of
from dbtmagic.warehouses.interfaces import Answer, Connections, Execute, connections_of
from dbtmagic.warehouses.interrupts import Cancelled
from dbtmagic.warehouses.literals import NO_VALUES, Literals
from dbtmagic.warehouses.postgres_read_only import PostgresReadOnly, is_in_transaction
from dbtmagic.warehouses.sqltext import Effect, SqlStatement
from dbtmagic.wording import listing

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_CHUNK_BYTES = 1 << 22
_CURSOR = "dbtmagic_rows"
_COPYABLE = ("select", "values", "table")
_SERVER_OBJECTS = ("database", "tablespace", "subscription", "system")
_TYPES = """
    select t.oid, format_type(t.oid, null), t.typname, e.typname from pg_catalog.pg_type t
    left join pg_catalog.pg_type e on e.typarray = t.oid where t.oid in %s
"""
_DEPENDENT_VIEWS = """
    with recursive reached(oid) as (
        select c.oid from pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = c.relnamespace
        join unnest(%s::text[], %s::text[]) as r(schema, name) on n.nspname = r.schema and c.relname = r.name
        union select w.ev_class from reached
        join pg_catalog.pg_depend d on d.refobjid = reached.oid and d.classid = 'pg_rewrite'::regclass
        join pg_catalog.pg_rewrite w on w.oid = d.objid
    )
    select format('%%I.%%I', n.nspname, c.relname) from reached join pg_catalog.pg_class c using (oid)
    join pg_catalog.pg_namespace n on n.oid = c.relnamespace where c.relkind in ('v', 'm')
"""
_MISSING = "select name from unnest(%s::text[]) as name where to_regclass(name) is null order by 1"


class PostgresLiterals(Literals):
    """Values as PostgreSQL reads them."""

    def text(self, value: str) -> str:
        # The E form means the same whatever `standard_conforming_strings` says.
        return "E" + super().text(value.replace("\\", "\\\\")) if "\\" in value else super().text(value)

    def binary(self, value: bytes) -> str:
        return f"decode('{value.hex()}', 'hex')"

    def double(self, value: float) -> str:
        return f"'{value!r}'::float8"


class Postgres(Warehouse):
    """PostgreSQL, on a connection in autocommit mode whose transactions are sent as statements."""

    autocommits = True
    transactions = Transactions.TYPED
    is_known = True
    dialect = "postgres"
    literals = PostgresLiterals("postgres")

    def __init__(self, credentials: Credentials, root: Path, settings: Settings, console: Console) -> None:
        super().__init__(credentials, root, settings, console)
        self._types: dict[int, postgres_text.Type] = {}

    def prepare(self, connections: Connections) -> None:
        handle = _handle(connections)
        handle.commit()  # dbt has sent `set role` in a transaction.
        handle.autocommit = True

    def execute(
        self, connections: Connections, plain: Execute, sql: str, fetch: bool, limit: int | None
    ) -> Answer:
        sql = _with_typed_empty_lists(sql)
        head, last = sqltext.last_apart(sql, self.dialect) if fetch else (sql, "")
        cursor = _handle(connections).cursor()
        if not last:
            _send(connections, cursor.execute, sql)
            return connections.get_response(cursor), ArrowTable(NO_ROWS)
        if head:
            _send(connections, cursor.execute, head)
        budget = self.budget(limit)
        statement = self.judge(last)
        if statement.verb in _COPYABLE and statement.effect is Effect.READ:
            # This plans the query and describes its columns, but runs nothing.
            _send(
                connections,
                cursor.execute,
                last,
                f"declare {_CURSOR} cursor for",
                f"; fetch 0 from {_CURSOR}",
            )
            if description := cursor.description:
                table = self._copy(connections, cursor, last, description, budget)
                return AdapterResponse(f"SELECT {table.num_rows}", "SELECT", table.num_rows), ArrowTable(
                    table
                )
            cursor.execute(_closing(cursor.connection) or "select")
        extensions.register_type(postgres_text.as_sent(), cursor)
        _send(connections, cursor.execute, last)
        response, description = connections.get_response(cursor), cursor.description
        if not description:
            return response, ArrowTable(NO_ROWS)
        rows = cursor.fetchmany(limit) if limit else cursor.fetchall()
        texts = [pa.chunked_array([[row[i] for row in rows]], pa.string()) for i in range(len(description))]
        budget.spend(len(rows), sum(column.nbytes for column in texts))
        return response, ArrowTable(self._typed(connections, description, texts))

    def _may_write(self, connections: Connections, cursor: extensions.cursor, query: str) -> bool:
        _send(connections, cursor.execute, query, postgres_limits.PLAN)
        if not (names := postgres_limits.functions_called(line for (line,) in cursor)):
            return False
        return bool(
            connections.add_query(postgres_limits.WRITING_FUNCTIONS, bindings=(names,))[1].fetchone()[0]
        )

    def _copy(
        self,
        connections: Connections,
        cursor: extensions.cursor,
        sql: str,
        description: Sequence[extensions.Column],
        budget: Budget,
    ) -> pa.Table:
        before, after = f"{_closing(cursor.connection)} copy (", ") to stdout (format csv, encoding 'utf8')"
        if budget.limit is not None and not self._may_write(connections, cursor, sql):
            before, after = f"{before}select * from (", f") as limited limit {budget.limit}{after}"
        sink = _Sink(len(description), budget, cursor.connection.cancel)
        try:
            with io.BufferedWriter(sink, _CHUNK_BYTES) as file:
                _send(connections, lambda whole: cursor.copy_expert(whole, file), sql, before, after)
        except DbtDatabaseError:
            if sink.refusal is None:
                raise
        if sink.refusal:
            raise sink.refusal from None
        return self._typed(connections, description, sink.columns())

    def _typed(
        self, connections: Connections, description: Sequence[extensions.Column], texts: list[pa.ChunkedArray]
    ) -> pa.Table:
        handle = _handle(connections)
        if unknown := tuple({column.type_code for column in description} - self._types.keys()):
            _, cursor = connections.add_query(_TYPES, bindings=(unknown,))
            self._types |= {oid: postgres_text.Type(*names) for oid, *names in cursor}
        zone = _zone(handle.info.parameter_status("TimeZone"))
        columns = (
            postgres_text.parse(column, self._types[described.type_code], described, zone)
            for column, described in zip(texts, description, strict=True)
        )
        return table_of((described.name for described in description), columns)

    def error_line(self, connections: Connections, sql: str, error: BaseException) -> int | None:
        # With a `QUERY:`, the line is one of a function's.
        message = self.error_message(error)
        return None if "\nQUERY:" in message else sqltext.quoted_line(message)

    def placement(self, statement: SqlStatement) -> Placement:
        return Placement.OUTSIDE if _refuses_transactions(statement) else Placement.INSIDE

    def survives_rollback(self, statement: SqlStatement) -> bool:
        return statement.verb in ("prepare", "deallocate", "load")

    def may_fail_halfway(self, statement: SqlStatement) -> bool:
        return statement.verb in ("call", "do")  # Alone in a cell, they can commit.

    def leave_any_transaction(self, connection: Connection) -> None:
        for _ in range(2):  # A cancellation reaches the server a little after it was sent.
            with suppress(psycopg2.Error):
                if is_in_transaction(connection.handle):
                    connection.handle.cursor().execute("rollback")

    def read_only_mode(self, connections: Connections) -> ReadOnlyMode:
        return PostgresReadOnly(connections)

    def holds_transaction(self, connections: Connections) -> bool:
        # dbt's own flag is no guide: once it has sent `commit`, its `begin` begins nothing.
        connection = connections.get_thread_connection()
        return connection.state == "open" and is_in_transaction(connection.handle)

    @contextmanager
    def building(self, adapter: BaseAdapter, relations: list[BaseRelation]) -> Iterator[None]:
        """dbt drops the old table with `cascade`, which takes the views that read it."""
        names = [relation.schema for relation in relations], [relation.identifier for relation in relations]
        views = _first_column(adapter, _DEPENDENT_VIEWS, names) if relations else []
        try:
            yield
        finally:
            with suppress(DbtRuntimeError):  # The build's own outcome says what is wrong.
                if views and (gone := _first_column(adapter, _MISSING, (views,))):
                    self.console.warn(
                        f"PostgreSQL dropped the views that read a rebuilt relation: {listing(gone, 50)}. "
                        "Run their cells again, or build with a `+` after the model's name."
                    )

    def upload(self, connections: Connections, name: str, table: pa.Table) -> str:
        table = self.sendable(table)
        columns = (
            f"{self.literals.identifier(field.name)} {postgres_text.type_name(field, self.literals)}"
            for field in table.schema
        )
        cursor, file = _handle(connections).cursor(), io.BytesIO()
        # With a header, since a lone column of NULLs would otherwise be no text at all.
        csv.write_csv(postgres_text.writable(table), file)
        file.seek(0)
        with connections.exception_handler(name):
            cursor.execute(f"create temporary table {name} ({', '.join(columns)})")
            cursor.copy_expert(
                f"copy {name} from stdin (format csv, header, encoding 'utf8')", file, _CHUNK_BYTES
            )
            cursor.execute(f"analyze {name}")
        return name

    def drop_upload(self, connections: Connections, name: str) -> None:
        _handle(connections).cursor().execute(f"drop table if exists pg_temp.{name}")


class _Sink(io.RawIOBase):
    """Takes the CSV of a COPY in large pieces, and keeps it as columns of text."""

    def __init__(self, width: int, budget: Budget, cancel: Callable[[], None]) -> None:
        self.refusal: Exception | None = None
        self._names = [str(position) for position in range(width)]
        self._budget, self._cancel = budget, cancel
        self._tables = [pa.schema((name, pa.string()) for name in self._names).empty_table()]
        self._start_piece()

    def _start_piece(self) -> None:
        # Arrow would take a value's byte order mark for the file's, so a line to skip comes first.
        self._piece, self._quotes = bytearray(b"-\n"), 0

    def writable(self) -> bool:
        return True

    def write(self, data: ReadableBuffer) -> int:
        # To raise here would make the driver read all the rest first.
        if self.refusal is None and self._budget.rows != self._budget.limit:
            try:
                with _without_arrows_signal_handler():
                    self._take(data)
            except (DbtMagicError, Cancelled, pa.ArrowException, MemoryError) as error:
                self.refusal = error
                self._cancel()
        return memoryview(data).nbytes

    def _take(self, data: ReadableBuffer) -> None:
        start = len(self._piece)
        self._piece += data
        self._quotes += self._piece.count(b'"', start)
        if self._quotes % 2 or not self._piece.endswith(b"\n"):
            return
        table = csv.read_csv(
            pa.BufferReader(self._piece),
            csv.ReadOptions(
                column_names=self._names, skip_rows=1, block_size=len(self._piece), use_threads=False
            ),
            csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
            csv.ConvertOptions(
                column_types=self._tables[0].schema,
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
        self._tables += self._budget.take([table])
        self._start_piece()

    def columns(self) -> list[pa.ChunkedArray]:
        return list(pa.concat_tables(self._tables[1:] or self._tables).columns)


@contextmanager
def _without_arrows_signal_handler() -> Iterator[None]:
    """Arrow takes over SIGINT while it reads CSV, and loses one that comes just as it finishes."""
    pa.enable_signal_handlers(False)
    try:
        yield
    finally:
        pa.enable_signal_handlers(True)


def _handle(connections: Connections) -> extensions.connection:
    return connections.get_thread_connection().handle


def _refuses_transactions(statement: SqlStatement) -> bool:
    """Only those that surely do. Any other is tried, and if the server refuses it, nothing is lost."""
    verb, kind = statement.verb, statement.kind
    if statement.effect is Effect.READ or verb in sqltext.DML:
        return False
    head = statement.head
    if verb == "alter" and kind in ("database", "type", "table"):
        words = {"database": ["tablespace"], "type": ["add", "value"], "table": ["detach", "concurrently"]}[
            kind
        ]
        return all(map(statement.has_word, words))
    if verb == "reindex":
        return not {"concurrently", "schema", "database", "system"}.isdisjoint(head)
    if verb == "cluster":
        return head in (["cluster"], ["cluster", "verbose"])
    return (
        verb == "vacuum"
        or kind in _SERVER_OBJECTS
        or (kind == "index" and "concurrently" in head)
        or head[:2] in (["discard", "all"], ["commit", "prepared"], ["rollback", "prepared"])
    )


def _closing(handle: extensions.connection) -> str:
    """A cursor ends with its transaction, and until then its tables cannot be dropped."""
    return f"close {_CURSOR};" if is_in_transaction(handle) else ""


def _send(
    connections: Connections, execute: Callable[[str], None], sql: str, before: str = "", after: str = ""
) -> None:
    """Send `sql` within other text. An error counts its lines from the start of `sql`."""
    head, _, tail = connections._add_query_comment(f"{before}\n\0\n{after}").partition("\0")
    try:
        with connections.exception_handler(sql):
            execute(head + sql + tail)
    except DbtDatabaseError as error:
        if "\nQUERY:" not in error.msg:
            error.msg = sqltext.with_lines_moved(error.msg, -head.count("\n"))
        raise


def _with_typed_empty_lists(sql: str) -> str:
    """PostgreSQL types an empty subquery as text, and has no `in ()`. An array takes on any type."""
    if NO_VALUES not in sql:
        return sql
    found = [token[:2] for token in sqltext.lex(sql, "postgres")]
    for (before, negation), (word, start), (_, end) in reversed(
        list(zip(found, found[1:], found[2:], strict=False))
    ):
        if word == "in" and sql.startswith(NO_VALUES, end):
            start, test = (negation, "<> all") if before == "not" else (start, "= any")
            lines = "\n" * sql.count("\n", start, end)
            sql = f"{sql[:start]}{lines}{test}('{{}}'){sql[end + len(NO_VALUES) :]}"
    return sql


def _zone(name: str | None) -> str:
    try:
        return zoneinfo.ZoneInfo(name or "UTC").key
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        return "UTC"


def _first_column(adapter: BaseAdapter, sql: str, bindings: tuple[object, ...]) -> list[str]:
    connections = connections_of(adapter)
    with adapter.connection_named("master"):
        _, cursor = connections.aside(lambda: connections.add_query(sql, bindings=bindings))
        return [row[0] for row in cursor]

"""Snowflake: results arrive as Arrow. A transaction holds DML only, since DDL commits."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Callable, Sequence
from typing import cast

import pyarrow as pa
from dbt.adapters.contracts.connection import AdapterResponse, Connection
from dbt.adapters.snowflake.connections import SnowflakeConnectionManager
from snowflake.connector.cursor import ResultMetadata, SnowflakeCursor
from snowflake.connector.errors import NotSupportedError

from dbtmagic.warehouses import sqltext
from dbtmagic.warehouses.base import Placement, Transactions, Warehouse
from dbtmagic.warehouses.fetching import table_of
from dbtmagic.warehouses.interfaces import Answer, Connections, Execute
from dbtmagic.warehouses.literals import Literals, microseconds
from dbtmagic.warehouses.sqltext import Effect, SqlStatement

_IN_TRANSACTIONS = sqltext.DML | {"truncate", "copy"}
_PLAIN_NAME = re.compile(r"[a-z_][a-z0-9_$]*")
_TYPE_NAMES = {
    "timestamp": "timestamp_ntz",
    "timestamptz": "timestamp_tz",
    "text": "varchar",
    "blob": "binary",
}


class SnowflakeLiterals(Literals):
    """Values as Snowflake reads them."""

    def double(self, value: float) -> str:
        return f"cast('{value!r}' as double)"

    def timestamp(self, value: dt.datetime) -> str:
        return f"cast('{value.isoformat(' ')}' as timestamp_{'tz' if value.tzinfo else 'ntz'})"

    def interval(self, value: dt.timedelta) -> str:
        return f"interval '{microseconds(value)} microseconds'"

    def type_name(self, name: str) -> str:
        return _TYPE_NAMES.get(name) or super().type_name(name)

    def identifier(self, name: str) -> str:
        # Snowflake reads a name without quotes in upper case.
        return super().identifier(name.upper() if _PLAIN_NAME.fullmatch(name) else name)


class Snowflake(Warehouse):
    """Snowflake, through its Python connector."""

    autocommits = True
    transactions = Transactions.TYPED
    is_known = True
    dialect = "snowflake"
    literals = SnowflakeLiterals("snowflake")

    def open(self, plain: Callable[[Connection], Connection], connection: Connection) -> Connection:
        # Otherwise the connector makes floats of decimals. Its public setter has a name of its own.
        plain(connection).handle.arrow_number_to_decimal_setter = True
        return connection

    def cancel(self, connections: Connections, connection: Connection) -> None:
        handle = connection.handle
        handle.cursor().execute(f"select system$cancel_all_queries({int(handle.session_id)})")

    def execute(
        self, connections: Connections, plain: Execute, sql: str, fetch: bool, limit: int | None
    ) -> Answer:
        if not connections.supervisor or len(self.split(sql)) != 1:
            return super().execute(connections, plain, sql, fetch, limit)
        # dbt would cut a block at its semicolons, and drop or warn of a cell's own `begin` and `commit`.
        _, cursor = cast(SnowflakeConnectionManager, connections).add_standard_query(sql, auto_begin=False)
        return connections.get_response(cursor), connections.get_result_from_cursor(
            cursor, limit if fetch else 1
        )

    def read(self, connections: Connections, cursor: SnowflakeCursor, limit: int | None) -> pa.Table:
        try:
            tables = self.budget(limit).take(cursor.fetch_arrow_batches())
        except NotSupportedError:  # The answers to `show`, DDL and DML come as JSON.
            tables = []
        if not tables:
            return _with_whole_numbers(super().read(connections, cursor, limit), cursor.description)
        columns = []
        for position, described in enumerate(cursor.description):
            name = connections.data_type_code_to_name(described.type_code)
            if name == "FIXED":
                name = f"NUMBER({described.precision},{described.scale})"
            columns.append(
                (_in_one_type([table.column(position) for table in tables], described), name, None)
            )
        return table_of((described.name for described in cursor.description), columns)

    def gives_rows(self, sql: str, table: pa.Table) -> bool:
        is_status = table.column_names == ["status"] and self.judge(sql).effect is not Effect.READ
        return not is_status and super().gives_rows(sql, table)

    def error_line(self, connections: Connections, sql: str, error: BaseException) -> int | None:
        # The connector drops the blank lines before a statement.
        line = super().error_line(connections, sql, error)
        return line and line + sqltext.blank_lines_before(sql)

    def details(self, response: AdapterResponse) -> dict[str, str]:
        return {"query id": query_id} if (query_id := getattr(response, "query_id", None)) else {}

    def placement(self, statement: SqlStatement) -> Placement:
        if statement.verb in _IN_TRANSACTIONS or statement.controls_transaction:
            return Placement.INSIDE
        # A procedure or a block may hold DDL, which it cannot run inside a transaction begun outside it.
        is_ddl = statement.may_write or statement.verb in ("alter", "declare")
        return Placement.COMMITS if is_ddl else Placement.EITHER

    def survives_rollback(self, statement: SqlStatement) -> bool:
        return statement.effect is Effect.SESSION


def _with_whole_numbers(table: pa.Table, description: Sequence[ResultMetadata] | None) -> pa.Table:
    """Without values, only the scale tells an integer from a decimal."""
    for position, (field, described) in enumerate(zip(table.schema, description or (), strict=True)):
        if pa.types.is_decimal(field.type) and table.column(position).null_count == table.num_rows:
            kind = pa.decimal128(38, described.scale or 0)
            table = table.set_column(position, field.with_type(kind), pa.nulls(table.num_rows, kind))
    return table


def _in_one_type(parts: list[pa.ChunkedArray], described: ResultMetadata) -> pa.ChunkedArray:
    """Each batch comes in the narrowest type that holds its own values."""
    kinds = [part.type for part in parts]
    kind = kinds[0]
    if any(map(pa.types.is_decimal, kinds)):
        candidates = [pa.decimal128(38, described.scale or 0)]
    elif pa.types.is_integer(kind):
        candidates = [pa.int64()]
    elif pa.types.is_timestamp(kind):
        candidates = [pa.timestamp("us", kind.tz), pa.timestamp("ns", kind.tz)]
    elif pa.types.is_time(kind):
        candidates = [pa.time64("us"), pa.time64("ns")]
    else:
        candidates = [kind]
    for candidate in candidates:
        try:
            return pa.chunked_array(
                [chunk for part in parts for chunk in part.cast(candidate).chunks], candidate
            )
        except pa.ArrowInvalid:
            continue
    # Nanoseconds beside a year that they cannot reach.
    return pa.chunked_array([chunk for part in parts for chunk in part.cast(pa.string()).chunks], pa.string())

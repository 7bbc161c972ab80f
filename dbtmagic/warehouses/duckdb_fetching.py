"""The rows of a DuckDB statement, streamed out as Arrow."""

from __future__ import annotations

import re
from collections import deque
from contextlib import suppress

import duckdb
import pyarrow as pa

from dbtmagic.results.result import NO_ROWS
from dbtmagic.warehouses import sqltext
from dbtmagic.warehouses.fetching import Budget, table_of
from dbtmagic.warehouses.sqltext import Effect, SqlStatement

_BATCH_ROWS = 65_536
_MOST_NARROW_COLUMNS = 100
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
_FIXED_WIDTH = re.compile(
    r"U?(?:TINY|SMALL|BIG|HUGE)?INT(?:EGER)?|BOOLEAN|DOUBLE|FLOAT|DATE|DECIMAL\(.*\)|TIME[\w ]*"
)


def fetch_arrow(cursor: duckdb.DuckDBPyConnection, statement: SqlStatement, budget: Budget) -> pa.Table:
    # DuckDB counts the blank lines before a statement in some errors and not in others, so it gets none.
    sql, lines_moved = statement.sql.strip(), sqltext.blank_lines_before(statement.sql)
    try:
        if (relation := _relation(cursor, sql)) is None:
            return NO_ROWS
        names, types = relation.columns, [str(kind) for kind in relation.types]
        exported = [_GARBLED.sub(lambda match: match[1] or "VARCHAR", kind) for kind in types]
        if exported != types:
            casts = (f"cast(#{position} as {kind})" for position, kind in enumerate(exported, 1))
            relation = relation.project(", ".join(casts))
            lines_moved -= relation.sql_query().partition(sql)[0].count("\n")
        is_narrow = len(types) < _MOST_NARROW_COLUMNS and all(map(_FIXED_WIDTH.fullmatch, types))
        rows = _BATCH_ROWS if is_narrow else budget.batch_rows(_BATCH_ROWS)
        with relation.to_arrow_reader(min(budget.limit or rows, rows)) as reader:
            table = pa.Table.from_batches(budget.take(reader), reader.schema)
            if budget.limit and (statement.effect is not Effect.READ or statement.has_word("nextval")):
                deque(reader, maxlen=0)  # A limit must not cut a write short.
    except (duckdb.Error, OSError) as error:
        error.args = (sqltext.with_lines_moved(str(error), lines_moved),)
        raise
    columns = zip(table.columns, types, strict=True)
    return table_of(names, ((_widen(column, kind), kind, _NATIVE.get(kind)) for column, kind in columns))


def _relation(cursor: duckdb.DuckDBPyConnection, sql: str) -> duckdb.DuckDBPyRelation | None:
    try:
        return cursor.sql(sql)
    except (duckdb.BinderException, duckdb.CatalogException):
        # Nothing has run. Only `execute` says which line it could not bind.
        with suppress(duckdb.TransactionException):  # The first error has ended the transaction.
            cursor.execute(sql)
        raise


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

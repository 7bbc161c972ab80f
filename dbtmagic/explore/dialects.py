"""The SQL for comparing and measuring values, where warehouses write it differently."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from dbtmagic.warehouses.base import Warehouse


class Kind(Enum):
    """The families of types that are compared and measured alike."""

    INTEGER = auto()
    DECIMAL = auto()
    FLOAT = auto()
    DATETIME = auto()
    TEXT = auto()
    ORDERED = auto()
    """Anything else with a least and a greatest value."""
    BOOLEAN = auto()
    OTHER = auto()


NUMBERS = frozenset({Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT})
_TYPE_NAMES = {
    Kind.INTEGER: r"u?(?:tiny|small|big|huge|long_?)?int(?:eger|\d+)?|long|bignum",
    Kind.DECIMAL: r"(?:big)?(?:decimal|numeric)|number|fixed",
    Kind.FLOAT: r"float\d*|real|double(?: precision)?",
    Kind.DATETIME: r"date|datetime\w*|timestamp[\w ]*",
    Kind.TEXT: r"\w*char[\w ]*|text|string|name",
    Kind.ORDERED: r"time[\w ]*|interval[\w ]*",
    Kind.BOOLEAN: r"bool(?:ean)?",
}
_SIZE = re.compile(r"\([\d, -]*\)")


@dataclass(frozen=True)
class SqlColumn:
    """A column of a table in the warehouse."""

    name: str
    type: str
    """As the warehouse names it."""

    @cached_property
    def kind(self) -> Kind:
        name = _SIZE.sub("", self.type).lower()
        return next((kind for kind, names in _TYPE_NAMES.items() if re.fullmatch(names, name)), Kind.OTHER)


class Dialect:
    """Standard SQL."""

    text_type = "varchar"
    double_type = "double precision"
    most_columns: int | None = None
    """How many columns one statement of a diff may cover, where there is a limit."""

    def __init__(self, quote: Callable[[str], str]) -> None:
        self.quote = quote

    def text(self, sql: str, column: SqlColumn) -> str:
        return f"cast({sql} as {self.text_type})"

    def double(self, sql: str) -> str:
        return f"cast({sql} as {self.double_type})"

    def nan(self) -> str:
        return self.double("'NaN'")

    def seconds(self, sql: str) -> str:
        """A date or timestamp as a number."""
        return f"extract(epoch from {sql})"

    def comparable(self, sql: str, column: SqlColumn) -> str:
        """A value in a form that can be compared, grouped and sorted. Text loses any collation of its own."""
        return sql

    def common_forms(self, sql: str, column: SqlColumn, other: SqlColumn) -> list[str]:
        """The forms in which an exact number or a date is compared with one of another type."""
        return [sql]

    def same_key(self, left: str, right: str) -> str:
        """Equal, or both NULL, in a form that a full join can hash."""
        return f"{left} is not distinct from {right}"


class DuckDB(Dialect):
    _may_not_fit = re.compile(r"U?HUGEINT|BIGNUM|DECIMAL\((?:19|[23]\d),\d+\)")

    def seconds(self, sql: str) -> str:
        return f"epoch({sql})"

    def text(self, sql: str, column: SqlColumn) -> str:
        return f'{super().text(sql, column)} collate "binary"'

    def comparable(self, sql: str, column: SqlColumn) -> str:
        if column.type.startswith("MAP(") and column.type.endswith(")"):
            return f"map_from_entries(list_sort(map_entries({sql})))"
        return self.text(sql, column) if column.kind is Kind.TEXT else sql

    def common_forms(self, sql: str, column: SqlColumn, other: SqlColumn) -> list[str]:
        if not any(self._may_not_fit.fullmatch(each.type) for each in (column, other)):
            return [sql]
        # No type holds both, so DuckDB would fail or compare doubles.
        if column.kind is Kind.INTEGER:
            return [f"cast({sql} as varchar)", "cast(0 as decimal(38, 38))"]
        return [f"cast(trunc({sql}) as varchar)", f"cast({sql} - trunc({sql}) as decimal(38, 38))"]


class PostgreSQL(Dialect):
    most_columns = 400  # Each makes four, and a statement returns at most 1,664.
    _without_equality = re.compile(r"_?(?:json|jsonpath|xml|point|line|lseg|box|path|polygon|circle)\b", re.I)

    def text(self, sql: str, column: SqlColumn) -> str:
        return f'cast({sql} as text) collate "default"'

    def comparable(self, sql: str, column: SqlColumn) -> str:
        as_text = column.kind is Kind.TEXT or self._without_equality.match(column.type)
        return self.text(sql, column) if as_text else sql

    def common_forms(self, sql: str, column: SqlColumn, other: SqlColumn) -> list[str]:
        # The arrays of `same_key` must have one type.
        return [f"coalesce({sql}, cast(null as {other.type}))"]

    def same_key(self, left: str, right: str) -> str:
        # In an array, NULL equals NULL. But a NULL array in an array is an empty one.
        return f"array[{left}] = array[{right}] and ({left} is null) = ({right} is null)"


class Spark(Dialect):
    text_type = "string"
    double_type = "double"

    def text(self, sql: str, column: SqlColumn) -> str:
        # A cast would write ['a, b'] and ['a', 'b'] alike.
        is_nested = "<" in column.type or column.type.lower() == "variant"
        return f"to_json({sql})" if is_nested else super().text(sql, column)

    def seconds(self, sql: str) -> str:
        return self.double(f"cast({sql} as timestamp)")

    def comparable(self, sql: str, column: SqlColumn) -> str:
        kind = column.type.lower()
        if kind.startswith("string collate"):
            return f"collate({sql}, 'UTF8_BINARY')"
        if kind.startswith("map<") and kind.count("map<") == 1:
            sql = f"map_from_entries(array_sort(map_entries({sql})))"
        return self.text(sql, column) if "map<" in kind or kind == "variant" else sql

    def common_forms(self, sql: str, column: SqlColumn, other: SqlColumn) -> list[str]:
        # Where two decimal types together pass 38 digits, Spark rounds the fractions away.
        return [sql] if column.kind is Kind.DATETIME else [sql, f"mod({sql}, 1)"]


class BigQuery(Dialect):
    text_type = "string"
    double_type = "float64"

    def text(self, sql: str, column: SqlColumn) -> str:
        if column.kind is Kind.OTHER:
            return f"case when {sql} is not null then to_json_string({sql}) end"
        return super().text(sql, column)

    def seconds(self, sql: str) -> str:
        return f"unix_seconds(cast({sql} as timestamp))"

    def comparable(self, sql: str, column: SqlColumn) -> str:
        if column.kind is Kind.TEXT:
            return f"collate({sql}, '')"
        return self.text(sql, column) if column.kind is Kind.OTHER else sql


class Snowflake(Dialect):
    def comparable(self, sql: str, column: SqlColumn) -> str:
        return f"collate({sql}, '')" if column.kind is Kind.TEXT else sql


_BY_NAME = {
    "duckdb": DuckDB,
    "postgres": PostgreSQL,
    "spark": Spark,
    "databricks": Spark,
    "bigquery": BigQuery,
    "snowflake": Snowflake,
}


def dialect_of(warehouse: Warehouse) -> Dialect:
    return _BY_NAME.get(warehouse.dialect or "", Dialect)(warehouse.literals.quote)

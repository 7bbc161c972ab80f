"""The SQL for comparing and measuring values, where warehouses write it differently."""

from __future__ import annotations

import re
from dataclasses import dataclass
from enum import Enum, auto

import pyarrow as pa

from dbtmagic.results.columns import native_kind, type_name


class Kind(Enum):
    INTEGER = auto()
    DECIMAL = auto()
    FLOAT = auto()
    MOMENT = auto()
    """A date or a timestamp."""
    TEXT = auto()
    ORDERED = auto()
    """Anything else with a least and a greatest value."""
    BOOLEAN = auto()
    OTHER = auto()


NUMBERS = frozenset({Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT})
_DECIMAL_NAME = re.compile(r"(?:numeric|decimal)(?:\([\d, -]*\))?$", re.I)
_TEXT_NAME = re.compile(r"(?:\w*char\w*|text|\w*string\w*|name)\b[^\[]*$", re.I)


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    kind: Kind

    @classmethod
    def of(cls, field: pa.Field) -> Column:
        return cls(field.name, type_name(field), _kind(field))


def _kind(field: pa.Field) -> Kind:
    arrow, is_a = field.type, pa.types
    if is_a.is_integer(arrow) or native_kind(field) == "integer":
        return Kind.INTEGER
    # A decimal of no fixed scale has no Arrow type until its values are seen.
    if is_a.is_decimal(arrow) or _DECIMAL_NAME.match(type_name(field)):
        return Kind.DECIMAL
    if is_a.is_floating(arrow):
        return Kind.FLOAT
    if is_a.is_date(arrow) or is_a.is_timestamp(arrow):
        return Kind.MOMENT
    if is_a.is_temporal(arrow):
        return Kind.ORDERED
    if is_a.is_boolean(arrow):
        return Kind.BOOLEAN
    return Kind.TEXT if _TEXT_NAME.match(type_name(field)) else Kind.OTHER


class Dialect:
    """Standard SQL, which Snowflake reads."""

    quote_mark = '"'
    text_type = "varchar"
    double_type = "double precision"
    most_columns: int | None = None
    """How many pairs of columns one statement of a diff may return, where there is a limit."""

    def quote(self, name: str) -> str:
        mark = self.quote_mark
        return mark + name.replace(mark, mark * 2) + mark

    def text(self, sql: str, column: Column) -> str:
        return f"cast({sql} as {self.text_type})"

    def double(self, sql: str) -> str:
        return f"cast({sql} as {self.double_type})"

    def nan(self) -> str:
        return self.double("'NaN'")

    def seconds(self, sql: str) -> str:
        """A date or timestamp as a number."""
        return f"extract(epoch from {sql})"

    def comparable(self, sql: str, column: Column) -> str:
        """A value in a form that can be compared, grouped and sorted."""
        return sql

    def same_key(self, left: str, right: str) -> str:
        """Equal, or both NULL, in a form that a full join can hash."""
        return f"{left} is not distinct from {right}"


class DuckDB(Dialect):
    def seconds(self, sql: str) -> str:
        return f"epoch({sql})"

    def comparable(self, sql: str, column: Column) -> str:
        is_map = column.type.startswith("MAP(") and column.type.endswith(")")
        return f"map_from_entries(list_sort(map_entries({sql})))" if is_map else sql


class PostgreSQL(Dialect):
    most_columns = 500  # A statement returns at most 1,664 columns.
    _without_equality = re.compile(r"_?(?:json|jsonpath|xml|point|line|lseg|box|path|polygon|circle)\b", re.I)

    def comparable(self, sql: str, column: Column) -> str:
        return self.text(sql, column) if self._without_equality.match(column.type) else sql

    def same_key(self, left: str, right: str) -> str:
        # In an array, NULL equals NULL. But a NULL array in an array is an empty one.
        return f"array[{left}] = array[{right}] and ({left} is null) = ({right} is null)"


class Spark(Dialect):
    quote_mark = "`"
    text_type = "string"
    double_type = "double"

    def text(self, sql: str, column: Column) -> str:
        # A cast would write ['a, b'] and ['a', 'b'] alike.
        is_nested = "<" in column.type or column.type.lower() == "variant"
        return f"to_json({sql})" if is_nested else super().text(sql, column)

    def seconds(self, sql: str) -> str:
        return self.double(f"cast({sql} as timestamp)")

    def comparable(self, sql: str, column: Column) -> str:
        kind = column.type.lower()
        if kind.startswith("map<") and kind.count("map<") == 1:
            sql = f"map_from_entries(array_sort(map_entries({sql})))"
        return self.text(sql, column) if "map<" in kind or kind == "variant" else sql


class BigQuery(Dialect):
    quote_mark = "`"
    text_type = "string"
    double_type = "float64"

    def text(self, sql: str, column: Column) -> str:
        if column.kind is Kind.OTHER:
            return f"case when {sql} is not null then to_json_string({sql}) end"
        return super().text(sql, column)

    def seconds(self, sql: str) -> str:
        return f"unix_seconds(cast({sql} as timestamp))"

    def comparable(self, sql: str, column: Column) -> str:
        return self.text(sql, column) if column.kind is Kind.OTHER else sql


_DIALECTS = {
    "duckdb": DuckDB,
    "postgres": PostgreSQL,
    "spark": Spark,
    "databricks": Spark,
    "bigquery": BigQuery,
}


def dialect_for(adapter_type: str) -> Dialect:
    return _DIALECTS.get(adapter_type, Dialect)()

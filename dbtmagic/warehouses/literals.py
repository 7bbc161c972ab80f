"""Python values as SQL literals."""

from __future__ import annotations

import datetime as dt
import math
import uuid
from collections.abc import Iterable, Mapping
from decimal import Decimal
from pathlib import PurePath

import numpy as np
import pandas as pd

from dbtmagic.errors import UsageError
from dbtmagic.results.tables import is_table

NO_VALUES = "(select null where 1 = 0)"


class Literals:
    """Standard SQL. A dialect overrides the parts that it writes otherwise."""

    def __init__(self, dialect: str | None) -> None:
        self.dialect = dialect

    def write(self, value: object) -> str:
        if isinstance(value, np.datetime64):
            value = pd.Timestamp(value)
        elif isinstance(value, np.timedelta64):
            value = pd.Timedelta(value)
        elif isinstance(value, np.generic):
            value = value.item()
        if value is None or value is pd.NA or value is pd.NaT:
            return "null"
        if isinstance(value, bool):
            return "true" if value else "false"
        if isinstance(value, int | float | Decimal):
            # In brackets, since a minus before the literal would start a comment.
            return f"({text})" if (text := self.number(value)).startswith("-") else text
        if isinstance(value, str | uuid.UUID | PurePath):
            return self.text(str.__str__(value) if isinstance(value, str) else str(value))
        if isinstance(value, bytes | bytearray):
            return self.binary(bytes(value))
        if isinstance(value, dt.datetime):
            return self.timestamp(value)
        if isinstance(value, dt.date):
            return f"date '{value.isoformat()}'"
        if isinstance(value, dt.time):
            return f"time{' with time zone' if value.tzinfo else ''} '{value.isoformat()}'"
        if isinstance(value, dt.timedelta):
            return self.interval(value)
        if isinstance(value, Iterable) and not isinstance(value, Mapping) and not is_table(value):
            if isinstance(value, pd.Series | pd.Index):
                value = value.astype(object).where(value.notna(), None)  # type: ignore[arg-type]
            items = [self.write(item) for item in value]
            return f"({', '.join(items)})" if items else self.empty_list()
        raise UsageError(
            f"A value of type {type(value).__name__} has no SQL literal.",
            "`literal` takes text, numbers, booleans, dates, times, bytes, None, and lists of those.",
        )

    def number(self, value: int | float | Decimal) -> str:
        if isinstance(value, int):
            return str(int(value))
        if isinstance(value, Decimal) and value.is_finite():
            return format(value, "f")
        return self.double(float(value))

    def double(self, value: float) -> str:
        if not math.isfinite(value):
            name = "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
            return self.cast(f"'{name}'", "double")
        # Without an exponent it would be read as a decimal.
        return text if "e" in (text := repr(value)) else f"{text}e0"

    def cast(self, sql: str, type_name: str) -> str:
        return f"cast({sql} as {self.type_name(type_name)})"

    def type_name(self, name: str) -> str:
        """This warehouse's name for one of DuckDB's types."""
        from sqlglot import exp

        return exp.DataType.build(name, dialect="duckdb").sql(self.dialect)

    def identifier(self, name: str) -> str:
        """The name of a DataFrame's column, as the warehouse is to know it."""
        return self.quote(name)

    def quote(self, name: str) -> str:
        from sqlglot import exp

        return exp.to_identifier(name, quoted=True).sql(self.dialect)

    def text(self, value: str) -> str:
        if "\0" in value:
            raise UsageError("Text with a NUL character has no literal in this warehouse.")
        if self.dialect is None and "\\" in value:
            raise UsageError("dbtmagic does not know how this warehouse reads a backslash in a literal.")
        from sqlglot import exp

        return exp.Literal.string(value).sql(self.dialect)

    def binary(self, value: bytes) -> str:
        return f"x'{value.hex()}'"

    def timestamp(self, value: dt.datetime) -> str:
        return f"timestamp{' with time zone' if value.tzinfo else ''} '{value.isoformat(' ')}'"

    def interval(self, value: dt.timedelta) -> str:
        return f"interval '{seconds(value)} seconds'"

    def empty_list(self) -> str:
        # `(null)` would make `not in` drop every row.
        return NO_VALUES


def microseconds(value: dt.timedelta) -> int:
    return value // dt.timedelta(microseconds=1)


def seconds(value: dt.timedelta) -> str:
    return f"{Decimal(microseconds(value)).scaleb(-6):f}"

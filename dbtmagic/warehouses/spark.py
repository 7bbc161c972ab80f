"""Spark. With `method: session`, rows travel as Arrow and jobs can be cancelled. It has no transactions."""

from __future__ import annotations

import contextlib
import copy
import datetime as dt
import logging
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
from dbt.adapters.base.impl import BaseAdapter
from dbt.adapters.contracts.connection import Connection
from dbt.adapters.spark.connections import SparkCredentials

from dbtmagic.base.reporting import Console, silenced
from dbtmagic.errors import DatabaseError
from dbtmagic.results.result import NO_ROWS
from dbtmagic.settings import Settings
from dbtmagic.warehouses import uploads
from dbtmagic.warehouses.base import Transactions, Warehouse
from dbtmagic.warehouses.fetching import table_of
from dbtmagic.warehouses.interfaces import Answer, Connections, Cursor, Execute
from dbtmagic.warehouses.literals import Literals, seconds

if TYPE_CHECKING:  # Only `method: session` needs PySpark.
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

_JOB_PROPERTIES = ("spark.jobGroup.id", "spark.job.description", "spark.job.interruptOnCancel")
_JAVA_FRAMES = re.compile(r"\n+JVM stacktrace:.*|\n\s+at [\w.$/]+\(.*|(?<=\d);\n['+:A-Z].*", re.S)
_NOT_IN_ARROW = re.compile(r"interval(?! (?:day|hour|minute|second))|variant")
_TOO_LARGE = re.compile(r"spark\.driver\.maxResultSize|OutOfMemoryError")
_TYPE_NAMES = {"timestamp": "timestamp_ntz", "timestamptz": "timestamp", "interval": "interval day to second"}
_PAST_THE_LIMIT = "dbtmagic.max_result_bytes"
_ROWS_OF_PARTITION = 2**33 - 1  # The low bits of `monotonically_increasing_id`.


class SparkLiterals(Literals):
    """Values as Spark reads them."""

    def text(self, value: str) -> str:
        # Spark replaces ${name} by a setting or an environment variable, even between quotes.
        return "'" + re.sub(r"['\\]|\$(?=\{)|\0", lambda match: f"\\u{ord(match[0]):04x}", value) + "'"

    def timestamp(self, value: dt.datetime) -> str:
        return f"timestamp{'' if value.tzinfo else '_ntz'} '{value.isoformat(' ')}'"

    def type_name(self, name: str) -> str:
        return _TYPE_NAMES.get(name) or super().type_name(name)

    def interval(self, value: dt.timedelta) -> str:
        return f"interval '{seconds(value)}' second"


class Spark(Warehouse):
    """Spark, by any of dbt-spark's methods."""

    credentials: SparkCredentials
    autocommits = True
    transactions = Transactions.NONE
    dialect = "spark"
    literals = SparkLiterals("spark")

    def __init__(
        self, credentials: SparkCredentials, root: Path, settings: Settings, console: Console
    ) -> None:
        credentials = copy.copy(credentials)
        credentials.query_retries = 0  # dbt would send a write again after losing the connection.
        super().__init__(credentials, root, settings, console)
        self._session: SparkSession | None = None

    @contextlib.contextmanager
    def in_use(self, may_write: Callable[[], bool] = bool) -> Iterator[None]:
        # PySpark logs each error, with its Java frames, before raising it.
        logger = logging.Logger.manager.loggerDict.get("SQLQueryContextLogger")
        with silenced(logger) if isinstance(logger, logging.Logger) else contextlib.nullcontext():
            yield

    def open(self, plain: Callable[[Connection], Connection], connection: Connection) -> Connection:
        plain(connection)
        if self.credentials.method == "session" and self._session is None:
            cursor = connection.handle.handle.cursor()
            # Spark keeps its metastore and tables in the folder that it starts in.
            with contextlib.chdir(self.root), _without_advice():
                try:
                    cursor.execute("select 1")
                except Exception as error:  # Java, Py4J, PySpark and dbt each have errors of their own.
                    raise DatabaseError(f"Spark could not be started: {self.error_message(error)}") from None
            self._session = cursor._df.sparkSession
        return connection

    def close(self) -> None:
        self._session = None

    @property
    def _context(self) -> SparkContext | None:
        """There is none over Thrift, ODBC or Spark Connect."""
        return getattr(self._session, "_sc", None)

    def is_lost(self, adapter: BaseAdapter, *, is_suspect: bool) -> bool:
        if self._context is not None and self._context._jsc is None:  # The user has stopped the session.
            return True
        return super().is_lost(adapter, is_suspect=is_suspect)

    def cancel(self, connections: Connections, connection: Connection) -> None:
        if self._context is None:
            connections.cancel(connection)
        else:
            self._context.cancelJobGroup(_job_group(connection))

    def execute(
        self, connections: Connections, plain: Execute, sql: str, fetch: bool, limit: int | None
    ) -> Answer:
        if (context := self._context) is None or context._jsc is None:
            return super().execute(connections, plain, sql, fetch, limit)
        # The user's own jobs on this thread keep their group.
        outer = list(map(context.getLocalProperty, _JOB_PROPERTIES))
        context.setJobGroup(
            _job_group(connections.get_thread_connection()), "dbtmagic", interruptOnCancel=True
        )
        try:
            with _without_advice():
                return super().execute(connections, plain, sql, fetch, limit)
        finally:
            for name, value in zip(_JOB_PROPERTIES, outer, strict=True):
                context.setLocalProperty(name, value)

    def read(self, connections: Connections, cursor: Cursor, limit: int | None) -> pa.Table:
        frame = getattr(getattr(cursor, "_cursor", None), "_df", None)
        if frame is None or not getattr(type(frame), "toArrow", None):  # Another method, or Spark 3.
            return super().read(connections, cursor, limit)
        fields = frame.schema.fields
        if not fields:
            return NO_ROWS
        types = [field.dataType.simpleString() for field in fields]
        exported = [
            f"cast(c{i} as string)" if _NOT_IN_ARROW.search(t) else f"c{i}" for i, t in enumerate(types)
        ]
        frame = frame.toDF(*(f"c{i}" for i in range(len(types)))).selectExpr(*exported)
        budget = self.budget(limit)
        # Spark hands over a partition only when it is whole, so the limit is also kept inside its tasks.
        most = budget.most_bytes // max(sum(map(_least_bytes, types)), 1)
        within = f"(monotonically_increasing_id() & {_ROWS_OF_PARTITION}) <= {most}"
        frame = (
            frame.where(f"assert_true({within}, '{_PAST_THE_LIMIT}') is null")
            if limit is None
            else frame.limit(limit)
        )
        try:
            table = frame.toArrow()
        except Exception as error:  # Its class differs between versions of Spark.
            if _PAST_THE_LIMIT in str(error):
                raise budget.exceeded() from None
            raise
        budget.spend(table.num_rows, table.nbytes)
        return table_of(
            (field.name for field in fields), zip(table.columns, types, [None] * len(types), strict=True)
        )

    def error_message(self, error: BaseException) -> str:
        message = super().error_message(error)
        advice = "\nFetch fewer rows with --limit, or give Spark's driver more memory."
        return _JAVA_FRAMES.sub("", message) + (advice if _TOO_LARGE.search(message) else "")

    def upload(self, connections: Connections, name: str, table: pa.Table) -> str:
        table = self.sendable(table)
        if self._session and hasattr(self._session, "_create_from_arrow_table"):  # A session of Spark 4.
            from pyspark.sql.pandas.types import from_arrow_schema

            schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
            self._session.createDataFrame(table, schema).createOrReplaceTempView(name)
        else:
            connections.execute(f"create temporary view {name} as {self._as_query(table)}")
        return name

    def _as_query(self, table: pa.Table) -> str:
        literals = self.literals
        columns = (
            f"cast(col{number} as {uploads.type_name(field, literals)}) as {literals.identifier(field.name)}"
            for number, field in enumerate(table.schema, 1)
        )
        rows = ", ".join(uploads.values_lists(table, literals))
        nothing = f"({', '.join(['null'] * table.num_columns)}) limit 0"
        return f"select {', '.join(columns)} from values {rows or nothing}"

    def drop_upload(self, connections: Connections, name: str) -> None:
        connections.execute(f"drop view if exists {name}")


def _job_group(connection: Connection) -> str:
    return f"dbtmagic-{id(connection)}"


def _least_bytes(type_name: str) -> int:
    return {"boolean": 0, "void": 0, "tinyint": 1, "smallint": 2, "bigint": 8, "double": 8}.get(type_name, 4)


@contextlib.contextmanager
def _without_advice() -> Iterator[None]:
    """PySpark warns of pandas 3 wherever it looks for pandas, which no path here uses."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
        yield

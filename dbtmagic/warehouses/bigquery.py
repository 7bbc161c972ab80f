"""BigQuery: each statement is a job of its own, so there is no transaction and no connection to lose."""

from __future__ import annotations

import datetime as dt
import io
import re
import uuid
from decimal import Decimal
from pathlib import Path
from typing import cast

import agate
import pyarrow as pa
from dbt.adapters.base.impl import BaseAdapter
from dbt.adapters.bigquery.connections import BigQueryConnectionManager
from dbt.adapters.bigquery.credentials import BigQueryCredentials
from dbt.adapters.contracts.connection import AdapterResponse, Connection, Credentials
from google.cloud import bigquery
from google.cloud.bigquery.table import RowIterator
from pyarrow import parquet

from dbtmagic.base.reporting import Console
from dbtmagic.results.agate_view import ArrowTable
from dbtmagic.results.result import NO_ROWS
from dbtmagic.settings import Settings
from dbtmagic.warehouses import uploads
from dbtmagic.warehouses.base import Transactions, Warehouse
from dbtmagic.warehouses.fetching import table_of
from dbtmagic.warehouses.interfaces import Answer, Connections, Execute
from dbtmagic.warehouses.literals import Literals, seconds

_BLAMED_LINE = re.compile(r"\bat \[(\d+):\d+\]")
_UPLOAD_LIFE = dt.timedelta(hours=12)  # Twice the longest that a query may run.
_NUMERIC_SCALE, _NUMERIC_WHOLE_DIGITS = 9, 29
_TYPE_NAMES = (
    (pa.types.is_boolean, "BOOL"),
    (pa.types.is_integer, "INT64"),
    (pa.types.is_floating, "FLOAT64"),
    (pa.types.is_string, "STRING"),
    (pa.types.is_binary, "BYTES"),
    (pa.types.is_date, "DATE"),
    (pa.types.is_time, "TIME"),
    (lambda kind: pa.types.is_timestamp(kind) and kind.tz, "TIMESTAMP"),
    (pa.types.is_timestamp, "DATETIME"),
    (lambda kind: pa.types.is_decimal(kind) and _fits_numeric(kind.precision, kind.scale), "NUMERIC"),
    (pa.types.is_decimal, "BIGNUMERIC"),
)


class BigQueryLiterals(Literals):
    """Values as BigQuery reads them."""

    def text(self, value: str) -> str:
        return "'" + re.sub(r"['\\\0-\x1f]", lambda match: f"\\x{ord(match[0]):02x}", value) + "'"

    def binary(self, value: bytes) -> str:
        return f"from_hex('{value.hex()}')"

    def number(self, value: int | float | Decimal) -> str:
        text = super().number(value)
        is_wide = isinstance(value, int) and not -(2**63) <= value < 2**63
        if not (is_wide or (isinstance(value, Decimal) and value.is_finite())):
            return text
        # Bare digits with a point would be a float.
        whole, _, fraction = text.lstrip("-").partition(".")
        return f"{'' if _fits_numeric(len(whole + fraction), len(fraction)) else 'big'}numeric '{text}'"

    def timestamp(self, value: dt.datetime) -> str:
        return f"{'timestamp' if value.tzinfo else 'datetime'} '{value.isoformat(' ')}'"

    def interval(self, value: dt.timedelta) -> str:
        minutes, rest = divmod(abs(value), dt.timedelta(minutes=1))
        sign = "-" if value < dt.timedelta() else ""
        return f"interval '{sign}{minutes // 60}:{minutes % 60}:{seconds(rest)}' hour to second"

    def empty_list(self) -> str:
        return "unnest([])"


class BigQuery(Warehouse):
    """BigQuery, through dbt-bigquery's client."""

    credentials: BigQueryCredentials
    autocommits = True
    transactions = Transactions.NONE
    dialect = "bigquery"
    literals = BigQueryLiterals("bigquery")
    writing_methods = (
        *("alter_table_add_columns", "alter_table_add_remove_columns", "copy_table", "drop_relation"),
        *("drop_schema", "grant_access_to", "load_dataframe", "rename_relation", "submit_python_job"),
        *("sync_struct_columns", "update_columns", "update_table_description", "upload_file"),
    )

    def __init__(self, credentials: Credentials, root: Path, settings: Settings, console: Console) -> None:
        super().__init__(credentials, root, settings, console)
        self._uploaded: dict[str, bigquery.TableReference] = {}

    def is_lost(self, adapter: BaseAdapter, *, is_suspect: bool) -> bool:
        return False

    def cancel(self, connections: Connections, connection: Connection) -> None:
        key = next(key for key, other in list(connections.thread_connections.items()) if other is connection)
        for job_id in _manager(connections).jobs_by_thread[key][-1:]:
            connection.handle.cancel_job(job_id, location=self.credentials.location, retry=None)

    def execute(
        self, connections: Connections, plain: Execute, sql: str, fetch: bool, limit: int | None
    ) -> Answer:
        _manager(connections).jobs_by_thread[
            connections.get_thread_identifier()
        ].clear()  # dbt keeps every id.
        return super().execute(connections, plain, sql, fetch, limit)

    def take_over_reading(self, connections: Connections) -> None:
        def read(rows: RowIterator) -> agate.Table:
            with connections.exception_handler("fetch"):
                return ArrowTable(self._read_pages(rows))

        vars(connections)["get_table_from_response"] = read

    def _read_pages(self, rows: RowIterator) -> pa.Table:
        """dbt has passed the limit on rows to BigQuery. The storage API would need a permission more."""
        if not rows.schema:
            return NO_ROWS
        if rows.total_rows == 0:
            table = rows.to_arrow(create_bqstorage_client=False)
        else:
            table = pa.Table.from_batches(self.budget(None).take(rows.to_arrow_iterable()))
        columns = (
            (column, field.field_type, None)
            for column, field in zip(table.columns, rows.schema, strict=False)
        )
        return table_of(table.column_names, columns)

    def blamed_line(self, message: str) -> int | None:
        return int(blamed[1]) if (blamed := _BLAMED_LINE.search(message)) else None

    def details(self, response: AdapterResponse) -> dict[str, str]:
        size = getattr(response, "bytes_processed", None)
        return {} if size is None else {"bytes processed": f"{size:,}"}

    def upload(self, connections: Connections, name: str, table: pa.Table) -> str:
        """A temporary table would end with its job, so this is a real one that expires."""
        table, client = self.sendable(table), connections.get_thread_connection().handle
        schema = [_schema_field(field.name, field.type) for field in table.schema]
        dataset = bigquery.DatasetReference(self.credentials.database, self.credentials.schema)
        reference = self._uploaded[name] = dataset.table(f"{name}_{uuid.uuid4().hex}")
        target = bigquery.Table(reference, schema)
        target.expires = dt.datetime.now(dt.UTC) + _UPLOAD_LIFE
        config = bigquery.LoadJobConfig(source_format="PARQUET", schema=schema)
        if any(pa.types.is_nested(field.type) for field in table.schema):
            config.parquet_options = bigquery.ParquetOptions.from_api_repr({"enableListInference": True})
        parquet.write_table(table, file := io.BytesIO())
        with connections.exception_handler(name):
            client.create_dataset(dataset, exists_ok=True)
            client.create_table(target)
            if table.num_rows:
                job_id = _manager(connections).generate_job_id()
                client.load_table_from_file(
                    file, reference, rewind=True, job_id=job_id, job_config=config
                ).result()
        return f"`{reference.project}`.`{reference.dataset_id}`.`{reference.table_id}`"

    def drop_upload(self, connections: Connections, name: str) -> None:
        if reference := self._uploaded.pop(name, None):
            connections.get_thread_connection().handle.delete_table(reference, not_found_ok=True)


def _manager(connections: Connections) -> BigQueryConnectionManager:
    return cast(BigQueryConnectionManager, connections)


def _fits_numeric(precision: int, scale: int) -> bool:
    return scale <= _NUMERIC_SCALE and precision - scale <= _NUMERIC_WHOLE_DIGITS


def _schema_field(name: str, kind: pa.DataType, mode: str = "NULLABLE") -> bigquery.SchemaField:
    if pa.types.is_list(kind) and mode != "REPEATED":
        return _schema_field(name, kind.value_type, "REPEATED")
    if pa.types.is_struct(kind):
        return bigquery.SchemaField(
            name, "RECORD", mode, fields=[_schema_field(f.name, f.type) for f in kind]
        )
    for fits, type_name in _TYPE_NAMES:
        if fits(kind):
            return bigquery.SchemaField(name, type_name, mode)
    raise uploads.unsendable(name, kind)

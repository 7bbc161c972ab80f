"""The plain path, which works with any dbt adapter."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import agate
import pyarrow as pa

from dbtmagic import sqltext
from dbtmagic.errors import LimitError, UsageError
from dbtmagic.reporting import Voice
from dbtmagic.results.agate_view import ArrowTable
from dbtmagic.results.tables import to_arrow
from dbtmagic.settings import Settings
from dbtmagic.warehouses.literals import Literals

Execute = Callable[..., tuple[Any, agate.Table]]
_BLAMED_LINE = re.compile(r"\bline (\d+)", re.I)


class Warehouse:
    """What is particular to one kind of warehouse. `connections` is always dbt's connection manager."""

    autocommits = False
    """Whether a statement outside a transaction commits by itself, so that a lone one needs no `begin`."""

    def __init__(self, credentials: Any, root: Path, settings: Settings, voice: Voice) -> None:
        self.credentials = credentials
        """What connections are opened with: the profile's, with paths resolved against the project."""
        self.root = root
        self.settings = settings
        self.voice = voice

    @cached_property
    def dialect(self) -> str | None:
        """The sqlglot dialect, if it has one."""
        from sqlglot import Dialect

        return self.credentials.type if Dialect.get(self.credentials.type) else None

    @cached_property
    def literals(self) -> Literals:
        return Literals(self.dialect)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Spans all work of one cell or command."""
        yield

    def prepare(self, connections: Any) -> None:
        """Set up the notebook's connection, just after it was opened."""

    def close(self) -> None:
        """Let go of the database, after all connections were closed."""

    def split(self, sql: str) -> list[sqltext.Span]:
        return sqltext.split(sql, self.dialect)

    def execute(
        self, connections: Any, plain: Execute, sql: str, auto_begin: bool, fetch: bool, limit: int | None
    ) -> tuple[Any, agate.Table]:
        """Send `sql` and give dbt's response and table. `plain` is the adapter's own `execute`."""
        response, table = plain(sql, auto_begin=auto_begin, fetch=fetch, limit=limit)
        return response, ArrowTable(to_arrow(table)) if fetch else table

    def gives_rows(self, sql: str, table: pa.Table) -> bool:
        """Whether `table` is rows, and not a count or a status."""
        return bool(table.num_columns) and not sqltext.gives_only_a_count(sql, self.dialect)

    def collect(self, batches: Iterable[pa.RecordBatch], schema: pa.Schema, limit: int | None) -> pa.Table:
        """Read batches up to `limit` rows, and stop with an error past the memory limit."""
        kept, rows, size = [], 0, 0
        for batch in batches:
            kept.append(batch if limit is None else batch.slice(0, limit - rows))
            rows += kept[-1].num_rows
            size += kept[-1].nbytes
            if size > self.settings.max_result_bytes:
                raise LimitError(
                    f"The result passed the limit of {self.settings.max_result_bytes:,} bytes "
                    f"after {rows:,} rows.",
                    "Fetch fewer rows with --limit, or raise %config DbtMagics.max_result_bytes.",
                )
            if rows == limit:
                break
        return pa.Table.from_batches(kept, schema)

    def error_line(self, connections: Any, sql: str, error: BaseException) -> int | None:
        """The line of `sql` that an error blames."""
        if not (blamed := _BLAMED_LINE.search(str(error))):
            return None
        comment: str = connections._add_query_comment("\0").partition("\0")[0]
        return int(blamed[1]) - comment.count("\n")

    def details(self, response: Any) -> dict[str, str]:
        """What to show under a result, beside its rows."""
        return {}

    def fits_transaction(self, connections: Any, statements: list[str]) -> bool:
        """Whether these statements can run in one transaction."""
        return True

    def survives_rollback(self, sql: str) -> bool:
        return False

    def commit_unwrapped(self, connections: Any) -> None:
        """Make the last statement last, in a cell that has no transaction."""
        handle = connections.get_thread_connection().handle
        if not self.autocommits and hasattr(handle, "commit"):
            handle.commit()

    def holds_transaction(self, connections: Any) -> bool:
        """Whether closing this thread's connection now would roll something back."""
        return bool(connections.get_thread_connection().transaction_open)

    @contextmanager
    def building(self, adapter: Any, relations: list[Any]) -> Iterator[None]:
        """Spans a dbt command that rebuilds these relations."""
        yield

    def upload(self, connections: Any, name: str, table: pa.Table) -> str:
        """Make `table` readable on this connection, and give the SQL that names it."""
        raise UsageError(f"DataFrames cannot be sent to a warehouse of type {self.credentials.type}.")

    def drop_upload(self, connections: Any, name: str) -> None:
        """Remove what `upload` made."""

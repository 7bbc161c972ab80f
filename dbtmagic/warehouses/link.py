"""The notebook's own connection, which lasts from cell to cell."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from dbt.adapters.contracts.connection import LazyHandle

from dbtmagic import sqltext
from dbtmagic.errors import UsageError
from dbtmagic.results.agate_view import ArrowTable
from dbtmagic.results.result import Result
from dbtmagic.results.tables import to_arrow
from dbtmagic.warehouses.gate import NOTEBOOK, Gate
from dbtmagic.warehouses.transaction import CellTransaction

_CREATES_VIEW = re.compile(
    r"create\s+(?:or\s+replace\s+)?(?:(?:global|temp|temporary|secure|recursive)\s+)*(view|macro|function)\b",
    re.I,
)
# Never reused, so that SQL kept from an earlier cell cannot read another frame's rows.
_upload_numbers = itertools.count(1)


class Link:
    def __init__(self, adapter: Any, gate: Gate) -> None:
        self.gate = gate
        self.warehouse = gate.warehouse
        self._connections = adapter.connections
        self._transaction: CellTransaction | None = None
        self._uploads: dict[int, tuple[object, str, str]] = {}
        self.adopt(adapter)

    def adopt(self, adapter: Any) -> None:
        """Hand the connection to an adapter with newer settings."""
        self.gate.guard(adapter, shared=True)
        adapter.connections.thread_connections = self._connections.thread_connections
        self.adapter = adapter
        self._connections = adapter.connections

    @contextmanager
    def cell(self, *, autocommit: bool = False) -> Iterator[None]:
        """Run the block as one cell. On an error, notes on it say what was rolled back and what stayed."""
        if self._transaction:
            yield
            return
        self._name_connection()
        self.adapter.cache.clear()
        transaction = CellTransaction(self.adapter, self.warehouse, autocommit=autocommit)
        self._transaction = self._connections.supervisor = transaction
        try:
            yield
            transaction.commit()
        except BaseException as error:
            for note in transaction.roll_back():
                error.add_note(note)
            raise
        finally:
            self._transaction = self._connections.supervisor = None
            uploads, self._uploads = self._uploads, {}
            for _, name, _ in uploads.values():
                self.warehouse.drop_upload(self._connections, name)

    def _name_connection(self) -> None:
        """Make sure of a connection that opens when the first statement needs it."""
        connection = self._connections.get_if_exists()
        if connection and connection.state == "open":
            return

        def open_and_prepare(unopened: Any) -> Any:
            self.gate.refuse_if_dry()
            opened = self._connections.open(unopened)
            self.warehouse.prepare(self._connections)
            return opened

        self._connections.set_connection_name(NOTEBOOK).handle = LazyHandle(open_and_prepare)

    def run(self, statements: list[str], limit: int | None = None) -> tuple[Any, Result | None]:
        """Send the last statements of a cell. Gives the last response, and the last result that has rows."""
        assert self._transaction, "statements are sent inside `cell()`"
        self._refuse_views_of_uploads(statements)
        self._transaction.plan(statements)
        response = last = None
        for sql in statements:
            response, result = self.fetch(sql, limit)
            last = result or last
        return response, last

    def fetch(self, sql: str, limit: int | None = None) -> tuple[Any, Result | None]:
        """Send one statement, inside `cell()`. Gives its response, and its result if it has rows."""
        # One row more shows whether the limit left any out.
        response, table = self.adapter.execute(sql, fetch=True, limit=None if limit is None else limit + 1)
        arrow: pa.Table = to_arrow(table)
        if not self.warehouse.gives_rows(sql, arrow):
            return response, None
        cut_short = limit is not None and arrow.num_rows > limit
        return response, Result(
            ArrowTable(arrow.slice(0, limit)) if cut_short else table,
            response,
            self.warehouse.settings,
            seconds=self.gate.last.seconds if self.gate.last else None,
            limit=limit,
            cut_short=cut_short,
        )

    def relation_for(self, table: object) -> str:
        """The SQL that names a DataFrame or other table until the end of the cell."""
        if self.gate.dry:
            return "dbtmagic_frame"
        if id(table) not in self._uploads:
            arrow = to_arrow(table)
            if not arrow.num_columns:
                raise UsageError("This table has no columns, so SQL cannot read it.")
            name = f"dbtmagic_frame_{next(_upload_numbers)}"
            self._uploads[id(table)] = table, name, self.warehouse.upload(self._connections, name, arrow)
        return self._uploads[id(table)][2]

    def _refuse_views_of_uploads(self, statements: list[str]) -> None:
        for (_, name, _), sql in itertools.product(self._uploads.values(), statements):
            if name in sql and (created := _CREATES_VIEW.match(sql, sqltext.lead(sql))):
                raise UsageError(
                    f"A {created[1].lower()} cannot read a DataFrame, which the warehouse sees for one cell.",
                    "Use `create table … as` to keep the rows.",
                )

    def describe(self) -> str:
        """The state of the connection, for the session's status."""
        connection = self._connections.get_if_exists()
        return "open" if connection and connection.state == "open" else "opens with the next statement"

    def disconnect(self) -> None:
        self._connections.cleanup_all()

"""The session's named results."""

from __future__ import annotations

from collections.abc import Iterator, MutableMapping
from typing import TypeVar, overload

import pyarrow as pa
from dbt.adapters.contracts.connection import AdapterResponse

from dbtmagic.errors import UsageError
from dbtmagic.results.agate_view import ArrowTable
from dbtmagic.results.result import Result
from dbtmagic.results.tables import to_arrow
from dbtmagic.settings import Settings
from dbtmagic.wording import did_you_mean

T = TypeVar("T")
_SUMMARY = pa.schema(
    {
        "name": pa.string(),
        "status": pa.string(),
        "rows": pa.int64(),
        "columns": pa.int64(),
        "bytes": pa.int64(),
        "seconds": pa.float64(),
        "cell": pa.string(),
        "limit": pa.int64(),
    }
)


class UnknownResultError(UsageError, KeyError):
    """No result has that name."""


class Registry(MutableMapping[str, Result]):
    """A mapping from names to results. Assigning any table stores its present contents."""

    def __init__(self, settings: Settings) -> None:
        self.cell: str | None = None
        """The label of the running cell, which new results remember."""
        self._settings = settings
        self._results: dict[str, Result] = {}

    def __getitem__(self, name: str) -> Result:
        if name not in self._results:
            raise UnknownResultError(f"No result is named {name!r}.", did_you_mean(name, self._results))
        return self._results[name]

    def __setitem__(self, name: str, value: object) -> None:
        if not isinstance(name, str):
            raise UsageError(f"The name of a result must be text, not {name!r}.")
        if not isinstance(value, Result):
            table = ArrowTable(to_arrow(value))
            value = Result(table, AdapterResponse("OK", rows_affected=len(table)), self._settings)
        value.cell = value.cell or self.cell
        self._results[name] = value

    def __delitem__(self, name: str) -> None:
        self[name]
        del self._results[name]

    def __contains__(self, name: object) -> bool:
        return name in self._results

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        return f"<Registry of {list(self._results)}>"

    @overload
    def get(self, name: str, /) -> Result | None: ...

    @overload
    def get(self, name: str, /, default: T) -> Result | T: ...

    def get(self, name: str, /, default: object = None) -> object:
        return self._results.get(name, default)  # The inherited one would word a hint for each miss.

    def clear(self) -> None:
        self._results.clear()

    def store_failure(self, name: str, message: str) -> None:
        """Replace `name` with an error, so that an old result never passes for a new one."""
        self[name] = Result(None, AdapterResponse(message, code="ERROR"), self._settings, status="error")

    def summary(self) -> pa.Table:
        rows = [
            {
                "name": name,
                "status": result.status,
                "rows": len(result.table),
                "columns": result.arrow.num_columns,
                "bytes": result.arrow.nbytes,
                "seconds": result.seconds and round(result.seconds, 4),
                "cell": result.cell,
                "limit": result.limit,
            }
            for name, result in self._results.items()
        ]
        return pa.Table.from_pylist(rows, _SUMMARY)

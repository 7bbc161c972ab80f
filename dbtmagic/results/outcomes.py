"""What a cell or a command did, as plain values for the front ends."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from dbt.adapters.contracts.connection import AdapterResponse

from dbtmagic.errors import DbtMagicError
from dbtmagic.results.frames import to_frame
from dbtmagic.results.result import Result

FAILED_STATUSES = frozenset({"error", "fail", "runtime error", "partial success"})
_WITHOUT_NODES = frozenset({"run-operation", "parse", "serve", "deps", "debug", "help"})


@dataclass
class Statement:
    """One statement that was sent. Its text is scrubbed of secrets."""

    sql: str
    connection: str
    """The unique id of the node that sent it, or the name of dbt's connection."""
    seconds: float = 0.0
    response: str = ""
    failed: bool = False
    error_line: int | None = None
    """The line of `sql` that the warehouse blamed."""
    details: dict[str, str] = field(default_factory=dict)
    """What the warehouse says beside the response, such as a query id."""


@dataclass
class QueryOutcome:
    """What a query cell sent and got."""

    sql: str
    """The compiled SQL, scrubbed of secrets."""
    result: Result | None
    response: AdapterResponse | None
    """dbt's response to the last statement of the cell's own SQL."""
    statements: list[Statement]
    seconds: float
    defined: list[str] = field(default_factory=list)
    """The macros and other blocks that the cell defined, in words."""


@dataclass
class NodeOutcome:
    """How one node of a command ended."""

    unique_id: str
    name: str
    resource_type: str
    status: str
    message: str = ""
    seconds: float = 0.0
    relation: str | None = None
    materialized: str | None = None
    failures: int | None = None
    adapter_response: dict[str, object] = field(default_factory=dict)
    sql: str | None = None
    rows: Result | None = None
    """The rows that failed a test, that `show` fetched, or that a model cell built."""
    error: DbtMagicError | None = None

    @property
    def failed(self) -> bool:
        return self.status in FAILED_STATUSES


@dataclass
class CommandOutcome:
    """How a dbt command, or the build of a cell, ended."""

    command: str
    target: str = ""
    nodes: list[NodeOutcome] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)
    seconds: float = 0.0
    value: Any = None
    """What the command gives in place of a table of nodes, such as the value of a macro."""

    def returned(self) -> Any:
        """What the user gets: a DataFrame with a row for each node, or the command's own value."""
        if self.command == "ls":
            return to_frame(self.value.arrow)
        if self.command in _WITHOUT_NODES:
            return self.value
        frame = to_frame(self.table())
        frame["adapter_response"] = pd.Series([node.adapter_response for node in self.nodes], dtype=object)
        if self.command == "compile":
            frame["sql"] = [node.sql for node in self.nodes]
        if any(node.rows for node in self.nodes):
            rows = np.fromiter((node.rows and node.rows.df for node in self.nodes), object, len(self.nodes))
            frame["rows"] = pd.Series(rows, dtype=object)
        return frame

    def table(self) -> pa.Table:
        """A row for each node."""
        nodes = self.nodes
        text = pa.string()
        return pa.table(
            {
                "name": pa.array([node.name for node in nodes], text),
                "status": pa.array([node.status for node in nodes], text),
                "resource_type": pa.array([node.resource_type for node in nodes], text),
                "message": pa.array([node.message for node in nodes], text),
                "seconds": pa.array([round(node.seconds, 3) for node in nodes], pa.float64()),
                "failures": pa.array([node.failures for node in nodes], pa.int64()),
                "relation": pa.array([node.relation for node in nodes], text),
                "unique_id": pa.array([node.unique_id for node in nodes], text),
            }
        )

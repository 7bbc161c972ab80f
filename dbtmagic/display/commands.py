"""The views of builds, of dbt's commands and of the session's status."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from dbtmagic.display.highlight import highlighted
from dbtmagic.display.masking import masked
from dbtmagic.display.queries import LONGEST_SQL, result_view
from dbtmagic.display.sample import Sample
from dbtmagic.display.statements import is_control, statements_view
from dbtmagic.display.view import (
    View,
    ViewOptions,
    caption,
    code,
    collapsed,
    duration,
    line,
)
from dbtmagic.results.outcomes import CommandOutcome, NodeOutcome
from dbtmagic.warehouses import sqltext
from dbtmagic.wording import count

_MOST_NODES = 30
_MOST_DETAILED_NODES = 5
_NODE_COLUMNS = ["name", "status", "resource_type", "message", "seconds"]


def build_view(outcome: CommandOutcome, options: ViewOptions) -> View:
    """A model, seed or test cell: what it wrote, its first rows, and each statement."""
    node = next((node for node in outcome.nodes if node.resource_type != "operation"), None)
    if node is None:
        return View()
    # dbt's own listing of schemas and relations is left out.
    sent = [
        statement
        for statement in outcome.statements
        if statement.connection == node.unique_id
        or not (is_control(statement) or sqltext.verb(statement.sql, None) in sqltext.QUERIES)
    ]
    rows = options.rows
    parts = [line(_headline(node, outcome.seconds))]
    if node.rows and node.resource_type == "test":
        parts.append(_failing_rows(node, rows))
    elif node.rows:
        sample = Sample(node.rows.arrow, rows)
        size = f"first {count(sample.rows, 'row')}" if node.rows.cut_short else count(sample.rows, "row")
        width = count(sample.total_columns, "column")
        parts += [sample.view(), caption(size if rows else "", width, sample.left_out())]
    if sent:
        listed = statements_view(sent)
        parts.append(
            listed if node.resource_type == "model" else collapsed(count(len(sent), "statement"), listed)
        )
    return View.joined(*parts)


def _headline(node: NodeOutcome, seconds: float) -> str:
    if node.resource_type == "test":
        return f"Test {node.name}: {node.status} · {duration(seconds)}"
    if node.failed:
        return f"{node.name} was not built · {duration(seconds)}"
    if node.relation is None:
        return f"Defined {node.name}. It is ephemeral: it builds nothing, and becomes a CTE where it is used."
    return f"Built {node.relation} · {node.materialized} · {node.message} · {duration(seconds)}"


def _failing_rows(node: NodeOutcome, rows: int) -> View:
    assert node.rows
    sample = Sample(node.rows.arrow, rows)
    return View.joined(sample.view(), caption(f"{count(sample.rows, 'failing row')} shown", node.message))


def command_view(outcome: CommandOutcome, options: ViewOptions) -> View:
    """A row for each node, failures first where not all fit."""
    statuses = Counter(node.status for node in outcome.nodes)
    tally = [f"{number:,} {status}" for status, number in statuses.items()] or ["Nothing was selected"]
    table = outcome.table().select(_NODE_COLUMNS)
    if table.num_rows > _MOST_NODES:
        order = sorted(range(table.num_rows), key=lambda index: not outcome.nodes[index].failed)
        table = table.take(order)
    sample = Sample(table, _MOST_NODES)
    parts = [sample.view(types=False)] if outcome.nodes else []
    parts.append(caption(*tally, f"target {outcome.target}", duration(outcome.seconds), sample.left_out()))
    return View.joined(*parts)


def node_details(outcome: CommandOutcome, options: ViewOptions) -> View:
    """The SQL that `compile` made, the rows that `show` fetched, and the rows that failed tests."""
    nodes = outcome.nodes
    if outcome.command == "compile":
        # Selecting a model also selects its tests, which are of less interest.
        nodes = [node for node in nodes if node.sql and node.resource_type != "test"] or nodes
        nodes = [node for node in nodes if node.sql]
    else:
        nodes = [node for node in nodes if node.rows]
        if outcome.command == "show":
            nodes = [node for node in nodes if node.resource_type != "test"] or nodes
    parts, shown = [], nodes[:_MOST_DETAILED_NODES]
    for node in shown:
        parts.append(line(node.name, "margin:.6em 0 .3em;font-weight:bold"))
        if not node.rows:
            parts.append(highlighted(masked(node.sql or ""), longest=LONGEST_SQL * 2 // len(shown)))
        elif outcome.command == "show":
            parts.append(result_view(node.rows, options))
        else:
            parts.append(_failing_rows(node, options.rows))
    if len(nodes) > _MOST_DETAILED_NODES:
        parts.append(caption(f"{count(len(nodes) - _MOST_DETAILED_NODES, 'more node')} in the DataFrame"))
    return View.joined(*parts)


def status_view(status: Mapping[str, str]) -> View:
    width = max(map(len, status))
    lines = "\n".join(f"{key.ljust(width)}  {value}" for key, value in status.items())
    return code(lines, len(lines))

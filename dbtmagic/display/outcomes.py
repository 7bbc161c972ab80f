"""The views of results, builds and the session's status."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from html import escape

import pyarrow as pa

from dbtmagic.display.highlight import highlighted
from dbtmagic.display.plans import plan_text
from dbtmagic.display.table import Sample
from dbtmagic.display.view import CODE, MUTED, View, caption, code, duration, folded, line
from dbtmagic.results.outcomes import CommandOutcome, NodeOutcome, QueryOutcome, Statement
from dbtmagic.results.result import Result
from dbtmagic.warehouses import sqltext
from dbtmagic.wording import count, cut, gist, listing, shorten

_LONGEST_SQL = 4000
_LONGEST_PLAN = 14_000
_MOST_STATEMENTS = 24
_STATEMENT_CHARACTERS = 5000
_MOST_NODES = 30
_MOST_DETAILED_NODES = 5
_NODE_COLUMNS = ["name", "status", "resource_type", "message", "seconds"]


def table_view(table: pa.Table, rows: int, *notes: str, types: bool = True) -> View:
    sample = Sample(table, rows)
    return View.joined(sample.view(types=types), caption(sample.size(), sample.left_out(), *notes))


def result_view(result: Result, rows: int, *notes: str) -> View:
    if result.status == "error":
        return line(f"The statement failed: {shorten(str(result.response), 1000)}")
    if not result.arrow.num_columns:
        return caption(str(result.response or "No rows"), *notes)
    if rows and (plan := plan_text(result.arrow)):
        return View.joined(code(plan, _LONGEST_PLAN, wrap=False), caption(*result_notes(result), *notes))
    return table_view(result.arrow, rows, *result_notes(result), *notes)


def result_notes(result: Result) -> list[str]:
    reached = "stopped at" if result.cut_short else "complete within"
    return [] if result.limit is None else [f"{reached} --limit {result.limit}"]


def exact_notes(names: list[str]) -> list[str]:
    """Says which decimal columns did not become floats."""
    return [f"kept exact, as too long for floats: {cut(listing(names), 300)}"] if names else []


def query_notes(outcome: QueryOutcome) -> list[str]:
    # The last statement may be the cell's `commit`.
    details = (item for statement in outcome.statements[-2:] for item in statement.details.items())
    return [duration(outcome.seconds), *(f"{name} {value}" for name, value in details)]


def query_view(outcome: QueryOutcome, rows: int, *more_notes: str) -> View:
    sent, notes = outcome.statements, [*query_notes(outcome), *more_notes]
    if outcome.result:
        head = result_view(outcome.result, rows, *notes)
    else:
        own = [statement for statement in sent if not _is_control(statement)]
        head = caption(own[-1].response if own else "OK", count(len(own), "statement"), *notes)
    parts = [head]
    if outcome.sql.strip():
        parts.append(folded("Compiled SQL", code(outcome.sql, _LONGEST_SQL)))
    if len(sent) > 1 or not outcome.sql.strip():
        parts.append(folded(count(len(sent), "statement"), statements_view(sent)))
    return View.joined(*parts)


def statements_view(statements: list[Statement]) -> View:
    """A line for each statement, which unfolds to its SQL. A long list loses its middle."""
    half = _MOST_STATEMENTS // 2
    hidden = len(statements) - _MOST_STATEMENTS
    shown = statements[:half] + statements[-half:] if hidden > 0 else statements
    views = [_statement_view(statement, _STATEMENT_CHARACTERS // len(shown)) for statement in shown]
    if hidden > 0:
        views.insert(half, caption(f"… {count(hidden, 'more statement')}"))
    return View.joined(*views)


def _statement_view(statement: Statement, longest: int) -> View:
    sql = sqltext.without_lead(statement.sql)
    start = gist(sql, 110)
    response = "failed" if statement.failed else statement.response[:80]
    facts = f"{duration(statement.seconds)} · {response}"
    summary = (
        f'<code style="background:none">{escape(start)}</code> <span style="{MUTED}">{escape(facts)}</span>'
    )
    inner = code(sql.strip(), longest).html
    return View(
        f"  {start}  [{facts}]",
        f'<details><summary style="cursor:pointer">{summary}</summary>{inner}</details>',
    )


def _is_control(statement: Statement) -> bool:
    return statement.sql.upper() in ("BEGIN", "COMMIT")


def build_view(outcome: CommandOutcome, rows: int) -> View:
    """A model, seed or test cell: what it wrote, its first rows, and each statement."""
    node = next((node for node in outcome.nodes if node.resource_type != "operation"), None)
    if node is None:
        return View()
    # dbt's own listing of schemas and relations is left out.
    sent = [
        statement
        for statement in outcome.statements
        if statement.connection == node.unique_id
        or not (_is_control(statement) or sqltext.verb(statement.sql, None) in sqltext.QUERIES)
    ]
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
            listed if node.resource_type == "model" else folded(count(len(sent), "statement"), listed)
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


def command_view(outcome: CommandOutcome) -> View:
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


def node_details(outcome: CommandOutcome, rows: int, scrub: Callable[[str], str]) -> View:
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
    parts = []
    for node in nodes[:_MOST_DETAILED_NODES]:
        parts.append(line(node.name, "margin:.6em 0 .3em;font-weight:bold"))
        if not node.rows:
            parts.append(
                highlighted(
                    scrub(node.sql or ""), longest=_LONGEST_SQL * 2 // len(nodes[:_MOST_DETAILED_NODES])
                )
            )
        else:
            parts.append(
                result_view(node.rows, rows) if outcome.command == "show" else _failing_rows(node, rows)
            )
    if len(nodes) > _MOST_DETAILED_NODES:
        parts.append(caption(f"{count(len(nodes) - _MOST_DETAILED_NODES, 'more node')} in the DataFrame"))
    return View.joined(*parts)


def status_view(status: Mapping[str, str]) -> View:
    width = max(map(len, status))
    text = "\n".join(f"{key.ljust(width)}  {value}" for key, value in status.items())
    return View(text, f'<pre style="{CODE}">{escape(text)}</pre>')

"""The views of a query cell, a result and a table."""

from __future__ import annotations

from dataclasses import replace

import agate
import pyarrow as pa

from dbtmagic.display.plans import plan_text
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
from dbtmagic.results.outcomes import QueryOutcome
from dbtmagic.results.result import Result
from dbtmagic.results.tables import to_arrow
from dbtmagic.wording import count, cut, listing, shorten

LONGEST_SQL = 4000
_LONGEST_PLAN = 14_000
_LISTED_ROWS = 60


def _table_view(table: pa.Table, rows: int, *notes: str, types: bool = True) -> View:
    sample = Sample(table, rows)
    return View.joined(sample.view(types=types), caption(sample.size(), sample.left_out(), *notes))


def agate_view(table: agate.Table, options: ViewOptions) -> View:
    return _table_view(to_arrow(table), options.rows, "agate table")


def listing_view(table: pa.Table, options: ViewOptions) -> View:
    """A table of dbtmagic's own, such as the registry. It is not the user's data, so its rows always show."""
    return _table_view(table, _LISTED_ROWS, types=False)


def result_view(result: Result, options: ViewOptions) -> View:
    rows, notes = options.rows, options.notes
    if result.status == "error":
        return line(f"The statement failed: {shorten(str(result.response), 1000)}")
    if not result.arrow.num_columns:
        return caption(str(result.response or "No rows"), *notes)
    if rows and (plan := plan_text(result.arrow)):
        return View.joined(code(plan, _LONGEST_PLAN, wrap=False), caption(*result_notes(result), *notes))
    return _table_view(result.arrow, rows, *result_notes(result), *notes)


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


def query_view(outcome: QueryOutcome, options: ViewOptions) -> View:
    sent, notes = outcome.statements, (*query_notes(outcome), *options.notes)
    if outcome.result:
        head = result_view(outcome.result, replace(options, notes=notes))
    else:
        own = [statement for statement in sent if not is_control(statement)]
        head = caption(own[-1].response if own else "OK", count(len(own), "statement"), *notes)
    parts = [head]
    if outcome.sql.strip():
        parts.append(collapsed("Compiled SQL", code(outcome.sql, LONGEST_SQL)))
    if len(sent) > 1 or not outcome.sql.strip():
        parts.append(collapsed(count(len(sent), "statement"), statements_view(sent)))
    return View.joined(*parts)

"""The verbs for seeing inside."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from dbtmagic.errors import DbtMagicError, UsageError
from dbtmagic.notebook.magics.cells import QUERY_OPTIONS, deliver, query_of
from dbtmagic.notebook.magics.verbs import argument, cell_verb, line_verb, row_count, switch

if TYPE_CHECKING:
    from dbtmagic.notebook.magics.notebook import Notebook

_TABLE = "a model, source, result or DataFrame"
_FIRST_LINE = 2  # The editor numbers the line of the magic as 1.


@cell_verb("trace", "Run Jinja-SQL, and show every macro call and statement.", *QUERY_OPTIONS)
def trace(notebook: Notebook, options: argparse.Namespace, body: str) -> Any:
    try:
        traced = notebook.session.trace_cell(query_of(notebook, options, body))
    except (DbtMagicError, KeyboardInterrupt) as error:
        if so_far := getattr(error, "trace", None):
            notebook.output.show(so_far.view(_FIRST_LINE))
        raise
    assert traced.outcome, "a cell that did not fail has an outcome"
    if not options.quiet:
        notebook.output.show(traced.view(_FIRST_LINE))
    return deliver(notebook, options, traced.outcome)


@line_verb(
    "ctes",
    "Count the rows of each CTE of a model, and mark the joins that multiply or empty them.",
    argument("model", metavar="MODEL", help="a model, as it is defined now"),
)
def ctes(notebook: Notebook, options: argparse.Namespace) -> Any:
    frame = notebook.session.ctes(options.model)
    from dbtmagic.display.summaries import ctes_view

    return notebook.output.offer(frame, lambda: ctes_view(frame).bundle())


@line_verb(
    "profile",
    "Summarise each column: nulls, distinct values, range, mean, common values and a histogram.",
    argument("table", metavar="X", help=_TABLE),
)
def profile(notebook: Notebook, options: argparse.Namespace) -> Any:
    frame = notebook.session.profile(options.table)
    from dbtmagic.display.summaries import profile_view

    return notebook.output.offer(frame, lambda: profile_view(frame).bundle())


@line_verb(
    "diff",
    "Compare two tables, or one model as it is built with its present definition.",
    argument("before", metavar="A", help=_TABLE),
    argument("after", metavar="B", nargs="?", help=_TABLE),
    argument(
        "--key", metavar="COLS", nargs="+", help="the columns that tell rows apart; the model's by default"
    ),
    switch("--no-key", help="compare whole rows"),
    argument(
        "--state",
        metavar="DIR",
        nargs="?",
        const=True,
        help="compare with production, by its manifest.json in DIR or in the session's --state",
    ),
    argument("--limit", metavar="N", type=row_count, help="fetch N example rows of each kind, not 100"),
)
def diff(notebook: Notebook, options: argparse.Namespace) -> Any:
    session = notebook.session
    if options.key and options.no_key:
        raise UsageError("--key and --no-key cannot go together.")
    state = session.workspace.project.location.state if options.state is True else options.state
    if options.state and state is None:
        raise UsageError("--state needs the folder of production's manifest.json, as the session has none.")
    limit = {} if options.limit is None else {"limit": options.limit}
    key = [] if options.no_key else options.key
    return session.diff(options.before, options.after, key=key, state=state, **limit)


@line_verb(
    "lineage",
    "Draw the graph of a selection, or follow one column back to its sources.",
    argument("selectors", metavar="SELECTOR", nargs="*", help="dbt's selectors, such as +orders"),
    argument("-s", "--select", metavar="SELECTOR", nargs="+", default=[], help="the same, as dbt spells it"),
    argument("--exclude", metavar="SELECTOR", nargs="+", default=[], help="nodes to leave out"),
    argument("--selector", metavar="NAME", help="a selector of selectors.yml"),
    argument("--column", metavar="MODEL.COLUMN", help="follow this column"),
)
def lineage(notebook: Notebook, options: argparse.Namespace) -> Any:
    selectors = [*options.selectors, *options.select]
    return notebook.session.lineage(
        *selectors, exclude=options.exclude, selector=options.selector, column=options.column
    )

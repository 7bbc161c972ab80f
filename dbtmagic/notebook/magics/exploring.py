"""The verbs for seeing inside."""

from __future__ import annotations

import argparse

from dbtmagic.errors import DbtMagicError, UsageError
from dbtmagic.notebook.magics.cells import QUERY_OPTIONS, query_of, show_result
from dbtmagic.notebook.magics.verbs import Value, argument, cell_verb, line_verb, row_count, switch
from dbtmagic.notebook.state import Notebook

_TABLE = "a model, source, result or DataFrame"


@cell_verb("trace", "Run Jinja-SQL, and show every macro call and statement.", *QUERY_OPTIONS)
def trace(notebook: Notebook, options: argparse.Namespace, body: str) -> object:
    try:
        traced = notebook.session.trace_cell(query_of(notebook, options, body))
    except (DbtMagicError, KeyboardInterrupt) as error:
        if so_far := getattr(error, "trace", None):
            notebook.output.display(so_far)
        raise
    assert traced.outcome, "a cell that did not fail has an outcome"
    if not options.quiet:
        notebook.output.display(traced)
    return show_result(notebook, options, traced.outcome)


@line_verb(
    "ctes",
    "Count the rows of each CTE of a model, and mark the joins that multiply or empty them.",
    argument("model", metavar="MODEL", value=Value.MODEL, help="a model, as it is defined now"),
)
def ctes(notebook: Notebook, options: argparse.Namespace) -> object:
    counts = notebook.session.count_ctes(options.model)
    return notebook.output.shown_as(counts.to_frame(), counts)


@line_verb(
    "profile",
    "Summarise each column: nulls, distinct values, range, mean, common values and a histogram.",
    argument("table", metavar="X", value=Value.TABLE, help=_TABLE),
)
def profile(notebook: Notebook, options: argparse.Namespace) -> object:
    found = notebook.session.profile_columns(options.table)
    return notebook.output.shown_as(found.to_frame(), found)


@line_verb(
    "diff",
    "Compare two tables, or one model as it is built with its present definition.",
    argument("before", metavar="A", value=Value.TABLE, help=_TABLE),
    argument("after", metavar="B", nargs="?", value=Value.TABLE, help=_TABLE),
    argument(
        "--key", metavar="COLS", nargs="+", help="the columns that tell rows apart; the model's by default"
    ),
    switch("--no-key", help="compare whole rows"),
    argument(
        "--state",
        metavar="DIR",
        nargs="?",
        const=True,
        value=Value.PATH,
        help="compare with production, by its manifest.json in DIR or in the session's --state",
    ),
    argument("--limit", metavar="N", type=row_count, help="fetch N example rows of each kind, not 100"),
)
def diff(notebook: Notebook, options: argparse.Namespace) -> object:
    session = notebook.session
    if options.key and options.no_key:
        raise UsageError("--key and --no-key cannot go together.")
    limit = {} if options.limit is None else {"limit": options.limit}
    key = [] if options.no_key else options.key
    return session.diff(options.before, options.after, key=key, state=options.state, **limit)


@line_verb(
    "lineage",
    "Draw the graph of a selection, or follow one column back to its sources.",
    argument(
        "selectors",
        metavar="SELECTOR",
        nargs="*",
        value=Value.SELECTION,
        help="dbt's selectors, such as +orders",
    ),
    argument(
        "-s",
        "--select",
        metavar="SELECTOR",
        nargs="+",
        default=[],
        value=Value.SELECTION,
        help="the same, as dbt spells it",
    ),
    argument(
        "--exclude",
        metavar="SELECTOR",
        nargs="+",
        default=[],
        value=Value.SELECTION,
        help="nodes to leave out",
    ),
    argument("--selector", metavar="NAME", value=Value.SELECTOR, help="a selector of selectors.yml"),
    argument("--column", metavar="MODEL.COLUMN", value=Value.COLUMN, help="follow this column"),
)
def lineage(notebook: Notebook, options: argparse.Namespace) -> object:
    selectors = [*options.selectors, *options.select]
    return notebook.session.lineage(
        *selectors, exclude=options.exclude, selector=options.selector, column=options.column
    )

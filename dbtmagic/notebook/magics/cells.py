"""The verbs of `%%dbt`."""

from __future__ import annotations

import argparse
import keyword
from collections.abc import Callable
from typing import TYPE_CHECKING

from dbtmagic.base.command_line import read_vars
from dbtmagic.display.view import caption
from dbtmagic.errors import BuildError, UsageError
from dbtmagic.notebook.magics.verbs import Value, argument, cell_verb, row_count, switch
from dbtmagic.notebook.state import Notebook
from dbtmagic.wording import listing

if TYPE_CHECKING:
    from dbtmagic.results.outcomes import CommandOutcome, QueryOutcome
    from dbtmagic.session import Query


def _variable_name(text: str) -> str:
    if not text.isidentifier() or keyword.iskeyword(text):
        raise argparse.ArgumentTypeError(f"{text!r} cannot name a Python variable")
    return text


QUIET = switch("-q", "--quiet", help="show nothing")
LIMIT = argument("--limit", metavar="N", type=row_count, help="fetch at most N rows")
VARS = argument("--vars", metavar="YAML", help="values for var() in this cell")
OUTPUT = argument(
    "-o",
    "--output",
    metavar="NAME",
    type=_variable_name,
    help="keep the result as NAME, in Python and the registry",
)
AUTOCOMMIT = switch("--autocommit", help="run the statements outside a transaction")
QUERY_OPTIONS = (OUTPUT, QUIET, LIMIT, VARS, AUTOCOMMIT)
PACKAGE = argument("--package", metavar="NAME", help="the cell's blocks shadow those of that package")
CTE = argument("--cte", metavar="NAME", value=Value.CTE, help="stop at that CTE")


def query_of(notebook: Notebook, options: argparse.Namespace, body: str) -> Query:
    from dbtmagic.session import Query  # It imports dbt, which `%load_ext` does not wait for.

    variables = read_vars(options.vars) if options.vars else None
    return Query(body, notebook.variables, options.output, options.limit, variables, options.autocommit)


def show_result(notebook: Notebook, options: argparse.Namespace, outcome: QueryOutcome) -> object:
    """Bind, show and return the result of a query cell."""
    frame = outcome.result.df if outcome.result else None
    if options.output:
        notebook.shell.user_ns[options.output] = frame
    if options.quiet:
        return None
    if outcome.defined and not outcome.statements:
        notebook.output.show(caption(f"Defined {listing(outcome.defined)}"))
    return notebook.output.query(outcome, frame)


@cell_verb("", "Run Jinja-SQL, and return the last rows as a DataFrame.", *QUERY_OPTIONS, CTE, PACKAGE)
def run_query(notebook: Notebook, options: argparse.Namespace, body: str) -> object:
    session = notebook.session
    query = query_of(notebook, options, body)
    if options.cte and options.package:
        raise UsageError(
            "--package goes with a cell of blocks, and --cte with a query. Give each its own cell."
        )
    outcome = (
        session.run_to_cte(query, options.cte) if options.cte else session.run_cell(query, options.package)
    )
    return show_result(notebook, options, outcome)


@cell_verb(
    "compile",
    "Return the compiled SQL without running it. run_query and statement inside it do run.",
    argument(
        "-o", "--output", metavar="NAME", type=_variable_name, help="keep the SQL as the Python variable NAME"
    ),
    QUIET,
    VARS,
    AUTOCOMMIT,
)
def compile_query(notebook: Notebook, options: argparse.Namespace, body: str) -> object:
    session = notebook.session
    options.limit = None
    sql = session.compile_cell(query_of(notebook, options, body))
    if options.output:
        notebook.shell.user_ns[options.output] = sql
    return None if options.quiet else notebook.output.sql(sql)


@cell_verb(
    "model",
    "Define a model and build it. marts/NAME takes that folder's config.",
    argument("name", metavar="NAME", value=Value.MODEL, help="the model's name"),
    argument("--language", choices=["sql", "python"], default="sql", help="the language of the cell"),
    switch("--full-refresh", help="rebuild an incremental model from nothing"),
    switch(
        "--in-place",
        help="build onto the history of the project's model, or replace a table that is not dbt's",
    ),
    switch("--preview", help="return the model's rows and write nothing"),
    argument("--limit", metavar="N", type=row_count, help="with --preview, fetch at most N rows"),
    QUIET,
)
def define_model(notebook: Notebook, options: argparse.Namespace, body: str) -> object:
    session = notebook.session
    shared = {"language": options.language, "full_refresh": options.full_refresh}
    if options.preview:
        options.output = None
        return show_result(
            notebook, options, session.preview(options.name, body, limit=options.limit, **shared)
        )
    if options.limit is not None:
        raise UsageError("--limit goes with --preview. A build writes all of the model's rows.")
    _build(notebook, options, lambda: session.model(options.name, body, in_place=options.in_place, **shared))
    return None


@cell_verb(
    "seed",
    "Define a seed from CSV and load it.",
    argument("name", metavar="NAME", help="the seed's name"),
    switch("--in-place", help="let the seed replace a table that dbt did not build"),
    QUIET,
)
def define_seed(notebook: Notebook, options: argparse.Namespace, body: str) -> None:
    _build(notebook, options, lambda: notebook.session.seed(options.name, body, in_place=options.in_place))


@cell_verb(
    "test",
    "Define a singular test and run it. A failure raises and shows its rows.",
    argument("name", metavar="NAME", help="the test's name"),
    QUIET,
)
def define_test(notebook: Notebook, options: argparse.Namespace, body: str) -> None:
    _build(notebook, options, lambda: notebook.session.test(options.name, body))


@cell_verb(
    "yaml",
    "Define properties: sources, descriptions, tests, contracts, snapshots. In scratch, also packages.",
    argument("name", metavar="NAME", help="the name of the YAML file"),
    switch("--replace", help="take the place of the project's entries, instead of adding to them"),
)
def define_yaml(notebook: Notebook, options: argparse.Namespace, body: str) -> None:
    notebook.session.yaml(options.name, body, replace=options.replace)
    notebook.output.show(caption(f"Defined yaml {options.name}"))


def _build(notebook: Notebook, options: argparse.Namespace, build: Callable[[], CommandOutcome]) -> None:
    try:
        outcome = build()
    except BuildError as error:
        notebook.output.build(error.outcome)
        raise
    if not options.quiet:
        notebook.output.build(outcome)

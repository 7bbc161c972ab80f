"""What the editor asks about a cell that is being typed: its compiled SQL, and its text formatted."""

import re
from pathlib import Path
from typing import Any

import jinja2

from dbtmagic.base.command_line import read_vars
from dbtmagic.core.querying import Query
from dbtmagic.engine.purity import not_incremental
from dbtmagic.errors import CELL, DbtMagicError, NeedsWarehouseError, UsageError
from dbtmagic.notebook.assist.cursor import Cell, split_cell
from dbtmagic.notebook.lab.untouched import Untouched
from dbtmagic.notebook.magics.dispatch import find_cell_verb
from dbtmagic.notebook.magics.notebook import Notebook
from dbtmagic.wording import shorten

_LONGEST_PREVIEW = 50_000
_NOT_YET = jinja2.StrictUndefined(
    hint="This is known only once the model is defined. Run the cell to see it.",
    exc=NeedsWarehouseError,  # type: ignore[arg-type]
)
_QUOTED_NAME = re.compile(r"'([\w.]+)'")


def preview(notebook: Notebook, text: str) -> dict[str, Any]:
    cell = _sql_cell(text)
    magic_line = text.count("\n", 0, cell.start)
    try:
        verb, words = find_cell_verb(text[: cell.start].strip().removeprefix("%%dbt"), notebook.variables)
        options = verb.parse(words)
        variables = read_vars(getattr(options, "vars", None))
    except DbtMagicError as error:
        return _failure(error, magic_line)
    is_node = verb.name in ("model", "test")
    try:
        sql = _compiled(notebook, cell.body, variables, is_node=is_node)
    except NeedsWarehouseError as error:
        return {"state": "needs-run", "message": error.message}
    except DbtMagicError as error:
        line = next((place.line for place in error.places if place.label == CELL), None)
        return _failure(error, line and magic_line + line)
    note = "as for a first build" if is_node and "is_incremental" in cell.body else ""
    return {"state": "compiled", "sql": shorten(sql.strip(), _LONGEST_PREVIEW), "note": note}


def _compiled(notebook: Notebook, body: str, variables: dict[str, Any], *, is_node: bool) -> str:
    session = notebook.session
    with session.workspace.working(None):
        cells = session.workspace.cells
        sets = cells.sets
        # A model sees no variables of the notebook's, and until it is run it has no node and no relation.
        as_node = {"is_incremental": not_incremental, **dict.fromkeys(("this", "model"), _NOT_YET)}
        cells.sets = as_node if is_node else Untouched(sets)  # type: ignore[assignment]
        try:
            python = {} if is_node else Untouched(notebook.variables)
            return session.dry_compile(Query(body, python, vars=variables))
        finally:
            cells.sets = sets


def _failure(error: DbtMagicError, line: int | None) -> dict[str, Any]:
    elsewhere = [str(place) for place in error.places if place.label != CELL]
    name = _QUOTED_NAME.search(error.message)
    message = "\n".join([shorten(error.message, 2000), *elsewhere, *error.hints])
    return {"state": "error", "message": message, "line": line, "name": name and name[1]}


def formatted(text: str, root: Path) -> str:
    """The cell as sqlfmt writes it, with the settings of the project's pyproject.toml."""
    try:
        from sqlfmt.api import Mode, format_string
        from sqlfmt.config import load_config_file
        from sqlfmt.exception import SqlfmtError
    except ImportError:
        raise UsageError("Formatting needs sqlfmt.", "Install it with: pip install shandy-sqlfmt") from None
    cell = _sql_cell(text)
    try:
        # With `fast`, `check` or `diff`, sqlfmt would not check that it changed nothing but the layout.
        settings = {**load_config_file([root], None), "fast": False, "check": False, "diff": False}
        body: str = format_string(cell.body, Mode(**settings))
    except SqlfmtError as error:
        raise UsageError(f"The cell was left as it is. {error}") from None
    return text[: cell.start] + body.rstrip("\n")


def _sql_cell(text: str) -> Cell:
    cell = split_cell(text)
    if cell is None or cell.language != "sql":
        raise UsageError("This is not a %%dbt cell of SQL.")
    return cell

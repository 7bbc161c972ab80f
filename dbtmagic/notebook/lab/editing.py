"""What the editor asks about a cell that is being typed: its compiled SQL, and its text formatted."""

import re
from pathlib import Path

from dbtmagic.base.command_line import read_vars
from dbtmagic.display.line_numbers import in_editor
from dbtmagic.errors import CELL, DbtMagicError, NeedsWarehouseError, UsageError
from dbtmagic.notebook.assist.cursor import Cell, split_cell
from dbtmagic.notebook.magics.dispatch import find_cell_verb
from dbtmagic.notebook.state import Notebook
from dbtmagic.session import Query
from dbtmagic.wording import shorten

_LONGEST_PREVIEW = 50_000
_QUOTED_NAME = re.compile(r"'([\w.]+)'")


def preview(notebook: Notebook, text: str) -> dict[str, object]:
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
        sql = notebook.session.dry_compile(
            Query(cell.body, notebook.variables, vars=variables), as_node=is_node
        )
    except NeedsWarehouseError as error:
        return {"state": "needs-run", "message": error.message}
    except DbtMagicError as error:
        line = next(
            (in_editor(place, magic_line).line for place in error.places if place.label == CELL), None
        )
        return _failure(error, line)
    note = "as for a first build" if is_node and "is_incremental" in cell.body else ""
    return {"state": "compiled", "sql": shorten(sql.strip(), _LONGEST_PREVIEW), "note": note}


def _failure(error: DbtMagicError, line: int | None) -> dict[str, object]:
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

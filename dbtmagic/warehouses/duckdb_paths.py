"""A cell's own relative paths mean the notebook's folder, and a model's mean the project's.

DuckDB looks for a plain name in the working folder and then on `file_search_path`, which is the project. It
matches a glob on the search path alone. So a statement that reads a view of the project's files runs in the
project's folder, with its own paths written in full. So are those of a view that a cell makes.
"""

from __future__ import annotations

import contextlib
import glob
import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import duckdb

from dbtmagic.warehouses import sqltext
from dbtmagic.warehouses.sqltext import SqlStatement, Token

_DIALECT = "duckdb"
_QUOTED = (sqltext.STRING, sqltext.QUOTED_NAME)
_IS_ABSOLUTE = re.compile(r"$|[/~\\]|\w*:")
_IS_GLOB = re.compile(r"[*?\[]")
_READS_FILES = re.compile(r"read_\w+|\w+_scan|parquet_\w+|glob|sniff_csv|st_read")
_TAKES_FROM = ("extract", "trim", "substring", "overlay")
_ENDS_FROM = frozenset(
    {"select", "where", "group", "order", "having", "qualify", "window", "set", "returning"}
)
_VIEWS = "select lower(view_name), sql from duckdb_views() where not internal"
_ROUTINES = """
    select lower(function_name), macro_definition from duckdb_functions() where not internal
    union all select lower(name), statement from duckdb_prepared_statements()
"""


@dataclass
class _Bracket:
    function: str = ""
    is_from_clause: bool = False
    is_first_argument: bool = True


@dataclass(frozen=True)
class _Path:
    token: Token
    text: str
    is_written: bool

    @property
    def is_here(self) -> bool:
        return self.is_written or _exists(self.text, os.getcwd())


class RelativePaths:
    """Decides, for each statement, which folder its relative paths mean."""

    def __init__(self, root: Path) -> None:
        self._root = str(root)
        self._search_path = self._root
        if "," in self._root:  # DuckDB cuts its search path at commas.
            folder = tempfile.mkdtemp(prefix="dbtmagic-")
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            self._search_path = os.path.join(folder, "project")
            os.symlink(root, self._search_path)
        self._views: set[str] | None = None
        """The views that read the project's files, and the views, macros and statements that read those."""
        self._is_searching = True

    def start(self, cursor: duckdb.DuckDBPyConnection) -> None:
        """Set up a new connection."""
        self._search(cursor, self._search_path)
        self.forget_views()

    def forget_views(self) -> None:
        self._views = None

    @contextlib.contextmanager
    def resolving(
        self, cursor: duckdb.DuckDBPyConnection, statement: SqlStatement, *, is_models: bool
    ) -> Iterator[str]:
        """Spans one statement of the notebook's, and gives the text to send. It may be a model's SQL."""
        sql = statement.sql
        if not self._is_searching:
            self._search(cursor, self._search_path)
        if os.getcwd() == self._root:
            yield sql
            return
        if self._views is None:
            self._views = self._views_of_project_files(cursor)
        own = list(_paths(sql, statement.verb))
        projects = [path for path in own if is_models and _exists(path.text, self._root)]
        own = [path for path in own if path not in projects and path.is_here]
        reads_project = bool(projects) or (bool(self._views) and not self._views.isdisjoint(_names(sql)))
        is_stored = statement.kind in ("view", "macro", "function") or statement.verb == "prepare"
        if is_stored:
            self.forget_views()
        if reads_project or is_stored:
            sql = _in_full(sql, own)
        elif any(_IS_GLOB.search(path.text) for path in own):
            self._search(cursor, "")
        with contextlib.chdir(self._root) if reads_project else contextlib.nullcontext():
            yield sql

    def _views_of_project_files(self, cursor: duckdb.DuckDBPyConnection) -> set[str]:
        views = cursor.execute(_VIEWS).fetchall()
        found = {name for name, sql in views if any(_exists(path.text, self._root) for path in _paths(sql))}
        if not found:
            return found
        readers = [(name, _names(sql or "")) for name, sql in views + cursor.execute(_ROUTINES).fetchall()]
        while more := {name for name, names in readers if name not in found and not found.isdisjoint(names)}:
            found |= more
        return found

    def _search(self, cursor: duckdb.DuckDBPyConnection, folder: str) -> None:
        """Change the search path, unless the user has set one."""
        ((present,),) = cursor.execute("select current_setting('file_search_path')").fetchall()
        if present in ("", self._search_path):
            cursor.execute("set file_search_path = '{}'".format(folder.replace("'", "''")))
        self._is_searching = bool(folder)


def _paths(sql: str, verb: str = "") -> Iterator[_Path]:
    """The relative paths that stand where DuckDB takes a table or a file."""
    if "'" not in sql and '"' not in sql:
        return
    brackets, before = [_Bracket()], ""
    for token in sqltext.lex(sql, _DIALECT):
        word, bracket = token.word, brackets[-1]
        if word in ("(", "["):
            is_list_of_files = word == "[" and before == "("
            brackets.append(_Bracket(bracket.function if is_list_of_files else before))
        elif word in (")", "]") and len(brackets) > 1:
            brackets.pop()
        elif word == "from" and before != "distinct" and bracket.function not in _TAKES_FROM:
            bracket.is_from_clause = True
        elif word in _ENDS_FROM:
            bracket.is_from_clause = False
        elif word == "=":
            bracket.is_first_argument = False
        elif word in _QUOTED and not _IS_ABSOLUTE.match(
            text := sqltext.unquoted(sql[token.start : token.end])
        ):
            is_outermost = len(brackets) == 1
            is_written = is_outermost and (verb, before) in (("copy", "to"), ("export", "database"))
            is_table = bracket.is_from_clause and before in ("from", "join", ",") and "." in text
            is_argument = bracket.is_first_argument and before in ("(", "[", ",")
            if is_written or is_table or (is_argument and _READS_FILES.fullmatch(bracket.function)):
                yield _Path(token, text, is_written)
        before = word


def _in_full(sql: str, paths: list[_Path]) -> str:
    pieces, end = [], 0
    for path in paths:
        folder = glob.escape(os.getcwd()) if _IS_GLOB.search(path.text) else os.getcwd()
        full = os.path.join(folder, path.text).replace("'", "''")
        pieces += [sql[end : path.token.start], f"'{full}'"]
        end = path.token.end
    return "".join([*pieces, sql[end:]])


def _exists(path: str, folder: str) -> bool:
    if "\0" in path:
        return False
    return os.path.exists(os.path.join(folder, path)) or any(
        glob.iglob(path, root_dir=folder, recursive=True)
    )


def _names(sql: str) -> set[str]:
    found = list(sqltext.lex(sql, _DIALECT))
    if any(token.word in ("query", "query_table") for token in found):  # These take their names as text.
        return sqltext.possible_names(sql)
    return {sqltext.unquoted(sql[start:end]).lower() for word, start, end in found if word != sqltext.STRING}

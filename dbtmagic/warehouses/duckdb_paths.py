"""A cell's own relative paths mean the notebook's folder, and a model's mean the project's.

DuckDB looks for a plain name in the working folder and then on `file_search_path`, which is the project. That
is right except in two cases: a glob is matched on the search path alone, and a model's view would read a
file of the notebook's that has the same name as the project's.
"""

from __future__ import annotations

import contextlib
import glob
import os
import re
from pathlib import Path
from typing import Any

from dbtmagic.errors import UsageError

_QUOTED = re.compile(r"""(['"])(.*?)\1""")
_WRITES_FILE = re.compile(r"\b(?:copy|export|attach)\b", re.I)
_RELATIVE_PATH = re.compile(r"(?![/~\\])[^:\n]{0,500}(?:\.[A-Za-z*]\w*|/[^:\n]{0,200})")
_IS_GLOB = re.compile(r"[*?\[]")
_CREATES_VIEW = re.compile(
    r"\bcreate\s+(?:\w+\s+){0,3}view\s+(?:if\s+not\s+exists\s+)?(?:\S*\.)?\"?(\w+)", re.I
)
_VIEWS = "select lower(view_name), sql from duckdb_views() where not internal and not temporary"


class RelativePaths:
    def __init__(self, root: Path) -> None:
        self._root = str(root)
        self._views: list[tuple[str, str]] | None = None
        """Each view that reads one of the project's files, with its path."""
        self._views_of_cells: set[str] = set()
        self._is_searching = True

    def start(self, cursor: Any) -> None:
        """Set up a new connection."""
        self._search(cursor, self._root)
        self.forget_views()

    def forget_views(self) -> None:
        self._views = None

    def resolving(self, cursor: Any, sql: str) -> contextlib.AbstractContextManager[None]:
        """Spans one statement of the notebook's."""
        if not self._is_searching:
            self._search(cursor, self._root)
        if os.getcwd() == self._root:
            return contextlib.nullcontext()
        if self._views is None:
            found = (
                (name, path) for name, text in cursor.execute(_VIEWS).fetchall() for path in _paths(text)
            )
            self._views = [(name, path) for name, path in found if os.path.isfile(Path(self._root, path))]
        own = list(filter(_is_here, _paths(sql)))
        if own and (created := _CREATES_VIEW.search(sql)):
            self._views_of_cells.add(created[1].lower())
        misled = [
            view for view in self._views if os.path.isfile(view[1]) and view[0] not in self._views_of_cells
        ]
        if misled and not (own or _WRITES_FILE.search(sql) or _mentions(sql, self._views_of_cells)):
            return contextlib.chdir(self._root)
        for name, path in misled:
            if _mentions(sql, {name}):
                raise UsageError(
                    f"The view {name} reads the project's {path}, but beside this statement's own paths it "
                    "would read the file of that name in the notebook's folder.",
                    "Give the statement's own paths in full, or rename one of the files.",
                )
        if any(map(_IS_GLOB.search, own)):
            self._search(cursor, "")
        return contextlib.nullcontext()

    def _search(self, cursor: Any, folder: str) -> None:
        """Change the search path, unless the user has set one."""
        if cursor.execute("select current_setting('file_search_path')").fetchone()[0] in ("", self._root):
            cursor.execute("set file_search_path = '{}'".format(folder.replace("'", "''")))
        self._is_searching = bool(folder)


def _paths(sql: str) -> list[str]:
    return [text for _, text in _QUOTED.findall(sql) if _RELATIVE_PATH.fullmatch(text)]


def _is_here(path: str) -> bool:
    return os.path.exists(path) or bool(next(glob.iglob(path, recursive=True), None))


def _mentions(sql: str, names: set[str]) -> bool:
    return bool(names) and not names.isdisjoint(re.findall(r"\w+", sql.lower()))

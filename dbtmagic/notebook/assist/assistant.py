"""Joins completion and help to IPython. Nothing here may import dbt or pandas before it is needed."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from IPython.core.completer import CompletionContext, SimpleCompletion, SimpleMatcherResult, context_matcher

from dbtmagic.errors import DbtMagicError, InternalError
from dbtmagic.notebook.assist import magic_line
from dbtmagic.notebook.assist.cursor import OnMagicLine, locate
from dbtmagic.notebook.state import Notebook

if TYPE_CHECKING:
    from dbtmagic.explore.catalog import Catalog

T = TypeVar("T")
_WAIT_SECONDS = 2.0
"""How long a key press waits for the project to open."""
_REST_OF_WORD = re.compile(r"[\w-]*")


class Assistant:
    """Answers Tab and Shift-Tab in dbt cells and lines."""

    def __init__(self, notebook: Notebook) -> None:
        self._notebook = notebook
        self._inspect_python: Callable[..., object] | None = getattr(notebook.kernel, "do_inspect", None)

    def install(self) -> None:
        self._notebook.shell.Completer.custom_matchers.append(self.match)
        if self._inspect_python:
            # IPython's own hooks for help get a name alone, without the text around it.
            vars(self._notebook.kernel)["do_inspect"] = self._inspect

    def remove(self) -> None:
        self._notebook.shell.Completer.custom_matchers.remove(self.match)
        if self._inspect_python:
            vars(self._notebook.kernel)["do_inspect"] = self._inspect_python

    def _if_open(self, answer: Callable[[Catalog], T]) -> T | None:
        """A project that is broken or still opening gives no answer. Running a cell says why."""
        if self._notebook.warmed_up.wait(_WAIT_SECONDS):
            try:
                with self._notebook.catalog() as catalog:
                    return answer(catalog)
            except InternalError as error:  # A key press has nowhere to show it.
                self._notebook.reporter.warn_later(str(error))
            except DbtMagicError:
                pass
        return None

    @context_matcher(priority=200, identifier="dbtmagic")  # type: ignore[untyped-decorator]
    def match(self, context: CompletionContext) -> SimpleMatcherResult:
        text = context.full_text
        offset = (
            sum(len(line) + 1 for line in text.split("\n")[: context.cursor_line]) + context.cursor_position
        )
        cursor = locate(text, offset)
        if cursor is None or (isinstance(cursor, OnMagicLine) and magic_line.wants_path(cursor)):
            return {"completions": []}

        def from_project(catalog: Catalog) -> list[tuple[str, str]]:
            from dbtmagic.notebook.assist.completion import complete

            return complete(catalog, text, offset, cursor)

        found = None
        if isinstance(cursor, OnMagicLine):
            found = magic_line.python_names(cursor, self._notebook.variables)
            found = magic_line.verbs_and_options(cursor) if found is None else found
        found = self._if_open(from_project) if found is None else found
        # With nothing to offer, the word completes to itself. Otherwise IPython would offer Python's names.
        completions = [SimpleCompletion(word, type=kind) for word, kind in found or [(cursor.prefix, "text")]]
        return {
            "completions": completions,
            "matched_fragment": cursor.prefix,
            "suppress": True,
            "ordered": True,
        }

    def help(self, text: str, offset: int) -> str | None:
        """Help on what is at `offset`: empty if there is none, and None if that is for IPython to say."""
        rest = _REST_OF_WORD.match(text, offset)
        end = rest.end() if rest else offset
        cursor = locate(text, end)
        if isinstance(cursor, OnMagicLine) and (usage := magic_line.usage(cursor)):
            return usage
        if cursor is None:
            return None

        def from_project(catalog: Catalog) -> str:
            from dbtmagic.notebook.assist.help import explain

            return self._notebook.scrub(explain(catalog, text, offset))

        return self._if_open(from_project) or ""

    def _inspect(self, code: str, cursor_pos: int, *args: object, **kwargs: object) -> object:
        text = self.help(code, cursor_pos)
        if text is None and self._inspect_python:
            return self._inspect_python(code, cursor_pos, *args, **kwargs)
        return {
            "status": "ok",
            "found": bool(text),
            "data": {"text/plain": text} if text else {},
            "metadata": {},
        }

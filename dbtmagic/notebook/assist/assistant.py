"""Joins completion and help to IPython. Nothing here may import dbt or pandas before it is needed."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar

from IPython.core.completer import CompletionContext, SimpleCompletion, context_matcher

from dbtmagic.errors import DbtMagicError
from dbtmagic.notebook.assist import magic_line
from dbtmagic.notebook.assist.cursor import OnMagicLine, locate

if TYPE_CHECKING:
    from dbtmagic.notebook.assist.knowledge import Knowledge
    from dbtmagic.notebook.magics.notebook import Notebook

T = TypeVar("T")
_PATIENCE_SECONDS = 2.0
"""How long a key press waits for the project to open."""
_REST_OF_WORD = re.compile(r"[\w-]*")


class Assistant:
    def __init__(self, notebook: Notebook) -> None:
        self._notebook = notebook
        self._known: Knowledge | None = None
        self._kernel = getattr(notebook.shell, "kernel", None)

    def install(self) -> None:
        self._notebook.shell.Completer.custom_matchers.append(self.match)
        if self._kernel:
            # IPython's own hooks for help get a name alone, without the text around it.
            self._inspect_python = self._kernel.do_inspect
            self._kernel.do_inspect = self._inspect

    def remove(self) -> None:
        self._notebook.shell.Completer.custom_matchers.remove(self.match)
        if self._kernel:
            self._kernel.do_inspect = self._inspect_python

    @contextmanager
    def consulting(self, *, may_connect: bool = True) -> Iterator[Knowledge]:
        """Holds the project, up to date, and gives what is known of it."""
        with self._notebook.session.workspace.working(None) as project:
            from dbtmagic.notebook.assist.knowledge import Knowledge

            known = self._known
            if known is None or known.project is not project or known.version != project.version:
                known = self._known = Knowledge(self._notebook, project)
            known.may_connect = may_connect
            yield known

    def _if_open(self, answer: Callable[[Knowledge], T]) -> T | None:
        """A project that is broken or still opening gives no answer. Running a cell says why."""
        if self._notebook.output.warmed_up.wait(_PATIENCE_SECONDS):
            with suppress(DbtMagicError), self.consulting() as known:
                return answer(known)
        return None

    @context_matcher(priority=200, identifier="dbtmagic")  # type: ignore[untyped-decorator]
    def match(self, context: CompletionContext) -> dict[str, Any]:
        text = context.full_text
        offset = (
            sum(len(line) + 1 for line in text.split("\n")[: context.cursor_line]) + context.cursor_position
        )
        spot = locate(text, offset)
        if spot is None or (isinstance(spot, OnMagicLine) and magic_line.wants_path(spot)):
            return {"completions": []}

        def from_project(known: Knowledge) -> list[tuple[str, str]]:
            from dbtmagic.notebook.assist.completion import complete

            return complete(known, text, offset, spot)

        found = None
        if isinstance(spot, OnMagicLine):
            found = magic_line.python_names(spot, self._notebook.variables)
            found = magic_line.verbs_and_options(spot) if found is None else found
        found = self._if_open(from_project) if found is None else found
        # With nothing to offer, the word completes to itself. Otherwise IPython would offer Python's names.
        completions = [SimpleCompletion(word, type=kind) for word, kind in found or [(spot.prefix, "text")]]
        return {
            "completions": completions,
            "matched_fragment": spot.prefix,
            "suppress": True,
            "ordered": True,
        }

    def help(self, text: str, offset: int) -> str | None:
        """Help on what is at `offset`: empty if there is none, and None if that is for IPython to say."""
        rest = _REST_OF_WORD.match(text, offset)
        end = rest.end() if rest else offset
        spot = locate(text, end)
        if isinstance(spot, OnMagicLine) and (usage := magic_line.usage(spot)):
            return usage
        if spot is None:
            return None

        def from_project(known: Knowledge) -> str:
            from dbtmagic.notebook.assist.help import explain

            return known.session.scrub(explain(known, text, offset))

        return self._if_open(from_project) or ""

    def _inspect(self, code: str, cursor_pos: int, *args: Any, **kwargs: Any) -> Any:
        text = self.help(code, cursor_pos)
        if text is None:
            return self._inspect_python(code, cursor_pos, *args, **kwargs)
        return {
            "status": "ok",
            "found": bool(text),
            "data": {"text/plain": text} if text else {},
            "metadata": {},
        }

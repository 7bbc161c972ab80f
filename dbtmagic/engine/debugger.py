"""`{{ debug() }}`: a prompt where Jinja expressions are evaluated in that place."""

from __future__ import annotations

import inspect
import threading
import traceback
from concurrent.futures import CancelledError
from dataclasses import replace
from types import FrameType

import jinja2
from jinja2.runtime import Context

from dbtmagic.engine import places
from dbtmagic.engine.failures import explain
from dbtmagic.engine.runtime import active
from dbtmagic.engine.state import ProjectState
from dbtmagic.engine.template_values import Describer, innermost_template_frame, locals_at, own_variables
from dbtmagic.errors import CELL, CompilationError, InternalError

PROMPT = "jinja> "
_HELP = "Type a Jinja expression, or: v (variables), w (where), c (continue), q (quit the cell)."
_ONE_PROMPT = threading.RLock()  # A build renders on several threads.


def stop(project: ProjectState, context: Context) -> None:
    frame = innermost_template_frame()
    if frame is None:
        return
    with _ONE_PROMPT, project.console.waiting():
        _Prompt(project, frame, context).run()


class _Prompt:
    def __init__(self, project: ProjectState, frame: FrameType, context: Context) -> None:
        self._project, self._frame, self._environment = project, frame, context.environment
        runtime = active()
        self._ask = runtime.prompts.ask if runtime else input
        self._say = project.console.note
        self._describe = Describer(project.scrubber)
        self._names = {**context.get_all(), **locals_at(frame)}
        stack = list(traceback.walk_stack(inspect.currentframe()))
        shift = 0 if project.registry.cell is None else 1  # The editor numbers the line of the magic as 1.
        self._places = [
            replace(place, line=place.line + shift) if place.label == CELL and place.line else place
            for place in places.along(project, stack[::-1])
        ]

    def run(self) -> None:
        self._say(f"Stopped at {self._places[-1] if self._places else 'debug()'}\n{_HELP}")
        while True:
            try:
                line = self._ask(PROMPT).strip()
            except CancelledError:
                line = "quit"
            except (EOFError, OSError, NotImplementedError):
                self._project.console.warn("Nothing can be typed here, so debug() goes on.")
                return
            if line in ("", "c", "continue"):
                return
            if line in ("q", "quit", "exit"):
                raise CompilationError("Quit at debug().")
            self._say(self._answer(line))

    def _answer(self, line: str) -> str:
        if line in ("v", "variables"):
            found = own_variables(self._frame).items()
            return "\n".join(f"{name} = {self._describe(value)}" for name, value in found) or "No variables."
        if line in ("w", "where"):
            return "\n".join(map(str, self._places))
        if line in ("h", "help", "?"):
            return f"{_HELP}\nFor a variable with one of those names, write it in brackets: (c)"
        expression = line[2:-2] if line.startswith("{{") and line.endswith("}}") else line
        try:
            value = self._environment.compile_expression(expression, undefined_to_none=False)(self._names)
            if isinstance(value, jinja2.Undefined):
                value._fail_with_undefined_error()
        except Exception as error:  # An expression can raise anything, and the prompt goes on.
            explained = explain(error, self._project)
            return str(explained) if isinstance(explained, InternalError) else explained.message
        return self._describe(value)

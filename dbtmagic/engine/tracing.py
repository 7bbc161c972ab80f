"""Records the macro calls of one cell, and the statements that each sent."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import cast

from dbt.adapters.factory import get_adapter_package_names
from dbt.clients.jinja import MacroGenerator
from dbt.contracts.graph.nodes import Macro
from jinja2 import Template
from jinja2.runtime import Macro as JinjaMacro

from dbtmagic.engine import failures, patches, places
from dbtmagic.engine.places import template_of
from dbtmagic.engine.state import ProjectState
from dbtmagic.engine.template_values import Describer, innermost_template_frame, own_variables
from dbtmagic.errors import CELL, Place
from dbtmagic.results.outcomes import Statement

_FRAMES_PER_CALL = 2


@dataclass(eq=False)
class Call:
    """One call of a macro. Its values are kept as text, as they were at the time."""

    name: str
    package: str
    is_built_in: bool
    """Whether the macro is dbt's or the adapter's."""
    place: Place
    """Where the macro is defined."""
    called_at: Place | None
    arguments: dict[str, str]
    dispatched: str | None = None
    """The name that `adapter.dispatch` was asked for, if it chose this macro."""
    returned: str | None = None
    failed: bool = False
    seconds: float = 0.0
    steps: list[Call | Statement] = field(default_factory=list)


class Recorder:
    """Collects `steps`: the calls and statements of the cell itself, each call with its own."""

    def __init__(self, project: ProjectState) -> None:
        self.steps: list[Call | Statement] = []
        self._project = project
        self._describe = Describer(project.scrubber)
        self._builtin_packages = set(get_adapter_package_names(project.adapter_type))
        self._open = [self.steps]
        self._sent: list[Statement] = []
        self._attached = 0
        self._thread = threading.get_ident()
        self._chosen: dict[int, str] = {}
        self._macros: dict[Template, tuple[Macro, list[str]]] = {}
        """By template: the macro, and the names of its parameters."""
        self._places: dict[tuple[Template, int], Place | None] = {}

    @contextmanager
    def recording(self) -> Iterator[None]:
        with (
            self._project.connection.gate.recording() as self._sent,
            patches.watching(self._run, self._dispatch),
        ):
            # Watching adds frames to each call, which must not end a recursion that would have finished.
            limit = sys.getrecursionlimit()
            sys.setrecursionlimit(limit + _FRAMES_PER_CALL * self._project.settings.max_macro_depth)
            try:
                yield
            finally:
                sys.setrecursionlimit(limit)
                self._attach_statements()

    def variables_at(self, error: BaseException) -> list[tuple[Place, dict[str, str]]]:
        """The variables of the cell and of each macro that `error` passed through, outermost first."""
        found = []
        for frame, line in failures.frames_of(error):
            if (template := template_of(frame)) is None:
                continue
            place = self._place(template, template.get_corresponding_lineno(line))
            if place and not (template in self._macros and self._is_builtin(self._macros[template][0])):
                found.append((place, {name: self._describe(v) for name, v in own_variables(frame).items()}))
        return found

    def _run(
        self, original: Callable[..., object], generator: MacroGenerator, /, *args: object, **kwargs: object
    ) -> object:
        # A cell that defines a macro is parsed first, and those calls are not the cell's.
        if threading.get_ident() != self._thread or not (generator.context or {}).get("execute"):
            return original(generator, *args, **kwargs)
        call = self._begin(generator, args, kwargs)
        self._attach_statements()
        self._open[-1].append(call)
        self._open.append(call.steps)
        started = time.perf_counter()
        try:
            value = original(generator, *args, **kwargs)
        except BaseException:
            call.failed = True
            raise
        finally:
            call.seconds = time.perf_counter() - started
            self._attach_statements()
            self._open.pop()
        call.returned = self._describe(value.strip() if isinstance(value, str) else value)
        return value

    def _dispatch(
        self,
        original: Callable[..., object],
        wrapper: object,
        macro_name: str,
        *args: object,
        **kwargs: object,
    ) -> object:
        chosen = original(wrapper, macro_name, *args, **kwargs)
        self._chosen[id(chosen)] = macro_name
        return chosen

    def _begin(self, generator: MacroGenerator, args: tuple[object, ...], kwargs: dict[str, object]) -> Call:
        macro, template = cast(Macro, generator.macro), generator.get_template()
        if template not in self._macros:
            self._macros[template] = macro, list(cast(JinjaMacro, generator.get_macro()).arguments)
        parameters = self._macros[template][1]
        names = [*parameters, *(f"varargs[{index}]" for index in range(len(args) - len(parameters)))]
        given = dict(zip(names, args, strict=False)) | kwargs
        arguments = {name: self._describe(value) for name, value in given.items() if name != "caller"}
        frame = innermost_template_frame()
        caller = frame and template_of(frame)
        called_at = (
            self._place(caller, caller.get_corresponding_lineno(frame.f_lineno)) if frame and caller else None
        )
        place = self._place(template, 1)
        assert place, "a macro has a place"
        dispatched = self._chosen.pop(id(generator), None)
        return Call(
            macro.name, macro.package_name, self._is_builtin(macro), place, called_at, arguments, dispatched
        )

    def _is_builtin(self, macro: Macro) -> bool:
        return macro.package_name in self._builtin_packages

    def _place(self, template: Template, line: int) -> Place | None:
        if (template, line) not in self._places:
            place = None
            if (source := places.cell_source(template)) is not None:
                place = Place.within(CELL, source, line)
            elif template in self._macros:
                place = places.in_macro(self._project, self._macros[template][0], line)
            self._places[template, line] = place and replace(place, text=self._project.scrubber(place.text))
        return self._places[template, line]

    def _attach_statements(self) -> None:
        """Put the statements sent since the last step under the macro that is running."""
        self._open[-1] += self._sent[self._attached :]
        self._attached = len(self._sent)

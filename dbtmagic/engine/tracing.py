"""Records the macro calls of one cell, and the statements that each sent."""

from __future__ import annotations

import reprlib
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sized
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from types import FrameType
from typing import TYPE_CHECKING, Any

import jinja2
from dbt.adapters.base import BaseRelation
from dbt.adapters.factory import get_adapter_package_names
from jinja2.debug import get_template_locals
from jinja2.runtime import LoopContext

from dbtmagic.engine import failures, patches, places
from dbtmagic.engine.places import template_of
from dbtmagic.errors import CELL, Place
from dbtmagic.results.outcomes import Statement
from dbtmagic.wording import count, cut

if TYPE_CHECKING:
    from dbtmagic.engine.project import Project

LONGEST_VALUE = 2000
_FRAMES_A_CALL = 2


@dataclass(eq=False)
class Call:
    """One call of a macro. Its values are kept as text, as they were at the time."""

    name: str
    package: str
    is_dbts: bool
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


class Describer(reprlib.Repr):
    """Values as short text. Secrets go first, since one that is escaped or cut would not be found."""

    def __init__(self, scrub: Callable[[str], str]) -> None:
        super().__init__()
        self._scrub = scrub
        self.maxlevel = 3
        self.maxlist = self.maxtuple = self.maxset = self.maxdict = 20
        self.maxstring = self.maxlong = LONGEST_VALUE

    def __call__(self, value: Any) -> str:
        return cut(self.repr(value), LONGEST_VALUE)

    def repr1(self, value: Any, level: int) -> str:
        if isinstance(value, jinja2.Undefined):
            return "undefined"
        if isinstance(value, str):
            return repr(cut(self._scrub(value), LONGEST_VALUE))
        if isinstance(value, BaseRelation):
            return self._scrub(str(value))
        if isinstance(value, LoopContext):  # Its own text would run the loop's iterator to its end.
            return f"<loop at {value.index}>"
        if isinstance(value, Sized) and hasattr(value, "columns"):
            names = list(getattr(value, "column_names", value.columns))
            return f"<table of {count(len(value), 'row')}: {self.repr1(names, 1)}>"
        return super().repr1(value, level)

    def repr_dict(self, value: dict[Any, Any], level: int) -> str:
        # In its own order, which `reprlib` would sort.
        items = [
            f"{self.repr1(key, level - 1)}: {self.repr1(item, level - 1)}"
            for (key, item), _ in zip(value.items(), range(self.maxdict * (level > 0)), strict=False)
        ]
        return "{" + ", ".join(items + ["..."] * (len(items) < len(value))) + "}"

    def repr_instance(self, value: Any, level: int) -> str:
        try:
            return cut(self._scrub(repr(value)), LONGEST_VALUE)
        except Exception:  # A user's own `__repr__` must not fail the cell.
            return f"<{type(value).__name__}>"


def innermost_template_frame() -> FrameType | None:
    frame: FrameType | None = sys._getframe()
    while frame and not template_of(frame):
        frame = frame.f_back
    return frame


def locals_at(frame: FrameType) -> dict[str, Any]:
    """The Jinja variables of a template's frame. They include each name that it has looked up."""
    return get_template_locals({name: value for name, value in frame.f_locals.items() if name != "context"})


def own_variables(frame: FrameType) -> dict[str, Any]:
    """Arguments, loop variables and what was `set`, without macros and the rest of dbt's context."""
    context = frame.f_locals.get("context")
    dbts = context.get("context", {}) if context else {}
    dbts = dbts if isinstance(dbts, Mapping) else {}
    return {
        name: value
        for name, value in locals_at(frame).items()
        if not callable(value) and name != "py" and not (name in dbts and dbts[name] is value)
    }


class Recorder:
    def __init__(self, project: Project) -> None:
        self.steps: list[Call | Statement] = []
        self._project = project
        self._describe = Describer(project.scrubber)
        self._dbts_packages = set(get_adapter_package_names(project.adapter_type))
        self._open = [self.steps]
        self._sent: list[Statement] = []
        self._filed = 0
        self._thread = threading.get_ident()
        self._chosen: dict[int, str] = {}
        self._macros: dict[Any, tuple[Any, list[str]]] = {}
        """By template: the macro, and the names of its parameters."""
        self._places: dict[tuple[Any, int], Place | None] = {}

    @contextmanager
    def recording(self) -> Iterator[None]:
        with (
            self._project.connection.gate.recording() as self._sent,
            patches.watching(self._run, self._dispatch),
        ):
            # Watching adds frames to each call, which must not end a recursion that would have finished.
            limit = sys.getrecursionlimit()
            sys.setrecursionlimit(limit + _FRAMES_A_CALL * self._project.settings.max_macro_depth)
            try:
                yield
            finally:
                sys.setrecursionlimit(limit)
                self._file_statements()

    def variables_at(self, error: BaseException) -> list[tuple[Place, dict[str, str]]]:
        """The variables of the cell and of each macro that `error` passed through, outermost first."""
        found = []
        for frame, line in failures.frames_of(error):
            template = template_of(frame)
            place = template and self._place(template, template.get_corresponding_lineno(line))
            if place and not (template in self._macros and self._is_dbts(self._macros[template][0])):
                found.append((place, {name: self._describe(v) for name, v in own_variables(frame).items()}))
        return found

    def _run(self, original: Any, generator: Any, /, *args: Any, **kwargs: Any) -> Any:
        # A cell that defines a macro is parsed first, and those calls are not the cell's.
        if threading.get_ident() != self._thread or not generator.context.get("execute"):
            return original(generator, *args, **kwargs)
        call = self._begin(generator, args, kwargs)
        self._file_statements()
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
            self._file_statements()
            self._open.pop()
        call.returned = self._describe(value.strip() if isinstance(value, str) else value)
        return value

    def _dispatch(self, original: Any, wrapper: Any, macro_name: str, *args: Any, **kwargs: Any) -> Any:
        chosen = original(wrapper, macro_name, *args, **kwargs)
        self._chosen[id(chosen)] = macro_name
        return chosen

    def _begin(self, generator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        macro, template = generator.macro, generator.get_template()
        if template not in self._macros:
            self._macros[template] = macro, list(generator.get_macro().arguments)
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
            macro.name, macro.package_name, self._is_dbts(macro), place, called_at, arguments, dispatched
        )

    def _is_dbts(self, macro: Any) -> bool:
        return macro.package_name in self._dbts_packages

    def _place(self, template: Any, line: int) -> Place | None:
        if (template, line) not in self._places:
            place = None
            if (source := getattr(template, "cell_source", None)) is not None:
                place = Place.within(CELL, source, line)
            elif template in self._macros:
                place = places.in_macro(self._project, self._macros[template][0], line)
            self._places[template, line] = place and replace(place, text=self._project.scrubber(place.text))
        return self._places[template, line]

    def _file_statements(self) -> None:
        """Put the statements sent since the last step under the macro that is running."""
        self._open[-1] += self._sent[self._filed :]
        self._filed = len(self._sent)

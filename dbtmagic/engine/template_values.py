"""The variables of a running template, and values as short text, for a trace and for `debug()`."""

from __future__ import annotations

import inspect
import itertools
import reprlib
from collections.abc import Callable, Mapping, Sized
from types import FrameType

import jinja2
from dbt.adapters.base.relation import BaseRelation
from jinja2.debug import get_template_locals
from jinja2.runtime import LoopContext

from dbtmagic.engine.places import template_of
from dbtmagic.wording import count, cut

LONGEST_VALUE = 2000


class Describer(reprlib.Repr):
    """Values as short text. Secrets go first, since one that is escaped or cut would not be found."""

    def __init__(self, scrub: Callable[[str], str]) -> None:
        super().__init__()
        self._scrub = scrub
        self.maxlevel = 3
        self.maxlist = self.maxtuple = self.maxset = self.maxdict = 20
        self.maxstring = self.maxlong = LONGEST_VALUE

    def __call__(self, value: object) -> str:
        return cut(self.repr(value), LONGEST_VALUE)

    def repr1(self, value: object, level: int) -> str:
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

    def repr_dict(self, value: dict[object, object], level: int) -> str:
        # In its own order, which `reprlib` would sort.
        shown = itertools.islice(value.items(), self.maxdict if level > 0 else 0)
        items = [f"{self.repr1(key, level - 1)}: {self.repr1(item, level - 1)}" for key, item in shown]
        if len(items) < len(value):
            items.append("...")
        return "{" + ", ".join(items) + "}"

    def repr_instance(self, value: object, level: int) -> str:
        try:
            return cut(self._scrub(repr(value)), LONGEST_VALUE)
        except Exception:  # A user's own `__repr__` must not fail the cell.
            return f"<{type(value).__name__}>"


def innermost_template_frame() -> FrameType | None:
    frame = inspect.currentframe()
    while frame and not template_of(frame):
        frame = frame.f_back
    return frame


def locals_at(frame: FrameType) -> dict[str, object]:
    """The Jinja variables of a template's frame. They include each name that it has looked up."""
    return get_template_locals({name: value for name, value in frame.f_locals.items() if name != "context"})


def own_variables(frame: FrameType) -> dict[str, object]:
    """Arguments, loop variables and what was `set`, without macros and the rest of dbt's context."""
    context = frame.f_locals.get("context")
    dbts = context.get("context", {}) if context else {}
    dbts = dbts if isinstance(dbts, Mapping) else {}
    return {
        name: value
        for name, value in locals_at(frame).items()
        if not callable(value) and name != "py" and not (name in dbts and dbts[name] is value)
    }

"""Tells a fault in dbtmagic from a Python error that the user's code or input caused.

Python's own errors look the same whoever is at fault, so the frames of the traceback decide.
"""

from __future__ import annotations

import inspect
import linecache
import platform
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import NoReturn

from dbtmagic.base.versions import installed_version
from dbtmagic.errors import DbtMagicError, InternalError

Frames = list[tuple[FrameType, int]]
"""Frames, outermost first, each with the line that it was at."""

# These come from the machine, or from the size or encoding of the input.
_NEVER_OURS = (OSError, MemoryError, RecursionError, UnicodeError, ModuleNotFoundError, Warning)
# An error inside these is about the project or its SQL. One inside pandas, say, is about how we called it.
_RUN_THE_USERS_CODE = frozenset(
    {"dbt", "dbt_common", "jinja2", "duckdb", "psycopg2", "snowflake", "google", "pyspark", "py4j"}
)
# These do to the values of a template what the template asks, so their errors are the template's.
_VALUE_MODULES = (
    "dbtmagic.core.macro_calls",
    "dbtmagic.engine.templating.",
    "dbtmagic.engine.text_limits",
    "dbtmagic.results.agate_view",
    "dbtmagic.results.arrow_array",
    "dbtmagic.results.result",
)
# These convert a template's values, which may be of the wrong type or size. A failed lookup is ours.
_CONVERTING_MODULES = ("dbtmagic.results.decimals", "dbtmagic.results.tables", "dbtmagic.warehouses.literals")
_MACRO_CALLS = "dbtmagic.core.macro_calls"
_GATE = "dbtmagic.warehouses.gate"
# Jinja can give anything for these, through `adapter.execute`, `load_result` and their like.
_ARGUMENT_TYPES: dict[str, tuple[type, ...]] = {
    "sql": (str,),
    "name": (str,),
    "limit": (int, type(None)),
    "bindings": (list, tuple, dict, type(None)),
}
_MOST_FRAMES = 40


@contextmanager
def reporting_faults(scrub: Callable[[str], str]) -> Iterator[None]:
    """Spans our own code, and turns a fault of ours into an `InternalError`. Other errors pass unchanged."""
    try:
        yield
    except Exception as error:
        if (fault := own_fault(error)) is None:
            raise
        fault.scrub(scrub)
        raise_alone(fault)


def raise_alone(error: DbtMagicError) -> NoReturn:
    """Raise `error` without its earlier frames or any other exception, since those could hold a secret."""
    try:
        raise error.with_traceback(None) from None
    finally:
        error.__context__ = None


def own_fault(error: BaseException) -> InternalError | None:
    """The error to show if `error` is, or wraps, a fault of ours. It is not yet scrubbed."""
    frames: dict[FrameType, int] = {}
    for link in causes_of(error):
        if isinstance(link, DbtMagicError):
            return link if isinstance(link, InternalError) else None
        steps = list(traceback.walk_tb(link.__traceback__))
        frames.update(steps)
        # One that we caught, to raise another in its place, was expected.
        was_expected = link is not error and steps and _is_ours(steps[0][0])
        if not was_expected and _is_fault(link, list(frames)):
            return internal_error(link, list(frames.items()))
    return None


def internal_error(error: BaseException, frames: Frames | None = None) -> InternalError:
    """`error` as a fault of ours, without its frames and their variables."""
    frames = frames or list(traceback.walk_tb(error.__traceback__))
    summary = f"{type(error).__name__}: {error}".removesuffix(": ")
    versions = [f"{name} {installed_version(name)}" for name in ("dbtmagic", "dbt-core")]
    lines = [f"Traceback ({', '.join(versions)}, Python {platform.python_version()}):"]
    for frame, line in frames[-_MOST_FRAMES:]:
        lines.append(f"  {_module(frame) or 'Jinja'}, line {line}, in {frame.f_code.co_name}")
        if _is_ours(frame):  # Other source may be the user's, with a password in it.
            lines.append(f"    {linecache.getline(frame.f_code.co_filename, line).strip()}")
    return InternalError(summary, "\n".join(lines))


def causes_of(error: BaseException | None) -> Iterator[BaseException]:
    """An error and those that it was raised over, as Python's own traceback shows them."""
    seen: set[int] = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def _is_fault(error: BaseException, frames: list[FrameType]) -> bool:
    if type(error).__module__ != "builtins" or not isinstance(error, Exception):
        return False
    if isinstance(error, _NEVER_OURS):
        return False
    ours = _last_run_of_ours(frames)
    if not ours:
        return False
    is_sending = any(_module(frame) == _GATE and frame.f_code.co_name == "_deliver" for frame in ours)
    if is_sending and isinstance(error, ValueError | ArithmeticError):
        return False  # A driver written in C refuses a value so, and has no frame.
    if not any(_is_users(frame) or _module(frame) == _MACRO_CALLS for frame in frames):
        return True
    if _module(ours[-1]).startswith(_VALUE_MODULES) and not is_sending:
        return False
    if _module(ours[-1]) in _CONVERTING_MODULES and not is_sending:
        return not isinstance(error, TypeError | ValueError | ArithmeticError)
    only_passes_on = ours[-1] is frames[-1] and ours[-1].f_code.co_flags & inspect.CO_VARARGS
    return not (only_passes_on or any(map(_has_bad_argument, ours)))


def _last_run_of_ours(frames: list[FrameType]) -> list[FrameType]:
    """Our frames since the last one of the user's, dbt's, Jinja's or a driver's."""
    ours: list[FrameType] = []
    for frame in frames:
        if _is_ours(frame):
            ours.append(frame)
        elif _is_users(frame) or _module(frame).partition(".")[0] in _RUN_THE_USERS_CODE:
            ours.clear()
    return ours


def _has_bad_argument(frame: FrameType) -> bool:
    code, values = frame.f_code, frame.f_locals
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return any(not isinstance(values.get(n), _ARGUMENT_TYPES[n]) for n in names if n in _ARGUMENT_TYPES)


def _is_users(frame: FrameType) -> bool:
    """Whether it is a template's or a Python model's, to which dbt appends the class `dbtObj`."""
    return "__jinja_template__" in frame.f_globals or "dbtObj" in frame.f_globals


def _is_ours(frame: FrameType) -> bool:
    return _module(frame).partition(".")[0] == "dbtmagic"


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))

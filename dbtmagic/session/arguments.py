"""What every documented method of `Session` does around its work."""

from __future__ import annotations

import inspect
import numbers
import types
import typing
from collections.abc import Callable, Iterable
from functools import cache, wraps
from typing import Concatenate, Literal, ParamSpec, TypeVar

from dbtmagic.base.faults import reporting_faults
from dbtmagic.errors import UsageError
from dbtmagic.session.state import SessionState

P = ParamSpec("P")
R = TypeVar("R")
S = TypeVar("S", bound=SessionState)


def public(method: Callable[Concatenate[S, P], R]) -> Callable[Concatenate[S, P], R]:
    """Check the arguments against the annotations. Any other Python error in our code is then our fault."""
    signature = inspect.signature(method)

    @cache
    def wanted(name: str) -> object:
        return eval(signature.parameters[name].annotation, method.__globals__)

    @wraps(method)
    def checked(session: S, /, *args: P.args, **kwargs: P.kwargs) -> R:
        try:
            _, *given = signature.bind(session, *args, **kwargs).arguments.items()
        except TypeError as error:
            raise TypeError(f"{method.__name__}(): {error}") from None
        for name, value in given:
            parameter = signature.parameters[name]
            if parameter.kind is parameter.VAR_KEYWORD:
                continue
            for each in value if parameter.kind is parameter.VAR_POSITIONAL else [value]:
                if not _fits(each, wanted(name)):
                    raise UsageError(
                        f"The `{name}` of {method.__name__}() cannot be this {type(each).__name__}.",
                        f"It takes: {parameter.annotation}",
                    )
        with reporting_faults(session.scrub):
            return method(session, *args, **kwargs)

    return checked


def _fits(value: object, wanted: object) -> bool:
    origin, parts = typing.get_origin(wanted), typing.get_args(wanted)
    if origin in (typing.Union, types.UnionType):
        return any(_fits(value, part) for part in parts)
    if origin is Literal:
        return any(value is part for part in parts)
    if isinstance(origin, type) and issubclass(origin, Iterable):
        items = value if isinstance(value, list | tuple) else ()  # Reading any other could use it up.
        return isinstance(value, Iterable) and all(_fits(item, parts[0]) for item in items)
    kind = numbers.Integral if wanted is int else origin or wanted
    return wanted in (bool, typing.Any) or not isinstance(kind, type) or isinstance(value, kind)

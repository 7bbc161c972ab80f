"""Secrets in the rows that are shown. They are masked first, as cutting or escaping would hide them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_SCRUB: ContextVar[Callable[[str], str]] = ContextVar("scrub", default=str)


@contextmanager
def masking(scrub: Callable[[str], str]) -> Iterator[None]:
    """Views that are made inside this pass their texts through `scrub`."""
    token = _SCRUB.set(scrub)
    try:
        yield
    finally:
        _SCRUB.reset(token)


def masked(text: str) -> str:
    return _SCRUB.get()(text)

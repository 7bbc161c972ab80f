"""Secrets in the rows that are shown. They are masked first, as cutting or escaping would hide them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class _Masking:
    scrub: Callable[[str], str]
    has_masked: bool = False


_CURRENT: ContextVar[_Masking | None] = ContextVar("masking", default=None)


@contextmanager
def masking(scrub: Callable[[str], str]) -> Iterator[None]:
    """Views that are made inside this pass their texts through `scrub`."""
    token = _CURRENT.set(_Masking(scrub))
    try:
        yield
    finally:
        _CURRENT.reset(token)


def masked(text: str) -> str:
    if (current := _CURRENT.get()) is None:
        return text
    scrubbed = current.scrub(text)
    current.has_masked |= scrubbed != text
    return scrubbed


def masking_notes() -> list[str]:
    """Says so if anything has been masked, since a weak password can equal ordinary data."""
    current = _CURRENT.get()
    return ["secrets masked"] if current and current.has_masked else []

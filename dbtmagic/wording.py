"""Small pieces of the sentences that users read."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(names: list[str], most: int = 12) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def shorten(text: str, length: int) -> str:
    """Like `cut`, for longer text: it says how much is left out."""
    if len(text) <= length:
        return text
    return f"{text[:length]}… ({len(text) - length:,} more characters)"


def gist(text: str, length: int) -> str:
    """The start of `text`, on one line."""
    return cut(" ".join(text[: length * 20].split()), length)


def did_you_mean(name: object, candidates: Iterable[object]) -> str:
    """A hint with the names nearest to `name`, or an empty string."""
    by_lowercase = {str(candidate).lower(): str(candidate) for candidate in candidates}
    near = difflib.get_close_matches(str(name).lower(), by_lowercase, n=3, cutoff=0.6)
    return f"Did you mean {' or '.join(repr(by_lowercase[match]) for match in near)}?" if near else ""

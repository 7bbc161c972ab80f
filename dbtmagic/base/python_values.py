"""A Python value as the words that `py.NAME` stands for on a line."""

from __future__ import annotations

import datetime as dt
from collections.abc import Mapping, Set, ValuesView
from decimal import Decimal
from pathlib import PurePath
from typing import Any

_ARRAY_LIBRARIES = ("numpy", "pandas", "polars")


def as_words(value: object) -> list[str]:
    """A list gives several words, and a mapping one of YAML. Raises `TypeError` for what has no such form."""
    plain = _plain(value)
    return [_word(item) for item in (plain if isinstance(plain, list) else [plain])]


def _word(value: object) -> str:
    if value is None:
        raise TypeError("None")
    if not isinstance(value, dict | list | bool):
        return str(value)
    import yaml

    return (
        yaml.safe_dump(value, default_flow_style=True, sort_keys=False, width=2**31).split("\n...")[0].strip()
    )


def _plain(value: Any) -> Any:
    """In the types that YAML writes. No code of the user's runs, since the live preview reads lines too."""
    if value is None or type(value) in (str, bool, int, float, dt.date, dt.datetime):
        return value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, Decimal):
        number = int(value) if value.is_finite() and value == value.to_integral_value() else float(value)
        return number if Decimal(repr(number)) == value else str(value)
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value), key=str)
    if isinstance(value, list | tuple | range | Set | ValuesView):
        return list(map(_plain, value))
    if type(value).__module__.partition(".")[0] in _ARRAY_LIBRARIES:
        if isinstance(value, dt.datetime) and value == value:  # NaT is unequal to itself.
            return dt.datetime.combine(value.date(), value.timetz())
        if getattr(getattr(value, "dtype", None), "str", "").endswith("M8[ns]") and hasattr(value, "flags"):
            value = value.astype("M8[us]")  # NumPy would give nanoseconds as integers.
        for method in ("tolist", "to_list"):
            if hasattr(type(value), method):
                return _plain(getattr(value, method)())
    raise TypeError(f"a value of type {type(value).__name__}")

"""Keeps passwords out of messages and displayed SQL. Values in results are never touched."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping

MASK = "*****"
_SECRET_KEY = re.compile(
    r"pass(word|phrase)?$|pwd|secret$|token$|private_key$|(access|api|account)_key$", re.I
)


class Scrubber:
    def __init__(self) -> None:
        self._secrets: list[str] = []
        self.learn({})

    def learn(self, credentials: Mapping[str, object]) -> None:
        """Add the secrets of a profile's target, and of the environment as it is now."""
        from_environment = (value for key, value in os.environ.items() if key.startswith("DBT_ENV_SECRET"))
        found = {*self._secrets, *from_environment, *_secret_values(credentials)}
        self._secrets = sorted(filter(str.strip, found), key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return text


def _secret_values(value: object, key: str = "") -> Iterator[str]:
    if isinstance(value, Mapping):
        for inner_key, inner in value.items():
            yield from _secret_values(inner, str(inner_key))
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _secret_values(inner, key)
    elif isinstance(value, str | int) and not isinstance(value, bool) and _SECRET_KEY.search(key):
        yield str(value)

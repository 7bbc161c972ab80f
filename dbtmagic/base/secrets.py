"""Keeps passwords out of what is shown and cached. Values returned to Python are never touched."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

MASK = "*****"
_SECRET_NAME = (
    r"pass(?:word|wd|phrase)?|pwd|secret|token|authorization|connection_string|\bsig|credentials?"
    r"|(?:private|access|api|account|encryption|secret)[_.-]?key"
)
_SECRET_KEY = re.compile(rf"(?:{_SECRET_NAME})$|\.account\.key\.", re.I)
# A password within a URL or a connection string.
_EMBEDDED = re.compile(
    rf"""://[^/:@\s]*:([^/\s]+)@|(?:{_SECRET_NAME})\s*=\s*(?:'([^']+)'|\{{([^}}]+)\}}|([^\s;&']+))""", re.I
)
# In a profile that may not be valid YAML: a secret's key, the rest of its line, and the lines under it.
_IN_PROFILE = re.compile(
    rf"""^([ \t]*)(?:[^\n]*[-{{,][ \t]*)?["']?[\w.]*(?:{_SECRET_NAME})["']?[ \t]*[:=]"""
    r"""(.*(?:\n\1[ \t]+\S.*)*)""",
    re.I | re.M,
)
_ENV_VAR = re.compile(r"""env_var\(\s*\\?['"]+(\w+)""")
# A shorter secret is masked only as a whole word, or a password such as "dbt" would garble every message.
_SHORTEST_INSIDE_WORDS = 6
# Warehouses quote a part of the failing line, and the cut may go through a secret.
_CUT = re.compile(r"\.\.\.|…")
_SHORTEST_PART = 4


class Scrubber:
    """Masks the secrets that it has been told of, in any text."""

    def __init__(self) -> None:
        self._secrets: list[str] = []
        self.learn({})

    def learn(self, credentials: Mapping[str, object]) -> None:
        """Add the secrets of a profile's target, and of the environment as it is now."""
        from_environment = [value for key, value in os.environ.items() if key.startswith("DBT_ENV_SECRET")]
        found = [*from_environment, *_secret_values(from_environment), *_secret_values(credentials)]
        spelled = {spelling for secret in found for spelling in _spellings(secret)}
        self._secrets = sorted(filter(str.strip, {*self._secrets, *spelled}), key=len, reverse=True)

    def learn_unrendered(self, settings: object, render: Callable[[str], object]) -> None:
        """Add the secrets of targets as they are written. One that is not in use may fail to render."""

        def rendered(text: str) -> object:
            try:
                return render(text)
            except Exception:
                return [os.environ.get(name, "") for name in _ENV_VAR.findall(text)]

        self.learn({"targets": _with_texts(settings, rendered)})

    def learn_profiles(self, folder: str | Path) -> None:
        """Add what looks like a secret in any target. dbt quotes from a profile that it cannot read."""
        with contextlib.suppress(OSError):
            text = Path(folder, "profiles.yml").read_text(errors="replace")
            values = [value for _, value in _IN_PROFILE.findall(text)]
            found = [os.environ.get(name, "") for value in values for name in _ENV_VAR.findall(value)]
            lines = (line for value in values if not _ENV_VAR.search(value) for line in value.splitlines())
            found += [part.strip(" \t'\"[]{}*&!|>") for line in lines for part in (line, line.split(" #")[0])]
            self.learn({"password": found, "text": text})

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            if len(secret) >= _SHORTEST_INSIDE_WORDS:
                text = text.replace(secret, MASK)
            elif secret in text:
                text = re.sub(rf"(?<![\w%]){re.escape(secret)}(?!\w)", MASK, text)
        if self._secrets and ("..." in text or "…" in text):
            for cut in reversed(list(_CUT.finditer(text))[:20]):
                text = self._without_parts(text[: cut.start()], cut[0], text[cut.end() :])
        return text

    def within(self, value: Any) -> Any:
        """A copy of nested lists and dicts, with each text value masked."""
        return _with_texts(value, self) if self._secrets else value

    def found_in(self, content: bytes) -> list[str]:
        """The secrets in binary content, but for those so short that they would be there by chance."""
        long = (secret for secret in self._secrets if len(secret) >= _SHORTEST_INSIDE_WORDS)
        return [secret for secret in long if secret.encode(errors="surrogatepass") in content]

    def _without_parts(self, before: str, cut: str, after: str) -> str:
        for secret in self._secrets:
            for length in range(len(secret) - 1, _SHORTEST_PART - 1, -1):
                if before.endswith(secret[:length]):
                    before = before[:-length] + MASK
                if after.startswith(secret[-length:]):
                    after = MASK + after[length:]
        return before + cut + after


def _with_texts(value: object, change: Callable[[str], object]) -> object:
    if isinstance(value, Mapping):
        return {key: _with_texts(inner, change) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_with_texts(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value


def _spellings(secret: str) -> set[str]:
    """A secret as SQL, a URL, JSON and Python write it, and the lines of a key, which dbt may indent."""
    escaped = secret.replace("'", "''"), quote(secret, safe=""), json.dumps(secret)[1:-1], repr(secret)[1:-1]
    return {secret, *escaped, *(line for line in secret.splitlines() if len(line) > 16)}


def _secret_values(value: object, key: str = "") -> Iterator[str]:
    if isinstance(value, Mapping):
        for inner_key, inner in value.items():
            yield from _secret_values(inner, str(inner_key))
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _secret_values(inner, key)
    elif isinstance(value, str | int) and not isinstance(value, bool):
        if _SECRET_KEY.search(key):
            yield str(value)
        for embedded in map("".join, _EMBEDDED.findall(str(value))):
            yield from (embedded, unquote(embedded))

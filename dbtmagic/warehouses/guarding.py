"""Which targets are guarded, and whether the user has agreed to write to one."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache

from dbtmagic.errors import UsageError
from dbtmagic.settings import Settings

# Words end at punctuation, at digits, and where the case changes, as in `euProd` and `EUProd`.
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


@dataclass(frozen=True)
class Target:
    """One target of one profile."""

    profiles_dir: str
    profile: str
    name: str


@dataclass(frozen=True)
class WriteBan:
    """Why writes are refused, and what the user can do about it."""

    reason: str
    remedy: str

    def error(self, what: str, *, is_sure: bool = True) -> UsageError:
        return UsageError(f"{self.reason}, and {what} {'would' if is_sure else 'might'} write.", self.remedy)


class WriteConsent:
    """Holds for one profile's one target, until the session moves to another."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._allowed: Target | None = None

    def moved_to(self, target: Target, *, allow_writes: bool) -> None:
        self._allowed = target if allow_writes or target == self._allowed else None

    def ban_on(self, target: Target) -> WriteBan | None:
        if target == self._allowed or not is_guarded(target.name, self._settings.guarded_targets):
            return None
        return WriteBan(
            f"The target is {target.name!r}",
            f"If you mean to: %dbt use --target {shlex.quote(target.name)} --allow-writes",
        )


def is_guarded(name: str, patterns: list[str]) -> bool:
    return _sounds_like_production(name) or any(fnmatchcase(name.lower(), each.lower()) for each in patterns)


@cache  # It is asked for every statement.
def _sounds_like_production(name: str) -> bool:
    words = [word.lower() for spelling in (name, name.lower()) for word in _WORD.findall(spelling)]
    return any(word.startswith("prod") or word in ("prd", "live") for word in words)

"""`session.macros`: any macro as a Python function."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any

from dbtmagic.engine.isolation import copy_containers
from dbtmagic.errors import UsageError
from dbtmagic.wording import did_you_mean


class UnknownMacroError(UsageError, AttributeError):
    """No macro or package has that name."""


class Macros:
    """A macro, or a package of them. Each use looks the name up afresh, so it follows edits."""

    def __init__(
        self, in_cell: Callable[[], AbstractContextManager[Mapping[str, object]]], *path: str
    ) -> None:
        self._in_cell = in_cell
        self._path = path

    def __getattr__(self, name: str) -> Macros:
        if name.startswith(("__", "_ipython_", "_repr_")):
            raise AttributeError(name)
        inner = Macros(self._in_cell, *self._path, name)
        with self._in_cell() as context:
            inner._find(context)
        return inner

    def __call__(self, *args: object, **kwargs: object) -> Any:
        with self._in_cell() as context:
            # The value may be dbt's own, such as a part of `graph`, and Python is free to change it.
            return copy_containers(self._find(context)(*args, **kwargs), {})

    def __dir__(self) -> list[str]:
        with self._in_cell() as context:
            found = self._find(context)
            return list(found) if isinstance(found, Mapping) else []

    def __repr__(self) -> str:
        return f"<macros{''.join(f'.{name}' for name in self._path)}>"

    def _find(self, found: Any) -> Any:
        for name in self._path:
            if isinstance(found, Mapping) and name in found:
                found = found[name]
            elif not isinstance(found, Mapping) and hasattr(found, name):
                found = getattr(found, name)
            else:
                known = found if isinstance(found, Mapping) else ()
                raise UnknownMacroError(
                    f"There is no macro named {'.'.join(self._path)!r}.", did_you_mean(name, known)
                )
        return found

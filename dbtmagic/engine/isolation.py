"""Keeps what Jinja changes in dbt's data from outlasting the cell, command or parse that changed it.

The dbt command ends with its process, and a session does not. Copying dbt's data for each cell would be slow,
so the work is done only when Jinja reaches for a method that changes a list, dict or set.
"""

from __future__ import annotations

import gc
import threading
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

Value = TypeVar("Value")

_CONTAINERS = (dict, list, set)
_HOLDERS = (*_CONTAINERS, tuple, ChainMap)
_SCALARS = frozenset({str, int, float, bool, type(None)})
_DBT_MODULES = ("dbt.", "dbt_common.", "dbt_semantic_interfaces.")
_CHANGING_METHODS = frozenset(
    {"append", "extend", "insert", "remove", "pop", "clear", "sort", "reverse", "update", "setdefault"}
    | {"popitem", "add", "discard", "difference_update", "intersection_update", "symmetric_difference_update"}
)


class Containers:
    """The lists, dicts and sets inside some values. They are looked for only when first asked about."""

    def __init__(self, *values: object, inside_objects: bool) -> None:
        """`inside_objects` also looks at the attributes of dbt's objects."""
        self._inside_objects = inside_objects
        self._pending = list(values)
        self._found: dict[int, object] = {}

    def add(self, value: object) -> None:
        self._pending.append(value)

    def __contains__(self, container: object) -> bool:
        return id(container) in self._search()

    def __iter__(self) -> Iterator[object]:
        return (value for value in self._search().values() if isinstance(value, _CONTAINERS))

    def _search(self) -> dict[int, object]:
        if self._pending:
            found: dict[int, object] = {}
            level = self._pending
            while level:
                holders = {id(v): v for v in level if type(v) not in _SCALARS and self._looks_inside(v)}
                new = {key: v for key, v in holders.items() if key not in found and key not in self._found}
                found |= new
                level = gc.get_referents(*new.values())
            self._found |= found
            self._pending = []
        return self._found

    def _looks_inside(self, value: object) -> bool:
        if isinstance(value, _HOLDERS):
            return True
        return self._inside_objects and _is_dbt_object(value) and not isinstance(value, type)


class Invocation:
    """One cell, command or parse. Jinja sees its own changes until the end, as in one run of dbt."""

    def __init__(self, settings: Containers | None, *context: Containers) -> None:
        """Changes to `settings` are undone. A query cell's `context` is only watched, and made anew."""
        self.context_changed = False
        self.undoes_everything = False
        """Whether changes to any container are undone, whoever owns it."""
        self._settings = settings or Containers(inside_objects=True)
        self._context = context
        self._reached = Containers(inside_objects=True)
        self._originals: dict[int, tuple[Any, Any]] = {}
        self._copies: dict[int, tuple[object, object]] = {}
        self._lock = threading.Lock()

    def own_copy(self, value: Value) -> Value:
        """This invocation's copy of a var. Undoing would not do: nodes and `set` variables keep vars."""
        if type(value) in _SCALARS:
            return value
        with self._lock:
            return copy_containers(value, self._copies)

    def note_attribute(self, owner: object, name: str, value: object) -> None:
        """Jinja has read `owner.name`."""
        if name in _CHANGING_METHODS:
            self.before_change(owner)
        elif type(value) not in _SCALARS and _is_dbt_object(owner) and not callable(value):
            with self._lock:
                self._reached.add(value)

    def before_change(self, target: object) -> None:
        with self._lock:
            if target is dict:  # `dict.update(target, …)` names what it changes only later.
                self.context_changed = True
                for container in (*self._settings, *self._reached):
                    self._remember(container)
            elif isinstance(target, _HOLDERS):
                is_in_context = any(target in part for part in self._context)
                self.context_changed |= is_in_context
                belongs_to_dbt = _is_dbt_object(target) or target in self._settings or target in self._reached
                if belongs_to_dbt or self.undoes_everything:
                    self._remember(target)

    def _remember(self, container: object) -> None:
        if isinstance(container, ChainMap):  # From 1.12 on, a package's namespace writes to the manifest.
            self.context_changed = True
            self._remember(container.maps[0])
        elif id(container) not in self._originals and isinstance(container, _CONTAINERS):
            contents = dict(container) if isinstance(container, dict) else list(container)
            self._originals[id(container)] = container, contents

    def undo(self) -> None:
        for container, contents in self._originals.values():
            if isinstance(container, list):
                container[:] = contents
            elif isinstance(container, set) or not _has_same_items(container, contents):
                container.clear()
                container.update(contents)


_current: Invocation | None = None


def current() -> Invocation:
    """The innermost invocation, in any thread."""
    assert _current, "a session at work is always in an invocation"
    return _current


@contextmanager
def isolated(invocation: Invocation) -> Iterator[Invocation]:
    global _current
    outer, _current = _current, invocation
    try:
        yield invocation
    finally:
        _current = outer
        invocation.undo()


def copy_containers(value: Value, copies: dict[int, tuple[object, object]]) -> Value:
    """A deep copy of lists, dicts and sets that shares all else. `copies` holds those made so far."""
    if type(value) is tuple:
        return cast(Value, tuple([copy_containers(item, copies) for item in value]))
    if not isinstance(value, _CONTAINERS):
        return value
    if id(value) not in copies:
        copy = value.copy()
        copies[id(value)] = value, copy
        if not isinstance(copy, set):
            for key, item in copy.items() if isinstance(copy, dict) else enumerate(copy):
                if type(item) not in _SCALARS:
                    copy[key] = copy_containers(item, copies)
    return cast(Value, copies[id(value)][1])


def _has_same_items(one: dict[object, object], other: dict[object, object]) -> bool:
    return list(one) == list(other) and all(one[key] is other[key] for key in one)


def _is_dbt_object(value: object) -> bool:
    kind = value if isinstance(value, type) else type(value)
    return kind.__module__.startswith(_DBT_MODULES)

"""The names that a query cell sees: its earlier `set`s, Python's variables and dbt's context."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import jinja2
from jinja2.defaults import DEFAULT_NAMESPACE
from jinja2.utils import missing

from dbtmagic.errors import CompilationError
from dbtmagic.wording import did_you_mean

PYTHON = "py"


@dataclass(frozen=True)
class Clash:
    """A name with two meanings. Jinja looks names up early, so the error waits until it is read."""

    name: str
    dbt_value: object = missing

    def resolve(self, is_called_or_dotted: bool) -> object:
        name = self.name
        if self.dbt_value is missing:
            raise CompilationError(
                f"{name!r} is both a Python variable and a variable that an earlier cell set.",
                f"Write py.{name} for the Python one, or drop the other with: %dbt forget {name}",
            )
        if is_called_or_dotted:
            return self.dbt_value
        raise CompilationError(
            f"{name!r} is both a Python variable and one of dbt's names.",
            f"Write py.{name} for the Python one, or context.{name} for dbt's.",
        )


class PythonVariables:
    """`py` in a cell. It has no attributes of its own, so that `py.items` is the user's `items`."""

    def __init__(self, variables: Mapping[str, object]) -> None:
        self._dbtmagic_variables = variables

    def __getitem__(self, name: str) -> object:
        return self._dbtmagic_variables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._dbtmagic_variables)


class Scope(Mapping[str, object]):
    """Every name of a cell. One that has two meanings gives a `Clash`."""

    def __init__(
        self, sets: Mapping[str, object], python: Mapping[str, object], dbt: Mapping[str, object]
    ) -> None:
        self._sets = sets
        self._python = python
        self._dbt = dbt

    def clashes(self, name: str) -> bool:
        return name in self._python and (name in self._sets or name in self._dbt or name in DEFAULT_NAMESPACE)

    def __getitem__(self, name: str) -> object:
        if name in self._sets:
            return Clash(name) if name in self._python else self._sets[name]
        if name == PYTHON:
            return PythonVariables(self._python)
        value = self._dbt.get(name, DEFAULT_NAMESPACE.get(name, missing))
        if name in self._python:
            return self._python[name] if value is missing else Clash(name, value)
        if value is missing:
            raise KeyError(name)
        return value

    def __iter__(self) -> Iterator[str]:
        return iter({*self._sets, *self._python, *self._dbt, *DEFAULT_NAMESPACE, PYTHON})

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Unprintable(jinja2.Undefined):
    """Undefined as in dbt for `if`, `default` and `is defined`, but an error to print."""

    __slots__ = ()
    scope: Scope

    def __str__(self) -> str:
        self._fail_with_undefined_error()

    @property
    def _undefined_message(self) -> str:
        name, owner = self._undefined_name, self._undefined_obj
        if self._undefined_hint:
            return self._undefined_hint
        if owner is missing:
            return f"{name!r} is undefined. {did_you_mean(name, self.scope)}".strip()
        if isinstance(owner, PythonVariables):
            return f"There is no Python variable {name!r}. {did_you_mean(name, owner)}".strip()
        if owner is None:
            return f"none has no {name!r}. An unknown name in load_result gives none."
        keys = owner.keys() if callable(getattr(owner, "keys", None)) else ()
        known = [*keys, *(attribute for attribute in dir(owner) if not attribute.startswith("_"))]
        return f"This {type(owner).__name__} has no {name!r}. {did_you_mean(name, known)}".strip()

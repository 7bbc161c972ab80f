"""What a typed name stands for: a node of the project, a result, or a variable that holds a table."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from dbtmagic.core.definitions.naming import refuse_ambiguous
from dbtmagic.engine import graph
from dbtmagic.engine.node_types import ModelNode, RelationNode
from dbtmagic.engine.project import Project
from dbtmagic.errors import UsageError
from dbtmagic.results.result import Result
from dbtmagic.results.tables import is_table, same_contents, to_arrow
from dbtmagic.wording import did_you_mean

_NODE_KINDS = ("model", "seed", "snapshot", "source")
_KINDS = (*_NODE_KINDS, "result", "variable", "py", "table")


@dataclass(frozen=True)
class InMemory:
    """A result, a DataFrame or another table that is not in the warehouse."""

    table: object


class Names:
    """Resolves `name` and `kind:name`. A name with two meanings is refused."""

    def __init__(self, project: Project, sets: Mapping[str, object], python: Mapping[str, object]) -> None:
        self._project = project
        self._python = python
        self._by_kind: dict[str, Mapping[str, object]] = {
            "result": project.registry,
            "variable": sets,
            "py": python,
        }

    def model(self, name: str) -> ModelNode:
        """The model of that name, where nothing but a model will do."""
        found = graph.named(self._project, name.removeprefix("model:"))
        if models := [node for node in found if isinstance(node, ModelNode)]:
            refuse_ambiguous(name, set(map(_exact_name, models)))
            return models[0]
        if found:
            raise UsageError(f"{name!r} is a {found[0].resource_type}, and this needs a model's SQL.")
        raise no_such_model(
            name, (node for node in graph.relational(self._project) if isinstance(node, ModelNode))
        )

    def in_memory(self) -> list[str]:
        """The names of the results, and of the variables that hold tables."""
        return [name for values in self._by_kind.values() for name in values if is_table(values[name])]

    def table(self, given: str) -> RelationNode | InMemory | str:
        """For `table:NAME`, which is the warehouse's own name for a table, this gives NAME."""
        kind, _, name = re.sub(r"^py\.", "py:", given).partition(":")
        if kind not in _KINDS or not name:
            kind, name = "", given
        if kind == "table":
            return name
        meanings: dict[str, RelationNode | InMemory] = {
            **self._in_memory(kind, name),
            **self._nodes(kind, name),
        }
        refuse_ambiguous(given, set(meanings))
        if meanings:
            return next(iter(meanings.values()))
        if name in self._python and kind in ("", "py"):
            to_arrow(self._python[name])  # Raises, saying what kind of value it is.
        known = [*map(graph.label, graph.relational(self._project)), *self.in_memory()]
        raise UsageError(
            f"There is no {kind or 'model, source, result or DataFrame'} named {name!r}.",
            did_you_mean(name, set(known) - {name})
            or f"For a table that dbt does not know, write table:{name}.",
        )

    def _in_memory(self, wanted: str, name: str) -> dict[str, InMemory]:
        found: dict[str, InMemory] = {}
        for kind, values in self._by_kind.items():
            value = values.get(name) if wanted in ("", kind) else None
            if is_table(value) and not any(_same(value, other.table) for other in found.values()):
                found[f"py.{name}" if kind == "py" else f"{kind}:{name}"] = InMemory(value)
        return found

    def _nodes(self, wanted: str, name: str) -> dict[str, RelationNode]:
        found = [node for node in graph.named(self._project, name) if wanted in ("", node.resource_type)]
        return {
            _exact_name(node) if len(found) > 1 else f"{node.resource_type}:{name}": node for node in found
        }


def no_such_model(name: str, candidates: Iterable[RelationNode]) -> UsageError:
    return UsageError(f"There is no model named {name!r}.", did_you_mean(name, map(graph.label, candidates)))


def _exact_name(node: RelationNode) -> str:
    return f"{node.resource_type}:{node.package_name}.{graph.label(node)}"


def _same(value: object, other: object) -> bool:
    """Whether a variable holds just what a result does, as after `-o NAME`."""
    return value is other or (isinstance(other, Result) and same_contents(value, other))

"""Copies of dbt's manifest, its nodes and its `graph`, to work on."""

from __future__ import annotations

import dataclasses
import pickle
import threading
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from dbt.contracts.files import SchemaSourceFile
from dbt.contracts.graph.manifest import Manifest

Node = TypeVar("Node")
_Args = ParamSpec("_Args")
_Value = TypeVar("_Value")
# The rest are lookups that dbt rebuilds, or state of one parse.
KEPT_FIELDS = [
    field.name
    for field in dataclasses.fields(Manifest)
    if not field.name.startswith("_") and field.name not in ("flat_graph", "source_patches")
]


def ready_to_parse(manifest: Manifest) -> Manifest:
    """The manifest as dbt would find it after writing it out and reading it back. It shares the nodes."""
    for file in manifest.files.values():
        if isinstance(file, SchemaSourceFile) and file.pp_dict is not None:
            file.pp_dict = file.pp_test_index = None
    return assemble({name: getattr(manifest, name) for name in KEPT_FIELDS})


def assemble(fields: Mapping[str, Any]) -> Manifest:
    """A manifest of these fields, with a lock for threads, not dbt's costlier one for processes."""
    return Manifest(**fields, _lock=threading.Lock())  # type: ignore[arg-type]


def working_copy(manifest: Manifest) -> Manifest:
    """A manifest whose nodes can be replaced, and whose `graph` is built when Jinja first reads it."""
    copy = object.__new__(Manifest)  # `copy.copy` would lose fields.
    copy.__dict__.update(manifest.__dict__)
    for name in ("nodes", "functions", "disabled", "env_vars", "unit_tests", "sources"):
        setattr(copy, name, dict(getattr(manifest, name)))
    copy.build_flat_graph = lambda: setattr(copy, "flat_graph", _LazyGraph(copy))  # type: ignore[method-assign]
    copy.build_flat_graph()
    return copy


def fresh(node: Node) -> Node:
    """A copy to compile. Compiling changes a node, and one compiled twice loses its ephemeral CTEs."""
    copy: Node = pickle.loads(pickle.dumps(node, pickle.HIGHEST_PROTOCOL))
    return copy


class _LazyGraph(dict[str, object]):
    """dbt's `graph`, which is slow to build and seldom read."""

    def __init__(self, manifest: Manifest) -> None:
        super().__init__(nodes=None)  # C code reads the size without asking, and skips an empty dict.
        self._manifest: Manifest | None = manifest
        self._lock = threading.Lock()
        self.on_fill: Callable[[list[object]], None] = lambda sections: None

    def _fill(self) -> None:
        with self._lock:
            if self._manifest is not None:
                holder = object.__new__(Manifest)
                holder.__dict__.update(self._manifest.__dict__)
                Manifest.build_flat_graph(holder)
                sections = fresh(holder.flat_graph)  # They share the values inside `meta` with the nodes.
                dict.update(self, sections)
                self.on_fill(list(sections.values()))
                self._manifest = None


def _filling(
    method: Callable[Concatenate[_LazyGraph, _Args], _Value],
) -> Callable[Concatenate[_LazyGraph, _Args], _Value]:
    @wraps(method)
    def fill_first(graph: _LazyGraph, /, *args: _Args.args, **kwargs: _Args.kwargs) -> _Value:
        graph._fill()
        return method(graph, *args, **kwargs)

    return fill_first


_READS = "__getitem__ __iter__ __len__ __contains__ __repr__ __eq__ get keys values items copy"
for _name in f"{_READS} update setdefault pop popitem clear".split():
    setattr(_LazyGraph, _name, _filling(getattr(dict, _name)))

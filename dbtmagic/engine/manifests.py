"""Copies of dbt's manifest: cheap ones to work on, and stored ones to start from."""

from __future__ import annotations

import dataclasses
import hashlib
import pickle
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from dbt.contracts.graph.manifest import Manifest

from dbtmagic.folders import cache_folder, write_atomically
from dbtmagic.versions import installed_version

Node = TypeVar("Node")
# The rest are lookups that dbt rebuilds, or state of one parse.
_KEPT_FIELDS = [
    field.name
    for field in dataclasses.fields(Manifest)
    if not field.name.startswith("_") and field.name not in ("flat_graph", "source_patches")
]


def ready_to_parse(manifest: Any) -> Any:
    """The manifest as dbt would find it after writing it out and reading it back. It shares the nodes."""
    for file in manifest.files.values():
        if getattr(file, "pp_dict", None) is not None:
            file.pp_dict = file.pp_test_index = None
    return _assemble({name: getattr(manifest, name) for name in _KEPT_FIELDS})


def _assemble(fields: dict[str, Any]) -> Any:
    return Manifest(**fields, _lock=threading.Lock())


def working_copy(manifest: Any) -> Any:
    """A manifest whose nodes can be replaced, and whose `graph` is built when Jinja first reads it."""
    copy = object.__new__(Manifest)  # `copy.copy` would lose fields.
    copy.__dict__.update(manifest.__dict__)
    for name in ("nodes", "functions", "disabled", "env_vars", "unit_tests", "sources"):
        setattr(copy, name, dict(getattr(manifest, name)))
    copy.build_flat_graph = lambda: setattr(copy, "flat_graph", _LazyGraph(copy))
    copy.build_flat_graph()
    return copy


def fresh(node: Node) -> Node:
    """A copy to compile. Compiling changes a node, and one compiled twice loses its ephemeral CTEs."""
    copy: Node = pickle.loads(pickle.dumps(node, pickle.HIGHEST_PROTOCOL))
    return copy


class _LazyGraph(dict[str, Any]):
    def __init__(self, manifest: Any) -> None:
        super().__init__(nodes=None)  # C code reads the size without asking, and skips an empty dict.
        self._manifest = manifest
        self._lock = threading.Lock()

    def _fill(self) -> None:
        with self._lock:
            if self._manifest is not None:
                holder = object.__new__(Manifest)
                holder.__dict__.update(self._manifest.__dict__)
                Manifest.build_flat_graph(holder)
                dict.update(self, holder.flat_graph)
                self._manifest = None


def _filling(method: Callable[..., Any]) -> Callable[..., Any]:
    def fill_first(graph: _LazyGraph, *args: Any) -> Any:
        graph._fill()
        return method(graph, *args)

    return fill_first


for _name in "__getitem__ __iter__ __len__ __contains__ __repr__ __eq__ get keys values items copy".split():
    setattr(_LazyGraph, _name, _filling(getattr(dict, _name)))


class Snapshots:
    """The last sound manifest, to go back to after a failed parse and to start the next kernel from."""

    def __init__(self, config: Any, is_scratch: bool) -> None:
        identity = ("scratch" if is_scratch else config.project_root, config.target_name, config.profile_name)
        self._path = cache_folder("manifests") / f"{_digest(identity).hex()[:32]}.pickle"
        # dbt checks the rest itself. It misses the target's name and threads, and other packages' versions.
        target = config.to_target_dict()
        roots = [Path(package.project_root) for package in config.load_dependencies().values()][1:]
        names = ("dbtmagic", "dbt-core", "dbt-common", "dbt-adapters", f"dbt-{config.credentials.type}")
        self.key = _digest((sys.version, *map(installed_version, names), _KEPT_FIELDS, target, sorted(roots)))
        self._pickled: bytes | None = None

    @property
    def has_one(self) -> bool:
        return self._pickled is not None

    def restore(self) -> Any:
        """A manifest of its own for the caller, or `None`. Any mismatch is a miss."""
        try:
            stored = self._pickled or self._path.read_bytes()
            manifest = (
                _assemble(pickle.loads(stored[len(self.key) :])) if stored.startswith(self.key) else None
            )
        except Exception:
            return None
        self._pickled = stored if manifest else None
        return manifest

    def keep(self, manifest: Any, *, on_disk: bool) -> None:
        fields = {name: getattr(manifest, name) for name in _KEPT_FIELDS}
        self._pickled = self.key + pickle.dumps(fields, pickle.HIGHEST_PROTOCOL)
        if on_disk:
            write_atomically(self._path, self._pickled, 0o600)


def _digest(value: object) -> bytes:
    return hashlib.sha256(repr(value).encode()).digest()

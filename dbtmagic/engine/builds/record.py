"""What is known of a warehouse's relations: a cache that all kernels share. It holds only digests."""

from __future__ import annotations

import hashlib
import json
import time
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from pathlib import Path

from dbt.contracts.graph.nodes import ManifestNode

from dbtmagic.base.folders import cache_folder, write_atomically
from dbtmagic.engine.files import Stamp, stamp_of

_SPARE_LINES = 1000
IN_PART = "in part"
"""The definition of a relation that was built with `--empty` or `--sample`."""


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:24]


def relation_key(database: str | None, schema: str | None, name: str) -> str:
    """Its parts are kept apart, since a name in SQL may leave some out."""
    return ".".join(map(_part_key, (name, schema, database)))


def key_of(node: ManifestNode) -> str:
    return relation_key(node.database, node.schema, node.alias)


def _part_key(part: str | None) -> str:
    return hashlib.sha256((part or "").lower().encode(errors="replace")).hexdigest()[:12]


@dataclass(frozen=True)
class Build:
    """dbt built the relation. With no `definition`, it is not known from what."""

    definition: str | None = None
    lineage: str | None = None
    """Covers the definitions of its ancestors too, as they were built then. A view has none of its own."""
    time: float = field(default_factory=time.time)
    columns: str | None = None
    """A digest of the names of its columns, by which it can be told from another table."""


class BuildRecord:
    """The last build of each relation, in a file to which every kernel appends."""

    def __init__(self, warehouse_id: str | None) -> None:
        """A warehouse with no id ends with the process, and so does its record."""
        self.version = 0
        """Grows with every change."""
        self._builds: dict[str, Build] = {}
        self._stamp: Stamp | None = None
        self._path: Path | None = None
        with suppress(OSError):
            self._path = cache_folder("builds") / f"{warehouse_id}.jsonl" if warehouse_id else None

    def get(self, key: str) -> Build | None:
        return self._builds.get(key)

    @property
    def is_empty(self) -> bool:
        return not self._builds

    def forget_named(self, parts: list[str]) -> None:
        """Drop each relation that a name in SQL could mean. In two parts, the first may be the database."""
        self.refresh()
        *qualifiers, name = map(_part_key, parts)
        keys = (key.split(".") for key in self._builds if key.startswith(f"{name}."))
        self.update({".".join(key): None for key in keys if set(qualifiers) <= set(key[1:])})

    def forget_before(self, moment: float) -> None:
        self.refresh()
        self.update({key: None for key, build in self._builds.items() if 0 < build.time < moment})

    def refresh(self) -> None:
        """Take in what other kernels have built."""
        if self._path is None or (stamp := stamp_of(str(self._path))) == self._stamp:
            return
        self._stamp, self.version = stamp, self.version + 1
        with suppress(OSError):
            lines = self._path.read_bytes().splitlines()
            for line in lines:
                with suppress(ValueError, TypeError):  # A kernel was killed while it wrote.
                    key, *fields = json.loads(line)
                    self._apply(key, Build(*fields) if fields else None)
            if len(lines) > 2 * len(self._builds) + _SPARE_LINES:
                write_atomically(self._path, _lines(dict(self._builds)), 0o600)

    def update(self, builds: dict[str, Build | None]) -> None:
        """`None` says that a relation is no longer dbt's."""
        if not builds:
            return
        self.refresh()
        self.version += 1
        for key, build in builds.items():
            self._apply(key, build)
        if self._path is None:
            return
        try:
            with self._path.open("ab") as file:
                file.write(b"\n" + _lines(builds))
            self._stamp = stamp_of(str(self._path))
        except OSError:
            # The file is now behind, so it must not be read again, by this kernel or the next.
            with suppress(OSError):
                self._path.unlink()
            self._path = None

    def _apply(self, key: str, build: Build | None) -> None:
        if build:
            self._builds[key] = build
        else:
            self._builds.pop(key, None)


def _lines(builds: dict[str, Build | None]) -> bytes:
    rows = ([key, *astuple(build)] if build else [key] for key, build in builds.items())
    return "\n".join(map(json.dumps, rows)).encode()

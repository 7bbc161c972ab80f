"""The project's files on disk: which there are, whether any changed, and what they hold."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from dbt.adapters.factory import get_adapter_package_names
from dbt.config.runtime import RuntimeConfig
from dbt.contracts.files import ParseFileType
from dbt.parser.read_files import generate_dbt_ignore_spec, get_file_types_for_project

from dbtmagic.base.location import CHECKPOINTS

Stamp = tuple[int, ...]
"""Differs whenever the file has changed."""
_Listing = Callable[[str], Iterable[str]]
"""Gives the files in a folder of a package, relative to that folder."""
_SECOND = 1_000_000_000
_IN_CHECKPOINTS = CHECKPOINTS + os.sep
_NOT_SINGULAR_TESTS = (f"generic{os.sep}", f"fixtures{os.sep}")


class Entry(NamedTuple):
    """A file as one of dbt's parsers sees it. `kind` also compares equal to its text, such as "model"."""

    package: str
    root: str
    kind: ParseFileType
    parser: str
    folder: str
    relative: str

    @property
    def path(self) -> str:
        """From the package's root, as in dbt's `original_file_path`."""
        return os.path.join(self.folder, self.relative)

    @property
    def file_id(self) -> str:
        return f"{self.package}://{self.path}"


def stamp_of(path: str) -> Stamp | None:
    try:
        return _stamp(os.stat(path))
    except OSError:
        return None


def _stamp(status: os.stat_result) -> Stamp:
    modified = status.st_mtime_ns
    # Where the file system counts whole seconds, a file this fresh can change again and keep its stamp.
    if not modified % _SECOND and abs(time.time_ns() - modified) < 3 * _SECOND:
        return (time.time_ns(),)
    return modified, status.st_ctime_ns, status.st_size, status.st_ino


class ProjectFiles:
    """The files of a project and of its packages, as the disk held them at the last `rescan`."""

    def __init__(self, config: RuntimeConfig) -> None:
        self.root = Path(config.project_root)
        self._name = config.project_name
        self.packages = config.load_dependencies()
        self._types = {name: get_file_types_for_project(package) for name, package in self.packages.items()}
        self._extensions = tuple(
            {end for kind in self._types[self._name].values() for end in kind["extensions"]}
        )
        internal = get_adapter_package_names(config.credentials.type)
        folders = {
            os.path.join(self.packages[name].project_root, folder): name in internal
            for name, types in self._types.items()
            for kind in types.values()
            for folder in kind["paths"]
        }
        self._watched = [folder for folder, is_internal in folders.items() if not is_internal]
        self._stamps = {folder: self._walk(folder, "", {}) for folder in folders}
        self._texts: dict[str, tuple[Stamp | None, str]] = {}
        self._entries: list[Entry] | None = None
        self._checkpoints: list[Entry] = []
        self.is_parsed = False

    def rescan(self) -> bool:
        """Look at the disk again, and say whether anything changed since the last finished parse."""
        for folder in self._watched:
            stamps = self._walk(folder, "", {})
            if stamps != (known := self._stamps[folder]):
                self.is_parsed = False
                if stamps.keys() != known.keys():
                    self._entries = None
                self._stamps[folder] = stamps  # Last, so that an interrupt cannot hide the change.
        return not self.is_parsed

    def _walk(self, folder: str, prefix: str, found: dict[str, Stamp]) -> dict[str, Stamp]:
        try:
            items = list(os.scandir(folder))
        except OSError:
            return found
        for item in items:
            name = item.name
            if item.is_dir(follow_symlinks=False):
                self._walk(item.path, prefix + name + os.sep, found)
            elif name.lower().endswith(self._extensions) and name[0] not in ".#~":
                try:
                    found[prefix + name] = _stamp(item.stat())
                except OSError:  # A dangling link, or a file that has just gone.
                    continue
        return found

    def entries(self) -> list[Entry]:
        """Every file that dbt would read, in all packages, but for Jupyter's checkpoints."""
        if self._entries is None:
            found = [entry for name in self.packages for entry in self._entries_of(name, self._on_disk(name))]
            self._checkpoints = [entry for entry in found if _IN_CHECKPOINTS in entry.relative]
            self._entries = [entry for entry in found if _IN_CHECKPOINTS not in entry.relative]
        return self._entries

    def checkpoints(self) -> list[Entry]:
        """Jupyter's copies of the files opened in it, which the dbt command reads as well."""
        self.entries()
        return self._checkpoints

    def entries_for(self, paths: list[str]) -> list[Entry]:
        """The entries that these files of the root project would be, if they were on disk."""

        def listing(folder: str) -> list[str]:
            inside = (Path(path) for path in paths if Path(path).is_relative_to(folder))
            return [str(path.relative_to(folder)) for path in inside]

        return list(self._entries_of(self._name, listing))

    def _on_disk(self, package: str) -> _Listing:
        root = self.packages[package].project_root
        return lambda folder: self._stamps[os.path.join(root, folder)]

    def _entries_of(self, package: str, listing: _Listing) -> Iterator[Entry]:
        root = self.packages[package].project_root
        ignored = generate_dbt_ignore_spec(root)
        for kind, about in self._types[package].items():
            extensions = tuple(about["extensions"])
            for folder in about["paths"]:
                for relative in listing(folder):
                    if not relative.lower().endswith(extensions):
                        continue
                    if kind == "singular_test" and relative.startswith(_NOT_SINGULAR_TESTS):
                        continue
                    entry = Entry(package, root, kind, about["parser"], folder, relative)
                    if not (ignored and ignored.match_file(entry.path)):
                        yield entry

    def stamp(self, entry: Entry) -> Stamp | None:
        return self._stamps[os.path.join(entry.root, entry.folder)].get(entry.relative)

    def text(self, entry: Entry) -> str:
        location, stamp = os.path.join(entry.root, entry.path), self.stamp(entry)
        known = self._texts.get(location)
        if known is None or known[0] != stamp:
            with open(location, encoding="utf-8", newline="") as file:
                known = self._texts[location] = stamp, file.read()
        return known[1]

    # The root project in plain terms, for definitions. A kind is "model", "schema" and so on.

    def folder(self, kind: str) -> str | None:
        """Where a new file of this kind goes."""
        types = self._types[self._name]
        folders = list(types[kind]["paths"])
        # By default docs are read from every folder, which dbt lists in no fixed order.
        beside_models = [folder for folder in types["model"]["paths"] if folder in folders]
        return next(iter(beside_models + folders if kind == "docs" else folders), None)

    def own(self, *kinds: str) -> list[Entry]:
        return [entry for entry in self.entries() if entry.kind in kinds and entry.package == self._name]

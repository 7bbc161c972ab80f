"""Tells when a project's config must be loaded again."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from dbtmagic.engine.files import stamp_of


class ConfigInputs:
    """The environment and some files, as they were when a config was loaded."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._environment = dict(_environment())
        self._stamps = {path: stamp_of(path) for path in paths}

    def add(self, paths: Iterable[str]) -> None:
        self._stamps = {path: stamp_of(path) for path in paths} | self._stamps

    def have_changed(self) -> bool:
        if self._environment != _environment():
            return True
        return any(stamp_of(path) != stamp for path, stamp in self._stamps.items())

    def yaml_files(self) -> list[Path]:
        return [Path(path) for path in self._stamps if path.endswith(".yml")]


def _environment() -> Mapping[str, object]:
    # The undecoded variables compare a hundred times faster. Not every Python may keep them there.
    return getattr(os.environ, "_data", os.environ)

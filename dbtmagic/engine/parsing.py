"""Keeps the manifest in step with the files. A broken file is set aside, so that the rest keeps working."""

from __future__ import annotations

import gc
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from dbt.contracts.files import ParseFileType
from dbt.contracts.graph.manifest import Manifest
from dbt.contracts.graph.nodes import BaseNode

from dbtmagic.base.faults import own_fault
from dbtmagic.base.garbage import collector_paused
from dbtmagic.base.secrets import Scrubber
from dbtmagic.engine.causes import raise_interrupt_behind
from dbtmagic.engine.configuration import Configuration
from dbtmagic.engine.files import Entry, ProjectFiles
from dbtmagic.engine.loader import Loader
from dbtmagic.engine.manifest_cache import ManifestCache
from dbtmagic.engine.manifests import ready_to_parse
from dbtmagic.engine.reader import MACRO_KINDS, MACRO_NAME, Overlay, Reader
from dbtmagic.errors import DbtMagicError, ProjectError

_YAML_NAME = re.compile(r"""\bname\s*:\s*["']?([\w.-]+)""")
_EMPTY_MODELS = {
    ".sql": "select 1",
    ".py": "def model(dbt, session):\n    return None",
}


@dataclass
class Problem:
    """A file that dbt cannot parse."""

    entry: Entry
    error: DbtMagicError
    names: frozenset[str]
    """What the file defines or describes. Without it, nothing of those names can be trusted."""

    def concerns(self, node: BaseNode) -> bool:
        is_named = node.name in self.names and node.package_name == self.entry.package
        return bool(node.file_id == self.entry.file_id or (is_named and getattr(node, "is_refable", False)))

    def as_error(self, *hints: str) -> ProjectError:
        message = f"{self.entry.path} cannot be parsed: {self.error.message}"
        return ProjectError(message, *self.error.hints, *hints, places=self.error.places)


class Parser:
    """Holds a project's manifest, and the `problems` of the files that were left out of it."""

    def __init__(
        self,
        configuration: Configuration,
        is_scratch: bool,
        scrubber: Scrubber,
        *,
        persist: bool,
        on_progress: Callable[[str], None],
    ) -> None:
        self._on_progress = on_progress
        self._persist = persist
        self._scrubber = scrubber
        self.manifest: Manifest | None = None
        self.problems: list[Problem] = []
        self.reader: Reader | None = None
        """The reader of the parse in progress."""
        self._is_scratch = is_scratch
        self._configuration = configuration
        self._cache = ManifestCache(configuration.config, is_scratch, scrubber)

    def reconfigure(self, configuration: Configuration) -> None:
        self._configuration = configuration
        cache = ManifestCache(configuration.config, self._is_scratch, self._scrubber)
        if cache.key != self._cache.key:
            self.manifest, self._cache = None, cache

    def parse(
        self,
        disk: ProjectFiles,
        overlay: Overlay,
        explain: Callable[[Exception, Entry], DbtMagicError],
        *,
        anew: bool = False,
    ) -> None:
        """Parse what changed, or with `anew` everything."""
        # A parse that fails or is interrupted damages the manifest that it started from.
        saved, self.manifest = ready_to_parse(self.manifest) if self.manifest else None, None
        is_first = saved is None
        outer_error = sys.exception()
        problems: dict[str, Problem] = {}
        stand_ins: dict[str, str | None] = {}
        with collector_paused():
            while True:
                loader, manifest = self._attempt(Reader(disk, overlay, stand_ins), saved, anew)
                if not is_first or manifest is None:
                    # Free the parsers' Jinja contexts. After the pause they would count as old, and stay.
                    gc.collect(1)
                if manifest is not None:
                    break
                saved = None
                if loader.needs_full_parse:
                    anew = True
                    continue
                cause = next(iter(problems.values()), None)
                for file_id, error in loader.failures.items():
                    raise_interrupt_behind(error, outer_error)
                    if file_id in problems:  # Even its stand-in failed.
                        if fault := own_fault(error):
                            raise fault from None
                        stand_ins[file_id] = None
                        continue
                    entry, text = loader.reader.entries[file_id], _text_or_nothing(loader.reader, file_id)
                    problem = problems[file_id] = Problem(entry, explain(error, entry), _names(entry, text))
                    if cause and cause.entry.path not in problem.error.message:
                        problem.error.hints.append(f"This may follow from: {cause.as_error()}")
                    stand_ins[file_id] = _stand_in(problem, text)
            # Pickling the manifest after each edit would cost more than the edit's parse.
            is_small_change = loader.skip_parsing or (loader.partially_parsing and not is_first)
            if not (is_small_change and self._cache.has_manifest):
                self._cache.keep(manifest, on_disk=self._persist and not overlay)
        self.manifest, self.problems = manifest, list(problems.values())
        disk.is_parsed = True

    def _attempt(self, reader: Reader, saved: Manifest | None, anew: bool) -> tuple[Loader, Manifest | None]:
        configuration = self._configuration
        saved = None if anew else saved or self._cache.restore()
        dbt_target = None if anew or self._is_scratch else configuration.own_target
        loader = Loader(configuration.config, reader, saved, dbt_target, self._on_progress)
        self.reader = reader
        try:
            return loader, loader.parse()
        finally:
            self.reader = None


def _text_or_nothing(reader: Reader, file_id: str) -> str:
    try:
        return reader.text(file_id)
    except (OSError, UnicodeDecodeError):
        return ""


def _names(entry: Entry, text: str) -> frozenset[str]:
    if entry.kind is ParseFileType.Schema:
        return frozenset(_YAML_NAME.findall(text))
    return frozenset(
        [Path(entry.path).stem] if entry.kind in (ParseFileType.Model, ParseFileType.Seed) else []
    )


def _stand_in(problem: Problem, text: str) -> str | None:
    """What takes a broken file's place, so that only what really uses it fails."""
    if problem.entry.kind is ParseFileType.Model:
        return _EMPTY_MODELS.get(Path(problem.entry.path).suffix)
    if problem.entry.kind in MACRO_KINDS:
        refusal = f"{{{{ exceptions.raise_compiler_error({_quoted(problem)}) }}}}{{{{ varargs ~ kwargs }}}}"
        names = dict.fromkeys(MACRO_NAME.findall(text))
        return "\n".join(f"{{% macro {name}() %}}{refusal}{{% endmacro %}}" for name in names)
    return None


def _quoted(problem: Problem) -> str:
    # Escaped whole, since the message may quote Jinja, and dbt finds blocks by their delimiters.
    return "'" + "".join(c if c.isalnum() else f"\\U{ord(c):08x}" for c in str(problem.as_error())) + "'"

"""Parses macro files with dbt's parsers. Those of dbt and the adapter are parsed once, for all projects.

Only what follows from a file's text is kept. Which macro a call reaches is worked out for each project.
"""

from __future__ import annotations

import hashlib
import pickle
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import ClassVar, NamedTuple, cast

from dbt.adapters.factory import get_adapter, get_adapter_package_names
from dbt.clients.jinja import MacroGenerator, MacroStack
from dbt.clients.jinja_static import statically_extract_macro_calls
from dbt.config.runtime import RuntimeConfig
from dbt.context.configured import generate_macro_context
from dbt.context.macro_resolver import MacroResolver, TestMacroNamespace
from dbt.context.providers import ParseDatabaseWrapper
from dbt.contracts.files import AnySourceFile, SourceFile
from dbt.contracts.graph.nodes import Macro
from dbt.flags import get_flags
from dbt.parser.generic_test import GenericTestParser
from dbt.parser.macros import MacroParser
from dbt.parser.search import FileBlock
from jinja2.nodes import Template

from dbtmagic.base.folders import cache_folder, write_atomically
from dbtmagic.base.versions import installed_version
from dbtmagic.engine.manifest_cache import digest

_syntax_trees: ContextVar[dict[str, Template] | None] = ContextVar("syntax_trees", default=None)


class Dispatch(NamedTuple):
    """A call of `adapter.dispatch`."""

    name: str
    namespace: str | None


class ParsedMacro(NamedTuple):
    """A macro without its `depends_on`, and the names that it calls, in order."""

    macro: Macro
    calls: list[str | Dispatch]


class MacroFiles:
    """Parses the macro files of one parse of a project."""

    def __init__(self, config: RuntimeConfig) -> None:
        self._config = config
        self._context = generate_macro_context(config)
        # dbt takes a call of one of these names for no macro.
        builtins = sorted(name for name, value in self._context.items() if value)
        versions = (sys.version, *map(installed_version, ("dbtmagic", "dbt-core", "dbt-common", "jinja2")))
        settings = (versions, builtins, getattr(get_flags(), "validate_macro_args", None))
        self._internal = get_adapter_package_names(config.credentials.type)
        self._cache_name = digest((settings, self._internal)).hex()[:32]

    def parse(
        self, parser: MacroParser | GenericTestParser, file: AnySourceFile, *, is_on_disk: bool
    ) -> list[ParsedMacro]:
        """Add the file's macros to the parser's manifest."""
        assert isinstance(file, SourceFile)
        if file.project_name not in self._internal or not is_on_disk:
            return self._parse(parser, file)
        cache = _Cache.named(self._cache_name)
        key = digest((file.file_id, file.contents))
        if (parsed := cache.get(key)) is None:
            return cache.put(key, self._parse(parser, file))
        for macro, _ in parsed:
            macro.created_at = time.time()
            parser.manifest.add_macro(file, macro)
        return parsed

    def save(self) -> None:
        """Keep dbt's newly parsed files for later kernels."""
        if cache := _Cache.opened.get(self._cache_name):
            cache.save()

    def _parse(self, parser: MacroParser | GenericTestParser, file: SourceFile) -> list[ParsedMacro]:
        known = len(file.macros)
        with _sharing_syntax_trees():
            parser.parse_file(FileBlock(file))
            macros = [parser.manifest.macros[unique_id] for unique_id in file.macros[known:]]
            return [ParsedMacro(macro, self._calls_in(macro)) for macro in macros]

    def _calls_in(self, macro: Macro) -> list[str | Dispatch]:
        recorder = _DispatchRecorder()
        adapter = cast(ParseDatabaseWrapper, recorder)
        names = statically_extract_macro_calls(macro.macro_sql, self._context, adapter)
        return [recorder.dispatches.pop(0) if name == recorder.PLACEHOLDER else name for name in names]


class CallResolver:
    """Fills in `depends_on` of macros by the rules of dbt's `macro_depends_on`."""

    def __init__(self, config: RuntimeConfig, macros: MacroResolver) -> None:
        self._macros = macros
        namespace = _Namespace(macros, {}, None, MacroStack(), [])  # type: ignore[no-untyped-call]
        self._adapter = ParseDatabaseWrapper(get_adapter(config), namespace)  # type: ignore[arg-type]

    def resolve(self, macro: Macro, calls: list[str | Dispatch]) -> None:
        names = [self._dispatched(call) if isinstance(call, Dispatch) else call for call in calls]
        for name in names:
            if name == macro.name:
                continue
            package, _, own_name = name.rpartition(".")
            if unique_id := self._macros.get_macro_id(package or macro.package_name, own_name):
                macro.depends_on.add_macro(unique_id)

    def _dispatched(self, call: Dispatch) -> str:
        macro = self._adapter.dispatch(call.name, macro_namespace=call.namespace).macro
        assert isinstance(macro, Macro)
        return f"{macro.package_name}.{macro.name}"


class _Namespace(TestMacroNamespace):
    def get_from_package(self, package_name: str | None, name: str) -> MacroGenerator | None:
        """For a package with no macros, dbt raises an error, slowly, which `dispatch` ignores."""
        if package_name not in (None, "dbt", *self.macro_resolver.packages):
            return None
        return super().get_from_package(package_name, name)


class _DispatchRecorder:
    """Stands in for the adapter, and for the macro that its `dispatch` finds."""

    package_name, name = "<package>", "<dispatched>"
    PLACEHOLDER = f"{package_name}.{name}"

    def __init__(self) -> None:
        self.macro = self
        self.dispatches: list[Dispatch] = []

    def dispatch(self, name: str, macro_namespace: str | None) -> _DispatchRecorder:
        self.dispatches.append(Dispatch(name, macro_namespace))
        return self


class _Cache:
    """Parsed files by the digest of their id and text. Each stays pickled, so every reader gets a copy."""

    opened: ClassVar[dict[str, _Cache]] = {}

    @classmethod
    def named(cls, name: str) -> _Cache:
        if name not in cls.opened:
            cls.opened[name] = cls(name)
        return cls.opened[name]

    def __init__(self, name: str) -> None:
        self._name = name
        self._files: dict[bytes, bytes] = {}
        self._is_saved = True
        with suppress(OSError):
            stored = self._path().read_bytes()
            checksum, pickled = stored[:32], stored[32:]
            if checksum == hashlib.sha256(pickled).digest():
                self._files = pickle.loads(pickled)

    def get(self, key: bytes) -> list[ParsedMacro] | None:
        return pickle.loads(self._files[key]) if key in self._files else None

    def put(self, key: bytes, parsed: list[ParsedMacro]) -> list[ParsedMacro]:
        self._files[key] = pickle.dumps(parsed, pickle.HIGHEST_PROTOCOL)
        self._is_saved = False
        return parsed

    def save(self) -> None:
        if self._is_saved:
            return
        pickled = pickle.dumps(self._files, pickle.HIGHEST_PROTOCOL)
        with suppress(OSError):  # Without the file, the next kernel only starts more slowly.
            write_atomically(self._path(), hashlib.sha256(pickled).digest() + pickled, 0o600)
        self._is_saved = True

    def _path(self) -> Path:
        return cache_folder("macros") / f"{self._name}.pickle"


@contextmanager
def _sharing_syntax_trees() -> Iterator[None]:
    token = _syntax_trees.set({})
    try:
        yield
    finally:
        _syntax_trees.reset(token)


def syntax_tree(source: str, parse: Callable[[], Template]) -> Template:
    """The result of `parse`. While a macro file is parsed, each macro's tree is made only once."""
    trees = _syntax_trees.get()
    if trees is None:
        return parse()
    if source not in trees:
        trees[source] = parse()
    return trees[source]

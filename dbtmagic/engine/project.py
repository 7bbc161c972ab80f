"""One dbt project, kept warm: its config, manifest and connection, each renewed when its inputs change."""

from __future__ import annotations

import copy
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from dbt.context.base import get_context_modules
from dbt.contracts.state import PreviousState
from dbt.plugins import get_plugin_manager
from dbt_common.events.functions import get_metadata_vars

from dbtmagic.base.location import Location
from dbtmagic.base.reporting import Console
from dbtmagic.base.secrets import Scrubber
from dbtmagic.engine import patches  # noqa: F401  (importing it installs them)
from dbtmagic.engine.configuration import Configuration, settings_files
from dbtmagic.engine.context import CellContext
from dbtmagic.engine.events import Events
from dbtmagic.engine.failures import explain, explain_file
from dbtmagic.engine.files import Entry, ProjectFiles, Stamp, stamp_of
from dbtmagic.engine.flags import new_invocation, parse_flags
from dbtmagic.engine.isolation import Containers, Invocation, isolated
from dbtmagic.engine.loader import PARSING
from dbtmagic.engine.parsing import Parser, Problem
from dbtmagic.engine.python_imports import module_paths_added
from dbtmagic.engine.reader import Overlay
from dbtmagic.engine.runtime import LOCK, Runtime, activated
from dbtmagic.engine.var_reads import vars_read
from dbtmagic.errors import DatabaseError, DbtMagicError, ProjectError
from dbtmagic.results.registry import Registry
from dbtmagic.results.result import Result
from dbtmagic.settings import Settings
from dbtmagic.warehouses import interrupts, warehouse_class
from dbtmagic.warehouses.gate import Gate
from dbtmagic.warehouses.guarding import Target, WriteBan, WriteConsent
from dbtmagic.warehouses.notebook_connection import NotebookConnection
from dbtmagic.wording import listing

_MISSING_RELATION = re.compile(r"not exist|not found|cannot be found|unknown table", re.I)
_VARIANTS_KEPT = 3


@dataclass
class SessionServices:
    """What a project needs from its session."""

    settings: Settings
    console: Console
    scrubber: Scrubber
    registry: Registry
    overlay_for: Callable[[ProjectFiles], Overlay]
    folder: Path
    consent: WriteConsent


class Project:
    configuration: Configuration
    files: ProjectFiles
    parser: Parser
    connection: NotebookConnection
    runtime: Runtime

    def __init__(
        self, location: Location, root: Path, services: SessionServices, sibling: Project | None = None
    ) -> None:
        """A `sibling` lends its connection, where both have the same credentials."""
        self.location = location
        self.root = root
        self.services = services
        self.settings = services.settings
        self.console = services.console
        self.scrubber = services.scrubber
        self.registry = services.registry
        self.artifacts = services.folder / "target"
        self.overlay: Overlay = {}
        self.main_results: dict[str, Result] = {}
        """The `main` statement of each node of the running command."""
        self.version = 0
        """Grows whenever the manifest changes."""
        self.shared_data: Containers | None = None
        """The lists and dicts that Jinja can reach, and that last for as long as the config."""
        self.module_paths: list[str] = []
        self._variants: dict[str, Project] = {}
        """This project under the vars of recent query cells, the latest last."""
        self._sibling_version = 0
        self._added_vars: Mapping[str, Any] = {}
        """For a variant, its vars beyond those of its sibling."""
        self._vars_read: tuple[int, set[str] | None] | None = None
        self._sibling = sibling
        self._borrows_warehouse = self._borrows_manifest = False
        self._watched: dict[str, Stamp | None] = {}
        self._environment: dict[Any, Any] | None = None
        """The environment that the config was loaded in; `None` when it must be loaded again."""
        self._is_parsed = False
        self._is_in_use = False
        self._context: CellContext | None = None
        self._state_manifest: Any = None
        self._warnings: set[str] = set()

    @property
    def is_open(self) -> bool:
        return hasattr(self, "connection")

    @property
    def name(self) -> str:
        return str(self.configuration.config.project_name)

    @property
    def target(self) -> str:
        return str(self.configuration.config.target_name)

    @property
    def full_target(self) -> Target:
        config = self.configuration.config
        return Target(os.path.realpath(config.args.PROFILES_DIR), config.profile_name, config.target_name)

    @property
    def write_ban(self) -> WriteBan | None:
        return self.services.consent.ban_on(self.full_target)

    @property
    def adapter_type(self) -> str:
        return str(self.configuration.config.credentials.type)

    @property
    def manifest(self) -> Any:
        return self.parser.manifest

    @property
    def problems(self) -> list[Problem]:
        return self.parser.problems

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Bring the project up to date with the disk and the environment, and install it in dbt's globals."""
        with interrupts.Guard(), LOCK:
            if self._is_in_use:
                yield
                return
            if self._inputs_changed():
                self._configure()
            elif self.files.rescan():
                self._is_parsed = False
            self._is_in_use = True
            try:
                with (
                    activated(self.runtime),
                    module_paths_added(self.module_paths),
                    self.connection.gate.in_use(lambda: self.write_ban),
                ):
                    if not self._is_parsed:
                        self.parse()
                    yield
            finally:
                self._is_in_use = False

    @contextmanager
    def with_vars(self, variables: Mapping[str, Any] | None) -> Iterator[Project]:
        """This project as dbt reads it with more vars, on the same connection if the credentials stay."""
        if not variables:
            yield self
            return
        key = repr(variables)
        variant = self._variants.pop(key, None)
        if variant is None or not variant.is_sibling_of(self):
            location = replace(self.location, vars={**self.location.vars, **copy.deepcopy(dict(variables))})
            variant = Project(location, self.root, self.services, self)
            variant._warnings, variant._added_vars = self._warnings, dict(variables)
        if variant._sibling_version != self.version:  # The session's definitions may have changed.
            variant._sibling_version = self.version
            variant.mark_stale()
        try:
            with variant.in_use():
                self._variants = dict([*self._variants.items(), (key, variant)][-_VARIANTS_KEPT:])
                if variant._borrows_warehouse:
                    connections = self.connection.adapter.connections.thread_connections
                    variant.connection.adapter.connections.thread_connections = connections
                yield variant
        finally:
            if not variant._borrows_warehouse:
                variant.disconnect()

    def is_parsed_with(self, variables: Mapping[str, Any]) -> bool:
        return repr(variables) in self._variants or not self._may_read(variables)

    def _may_read(self, names: Iterable[str]) -> bool:
        """Whether any of these vars could change how the project parses."""
        if self._vars_read is None or self._vars_read[0] != self.version:
            settings = [Path(path) for path in self._watched if path.endswith(".yml")]
            texts = [
                *(self.text(entry) for entry in self.files.entries() if entry.kind != "seed"),
                *filter(None, self.overlay.values()),
                *(file.read_bytes().decode(errors="replace") for file in settings if file.is_file()),
                repr(self.location.vars),
            ]
            self._vars_read = self.version, vars_read(texts)
        read = self._vars_read[1]
        return read is None or not read.isdisjoint(names)

    def _inputs_changed(self) -> bool:
        if self._environment != _raw_environment():
            return True
        return any(stamp_of(path) != stamp for path, stamp in self._watched.items())

    def _configure(self) -> None:
        self._environment, self._is_parsed = None, False
        self._variants = {}
        # Taken first, so that a change made while loading is seen by the next cell.
        environment = dict(_raw_environment())
        watched = {path: stamp_of(path) for path in settings_files(self.root, self.location)}
        self.scrubber.learn({})
        runtime = Runtime(self, None, new_invocation(), Events(self.console))
        runtime.events.said = self._warnings
        with activated(runtime):
            # Models may read flags.WHICH, and parsing and query cells must see what a build sees.
            flags = parse_flags(self.root, self.location, ["run"])
        runtime.flags, runtime.events = flags, Events(self.console, flags)
        with activated(runtime), self._warning_once(runtime):
            configuration = Configuration.load(flags, self.artifacts, self.scrubber)
            get_plugin_manager(configuration.config.project_name)
            runtime.adapter = configuration.new_adapter(configuration.config)
            self._state_manifest = _load_state(configuration) if flags.DEFER else None
            self.files = ProjectFiles(configuration.config)
            if self.is_open:
                self.parser.reconfigure(configuration)
            else:
                is_scratch = self.location.root is None
                self.parser = Parser(configuration, is_scratch, self.scrubber, persist=not self._sibling)
            self._connect(runtime.adapter)
        self.configuration, self.runtime = configuration, runtime
        self.shared_data = Containers(configuration.config, *_process_wide_data(), inside_objects=True)
        self.module_paths = getattr(self.connection.warehouse.credentials, "module_paths", None) or []
        self._watched = {path: stamp_of(path) for path in configuration.other_inputs()} | watched
        self._environment = environment

    def _connect(self, adapter: Any) -> None:
        credentials = adapter.config.credentials
        if self.is_open and credentials == self.configuration.config.credentials:
            self.connection.adopt(adapter)
            return
        if self.is_open:
            self.disconnect()
            self.console.note(
                "The target or its profile changed: the old connection and its temporary tables are gone."
            )
        lender = self._sibling
        self._borrows_warehouse = bool(lender and credentials == lender.configuration.config.credentials)
        if lender and self._borrows_warehouse:
            gate = lender.connection.gate
        else:
            warehouse = warehouse_class(credentials.type)(credentials, self.root, self.settings, self.console)
            gate = Gate(warehouse, self.scrubber)
        self.connection = NotebookConnection(adapter, gate)

    @contextmanager
    def _warning_once(self, runtime: Runtime) -> Iterator[None]:
        runtime.events.said = self._warnings
        try:
            yield
        finally:
            runtime.events.said = None

    def parse(self, *, anew: bool = False) -> None:
        """Bring the manifest in step with the files and the session's definitions."""
        explain_problem = partial(explain_file, project=self)
        self._is_parsed, self._context = False, None
        self.version += 1
        self.overlay = self.services.overlay_for(self.files)
        if self._sibling and self._added_vars:
            if not self._sibling._may_read(self._added_vars):
                self.parser.manifest, self.parser.problems = self._sibling.manifest, self._sibling.problems
                self._is_parsed = self.files.is_parsed = self._borrows_manifest = True
                return
            if self._borrows_manifest:  # A parse changes the manifest that it starts from.
                self.parser.manifest, self._borrows_manifest = None, False
        self.console.step = PARSING
        with self._warning_once(self.runtime), isolated(Invocation(self.shared_data)):
            try:
                self.parser.parse(self.files, self.overlay, explain_problem, anew=anew)
            except Exception as error:
                explained = explain(error, self)
                message = f"The project cannot be parsed: {explained.message}"
                raise ProjectError(message, *explained.hints, places=explained.places) from None
            finally:
                self.console.step = ""
        self._is_parsed = True

    def relocate(self, location: Location) -> None:
        """Take other flags for the same folder. The connection stays if the credentials do."""
        previous, self.location, self._environment = self.location, location, None
        try:
            with self.in_use():
                pass
        except BaseException:
            self.location, self._environment = previous, None
            raise

    def is_sibling_of(self, other: Project) -> bool:
        return self._sibling is other and not (
            self._borrows_warehouse and self.connection.gate is not other.connection.gate
        )

    def mark_stale(self) -> None:
        """The session's definitions changed."""
        self._is_parsed = False

    def cell_context(self) -> CellContext:
        if self._context is None:
            self._context = CellContext(self)
        return self._context

    @contextmanager
    def one_cell(self, drafts: str = "") -> Iterator[CellContext]:
        """The context for one query cell, which leaves no change in dbt. `drafts` are macros for it alone."""
        context = CellContext(self, drafts) if drafts else self.cell_context()
        context.start_cell()
        invocation = Invocation(self.shared_data, *context.containers)
        invocation.undoes_everything = self.connection.gate.dry
        try:
            with isolated(invocation):
                yield context
        except KeyboardInterrupt:
            self._context = None  # Its stack of macros may be half unwound.
            raise
        finally:
            if invocation.context_changed:
                self._context = None

    def deferred(self, manifest: Any) -> Any:
        if self._state_manifest:
            manifest.merge_from_artifact(self._state_manifest)
        return manifest

    def text(self, entry: Entry) -> str:
        """A file's text as the session sees it, for showing."""
        laid = self.overlay.get(os.path.normpath(entry.path) if entry.package == self.name else entry.file_id)
        file = Path(entry.root, entry.path)
        return laid or (file.read_bytes().decode(errors="replace") if file.is_file() else "")

    def refuse_if_broken(self, node: Any) -> None:
        for problem in self.problems:
            if problem.concerns(node):
                raise problem.as_error()

    def store_failure(self, name: str, error: BaseException) -> None:
        if not self.connection.gate.dry:
            self.registry.store_failure(name, self.scrubber(str(getattr(error, "msg", error))))

    def advise_building(self, error: DbtMagicError, nodes: Iterable[Any]) -> None:
        """Add the command that mends a database error about models that are not built yet."""
        if not isinstance(error, DatabaseError) or not _MISSING_RELATION.search(error.message):
            return
        message = error.message.lower()
        suspects = [node for node in nodes if node.is_refable and not node.is_ephemeral_model]
        suspects = [n for n in suspects if n.identifier.lower() in message or n.schema.lower() in message]
        if not suspects:
            return
        self.cell_context()
        with self.connection.cell():
            adapter = self.connection.adapter
            names = [n.name for n in suspects if not adapter.get_relation(n.database, n.schema, n.identifier)]
        if names:
            selectors = " ".join(f"+{name}" for name in names)
            error.hints.insert(0, f"Not built yet: {listing(names)}. Build with: %dbt build -s {selectors}")

    def disconnect(self) -> None:
        if self.is_open:
            with (
                activated(self.runtime),
                module_paths_added(self.module_paths),
                self.connection.warehouse.in_use(),
            ):
                self.connection.disconnect()
                if not self._borrows_warehouse:
                    self.connection.warehouse.close()


def _process_wide_data() -> list[object]:
    """What dbt puts in every context without copying it."""
    return [get_metadata_vars(), get_context_modules()]


def _raw_environment() -> dict[Any, Any]:
    # The undecoded variables compare a hundred times faster than `os.environ`.
    return os.environ._data  # type: ignore[attr-defined, no-any-return]


def _load_state(configuration: Configuration) -> Any:
    config = configuration.config
    folder = config.args.DEFER_STATE or config.args.STATE
    if not folder:
        raise ProjectError("--defer needs --state: the folder with the manifest.json to defer to.")
    manifest = PreviousState(Path(folder), configuration.own_target, Path(config.project_root)).manifest
    if manifest is None:
        raise ProjectError(f"There is no manifest.json in {Path(config.project_root, folder)}.")
    return manifest

"""One dbt project, kept warm: its config, manifest and connection, each renewed when its inputs change."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from dbt.adapters.base.impl import BaseAdapter
from dbt.adapters.contracts.connection import Credentials
from dbt.context.base import get_context_modules
from dbt.contracts.graph.manifest import Manifest
from dbt.contracts.state import PreviousState
from dbt.plugins import get_plugin_manager
from dbt_common.events.functions import get_metadata_vars

from dbtmagic.base.location import Location
from dbtmagic.engine import patches  # noqa: F401  (importing it installs them)
from dbtmagic.engine.config_inputs import ConfigInputs
from dbtmagic.engine.configuration import Configuration, settings_files
from dbtmagic.engine.context import CellContext
from dbtmagic.engine.events import Events
from dbtmagic.engine.failures import explain, explain_file
from dbtmagic.engine.files import ProjectFiles
from dbtmagic.engine.flags import new_invocation, parse_flags
from dbtmagic.engine.isolation import Containers, Invocation, isolated
from dbtmagic.engine.loader import PARSING
from dbtmagic.engine.parsing import Parser
from dbtmagic.engine.python_imports import module_paths_added
from dbtmagic.engine.runtime import LOCK, Runtime, activated
from dbtmagic.engine.state import ProjectState, SessionServices
from dbtmagic.errors import InternalError, ProjectError
from dbtmagic.warehouses import interrupts, warehouse_class
from dbtmagic.warehouses.gate import Gate
from dbtmagic.warehouses.notebook_connection import NotebookConnection


class Project(ProjectState):
    """Loads, parses and connects whenever that is due. All work on a project runs inside `in_use`."""

    runtime: Runtime
    _caches_on_disk = True

    def __init__(self, location: Location, root: Path, services: SessionServices) -> None:
        super().__init__(location, root, services)
        self.config_inputs: ConfigInputs | None = None
        """What the config was loaded from; `None` when it must be loaded again."""
        self.warnings_shown: set[str] = set()
        self._is_parsed = False
        self._is_in_use = False
        self._context: CellContext | None = None

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Bring the project up to date with the disk and the environment, and install it in dbt's globals."""
        with interrupts.Guard(), LOCK:
            if self._is_in_use:
                yield
                return
            if self.config_inputs is None or self.config_inputs.have_changed():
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

    def relocate(self, location: Location) -> None:
        """Take other flags for the same folder. The connection stays if the credentials do."""
        previous, self.location, self.config_inputs = self.location, location, None
        try:
            with self.in_use():
                pass
        except BaseException:
            self.location, self.config_inputs = previous, None
            raise

    def _configure(self) -> None:
        self.config_inputs, self._is_parsed = None, False
        # Taken first, so that a change made while loading is seen by the next cell.
        inputs = ConfigInputs(settings_files(self.root, self.location))
        self.scrubber.learn({})
        runtime = Runtime(self, None, new_invocation(), Events(self.console))
        with activated(runtime), runtime.events.warning_once(self.warnings_shown):
            # Models may read flags.WHICH, and parsing and query cells must see what a build sees.
            flags = parse_flags(self.root, self.location, ["run"])
        runtime.flags, runtime.events = flags, Events(self.console, flags)
        with activated(runtime), runtime.events.warning_once(self.warnings_shown):
            configuration = Configuration.load(flags, self.artifacts, self.scrubber)
            get_plugin_manager(configuration.config.project_name)
            adapter = runtime.adapter = configuration.new_adapter(configuration.config)
            self.state_manifest = _load_state(configuration) if flags.DEFER else None
            self.files = ProjectFiles(configuration.config)
            if self.is_open:
                self.parser.reconfigure(configuration)
            else:
                self.parser = self._new_parser(configuration)
            self._connect(adapter)
        self.configuration, self.runtime = configuration, runtime
        # dbt puts the last two in every context without copying them.
        shared = configuration.config, get_metadata_vars(), get_context_modules()
        self.shared_data = Containers(*shared, inside_objects=True)
        self.module_paths = getattr(self.connection.warehouse.credentials, "module_paths", None) or []
        inputs.add(configuration.other_inputs())
        self.config_inputs = inputs

    def _new_parser(self, configuration: Configuration) -> Parser:
        is_scratch = self.location.root is None
        show_step = partial(setattr, self.console, "step")
        return Parser(
            configuration, is_scratch, self.scrubber, persist=self._caches_on_disk, on_progress=show_step
        )

    def _connect(self, adapter: BaseAdapter) -> None:
        credentials = adapter.config.credentials
        if self.is_open and credentials == self.configuration.config.credentials:
            self.connection.adopt(adapter)
            return
        if self.is_open:
            self.disconnect()
            self.console.note(
                "The target or its profile changed: the old connection and its temporary tables are gone."
            )
        self.connection = NotebookConnection(adapter, self._gate_for(credentials))

    def _gate_for(self, credentials: Credentials) -> Gate:
        warehouse = warehouse_class(credentials.type)(credentials, self.root, self.settings, self.console)
        return Gate(warehouse, self.scrubber)

    def disconnect(self) -> None:
        if self.is_open:
            with (
                activated(self.runtime),
                module_paths_added(self.module_paths),
                self.connection.warehouse.in_use(),
            ):
                self.connection.disconnect()
                self._close_warehouse()

    def _close_warehouse(self) -> None:
        self.connection.warehouse.close()

    def mark_stale(self) -> None:
        """The session's definitions changed."""
        self._is_parsed = False

    def parse(self, *, anew: bool = False) -> None:
        """Bring the manifest in step with the files and the session's definitions."""
        self._is_parsed, self._context = False, None
        self.version += 1
        self.overlay = self.services.overlay_for(self.files)
        self._update_manifest(anew)
        self._is_parsed = True

    def _update_manifest(self, anew: bool) -> None:
        self.console.step = PARSING
        with self.runtime.events.warning_once(self.warnings_shown), isolated(Invocation(self.shared_data)):
            try:
                self.parser.parse(self.files, self.overlay, partial(explain_file, project=self), anew=anew)
            except Exception as error:  # On a bad project, dbt's parser can raise anything.
                explained = explain(error, self)
                if isinstance(explained, InternalError):
                    raise explained from None
                message = f"The project cannot be parsed: {explained.message}"
                raise ProjectError(message, *explained.hints, places=explained.places) from None
            finally:
                self.console.step = ""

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


def _load_state(configuration: Configuration) -> Manifest:
    config = configuration.config
    folder = config.args.DEFER_STATE or config.args.STATE
    if not folder:
        raise ProjectError("--defer needs --state: the folder with the manifest.json to defer to.")
    manifest = PreviousState(Path(folder), configuration.own_target, Path(config.project_root)).manifest
    if manifest is None:
        raise ProjectError(f"There is no manifest.json in {Path(config.project_root, folder)}.")
    return manifest

"""What is loaded of a project at this moment. `Project` keeps it up to date, and the rest only reads it."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from dbt.contracts.graph.manifest import Manifest
from dbt.contracts.graph.nodes import BaseNode

from dbtmagic.base.location import Location
from dbtmagic.base.reporting import Console
from dbtmagic.base.secrets import Scrubber
from dbtmagic.engine.configuration import Configuration
from dbtmagic.engine.files import Entry, ProjectFiles
from dbtmagic.engine.isolation import Containers
from dbtmagic.engine.parsing import Parser, Problem
from dbtmagic.engine.reader import Overlay
from dbtmagic.results.registry import Registry
from dbtmagic.results.result import Result
from dbtmagic.settings import Settings
from dbtmagic.warehouses.guarding import Target, WriteBan, WriteConsent
from dbtmagic.warehouses.notebook_connection import NotebookConnection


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


class ProjectState:
    """A project's config, files, manifest and connection. These four are there once it `is_open`."""

    configuration: Configuration
    files: ProjectFiles
    parser: Parser
    connection: NotebookConnection

    def __init__(self, location: Location, root: Path, services: SessionServices) -> None:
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
        self.state_manifest: Manifest | None = None
        """The manifest that `--defer` defers to."""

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
        return Target(os.path.abspath(config.args.PROFILES_DIR), config.profile_name, config.target_name)

    @property
    def write_ban(self) -> WriteBan | None:
        return self.services.consent.ban_on(self.full_target)

    @property
    def adapter_type(self) -> str:
        return str(self.configuration.config.credentials.type)

    @property
    def has_manifest(self) -> bool:
        """False before the first parse, during a parse, and after one that failed."""
        return self.is_open and self.parser.manifest is not None

    @property
    def manifest(self) -> Manifest:
        """Only to be read while the project `has_manifest`, as it does throughout a cell."""
        return cast(Manifest, self.parser.manifest)

    @property
    def problems(self) -> list[Problem]:
        return self.parser.problems

    def text(self, entry: Entry) -> str:
        """A file's text as the session sees it, for showing."""
        key = os.path.normpath(entry.path) if entry.package == self.name else entry.file_id
        return self.overlay.get(key) or text_of(Path(entry.root, entry.path))

    def refuse_if_broken(self, node: BaseNode) -> None:
        for problem in self.problems:
            if problem.concerns(node):
                raise problem.as_error()

    def store_failure(self, name: str, error: BaseException) -> None:
        """Have the registry say why it has no result of that name."""
        if not self.connection.gate.dry:
            self.registry.store_failure(name, self.scrubber(str(getattr(error, "msg", error))))


def text_of(file: Path) -> str:
    """A file's text for showing or searching, whatever its encoding; empty if there is no such file."""
    return file.read_bytes().decode(errors="replace") if file.is_file() else ""

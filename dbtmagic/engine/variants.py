"""The session's project under other flags: the `--vars` of a cell, or the target or vars of a command."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from dbt.adapters.contracts.connection import Credentials

from dbtmagic.base.location import Location
from dbtmagic.engine.configuration import Configuration
from dbtmagic.engine.project import Project
from dbtmagic.engine.state import text_of
from dbtmagic.engine.var_reads import vars_read
from dbtmagic.warehouses.gate import Gate


class Variant(Project):
    """A project at another location than its `base`, whose warehouse it shares if the credentials match."""

    _caches_on_disk = False

    def __init__(self, base: Project, location: Location) -> None:
        super().__init__(location, base.root, base.services)
        self.base = base
        self.base_version = base.version
        self.shares_warehouse = False
        self.parses_as_base: Callable[[], bool] = lambda: False
        self._shares_manifest = False

    def is_variant_of(self, project: Project) -> bool:
        """False once `project` has left the warehouse that the two shared."""
        if self.base is not project:
            return False
        return not self.shares_warehouse or self.connection.gate is project.connection.gate

    def _gate_for(self, credentials: Credentials) -> Gate:
        self.shares_warehouse = credentials == self.base.configuration.config.credentials
        return self.base.connection.gate if self.shares_warehouse else super()._gate_for(credentials)

    def _close_warehouse(self) -> None:
        if not self.shares_warehouse:
            super()._close_warehouse()

    def _update_manifest(self, anew: bool) -> None:
        if self.parses_as_base():
            self.parser.manifest, self.parser.problems = self.base.manifest, self.base.problems
            self.files.is_parsed = self._shares_manifest = True
            return
        if self._shares_manifest:  # A parse changes the manifest that it starts from.
            self.parser.manifest, self._shares_manifest = None, False
        super()._update_manifest(anew)


class Variants:
    """The variants that were used last, kept so that the next use needs no new parse."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._kept: dict[str, Variant] = {}
        """By location, the latest last."""
        self._base_configuration: Configuration | None = None
        self._vars_read: tuple[Project, int, set[str] | None] | None = None

    @contextmanager
    def for_command(self, base: Project, location: Location) -> Iterator[Project]:
        """`base` at `location`, with a connection of its own that ends with the command."""
        if location == base.location:
            yield base
            return
        variant = self._take(base, location)
        try:
            with self._in_use(variant):
                yield variant
        finally:
            variant.disconnect()

    @contextmanager
    def for_cell(self, base: Project, variables: Mapping[str, object] | None) -> Iterator[Project]:
        """`base` with more vars, on the notebook's connection if the credentials stay."""
        if not variables:
            yield base
            return
        if self._base_configuration is not base.configuration:
            self._base_configuration, self._kept = base.configuration, {}
        variant, names = self._take(base, _with_vars(base.location, variables)), set(variables)
        variant.warnings_shown = base.warnings_shown
        variant.parses_as_base = lambda: not self._may_read(base, names)
        try:
            with self._in_use(variant):
                if variant.shares_warehouse:
                    connections = base.connection.adapter.connections.thread_connections
                    variant.connection.adapter.connections.thread_connections = connections
                yield variant
        finally:
            if not variant.shares_warehouse:
                variant.disconnect()

    def needs_new_parse(self, base: Project, variables: Mapping[str, object]) -> bool:
        is_kept = repr(_with_vars(base.location, variables)) in self._kept
        if is_kept and self._base_configuration is base.configuration:
            return False
        return self._may_read(base, set(variables))

    def _take(self, base: Project, location: Location) -> Variant:
        """It is kept again only if it opens."""
        variant = self._kept.pop(repr(location), None)
        if variant is None or not variant.is_variant_of(base):
            return Variant(base, location)
        if variant.base_version != base.version:  # The session's definitions may have changed.
            variant.base_version = base.version
            variant.mark_stale()
        return variant

    @contextmanager
    def _in_use(self, variant: Variant) -> Iterator[None]:
        with variant.in_use():
            self._kept = dict([*self._kept.items(), (repr(variant.location), variant)][-self._most :])
            yield

    def _may_read(self, base: Project, names: set[str]) -> bool:
        """Whether any of these vars could change how the project parses."""
        if self._vars_read is None or self._vars_read[:2] != (base, base.version):
            self._vars_read = base, base.version, vars_read(_texts_of(base))
        read = self._vars_read[2]
        return read is None or not read.isdisjoint(names)


def _with_vars(location: Location, variables: Mapping[str, object]) -> Location:
    return replace(location, vars={**location.vars, **copy.deepcopy(dict(variables))})


def _texts_of(project: Project) -> Iterator[str]:
    """All that dbt renders when it parses a project."""
    assert project.config_inputs, "a project in use has its config"
    yield from (project.text(entry) for entry in project.files.entries() if entry.kind != "seed")
    yield from filter(None, project.overlay.values())
    yield from map(text_of, project.config_inputs.yaml_files())
    yield repr(project.location.vars)

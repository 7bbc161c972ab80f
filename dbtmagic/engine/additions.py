"""What the session adds to each of dbt's contexts: the registry, `adapter.begin()` and `debug()`."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable
from functools import partial
from typing import Any

import agate
import jinja2
from dbt.adapters.base.impl import BaseAdapter
from dbt.adapters.contracts.connection import AdapterResponse
from dbt.artifacts.resources.types import NodeType
from dbt.context.providers import ProviderContext
from dbt.contracts.graph.nodes import SeedNode
from jinja2.runtime import Context

from dbtmagic.engine import debugger
from dbtmagic.engine.seeds import load_seed
from dbtmagic.engine.state import ProjectState
from dbtmagic.results.result import Result
from dbtmagic.warehouses.interfaces import connections_of

_STATEMENT_MACROS = ("macro.dbt.statement", "macro.dbt.noop_statement")
_NAMED_RESULTS = "dbtmagic_named_results"
MAIN = "main"


def extend_context(context: ProviderContext, values: dict[str, Any], project: ProjectState) -> None:
    is_running = context.provider.execute
    if not hasattr(values.get("debug"), "macro"):
        values["debug"] = _Debug(project if is_running else None)
    vars(context.db_wrapper)["begin"] = partial(_begin, context.adapter if is_running else None)
    if not is_running:
        return
    results = vars(context)[_NAMED_RESULTS] = NamedResults(context, project)
    additions: dict[str, Callable[..., object]] = {
        "load_result": results.load,
        "store_result": results.store,
        "store_raw_result": results.store_raw,
    }
    if isinstance(context.model, SeedNode):
        additions["load_agate_table"] = partial(load_seed, values["load_agate_table"], context.model, project)
    values.update(additions)
    values["builtins"].update(additions)
    values["statement"] = partial(results.run_statement, values["statement"])
    # Laid over dbt's namespace, since from 1.12 on a write to that reaches every other context.
    statement = partial(results.run_statement, values["dbt"]["statement"])
    values["dbt"] = ChainMap({"statement": statement}, values["dbt"])


def named_results_of(context: ProviderContext) -> NamedResults:
    results: NamedResults = vars(context)[_NAMED_RESULTS]
    return results


def _begin(adapter: BaseAdapter | None) -> str:
    if adapter:
        connections_of(adapter).begin_unless_open()
    return ""


class _Debug(jinja2.Undefined):
    """Stops at a prompt when called. Otherwise it is undefined, so that `{% if debug %}` reads as in dbt."""

    __slots__ = ("_project",)
    unsafe_callable = alters_data = False  # Jinja asks for these before a call.

    def __init__(self, project: ProjectState | None) -> None:
        super().__init__(name="debug")
        self._project = project

    @jinja2.pass_context
    def __call__(self, context: Context) -> str:  # type: ignore[override]
        if self._project and not self._project.connection.gate.dry:
            debugger.stop(self._project, context)
        return ""


class NamedResults:
    """The results that a context sees: its own, those of dbt's and packages' macros, and the registry."""

    def __init__(self, context: ProviderContext, project: ProjectState) -> None:
        self._context = context
        self._project = project
        self._own: dict[str, Result] = {}
        self._internal: dict[str, Result] = {}
        self._is_cell = context.model.resource_type == NodeType.SqlOperation

    def forget(self) -> None:
        self._internal.clear()

    def called_by_user(self) -> bool:
        """Whether the running Jinja is a cell's or the root project's."""
        root = self._context.config.project_name
        for unique_id in reversed(self._context.macro_stack.call_stack):
            if unique_id not in _STATEMENT_MACROS:
                return bool(unique_id.split(".")[1] == root)
        return bool(self._context.model.package_name == root)

    def load(self, name: str) -> Result | None:
        registry = self._project.registry
        if not self.called_by_user():
            # Read once, as in dbt, so that it cannot linger and hide a result of the user's.
            found = self._internal.pop(name, None)
            return found or self._own.get(name) or registry.get(name)
        if self._is_cell:
            return registry.get(name) or self._internal.get(name)
        if name == MAIN and self._context.model.resource_type != NodeType.Macro:
            return self._own.get(name)  # dbt reads this to learn whether the materialization ran it.
        return self._own.get(name) or self._internal.get(name) or registry.get(name)

    def store(
        self, name: str, response: AdapterResponse | str | None, agate_table: agate.Table | None = None
    ) -> str:
        gate = self._project.connection.gate
        seconds = gate.last.seconds if gate.last else None
        result = Result(agate_table, response, self._project.settings, seconds=seconds)
        if name == MAIN and not self._is_cell:
            self._own[name] = self._project.main_results[self._context.model.unique_id] = result
        elif not self.called_by_user() or gate.dry:
            self._internal[name] = result
        else:
            self._project.registry[name] = result
            if not self._is_cell:
                self._own[name] = result
        return ""

    def store_raw(
        self,
        name: str,
        message: str | None = None,
        code: str | None = None,
        rows_affected: int | None = None,
        agate_table: agate.Table | None = None,
    ) -> str:
        return self.store(name, AdapterResponse(message or "", code, rows_affected), agate_table)

    def run_statement(self, statement: Callable[..., object], *args: object, **kwargs: object) -> object:
        """dbt's `statement` macro. If it fails, the registry says so in place of giving an older result."""
        try:
            return statement(*args, **kwargs)
        except BaseException as error:
            name = args[0] if args else kwargs.get("name")
            is_published = self._is_cell or name != MAIN
            if isinstance(name, str) and is_published and self.called_by_user():
                self._project.store_failure(name, error)
            raise

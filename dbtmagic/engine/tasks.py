"""Runs dbt's own tasks in the warm session, on a copy of its manifest and with connections of their own."""

from __future__ import annotations

import contextlib
import inspect
import time
from collections.abc import Callable, Iterable, Iterator, MutableMapping, Set
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

import dbt.selected_resources
import networkx
from dbt.adapters.base.impl import BaseAdapter
from dbt.adapters.base.relation import BaseRelation
from dbt.adapters.contracts.relation import RelationConfig
from dbt.artifacts.schemas.batch_results import BatchResults
from dbt.artifacts.schemas.freshness import SourceFreshnessResult
from dbt.artifacts.schemas.run import RunResult
from dbt.cli.flags import Flags
from dbt.config.runtime import RuntimeConfig
from dbt.contracts.graph.manifest import Manifest
from dbt.contracts.graph.nodes import HookNode
from dbt.graph.graph import Graph, UniqueId
from dbt.graph.queue import GraphQueue
from dbt.task.base import BaseRunner, ExecutionContext
from dbt.task.runnable import GraphRunnableTask
from dbt_common.invocation import get_invocation_started_at, reset_invocation_id

from dbtmagic.engine import artifacts, nodes
from dbtmagic.engine.configuration import give_macros
from dbtmagic.engine.events import Events
from dbtmagic.engine.failures import explain
from dbtmagic.engine.flags import with_flags
from dbtmagic.engine.hints import advise_building
from dbtmagic.engine.linking import GraphCompiler
from dbtmagic.engine.manifests import fresh, working_copy
from dbtmagic.engine.node_types import ManifestNode, RefableNode, SeedNode, SelectedNode
from dbtmagic.engine.project import Project
from dbtmagic.engine.retry import Progress
from dbtmagic.engine.runtime import Runtime, activated
from dbtmagic.engine.seeds import locate_seed
from dbtmagic.errors import CompilationError
from dbtmagic.results.outcomes import CommandOutcome, NodeOutcome
from dbtmagic.results.result import Result

if TYPE_CHECKING:
    from dbt.task.build import BuildTask

Node = TypeVar("Node")

_PLAIN_MESSAGES = {"pass": "PASS", "success": "OK", "skipped": "SKIP"}
_REBUILDS = ("run", "build", "seed", "snapshot", "clone")


@dataclass
class Job:
    """One task to run."""

    project: Project
    flags: Flags
    check_selection: Callable[[Job, list[SelectedNode]], None]
    """Sees the selected nodes before anything is sent for them, and may refuse."""
    only: set[str] | None = None
    """Nodes to run in place of a selection."""
    is_cell: bool = False
    """Whether `only` is the node of a cell, which needs neither the graph nor the relations of the rest."""
    flags_in_jinja: Flags | None = None
    """The flags that models see, where a compile must give the SQL of another command."""
    progress: Progress = field(default_factory=Progress)
    earlier: Progress | None = None
    """How far the command got that this one retries."""
    errors: dict[str, Exception] = field(default_factory=dict)
    adapter: BaseAdapter = field(init=False, repr=False)
    """Set when the job is `prepared`."""

    def exists(self, node: ManifestNode) -> bool:
        with self.adapter.connection_named("master"):
            return self.adapter.get_relation(node.database, node.schema, node.identifier) is not None


def _has_own_folder(job: Job) -> bool:
    """Whether the artifacts go where the dbt command puts them, and not to the session's folder."""
    return not job.is_cell and bool(job.flags.TARGET_PATH or job.flags.WHICH == "generate")


@contextlib.contextmanager
def prepared(job: Job) -> Iterator[tuple[RuntimeConfig, Manifest]]:
    """Install a job's flags and adapter, and give its config and manifest."""
    project, flags = job.project, job.flags_in_jinja or job.flags
    configuration = project.configuration
    target = project.artifacts
    if _has_own_folder(job):
        target = project.root / flags.TARGET_PATH if flags.TARGET_PATH else configuration.own_target
    threads = getattr(flags, "THREADS", None) or configuration.config.threads
    config = configuration.variant(args=flags, target_path=str(target), threads=threads)
    manifest = working_copy(project.manifest)
    # dbt closes every connection of its adapter and trusts its cache of relations, so it gets a new one.
    job.adapter = configuration.new_adapter(config)
    project.connection.gate.guard(job.adapter)
    events = Events(project.console, flags)
    events.show_nodes = not job.is_cell and not flags.QUIET
    project.main_results.clear()
    reset_invocation_id()
    runtime = Runtime(project, flags, project.runtime.invocation, events, job.adapter)
    # Models read files relative to the project. Scratch has no folder but the notebook's.
    with activated(runtime), contextlib.chdir(project.location.root or Path.cwd()):
        give_macros(job.adapter, manifest)
        try:
            yield config, manifest
        finally:
            dbt.selected_resources.set_selected_resources(set())
            if job.adapter.connections.thread_connections:
                job.adapter.cleanup_connections()


def run_graph_task(job: Job, task_class: type[GraphRunnableTask]) -> CommandOutcome:
    project, flags = job.project, job.flags
    started = time.perf_counter()
    # A cell is no command: it leaves the results of the last one as they are.
    writes_json = flags.WRITE_JSON and not job.is_cell
    with_flags(flags, write_json=writes_json and _has_own_folder(job))
    with prepared(job) as (config, manifest), project.connection.gate.recording() as sent:
        # From 1.12 on a task takes the catalogs, only to count them.
        catalogs = {"catalogs": None} if "catalogs" in inspect.signature(task_class).parameters else {}
        task = _in_session(task_class)(flags, config, manifest, **catalogs)
        task.job, task.compiler = job, GraphCompiler(config)
        job.progress.results, job.progress.started_at = task.node_results, get_invocation_started_at()
        if job.earlier:
            task.batch_map = job.earlier.batches()
            task.original_invocation_started_at = job.progress.started_at = job.earlier.started_at
        try:
            result = cast(GraphRunnableTask, task).run()
        except Exception:  # A node's own error is shown with its outcome.
            if not (job.errors and task.raise_on_first_error()):  # As `compile` and `show` do.
                raise
        else:
            if writes_json and not _has_own_folder(job):
                artifacts.write_results(project, task.result_path(), result)
                if flags.WHICH == "compile":  # For the rest, writing it takes longer than most builds.
                    artifacts.write_manifest(project, manifest)
    outcomes = [_outcome(job, node_result) for node_result in task.node_results]
    return CommandOutcome(flags.WHICH, project.target, outcomes, sent, time.perf_counter() - started)


class _InSession(GraphRunnableTask):
    """Mixed in before one of dbt's graph tasks."""

    job: Job
    manifest: Manifest
    graph: Graph
    node_results: list[RunResult]  # type: ignore[assignment]  # dbt names only their base class.
    batch_map: dict[str, BatchResults]
    original_invocation_started_at: datetime | None

    def compile_manifest(self) -> None:
        if not (self.job.is_cell and self.job.only):
            super().compile_manifest()
            return
        if cycle := nodes.find_cycle(self.job.project, self.job.only):
            raise CompilationError(f"These models depend on each other in a circle: {cycle}")
        self.compiler.initialize()
        graph = networkx.DiGraph()
        graph.add_nodes_from(self.job.only)
        self.graph = Graph(graph)

    def get_graph_queue(self) -> GraphQueue:
        only = self.job.only
        if only is None:
            queue = super().get_graph_queue()
        else:
            dbt.selected_resources.set_selected_resources(only)
            if self.args.WHICH == "build":
                only = only - _attach_unit_tests(cast("BuildTask", self), self.manifest, only)
            ids = set(map(UniqueId, only))
            queue = GraphQueue(self.graph.get_subset_graph(ids).graph, self.manifest, ids)
        selected = queue.get_selected_nodes() | getattr(self, "selected_unit_tests", set())
        self._take_copies(selected)
        # An ephemeral model has no result of its own.
        self.job.progress.selected = {
            key for key in selected if not getattr(self.manifest.expect(key), "is_ephemeral_model", False)
        }
        return queue

    def _take_copies(self, selected: Iterable[str]) -> None:
        manifest, project = self.manifest, self.job.project
        chosen = [manifest.expect(unique_id) for unique_id in sorted(selected)]
        hooks = [node for node in manifest.nodes.values() if isinstance(node, HookNode)]
        self.job.check_selection(self.job, [*chosen, *hooks])
        inlined = (
            parent
            for node in chosen
            for parent in nodes.inputs_of(project, node)
            if parent.is_ephemeral_model
        )
        unique_ids = {node.unique_id for node in (*chosen, *hooks, *inlined)}
        _replace_with_copies(manifest.nodes, unique_ids)
        _replace_with_copies(manifest.unit_tests, unique_ids)
        _replace_with_copies(manifest.functions, unique_ids)
        _replace_with_copies(manifest.sources, unique_ids)
        for unique_id in unique_ids:
            if isinstance(seed := manifest.nodes.get(unique_id), SeedNode):
                locate_seed(seed, project)

    def populate_adapter_cache(
        self, adapter: BaseAdapter, required_schemas: set[BaseRelation] | None = None
    ) -> None:
        if not self.job.is_cell:
            super().populate_adapter_cache(adapter, required_schemas)
        elif required_schemas:
            adapter.set_relations_cache([], required_schemas=required_schemas)

    def execute_with_hooks(self, selected_uids: Set[str]) -> object:
        adapter = self.job.adapter
        rebuilt = [node for node in self._flattened_nodes or () if isinstance(node, RefableNode)]
        if self.args.WHICH not in _REBUILDS:
            rebuilt = []
        relations = [
            adapter.Relation.create_from(self.config, cast(RelationConfig, n))
            for n in rebuilt
            if not n.is_ephemeral_model
        ]
        with self.job.project.connection.warehouse.building(adapter, relations):
            return super().execute_with_hooks(selected_uids)

    def call_runner(self, runner: BaseRunner, *more: object) -> RunResult:
        handle = runner.handle_exception

        def keep_and_handle(error: Exception, context: ExecutionContext) -> str:
            self.job.errors.setdefault(runner.node.unique_id, error)
            return handle(error, context)

        vars(runner)["handle_exception"] = keep_and_handle
        return super().call_runner(runner, *more)

    def _handle_result(self, result: RunResult) -> None:
        super()._handle_result(result)
        # dbt reports a selected ephemeral model only where the task's class is exactly its own.
        if self.args.WHICH == "compile" and self.args.select and result.node.is_ephemeral_model:
            self.node_results.append(result)

    def task_end_messages(self, results: object) -> None:
        """The outcome says all that these would."""


def _replace_with_copies(group: MutableMapping[str, Node], unique_ids: set[str]) -> None:
    for unique_id in unique_ids & group.keys():
        group[unique_id] = fresh(group[unique_id])


def _attach_unit_tests(task: BuildTask, manifest: Manifest, only: set[str]) -> set[str]:
    """Have unit tests run before their models, as `build` does with those that it selects itself."""
    tests = manifest.unit_tests
    attached = {key for key in only & tests.keys() if tests[key].depends_on.nodes[0] in only}
    task.selected_unit_tests = attached
    task.build_model_to_unit_test_map(attached)
    return attached


@cache
def _in_session(task_class: type[GraphRunnableTask]) -> type[_InSession]:
    return type(task_class.__name__, (_InSession, task_class), {})


def _outcome(job: Job, result: RunResult) -> NodeOutcome:
    project, node = job.project, result.node
    outcome = NodeOutcome(
        unique_id=node.unique_id,
        name=getattr(node, "search_name", node.name),
        resource_type=str(node.resource_type),
        status=str(result.status),
        message=project.scrubber(result.message or _PLAIN_MESSAGES.get(str(result.status), "")),
        seconds=result.execution_time,
        relation=getattr(node, "relation_name", None),
        materialized=getattr(getattr(node, "config", None), "materialized", None),
        failures=result.failures,
        adapter_response=result.adapter_response,
        sql=getattr(node, "compiled_code", None),
    )
    if isinstance(result, SourceFreshnessResult):
        outcome.message = f"last loaded at {result.max_loaded_at}, {result.age:,.0f} s ago"
    if job.flags.WHICH == "show" and result.agate_table is not None:
        outcome.rows = Result(result.agate_table, result.adapter_response, project.settings)
    if (error := job.errors.get(node.unique_id)) is not None:
        outcome.error = explain(error, project, node)
        advise_building(outcome.error, project, nodes.inputs_of(project, node))
        outcome.error.scrub(project.scrubber)
        outcome.message = outcome.error.message
    return outcome

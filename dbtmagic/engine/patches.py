"""The only changes made to dbt's own code. Each is inert unless a session is at work.

docs/internals.md lists them. Targets are named as text, so that a missing one is noticed here.
"""

from __future__ import annotations

import pkgutil
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from inspect import isbuiltin
from typing import TYPE_CHECKING, TypeVar

import jinja2
from jinja2 import nodes
from jinja2.sandbox import SandboxedEnvironment

from dbtmagic.engine import artifacts, isolation, purity, text_limits, unsupported_dbt
from dbtmagic.engine.additions import extend_context
from dbtmagic.engine.macro_parsing import syntax_tree
from dbtmagic.engine.python_imports import imported_afresh
from dbtmagic.engine.runtime import Runtime, active
from dbtmagic.errors import LimitError, ProjectError

if TYPE_CHECKING:
    from dbt.clients.jinja import MacroStack
    from dbt.context.providers import ProviderContext
    from dbt.contracts.files import AnySourceFile
    from dbt.task.runnable import GraphRunnableTask

Value = TypeVar("Value")
Original = Callable[..., Value]
"""The function that a patch replaces, by what it returns."""

_ENVIRONMENT = "dbt_common.clients.jinja:MacroFuzzEnvironment"
_TASK = "dbt.task.runnable:GraphRunnableTask"


def _find(target: str) -> tuple[object, str, Original[object]]:
    """The owner, name and value of `module:name` or `module:Class.name`."""
    module, _, path = target.partition(":")
    owner_name, _, name = path.rpartition(".")
    try:
        owner = pkgutil.resolve_name(f"{module}:{owner_name}")
        return owner, name, getattr(owner, name)
    except (ImportError, AttributeError):
        raise unsupported_dbt(f"it has no {module}.{path}.") from None


def _patch(target: str, *, for_speed: bool = False) -> Callable[[Callable[..., object]], None]:
    """Replace `target`. The replacement gets the runtime and dbt's original before the arguments.

    A patch that is only `for_speed` is skipped where its target is missing.
    """

    def install(replacement: Callable[..., object]) -> None:
        try:
            owner, name, original = _find(target)
        except ProjectError:
            if for_speed:
                return
            raise

        @wraps(original, updated=())
        def patched(*args: object, **kwargs: object) -> object:
            runtime = active()
            if runtime is None:
                return original(*args, **kwargs)
            return replacement(runtime, original, *args, **kwargs)

        is_static = isinstance(vars(owner).get(name), staticmethod) or isbuiltin(original)
        setattr(owner, name, staticmethod(patched) if is_static else patched)

    return install


@contextmanager
def _replaced(target: str, replacement: Callable[..., object]) -> Iterator[None]:
    """Replace a method for a while. The replacement gets the original before the arguments."""
    owner, name, original = _find(target)
    setattr(owner, name, lambda *args, **kwargs: replacement(original, *args, **kwargs))
    try:
        yield
    finally:
        setattr(owner, name, original)


@_patch("dbt.parser.manifest:ReadFilesFromFileSystem")
def _read_through_the_session(
    runtime: Runtime, original: Original[object], *, saved_files: dict[str, AnySourceFile], **others: object
) -> object:
    """The loader makes its reader itself, and the session's reader is how a cell becomes a file."""
    reader = runtime.project.parser.reader
    if reader is None:
        return original(saved_files=saved_files, **others)
    reader.saved_files = saved_files
    return reader


@_patch("dbt.context.providers:ProviderContext.to_dict")
def _add_to_every_context(
    runtime: Runtime, original: Original[dict[str, object]], context: ProviderContext
) -> object:
    """dbt makes contexts in many places, and the registry must be in all of them."""
    values = original(context)
    extend_context(context, values, runtime.project)
    return values


@_patch("mashumaro.jsonschema.schema:_default", for_speed=True)
def _take_plain_defaults_as_they_are(
    runtime: Runtime, original: Original[object], *args: object, **kwargs: object
) -> object:
    """To serialise each default in dbt's schemas it compiles a class, which costs a new kernel 0.3 s."""
    if len(args) > 1 and type(args[1]) in (type(None), bool, int, str):
        return args[1]
    return original(*args, **kwargs)


@_patch("dbt_common.behavior_flags:BehaviorFlagRendered._default_source", for_speed=True)
def _name_no_source(runtime: Runtime, original: Original[object], *_: object, **__: object) -> str:
    """Each new adapter would read the source of every frame on the stack, for a name that no one sees."""
    return "dbt.adapters"


@_patch(f"{_ENVIRONMENT}.parse", for_speed=True)
def _parse_each_macro_once(
    runtime: Runtime,
    original: Original[nodes.Template],
    environment: object,
    source: str,
    *args: object,
    **kwargs: object,
) -> object:
    """dbt parses a macro's Jinja once for its name and again for its calls."""
    return syntax_tree(source, lambda: original(environment, source, *args, **kwargs))


@_patch("dbt.clients.jinja:MacroStack.push")
def _limit_macro_depth(
    runtime: Runtime, original: Original[object], stack: MacroStack, unique_id: str
) -> None:
    """Runaway recursion would otherwise end in Python's own error, or overflow a worker thread's stack."""
    if stack.depth >= (deepest := runtime.project.settings.max_macro_depth):
        raise LimitError(
            f"Macros called each other more than {deepest} deep.",
            "Look for a recursion that never ends, or raise %config DbtMagics.max_macro_depth.",
        )
    original(stack, unique_id)


@_patch(f"{_ENVIRONMENT}.handle_exception")
def _keep_template_frames(
    runtime: Runtime, original: Original[object], environment: object, source: str | None = None
) -> None:
    """Jinja would swap in frames that no longer say which macro they belong to."""
    error = sys.exception()
    if isinstance(error, jinja2.TemplateSyntaxError):
        error.source = source
    raise


@_patch("dbt.contracts.graph.nodes:ParsedNode.write_node")
def _mask_compiled_files(
    runtime: Runtime, original: Original[object], node: object, root: str, path: str, sql: str
) -> None:
    """Nodes write their SQL themselves, and the session's folder outlives a killed kernel."""
    if artifacts.is_private(runtime.project, path):
        artifacts.write_sql(runtime.project, path, sql)
    else:
        original(node, root, path, sql)


@_patch(f"{_TASK}.run_queue")
def _answer_prompts(
    runtime: Runtime, original: Original[object], task: GraphRunnableTask, pool: object
) -> None:
    """Nodes run on threads, where `debug()` cannot be interrupted."""
    assert task.job_queue is not None, "dbt makes the queue before it runs it"
    with runtime.prompts.answered_while_waiting_on(task.job_queue):
        original(task, pool)


@_patch(f"{_TASK}.execute_nodes")
def _import_helpers_afresh(runtime: Runtime, original: Original[object], task: GraphRunnableTask) -> object:
    """Python models can run in the kernel, which keeps every module that it has imported."""
    if not any(getattr(node, "language", None) == "python" for node in task._flattened_nodes or ()):
        return original(task)
    with imported_afresh([str(runtime.project.root), *runtime.project.module_paths]):
        return original(task)


@_patch("dbt.context.base:Var.get_rendered_var")
def _copy_a_var(runtime: Runtime, original: Original[object], variables: object, name: str) -> object:
    """dbt hands out the config's own list or dict, and Jinja can change it."""
    return isolation.current().own_copy(original(variables, name))


@_patch("dbt.context.configured:ConfiguredVar.__call__")
def _copy_a_var_in_yaml(
    runtime: Runtime, original: Original[object], *args: object, **kwargs: object
) -> object:
    """As above, for the `var` of YAML files."""
    return isolation.current().own_copy(original(*args, **kwargs))


@_patch(f"{_ENVIRONMENT}.is_safe_attribute")
def _note_attribute(
    runtime: Runtime, original: Original[bool], environment: object, owner: object, name: str, value: object
) -> object:
    """Jinja has no item assignment, so to change dbt's data it must first read a method such as `append`."""
    isolation.current().note_attribute(owner, name, value)
    return original(environment, owner, name, value)


@_patch("dbt_common.clients.jinja:get_environment")
def _limit_text(
    runtime: Runtime, original: Original[SandboxedEnvironment], *args: object, **kwargs: object
) -> object:
    """dbt makes an environment for each template, and puts no limit on what it writes."""
    environment = original(*args, **kwargs)
    text_limits.limit_environment(environment)
    return environment


@_patch(f"{_ENVIRONMENT}.concat")
def _limit_output(runtime: Runtime, original: Original[object], pieces: Iterable[str]) -> str:
    """A template's own output is joined by the class, not by its environment."""
    return text_limits.join_pieces(pieces)


@_patch("dbt_common.clients.jinja:quoted_native_concat")
def _limit_native_output(runtime: Runtime, original: Original[object], pieces: Iterable[object]) -> object:
    """As above, for Jinja in YAML."""
    return original(text_limits.limited(pieces))


@_patch(f"{_ENVIRONMENT}.wrap_str_format")
def _limit_text_methods(
    runtime: Runtime, original: Original[Callable[..., str] | None], environment: object, value: object
) -> object:
    """This is where Jinja lets a method be replaced as it is read."""
    sandboxed = original(environment, value)
    if not isbuiltin(value):
        return sandboxed
    return text_limits.limit_method(value.__self__, value.__name__, sandboxed or value) or sandboxed


@contextmanager
def pure_calls_only() -> Iterator[None]:
    """Every call from Jinja, in a cell or a macro, passes here. It is in place only during a dry compile."""

    def checked(
        call: Original[Value],
        environment: object,
        context: object,
        callee: object,
        /,
        *args: object,
        **kwargs: object,
    ) -> Value:
        purity.refuse_unless_pure(callee, args, kwargs)
        return call(environment, context, callee, *args, **kwargs)

    random_state = random.getstate()
    try:
        with _replaced(f"{_ENVIRONMENT}.call", checked):
            yield
    finally:
        random.setstate(random_state)  # The `random` filter draws from Python's own generator.


@contextmanager
def watching(on_call: Callable[..., object], on_dispatch: Callable[..., object]) -> Iterator[None]:
    """dbt has no event for a macro call or a dispatch. These are in place only while a cell is traced."""
    with (
        _replaced("dbt_common.clients.jinja:BaseMacroGenerator.call_macro", on_call),
        _replaced("dbt.context.providers:BaseDatabaseWrapper.dispatch", on_dispatch),
    ):
        yield

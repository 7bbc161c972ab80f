"""The only changes made to dbt's own code. Each is inert unless a session is at work."""

from __future__ import annotations

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from inspect import isbuiltin
from typing import Any

import dbt.parser.manifest
import dbt_common.clients.jinja
import jinja2
import mashumaro.jsonschema.schema
from dbt.clients.jinja import MacroStack
from dbt.context.base import Var
from dbt.context.configured import ConfiguredVar
from dbt.context.providers import BaseDatabaseWrapper, ProviderContext
from dbt.contracts.graph.nodes import ParsedNode
from dbt.task.runnable import GraphRunnableTask
from dbt_common.behavior_flags import BehaviorFlagRendered
from dbt_common.clients.jinja import BaseMacroGenerator, MacroFuzzEnvironment

from dbtmagic.engine import artifacts, isolation, purity, text_limits
from dbtmagic.engine.additions import extend_context
from dbtmagic.engine.python_imports import imported_afresh
from dbtmagic.engine.runtime import Runtime, active
from dbtmagic.errors import LimitError


def _patch(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replace `owner.name`. The replacement gets the runtime and dbt's original before the arguments."""

    def install(replacement: Callable[..., Any]) -> None:
        original = getattr(owner, name)

        @wraps(original, updated=())
        def patched(*args: Any, **kwargs: Any) -> Any:
            runtime = active()
            if runtime is None:
                return original(*args, **kwargs)
            return replacement(runtime, original, *args, **kwargs)

        is_static = isinstance(vars(owner).get(name), staticmethod) or isbuiltin(original)
        setattr(owner, name, staticmethod(patched) if is_static else patched)

    return install


@_patch(dbt.parser.manifest, "ReadFilesFromFileSystem")
def _read_through_the_session(runtime: Runtime, original: Any, **arguments: Any) -> Any:
    """The loader makes its reader itself, and the session's reader is how a cell becomes a file."""
    reader = runtime.project.parser.reader
    if reader is None:
        return original(**arguments)
    reader.saved_files = arguments["saved_files"]
    return reader


@_patch(ProviderContext, "to_dict")
def _add_to_every_context(runtime: Runtime, original: Any, context: Any) -> Any:
    """dbt makes contexts in many places, and the registry must be in all of them."""
    values = original(context)
    extend_context(context, values, runtime.project)
    return values


@_patch(mashumaro.jsonschema.schema, "_default")
def _take_plain_defaults_as_they_are(runtime: Runtime, original: Any, *args: Any) -> Any:
    """To serialise each default in dbt's schemas it compiles a class, which costs a new kernel 0.3 s."""
    value = args[1]
    return value if value is None or type(value) in (bool, int, str) else original(*args)


@_patch(BehaviorFlagRendered, "_default_source")
def _name_no_source(runtime: Runtime, original: Any, *_: Any) -> str:
    """Each new adapter would read the source of every frame on the stack, for a name that no one sees."""
    return "dbt.adapters"


@_patch(MacroStack, "push")
def _limit_macro_depth(runtime: Runtime, original: Any, stack: Any, unique_id: str) -> None:
    """Runaway recursion would otherwise end in Python's own error, or overflow a worker thread's stack."""
    if stack.depth >= (deepest := runtime.project.settings.max_macro_depth):
        raise LimitError(
            f"Macros called each other more than {deepest} deep.",
            "Look for a recursion that never ends, or raise %config DbtMagics.max_macro_depth.",
        )
    original(stack, unique_id)


@_patch(MacroFuzzEnvironment, "handle_exception")
def _keep_template_frames(runtime: Runtime, original: Any, environment: Any, source: Any = None) -> None:
    """Jinja would swap in frames that no longer say which macro they belong to."""
    error = sys.exception()
    if isinstance(error, jinja2.TemplateSyntaxError):
        error.source = source
    raise


@_patch(ParsedNode, "write_node")
def _mask_compiled_files(runtime: Runtime, original: Any, node: Any, root: str, path: str, sql: str) -> None:
    """Nodes write their SQL themselves, and the session's folder outlives a killed kernel."""
    if artifacts.is_private(runtime.project, path):
        artifacts.write_sql(runtime.project, path, sql)
    else:
        original(node, root, path, sql)


@_patch(GraphRunnableTask, "run_queue")
def _answer_prompts(runtime: Runtime, original: Any, task: Any, pool: Any) -> None:
    """Nodes run on threads, where `debug()` cannot be interrupted."""
    with runtime.prompts.answered_while_waiting_on(task.job_queue):
        original(task, pool)


@_patch(GraphRunnableTask, "execute_nodes")
def _import_helpers_afresh(runtime: Runtime, original: Any, task: Any) -> Any:
    """Python models can run in the kernel, which keeps every module that it has imported."""
    if not any(getattr(node, "language", None) == "python" for node in task._flattened_nodes):
        return original(task)
    with imported_afresh([str(runtime.project.root), *runtime.project.module_paths]):
        return original(task)


@_patch(Var, "get_rendered_var")
def _copy_a_var(runtime: Runtime, original: Any, variables: Any, name: str) -> Any:
    """dbt hands out the config's own list or dict, and Jinja can change it."""
    return isolation.current().own_copy(original(variables, name))


@_patch(ConfiguredVar, "__call__")
def _copy_a_var_in_yaml(runtime: Runtime, original: Any, *args: Any, **kwargs: Any) -> Any:
    """As above, for the `var` of YAML files."""
    return isolation.current().own_copy(original(*args, **kwargs))


@_patch(MacroFuzzEnvironment, "is_safe_attribute")
def _note_attribute(runtime: Runtime, original: Any, environment: Any, *attribute: Any) -> Any:
    """Jinja has no item assignment, so to change dbt's data it must first read a method such as `append`."""
    isolation.current().note_attribute(*attribute)
    return original(environment, *attribute)


@_patch(dbt_common.clients.jinja, "get_environment")
def _limit_text(runtime: Runtime, original: Any, *args: Any, **kwargs: Any) -> Any:
    """dbt makes an environment for each template, and puts no limit on what it writes."""
    environment = original(*args, **kwargs)
    text_limits.limit_environment(environment)
    return environment


@_patch(MacroFuzzEnvironment, "concat")
def _limit_output(runtime: Runtime, original: Any, pieces: Any) -> str:
    """A template's own output is joined by the class, not by its environment."""
    return text_limits.join_pieces(pieces)


@_patch(dbt_common.clients.jinja, "quoted_native_concat")
def _limit_native_output(runtime: Runtime, original: Any, pieces: Any) -> Any:
    """As above, for Jinja in YAML."""
    return original(text_limits.limited(pieces))


@_patch(MacroFuzzEnvironment, "wrap_str_format")
def _limit_text_methods(runtime: Runtime, original: Any, environment: Any, value: Any) -> Any:
    """This is where Jinja lets a method be replaced as it is read."""
    sandboxed = original(environment, value)
    if not isbuiltin(value):
        return sandboxed
    return text_limits.limit_method(value.__self__, value.__name__, sandboxed or value) or sandboxed


@contextmanager
def pure_calls_only() -> Iterator[None]:
    """Every call from Jinja, in a cell or a macro, passes here. It is in place only during a dry compile."""
    call, random_state = MacroFuzzEnvironment.call, random.getstate()

    def checked(environment: Any, context: Any, callee: Any, /, *args: Any, **kwargs: Any) -> Any:
        purity.refuse_unless_pure(callee, args, kwargs)
        return call(environment, context, callee, *args, **kwargs)

    MacroFuzzEnvironment.call = checked
    try:
        yield
    finally:
        MacroFuzzEnvironment.call = call
        random.setstate(random_state)  # The `random` filter draws from Python's own generator.


@contextmanager
def watching(on_call: Callable[..., Any], on_dispatch: Callable[..., Any]) -> Iterator[None]:
    """dbt has no event for a macro call or a dispatch. These are in place only while a cell is traced.

    Each watcher gets dbt's original before the arguments.
    """
    call, dispatch = BaseMacroGenerator.call_macro, BaseDatabaseWrapper.dispatch
    BaseMacroGenerator.call_macro = lambda *args, **kwargs: on_call(call, *args, **kwargs)
    BaseDatabaseWrapper.dispatch = lambda *args, **kwargs: on_dispatch(dispatch, *args, **kwargs)
    try:
        yield
    finally:
        BaseMacroGenerator.call_macro, BaseDatabaseWrapper.dispatch = call, dispatch

"""The only changes made to dbt's own code. Each is inert unless a session is at work."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any

import dbt.parser.manifest
import jinja2
import mashumaro.jsonschema.schema
from dbt.clients.jinja import MacroStack
from dbt.context.providers import BaseDatabaseWrapper, ProviderContext
from dbt_common.behavior_flags import BehaviorFlagRendered
from dbt_common.clients.jinja import BaseMacroGenerator, MacroFuzzEnvironment

from dbtmagic.engine.additions import extend_context
from dbtmagic.engine.runtime import Runtime, active
from dbtmagic.errors import LimitError


def _patch(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replace `owner.name`. The replacement gets the runtime and dbt's original before the arguments."""

    def install(replacement: Callable[..., Any]) -> None:
        original = getattr(owner, name)

        @wraps(original, updated=())
        def patched(*args: Any, **kwargs: Any) -> Any:
            runtime = active()
            call = original if runtime is None else partial(replacement, runtime, original)
            return call(*args, **kwargs)

        is_static = isinstance(vars(owner).get(name), staticmethod)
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

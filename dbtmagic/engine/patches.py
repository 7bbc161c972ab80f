"""The only changes made to dbt's own code. Each is inert unless a session is at work."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any

import dbt.parser.manifest
import jinja2
from dbt.clients.jinja import MacroStack
from dbt.context.providers import BaseDatabaseWrapper, ProviderContext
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

        setattr(owner, name, patched)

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

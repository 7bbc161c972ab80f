"""dbt keeps its flags, adapter and logger in globals. A session installs its own only while it works."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import dbt.flags
import dbt.tracking
from dbt.adapters.base.impl import BaseAdapter
from dbt.adapters.factory import FACTORY
from dbt.cli.flags import Flags
from dbt_common import ui
from dbt_common.context import _INVOCATION_CONTEXT_VAR, InvocationContext
from dbt_common.events.event_manager_client import ctx_set_event_manager, get_event_manager

from dbtmagic.engine.events import Events
from dbtmagic.engine.isolation import Invocation, isolated
from dbtmagic.engine.prompts import Prompts
from dbtmagic.engine.state import ProjectState

LOCK = threading.RLock()
"""Held by whoever uses dbt's globals."""


@dataclass
class Runtime:
    """What a session installs in dbt's globals."""

    project: ProjectState
    flags: Flags | None
    """`None` only while the flags themselves are being parsed."""
    invocation: InvocationContext
    events: Events
    adapter: BaseAdapter | None = None
    # A user with no cookie folder sends no usage statistics.
    user: dbt.tracking.User = field(default_factory=lambda: dbt.tracking.User(None))
    prompts: Prompts = field(default_factory=Prompts)


_active: Runtime | None = None


def active() -> Runtime | None:
    """The runtime at work, in any thread. With none, the patches leave dbt as it is."""
    return _active


@contextmanager
def activated(runtime: Runtime) -> Iterator[None]:
    global _active
    with LOCK, isolated(Invocation(runtime.project.shared_data)):
        outer = _active, dbt.flags.get_flags(), dbt.tracking.active_user, get_event_manager(), ui.USE_COLOR
        adapters = FACTORY.adapters
        token = _INVOCATION_CONTEXT_VAR.set(runtime.invocation)
        _active = runtime
        dbt.flags.set_flags(runtime.flags)
        dbt.tracking.active_user = runtime.user
        ctx_set_event_manager(runtime.events)
        ui.USE_COLOR = False
        adapter = runtime.adapter
        # By dbt's annotations, its own adapters do not fit its factory.
        FACTORY.adapters = {adapter.type(): adapter} if adapter else {}  # type: ignore[dict-item]
        try:
            yield
        finally:
            _active, flags, dbt.tracking.active_user, events, ui.USE_COLOR = outer
            dbt.flags.set_flags(flags)
            ctx_set_event_manager(events)
            FACTORY.adapters = adapters
            _INVOCATION_CONTEXT_VAR.reset(token)

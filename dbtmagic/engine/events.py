"""dbt's events, cut down to what a notebook shows. The rest are dropped before they are formatted."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from dbt.cli.flags import Flags
from dbt_common.events.base_types import BaseEvent, EventLevel
from dbt_common.events.event_manager import EventManager
from dbt_common.exceptions.events import EventCompilationError

from dbtmagic.base.reporting import Console

_USER_OUTPUT = frozenset({"JinjaLogInfo", "PrintEvent"})
_NODE_LINE = re.compile(r"Log\w*Result|LogHookEndLine|SkippingDetails|LogSkipBecauseError")
# The outcome of a command says these better.
_SUMMARIES = frozenset({"RunResultWarning", "RunResultWarningMessage"})
_DEPRECATION_CODE = "D"
_PADDING = re.compile(r" \.{2,} ")


class Events(EventManager):
    """dbt's event manager while a session works. It writes to the console, and to no log file."""

    def __init__(self, console: Console, flags: Flags | None = None) -> None:
        super().__init__()
        self.console = console
        self.show_nodes = False
        self.show_everything = False
        self.muted = False
        self._warnings_shown: set[str] | None = None
        """When set, the warnings already shown, which are not shown again."""
        self.warn_error = bool(getattr(flags, "WARN_ERROR", False))
        if options := getattr(flags, "WARN_ERROR_OPTIONS", None):
            self.warn_error_options = options
        self.require_warn_or_error_handling = getattr(
            flags, "require_all_warnings_handled_by_warn_error", False
        )

    @contextmanager
    def warning_once(self, shown: set[str]) -> Iterator[None]:
        """Meanwhile skip the warnings that are in `shown`, and add the others to it."""
        self._warnings_shown = shown
        try:
            yield
        finally:
            self._warnings_shown = None

    def fire_event(
        self,
        e: BaseEvent,
        level: EventLevel | None = None,
        node: object = None,
        force_warn_or_error_handling: bool = False,
    ) -> None:
        level = level or e.level_tag()
        if level is EventLevel.DEBUG and not force_warn_or_error_handling:
            return
        if force_warn_or_error_handling or (self.require_warn_or_error_handling and level is EventLevel.WARN):
            if self.warn_error or self.warn_error_options.errors(e):
                raise EventCompilationError(e.message(), node)
            if self.warn_error_options.silenced(e):
                return
        if not self.muted:
            self._show(e, level)

    def _show(self, event: BaseEvent, level: EventLevel) -> None:
        name = type(event).__name__
        if name in _USER_OUTPUT or (self.show_everything and level is not EventLevel.DEBUG):
            self.console.log(event.message())
        elif _NODE_LINE.fullmatch(name):
            if self.show_nodes:
                self.console.log(_PADDING.sub(" ", event.message()))
        elif name == "LogStartLine":
            self.console.activity = f"{event.index} of {event.total}: {event.description}"
        elif level is EventLevel.WARN and name not in _SUMMARIES:
            self._warn(event)

    def _warn(self, event: BaseEvent) -> None:
        message = event.message()
        if event.code().startswith(_DEPRECATION_CODE) and not self.show_nodes:
            return
        if self._warnings_shown is not None:
            if message in self._warnings_shown:
                return
            self._warnings_shown.add(message)
        self.console.warn(message)

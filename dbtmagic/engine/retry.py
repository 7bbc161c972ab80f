"""The record that `retry` reads. It is kept in memory, where cells and previews do not touch it."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from dbt.artifacts.schemas.batch_results import BatchResults
from dbt.artifacts.schemas.run import RunResult, RunResultOutput
from dbt.cli.flags import Flags, command_params
from dbt.cli.types import Command
from dbt.contracts.state import load_result_state

from dbtmagic.base.location import Location
from dbtmagic.engine.state import ProjectState
from dbtmagic.errors import UsageError
from dbtmagic.results.outcomes import FAILED_STATUSES

RETRIED_COMMANDS = frozenset({"build", "run", "test", "seed", "snapshot", "clone", "run-operation"})
_UNFINISHED_STATUSES = FAILED_STATUSES | {"skipped"}
# The flags in run_results.json that change what is built. As in dbt, its folders are not kept.
_KEPT_FROM_FILE = frozenset(
    {"macro", "args", "vars", "profile", "target", "threads", "select", "exclude", "selector"}
    | {"full_refresh", "empty", "sample", "store_failures", "fail_fast", "event_time_start", "event_time_end"}
    | {"defer", "favor_state", "state", "defer_state"}
)
# These tell `retry` where to find the record.
_RECORD_OPTIONS = ("--state", "--target-path")


@dataclass
class Progress:
    """How far a command got. It is filled in while the command runs, so it also holds after an interrupt."""

    selected: set[str] | None = None
    """`None` until the nodes are chosen, and for a macro."""
    results: Sequence[RunResult | RunResultOutput] = field(default_factory=list)
    started_at: datetime | None = None
    has_begun: bool = False
    """Whether it got past the checks that are made before anything is sent."""
    has_succeeded: bool = False

    def nodes_left(self, *, with_warnings: bool) -> set[str]:
        again = _UNFINISHED_STATUSES | {"warn"} if with_warnings else _UNFINISHED_STATUSES
        done = {_unique_id(result) for result in self.results if str(result.status) not in again}
        return (self.selected or set()) - done

    def batches(self) -> dict[str, BatchResults]:
        """The microbatch models that were built in part."""
        return {
            _unique_id(result): batches
            for result in self.results
            if (batches := result.batch_results) and batches.successful and batches.failed
        }


@dataclass
class GivenCommand:
    """A command as it was given, and the session's flags at that time."""

    words: list[str]
    options: list[str]
    location: Location
    progress: Progress = field(default_factory=Progress)

    def __str__(self) -> str:
        return shlex.join(["dbt", *self.words, *self.options])

    def again(self, given: Sequence[str]) -> GivenCommand:
        """The same command, with the flags that were given to `retry` on top."""
        return GivenCommand(self.words, [*self.options, *_without_record_options(given)], self.location)


def previous_command(
    project: ProjectState, flags: Flags, given: Sequence[str], last: GivenCommand | None
) -> GivenCommand:
    """The session's last command, or the dbt command's if there is none or `given` names a folder."""
    named = {word.partition("=")[0] for word in given}
    if "--state" in named:
        folder = project.root / flags.STATE
    elif last and "--target-path" not in named:
        return last
    else:
        folder = project.root / (flags.TARGET_PATH or project.configuration.own_target)
    return _read(folder / "run_results.json", project.location)


def _read(path: Path, location: Location) -> GivenCommand:
    stored = load_result_state(path)
    if stored is None or stored.args.get("which") not in RETRIED_COMMANDS:
        raise UsageError("There is no earlier command to retry.", "To retry a cell, run it again.")
    command = Command.from_str(stored.args["which"])
    kept = {name: value for name, value in stored.args.items() if name in _KEPT_FROM_FILE and value}
    given = command_params(command, kept)
    given.remove(command.value)
    ids = {result.unique_id for result in stored.results if not result.unique_id.startswith("operation.")}
    progress = Progress(
        selected=None if command is Command.RUN_OPERATION else ids,
        results=list(stored.results),
        started_at=stored.metadata.invocation_started_at or stored.metadata.generated_at,
        has_succeeded=not any(str(result.status) in FAILED_STATUSES for result in stored.results),
    )
    # That command had none of the session's flags.
    location = replace(location, profile=None, target=None, vars={}, defer=False, state=None)
    return GivenCommand([command.value], given, location, progress)


def _unique_id(result: RunResult | RunResultOutput) -> str:
    """A result in memory has its node, and one from a file only the node's id."""
    return result.unique_id if isinstance(result, RunResultOutput) else result.node.unique_id


def _without_record_options(given: Sequence[str]) -> list[str]:
    return [
        word
        for before, word in zip(["", *given], given, strict=False)
        if word.partition("=")[0] not in _RECORD_OPTIONS and before not in _RECORD_OPTIONS
    ]

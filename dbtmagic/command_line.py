"""The names of dbt's commands, and how a line is split. This needs no dbt, so it is ready at once."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Sequence
from typing import Any

from dbtmagic.errors import UsageError
from dbtmagic.wording import did_you_mean

COMMANDS = {
    "build": "Run seeds, models, snapshots and tests in order",
    "run": "Build models",
    "test": "Run tests, and show the rows that fail",
    "seed": "Load seeds",
    "snapshot": "Run snapshots",
    "compile": "Show the compiled SQL of nodes, or of --inline",
    "show": "Show the first rows of a model, or of --inline",
    "ls": "List nodes",
    "run-operation": "Call a macro and give back its value",
    "source freshness": "Check how fresh sources are",
    "retry": "Run again what failed last time",
    "clone": "Clone relations from --state",
    "deps": "Install packages",
    "docs generate": "Write the docs into the project's target folder",
    "docs serve": "Serve the docs on this machine, without blocking",
    "debug": "Check the project, the profile and the connection",
    "parse": "Parse the project and write its manifest",
}
_SHELL_ONLY = ("clean", "init")


def split_line(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError as error:
        raise UsageError(f"The line cannot be read: {str(error).lower()}.") from None


def split_command(words: Sequence[str], other_verbs: Iterable[str] = ()) -> tuple[list[str], list[str]]:
    """The one or two words that name a dbt command, and its flags."""
    words = list(words[1:] if words[:1] == ["dbt"] else words)
    if words[:1] == ["list"]:
        words[0] = "ls"
    for length in (2, 1):
        if " ".join(words[:length]) in COMMANDS:
            return words[:length], words[length:]
    first = words[0] if words else ""
    if first in _SHELL_ONLY:
        raise UsageError(f"dbt {first} does not run in a session.", f"Run it with: !dbt {first}")
    if first.startswith("-"):
        raise UsageError(f"Put {first} after the command, as in: build {first}")
    if choices := [name for name in COMMANDS if name.startswith(f"{first} ")]:
        raise UsageError(f"{first!r} needs a second word.", f"Write {' or '.join(map(repr, choices))}.")
    raise UsageError(
        f"There is no command {first!r}.",
        did_you_mean(first, [*COMMANDS, *other_verbs]) or "See: %dbt --help",
    )


def read_vars(value: str | dict[str, Any] | None) -> dict[str, Any]:
    """`--vars` as dbt reads it: a YAML mapping."""
    import yaml

    try:
        variables = yaml.safe_load(value) if isinstance(value, str) else value or {}
    except yaml.YAMLError:
        variables = None
    if not isinstance(variables, dict) or any(
        item is None and ":" in str(key) for key, item in variables.items()
    ):
        raise UsageError(
            f"--vars takes a YAML mapping in quotes, as in --vars '{{day: 2026-01-01}}', not {value!r}."
        )
    return variables

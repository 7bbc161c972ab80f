"""dbt's own flags, parsed by dbt's own command line."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

import click
import yaml
from dbt.cli.flags import Flags, args_to_context
from dbt.cli.requires import _cross_propagate_engine_env_vars
from dbt_common.context import InvocationContext

from dbtmagic.base.location import Location, dbt_variable, expanded
from dbtmagic.errors import ProjectError, UsageError
from dbtmagic.wording import did_you_mean

_WITHOUT_PROFILE = ("deps", "debug", "clean")


class HelpShown(Exception):
    """dbt printed its help for `--help`, and there is nothing to run."""


def new_invocation() -> InvocationContext:
    """dbt's copy of the environment, as it is now."""
    environment = dict(os.environ)
    _cross_propagate_engine_env_vars(environment)
    return InvocationContext(environment)


def profiles_folder(root: Path, location: Location) -> Path:
    """The folder that dbt would pick when run from `root`."""
    if location.root is None:
        return root
    if location.profiles_dir:
        return location.profiles_dir
    if named := dbt_variable("PROFILES_DIR"):
        return root / expanded(named)
    return root if (root / "profiles.yml").exists() else Path.home() / ".dbt"


def parse_flags(root: Path, location: Location, command: Sequence[str], given: Sequence[str] = ()) -> Flags:
    """The flags of `dbt COMMAND GIVEN` in a session at `location`. Those given win over the session's."""
    profiles = profiles_folder(root, location)
    if command[0] not in _WITHOUT_PROFILE and not (profiles / "profiles.yml").is_file():
        raise ProjectError(
            f"There is no profiles.yml in {profiles}" + ("." if profiles == root else f" or in {root}."),
            "Write one, or name its folder with %dbt use --profiles-dir.",
        )
    # Scratch names its profile and target so that DBT_TARGET, meant for a real project, does not apply.
    profile, target = (location.profile, location.target) if location.root else ("scratch", "dev")
    session = {
        "--project-dir": root,
        "--profiles-dir": profiles,
        "--log-path": os.devnull,
        "--profile": profile,
        "--target": target,
        "--vars": location.vars and yaml.safe_dump(location.vars, sort_keys=False),
        "--state": location.state,
    }
    arguments = [*command, *(f"{flag}={value}" for flag, value in session.items() if value)]
    if location.defer:
        arguments.append("--defer")
    arguments += ["--no-use-colors", "--no-send-anonymous-usage-stats", *given]
    try:
        context = args_to_context(arguments)
        flags = Flags(context)
    except click.exceptions.Exit:
        raise HelpShown from None
    except click.NoSuchOption as error:
        known = [name for param in error.ctx.command.params for name in param.opts] if error.ctx else []
        message = f"dbt {' '.join(command)} has no option {error.option_name}."
        raise UsageError(message, did_you_mean(error.option_name, known)) from None
    except click.ClickException as error:
        raise UsageError(error.format_message()) from None
    return with_flags(flags, invocation_command=shlex.join(["dbt", *command, *given]))


def with_flags(flags: Flags, **values: object) -> Flags:
    """Set flags in place. dbt freezes them, and reads each in both cases."""
    for name, value in values.items():
        flags.__dict__[name] = flags.__dict__[name.upper()] = value
    return flags

"""The dbt commands that need no manifest, and so work while the project cannot be opened."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

from dbt.cli.flags import Flags
from dbt.config.runtime import UnsetProfile, load_project
from dbt.task.debug import DebugTask
from dbt.task.deps import DepsTask
from dbt_common.exceptions import DbtBaseException

from dbtmagic.engine.events import Events
from dbtmagic.engine.flags import new_invocation, parse_flags
from dbtmagic.engine.project import Project
from dbtmagic.engine.runtime import Runtime, activated
from dbtmagic.errors import ProjectError, UsageError
from dbtmagic.warehouses.duckdb import apart_from_sessions


@contextlib.contextmanager
def _with_all_output(project: Project, command: str, given: Sequence[str]) -> Iterator[Flags]:
    runtime = Runtime(project, None, new_invocation(), Events(project.console))
    with activated(runtime):
        flags = runtime.flags = parse_flags(project.root, project.location, [command], given)
    runtime.events.show_everything = True
    with activated(runtime), contextlib.chdir(project.root):
        try:
            yield flags
        except DbtBaseException as error:
            raise ProjectError(f"dbt {command} failed: {getattr(error, 'msg', error)}") from None


def install_packages(project: Project, given: Sequence[str]) -> None:
    with _with_all_output(project, "deps", given) as flags:
        if flags.ADD_PACKAGE and not flags.ADD_PACKAGE["version"] and flags.SOURCE != "local":
            raise UsageError("--add-package needs a version, as in dbt-labs/dbt_utils@1.3.0.")
        settings = load_project(
            flags.PROJECT_DIR, flags.VERSION_CHECK, UnsetProfile(), flags.VARS, require_vars=False
        )
        DepsTask(flags, settings).run()


def debug(project: Project, given: Sequence[str]) -> None:
    with _with_all_output(project, "debug", given) as flags, apart_from_sessions():
        project.scrubber.learn_profiles(flags.PROFILES_DIR)
        task = DebugTask(flags)
        if not task.interpret_results(task.run()):
            raise ProjectError("dbt debug found problems. They are listed above.")

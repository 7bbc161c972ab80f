"""dbt's own commands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dbtmagic.base.command_line import split_command, split_line
from dbtmagic.core import scratch
from dbtmagic.engine.flags import HelpShown
from dbtmagic.results.outcomes import CommandOutcome
from dbtmagic.session.arguments import public
from dbtmagic.session.state import SessionState


class CommandMethods(SessionState):
    """The part of `Session` that runs commands."""

    @public
    def invoke(self, command: str | Sequence[str]) -> Any:
        """Run a dbt command, such as "build -s +orders". Node results come back as a DataFrame."""
        words = split_line(command, self.python) if isinstance(command, str) else command
        return self.run_command(words).returned()

    def run_command(self, words: Sequence[str]) -> CommandOutcome:
        command, given = split_command(words)
        needs_no_manifest = command in (["deps"], ["debug"])
        with self.workspace.working(f"dbt {' '.join(command)}", opened=not needs_no_manifest) as project:
            try:
                if not needs_no_manifest:
                    return self.workspace.builder.command(project, command, given)
                from dbtmagic.engine import tools  # It would slow the first query cell.

                install = tools.install_packages if project.location.root else scratch.install
                (install if command == ["deps"] else tools.debug)(project, given)
                return CommandOutcome(command[0])
            except HelpShown:
                return CommandOutcome("help")

"""What is checked and said once a command has selected its nodes, before it sends anything for them."""

from __future__ import annotations

from dataclasses import dataclass

from dbtmagic.core.definitions.store import Definitions
from dbtmagic.core.definitions.usage import is_used
from dbtmagic.engine import nodes
from dbtmagic.engine.builds.tracker import BuildTracker
from dbtmagic.engine.node_types import Macro, ModelNode, RefableNode, SelectedNode
from dbtmagic.engine.project import Project
from dbtmagic.engine.reach import Reach, reach
from dbtmagic.engine.tasks import Job
from dbtmagic.errors import UsageError
from dbtmagic.wording import listing

WRITING_COMMANDS = frozenset({"build", "run", "seed", "snapshot", "clone"})


def refuse_on_production(project: Project, what: str) -> None:
    """The gate would refuse the first write. This says so before anything is defined or sent."""
    if ban := project.write_ban:
        raise ban.error(what)


@dataclass
class Vetting:
    """Refuses a command that needs a broken file, or consent that it lacks."""

    definitions: Definitions
    builds: BuildTracker
    in_place: bool

    def __call__(self, job: Job, selected: list[SelectedNode]) -> None:
        project, command = job.project, job.flags.WHICH
        self._refuse_broken(job, selected)
        if command in WRITING_COMMANDS or any(_writes(command, node) for node in selected):
            refuse_on_production(project, f"dbt {command}")
        if command in ("build", "run", "seed", "snapshot") and not self.in_place:
            self._protect_history(job, selected)
        if command in WRITING_COMMANDS or command in ("show", "test"):
            self._protect_other_tables(job, selected)
        if command in WRITING_COMMANDS or command in ("test", "run-operation"):
            self._announce(project, selected)

    def _refuse_broken(self, job: Job, selected: list[SelectedNode]) -> None:
        project, flags = job.project, job.flags
        if not project.problems:
            return
        choices = (getattr(flags, name, None) for name in ("SELECT", "SELECTOR", "INLINE", "MACRO"))
        if job.only is None and not any(choices):
            raise project.problems[0].as_error("Mend it, or select nodes that do not need it.")
        for node in selected:
            for needed in (node,) if isinstance(node, Macro) else (node, *nodes.inputs_of(project, node)):
                project.refuse_if_broken(needed)

    def _protect_history(self, job: Job, selected: list[SelectedNode]) -> None:
        for node in selected:
            if not isinstance(node, RefableNode) or not node.relation_name:
                continue
            if not (owner := self.definitions.history_at_risk(job.project, node)):
                continue
            can_refresh = isinstance(node, ModelNode) and not owner.is_snapshot
            is_refreshed = can_refresh and job.flags.FULL_REFRESH and node.config.full_refresh is not False
            if not is_refreshed and job.exists(node):
                raise UsageError(
                    f"The session's definitions change what is built in {node.relation_name}, where the "
                    f"project's {owner.name} keeps history that cannot be rebuilt.",
                    "Add --in-place to build onto that table"
                    + (", --full-refresh to replace it, or --preview to see rows." if can_refresh else "."),
                )

    def _protect_other_tables(self, job: Job, selected: list[SelectedNode]) -> None:
        """dbt replaces whatever has a node's name, and a cell can choose any name."""
        project, command = job.project, job.flags.WHICH
        written = [
            node
            for node in selected
            if _writes("test", node)
            or _writes(command, node)
            or (command in WRITING_COMMANDS and isinstance(node, RefableNode))
        ]
        if self.in_place or not (new := self.builds.unvouched(job, written)):
            return
        history = self.builds.history(project)
        for node in filter(job.exists, new):
            history.note_refused(node)
            raise UsageError(
                f"{node.relation_name} exists, and neither the project nor a notebook is known to have built "
                f"it. The {node.resource_type} {node.name} would replace it.",
                "Choose another name, or add --in-place to replace it.",
            )
        self.builds.claim(job, new)

    def _announce(self, project: Project, selected: list[SelectedNode]) -> None:
        homes = self.definitions.layout.homes
        needs = reach(project, selected) if homes else Reach()
        used = [str(d) for d in self.definitions if is_used(needs, d, homes[d.key].paths)]
        uses = f", with the session's {listing(used)}" if used else ""
        project.console.note(f"Target {project.target} ({project.adapter_type}){uses}.")


def _writes(command: str, node: SelectedNode) -> bool:
    if command == "show":
        return str(node.resource_type) == "seed"  # dbt shows a seed by loading it.
    return command == "test" and bool(getattr(node, "should_store_failures", False))

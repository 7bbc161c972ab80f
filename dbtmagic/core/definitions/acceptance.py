"""Before a save: refuses what the dbt command would fail on, and names what it would lack."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from dbtmagic.base.location import CHECKPOINTS
from dbtmagic.core.definitions import portability, usage
from dbtmagic.core.definitions.definition import KINDS, Definition
from dbtmagic.core.definitions.layout import Layout
from dbtmagic.core.definitions.properties import find_properties
from dbtmagic.core.definitions.store import Definitions
from dbtmagic.engine import nodes
from dbtmagic.engine.parsing import Problem
from dbtmagic.engine.project import Project
from dbtmagic.engine.reach import reach
from dbtmagic.engine.reader import Overlay
from dbtmagic.errors import UsageError
from dbtmagic.wording import listing

_VAR = re.compile(r"""\bvar\(\s*["']([^"']+)["']""")
_RELATIVE_FILE = re.compile(r"""["']([\w.][^"'\n:]{0,200}\.\w{2,8})["']""")
_TABLES = """
    select database_name, schema_name, table_name, temporary from duckdb_tables()
    union all select database_name, schema_name, view_name, temporary from duckdb_views() where not internal
"""


def refuse_incomplete(project: Project, store: Definitions, chosen: list[Definition]) -> None:
    """Refuse a package's shadow, and a definition that needs one which is not chosen."""
    if shadows := [definition for definition in chosen if definition.package]:
        raise UsageError(
            f"Nothing was saved: the {shadows[0]} belongs to a package, whose files `dbt deps` replaces.",
            _how_to_override(project, shadows[0]),
            f"To save the rest, name it, or first: %dbt forget {' '.join(d.full_name for d in shadows)}",
        )
    homes, reasons = store.layout.homes, []
    left = [d for d in store if d not in chosen and not homes[d.key].shadows]
    for definition in chosen if left else ():
        needs = reach(project, usage.defined_by(project, definition, homes[definition.key].paths))
        for other in (d for d in left if usage.is_needed(needs, d, homes[d.key].paths)):
            reasons.append(f"{definition} needs {other}, which would not be saved")
    _refuse(reasons)


def _how_to_override(project: Project, shadow: Definition) -> str:
    package = shadow.package
    if shadow.kind in ("model", "snapshot"):
        return (
            f"To override it in dbt, define your own {shadow.name}, and disable the package's in "
            f"dbt_project.yml: set `+enabled: false` for it, under `{shadow.kind}s:` and `{package}:`."
        )
    if shadow.kind in ("materialization", "docs"):
        return "To override it in dbt, define it without --package."
    dispatched = f"test_{shadow.name}" if shadow.kind == "generic test" else shadow.name.split("__")[-1]
    return (
        f"To override it in dbt, define it without --package, and call it without `{package}.`. If the "
        f"package dispatches it, define the macro default__{dispatched}, and add to "
        f"dbt_project.yml:\n  dispatch: [{{macro_namespace: {package}, "
        f"search_order: [{project.name}, {package}]}}]"
    )


def refuse_failing(
    project: Project,
    layout: Layout,
    chosen: list[Definition],
    variables: Collection[str],
    new_name: str | None = None,
) -> None:
    """`project` is parsed with just `chosen`. `new_name` is the name that scratch is saved under."""
    reasons = []
    for definition in chosen:
        found = [
            *portability.objections(definition, project.registry, variables),
            *_missing(project, definition, layout.homes[definition.key].paths, variables),
        ]
        if new_name not in (None, project.name) and portability.names_package(definition, project.name):
            found.append(
                f"names the project {project.name!r}, which is saved as {new_name!r}; leave that out"
            )
        reasons += [f"{definition} {reason}" for reason in dict.fromkeys(found)]
    reasons += map(_summary, project.problems)
    if cycle := nodes.find_cycle(project):
        reasons.append(f"these depend on each other in a circle: {cycle}")
    _refuse(reasons)


def _missing(
    project: Project, definition: Definition, paths: list[str], variables: Collection[str]
) -> Iterator[str]:
    """What dbt's parser lets pass, to fail in a build or to skip with a warning."""
    made = usage.defined_by(project, definition, paths)
    hooks = [Definition("model", "hook", sql) for node in made for sql in nodes.hooks(node)]
    context, packages = project.cell_context().values, nodes.package_names(project)
    for code in hooks if definition.kind == "yaml" else [definition, *hooks]:
        for name in portability.undefined_calls(code, context, packages):
            if name.partition(".")[0] not in variables:  # Those have an objection of their own.
                yield f"calls {name}(), which is not defined"
    yield from (f"uses {what}, which is not defined" for what in nodes.undefined_in(project, made))
    for entry in find_properties(definition.text) if definition.kind == "yaml" else ():
        if not nodes.can_describe(project, entry.section, entry.name):
            yield f"describes {entry.name}, which is not among the {entry.section}; dbt would skip that entry"


def refuse_breaking_folder(project: Project, store: Definitions, root: Path, texts: Overlay) -> None:
    """Refuse if writing `texts` into the project at `root` would break a file that is there already."""
    present = _parsed_files(project, root)
    if present.keys() <= texts.keys():
        return

    def problems(files: Overlay) -> dict[str, str]:
        with store.replaced_by(project, files):
            return {problem.entry.path: _summary(problem) for problem in project.problems}

    # A file can fail here for lack of the folder's own settings, so only new failures count.
    if after := problems({path: text for path, text in {**present, **texts}.items() if text is not None}):
        before = problems(present)
        _refuse([reason for path, reason in after.items() if path not in before])


def _parsed_files(project: Project, root: Path) -> dict[str, str]:
    """The files that dbt would parse in `root`, if it has the same folders as `project`."""
    kinds = {"analysis", *(kind.files[0] for kind in KINDS.values())}
    folders = {folder for kind in kinds if (folder := project.files.folder(kind))}
    found = (file for folder in folders for file in (root / folder).rglob("[!.#~]*") if file.is_file())
    paths = sorted({str(file.relative_to(root)) for file in found if CHECKPOINTS not in file.parts})
    entries = project.files.entries_for(paths)
    return {entry.path: (root / entry.path).read_bytes().decode(errors="replace") for entry in entries}


def _summary(problem: Problem) -> str:
    return str(problem.as_error()).partition("\n")[0]


def _refuse(reasons: list[str]) -> None:
    if reasons:
        raise UsageError(
            "Nothing was saved, since dbt would not accept it:\n" + "\n".join(f"  {r}" for r in reasons)
        )


def warn_of_session_settings(
    project: Project, chosen: list[Definition], in_packages: list[Definition]
) -> None:
    for definition in chosen:
        if names := sorted(set(_VAR.findall(definition.text)).intersection(project.location.vars or ())):
            project.console.warn(
                f"The {definition} reads {listing(names)} from the session's --vars, which are not saved. "
                "Give the dbt command the same, or put them under `vars:` in dbt_project.yml."
            )
    if in_packages:
        shadows = listing([str(definition) for definition in in_packages])
        project.console.warn(f"The dbt command will use the package's own {shadows}, not the session's.")


def tables_left_behind(project: Project) -> list[str]:
    """The tables and views of scratch that no node builds, and that a saved project would not find."""
    project.cell_context()  # Gives the adapter its macros.
    with project.connection.cell(autocommit=True):
        rows = project.connection.adapter.execute(_TABLES, fetch=True)[1].rows
    built, own_database = nodes.relation_names(project), nodes.default_schema(project).partition(".")[0]
    return [
        table if schema == "main" else f"{schema}.{table}"
        for database, schema, table, is_temporary in rows
        if (schema.lower(), table.lower()) not in built
        and (is_temporary or not project.location.database or database != own_database)
    ]


def warn_of_data_left_behind(
    project: Project, chosen: list[Definition], tables: list[str], root: Path
) -> None:
    if tables:
        project.console.warn(
            f"Left behind in the session's database: {listing(tables, 50)}. The dbt command fails on "
            "whatever reads one. To take one along, make it a seed or a model."
        )
    code = (definition.text for definition in chosen if definition.kind != "seed")
    named = {path for text in code for path in _RELATIVE_FILE.findall(text)}
    if files := sorted(path for path in named if Path(path).is_file() and not (root / path).exists()):
        project.console.warn(
            f"The dbt command will look for {listing(files)} in the new project. Copy it there."
        )

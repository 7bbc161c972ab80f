"""Completion and help on the line of a magic."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import PurePath
from typing import TYPE_CHECKING

from dbtmagic.base.command_line import COMMANDS, SELECTING_OPTIONS
from dbtmagic.notebook.assist.cursor import OnMagicLine, Suggestion, matching
from dbtmagic.notebook.magics.verbs import CELL_VERBS, LINE_VERBS, Verb

if TYPE_CHECKING:
    from dbtmagic.notebook.assist.knowledge import Knowledge

_PATH_OPTIONS = {"--profiles-dir", "--project-dir", "--state", "--defer-state", "--to", "--target-path"}
_SELECT_OPTIONS = {*SELECTING_OPTIONS, "--exclude"}
_GRAPH_OPERATORS = re.compile(r"""(?:.*,)?["']?(?:@|\d*\+)?""")


def _verb(spot: OnMagicLine) -> Verb | None:
    name = spot.words[0] if spot.words and not spot.words[0].startswith("-") else ""
    return (CELL_VERBS if spot.is_cell else LINE_VERBS).get(name)


def _command(spot: OnMagicLine) -> list[str]:
    """The words that name one of dbt's commands, if the line has them."""
    found = (spot.words[:length] for length in (2, 1) if " ".join(spot.words[:length]) in COMMANDS)
    return [] if spot.is_cell else next(found, [])


def _last_option(spot: OnMagicLine) -> str:
    return next((word for word in reversed(spot.words) if word.startswith("-")), "")


def wants_path(spot: OnMagicLine) -> bool:
    """Paths are left to IPython."""
    if spot.prefix.startswith("py."):
        return False
    is_first_of_use = spot.words == ["use"] and not spot.prefix.startswith("-")
    return is_first_of_use or not _PATH_OPTIONS.isdisjoint(spot.words[-1:])


def python_names(spot: OnMagicLine, variables: Iterable[str]) -> list[Suggestion] | None:
    """The variables that `py.` can go on with, or None if the word does not start so."""
    start = re.match(r"(--[\w-]+=)?py\.", spot.prefix)
    return (
        matching(spot.prefix, variable=(start[0] + name for name in variables), anywhere=False)
        if start
        else None
    )


def verbs_and_options(spot: OnMagicLine) -> list[Suggestion] | None:
    """What can be offered without the project, or None if it takes the project."""
    verb = _verb(spot)
    if spot.prefix.startswith("-"):
        names = (name for argument in verb.arguments for name in argument.names) if verb else None
        return None if names is None else matching(spot.prefix, keyword=names, anywhere=False)
    lines = [name.split() for name in (*LINE_VERBS, *COMMANDS)]
    depth = len(spot.words)
    following = [words[depth] for words in lines if words[:depth] == spot.words and words[depth:]]
    if spot.is_cell:
        following = [] if spot.words else [name for name in CELL_VERBS if name]
    for argument in verb.arguments if verb and spot.words else ():
        if spot.words[-1] in argument.names:
            following = argument.settings.get("choices", [])
    return matching(spot.prefix, keyword=following, anywhere=False) if following else None


def values(known: Knowledge, spot: OnMagicLine, body: str) -> list[Suggestion]:
    """The flags of dbt's commands, and whatever names a part of the project or the session."""
    from dbtmagic.engine import catalog

    prefix, option, command = spot.prefix, _last_option(spot), _command(spot)
    verb = spot.words[0] if spot.words else ""
    previous = spot.words[-1] if spot.words else ""
    if prefix.startswith("-"):
        return matching(prefix, keyword=catalog.command_options(command) if command else (), anywhere=False)
    models = [relation.name for relation in known.relations if relation.kind != "source"]
    macros = [macro.name for macro in known.macros if macro.package == known.project.name]
    results = list(known.session.results)
    if previous in ("-t", "--target"):
        return matching(prefix, value=catalog.target_names(known.project))
    if previous == "--selector":
        return matching(prefix, value=catalog.selector_names(known.project))
    if previous == "--cte":
        return matching(
            prefix, table=re.findall(r"(?i)(?:\bwith(?:\s+recursive)?|,)\s*(\w+)\s+as\s*\(", body)
        )
    if previous == "--column":
        return _model_columns(known, prefix, models)
    if option in _SELECT_OPTIONS or (verb == "lineage" and not option):
        return _selectors(known, prefix)
    if option and option != "--drop":
        return []
    if spot.is_cell:
        return matching(prefix, model=models) if spot.words == ["model"] else []
    defined = [definition.name for definition in known.session.workspace.definitions]
    tables = [relation.name for relation in known.relations]
    by_verb: dict[str, dict[str, Iterable[str]]] = {
        "results": {"result": results},
        "edit": {"model": models, "macro": macros},
        "run-operation": {"macro": macros},
        "ctes": {"model": models},
        "save": {"definition": defined},
        "forget": {"definition": defined, "variable": known.sets},
        "profile": {"result": results, "variable": known.frames(), "model": tables},
    }
    return matching(prefix, anywhere=True, **by_verb.get("profile" if verb == "diff" else verb, {}))


def _model_columns(known: Knowledge, prefix: str, models: list[str]) -> list[Suggestion]:
    model, dot, _ = prefix.partition(".")
    if not dot or not (relation := known.relation("ref", repr(model))):
        return matching(prefix, model=models)
    return matching(prefix, column=(f"{model}.{column.name}" for column in known.columns(relation)))


def _selectors(known: Knowledge, prefix: str) -> list[Suggestion]:
    from dbtmagic.engine import catalog

    operators = _GRAPH_OPERATORS.match(prefix)
    lead = operators[0] if operators else ""
    method, colon, _ = (typed := prefix[len(lead) :]).partition(":")
    relations = known.relations
    sources = [relation for relation in relations if relation.kind == "source"]
    if colon:
        arguments: dict[str, Iterable[str]] = {
            "tag": (tag for relation in relations for tag in relation.tags),
            "source": (name for source in sources for name in (source.arguments[0], source.name)),
            "package": (relation.package for relation in relations),
            "path": (folder.as_posix() for r in relations for folder in PurePath(r.path).parents[:-1]),
            "config.materialized": (relation.materialized for relation in relations if relation.materialized),
            "resource_type": ("model", "seed", "snapshot", "source", "test", "unit_test", "exposure"),
            "state": ("modified", "new", "old", "unmodified"),
        }
        found = matching(typed, value=sorted({f"{method}:{each}" for each in arguments.get(method, ())}))
    else:
        methods = [
            f"{name}:" for name in (*catalog.selector_methods(), "config.materialized") if name != "config"
        ]
        found = matching(typed, model=(r.name for r in relations if r.kind != "source"), keyword=methods)
    return [(lead + word, kind) for word, kind in found]


def usage(spot: OnMagicLine) -> str:
    """The help of the line's verb, if it is one of dbtmagic's own."""
    verb = _verb(OnMagicLine("", [*spot.words, spot.prefix], spot.is_cell))
    return verb.parser.format_help() if verb else ""


def command_help(spot: OnMagicLine) -> str:
    """The help of one of dbt's commands, or of its flag at the cursor."""
    from dbtmagic.engine import catalog

    command = _command(OnMagicLine("", [*spot.words, spot.prefix], spot.is_cell))
    if not command:
        return ""
    options = catalog.command_options(command)
    flag = spot.prefix if spot.prefix in options else _last_option(spot)
    summary = f"%dbt {' '.join(command)}: {COMMANDS[' '.join(command)]}."
    return f"{summary}\n\n{flag}\n    {options[flag]}" if flag in options else summary

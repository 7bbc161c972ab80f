"""Completion and help on the line of a magic."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import PurePath
from typing import TYPE_CHECKING

from dbtmagic.base.command_line import COMMANDS, SELECTING_OPTIONS
from dbtmagic.notebook.assist.cursor import OnMagicLine, Suggestion, matching
from dbtmagic.notebook.magics.verbs import CELL_VERBS, LINE_VERBS, Value, Verb

if TYPE_CHECKING:
    from dbtmagic.explore.catalog import Catalog

_VALUES_OF_DBT_FLAGS = {
    **dict.fromkeys(
        ("--profiles-dir", "--project-dir", "--state", "--defer-state", "--target-path"), Value.PATH
    ),
    **dict.fromkeys((*SELECTING_OPTIONS, "--exclude"), Value.SELECTION),
    **dict.fromkeys(("-t", "--target"), Value.TARGET),
    "--selector": Value.SELECTOR,
}
_GRAPH_OPERATORS = re.compile(r"""(?:.*,)?["']?(?:@|\d*\+)?""")


def _verb(cursor: OnMagicLine) -> Verb | None:
    name = cursor.words[0] if cursor.words and not cursor.words[0].startswith("-") else ""
    return (CELL_VERBS if cursor.is_cell else LINE_VERBS).get(name)


def _command(cursor: OnMagicLine) -> list[str]:
    """The words that name one of dbt's commands, if the line has them."""
    found = (cursor.words[:length] for length in (2, 1) if " ".join(cursor.words[:length]) in COMMANDS)
    return [] if cursor.is_cell else next(found, [])


def _last_option(cursor: OnMagicLine) -> str:
    return next((word for word in reversed(cursor.words) if word.startswith("-")), "")


def _expected(cursor: OnMagicLine) -> Value:
    """What the verb or dbt's command takes at the cursor."""
    verb, option = _verb(cursor), _last_option(cursor)
    is_first_value = cursor.words[-1:] == [option]
    if verb is None and option:
        expected = _VALUES_OF_DBT_FLAGS.get(option, Value.NONE)
        return expected if is_first_value or expected is Value.SELECTION else Value.NONE
    if verb is None:
        return Value.MACRO if _command(cursor) == ["run-operation"] else Value.NONE
    if option:
        candidates = [
            each for each in verb.options if option in each.names and (is_first_value or each.takes_many)
        ]
    else:
        given = len(cursor.words) - 1
        candidates = [
            each for index, each in enumerate(verb.positionals) if index == given or each.takes_many
        ]
    return candidates[0].value if candidates else Value.NONE


def wants_path(cursor: OnMagicLine) -> bool:
    """Paths are left to IPython."""
    return not cursor.prefix.startswith(("py.", "-")) and _expected(cursor) is Value.PATH


def python_names(cursor: OnMagicLine, variables: Iterable[str]) -> list[Suggestion] | None:
    """The variables that `py.` can go on with, or None if the word does not start so."""
    start = re.match(r"(--[\w-]+=)?py\.", cursor.prefix)
    return (
        matching(cursor.prefix, variable=(start[0] + name for name in variables), anywhere=False)
        if start
        else None
    )


def verbs_and_options(cursor: OnMagicLine) -> list[Suggestion] | None:
    """What can be offered without the project, or None if it takes the project."""
    verb = _verb(cursor)
    if cursor.prefix.startswith("-"):
        names = (name for argument in verb.arguments for name in argument.names) if verb else None
        return None if names is None else matching(cursor.prefix, keyword=names, anywhere=False)
    lines = [name.split() for name in (*LINE_VERBS, *COMMANDS)]
    depth = len(cursor.words)
    following = [words[depth] for words in lines if words[:depth] == cursor.words and words[depth:]]
    if cursor.is_cell:
        following = [] if cursor.words else [name for name in CELL_VERBS if name]
    for argument in verb.arguments if verb and cursor.words else ():
        if cursor.words[-1] in argument.names:
            following = argument.settings.get("choices", [])
    return matching(cursor.prefix, keyword=following, anywhere=False) if following else None


def values(catalog: Catalog, cursor: OnMagicLine, body: str) -> list[Suggestion]:
    """The flags of dbt's commands, and whatever names a part of the project or the session."""
    prefix, command, expected = cursor.prefix, _command(cursor), _expected(cursor)
    if prefix.startswith("-"):
        return matching(prefix, keyword=catalog.command_flags(command) if command else (), anywhere=False)
    models = [relation.name for relation in catalog.relations if relation.kind != "source"]
    if expected is Value.COLUMN:
        return _model_columns(catalog, prefix, models)
    if expected is Value.SELECTION:
        return _selectors(catalog, prefix)
    names: dict[str, Iterable[str]] = {}
    for value in expected:
        names |= _names_by_kind(catalog, value, models, body)
    return matching(prefix, anywhere=True, **names)


def _names_by_kind(catalog: Catalog, value: Value, models: list[str], body: str) -> dict[str, Iterable[str]]:
    match value:
        case Value.MODEL:
            return {"model": models}
        case Value.MACRO:
            return {
                "macro": [macro.name for macro in catalog.macros if macro.package == catalog.project_name]
            }
        case Value.RESULT:
            return {"result": catalog.results}
        case Value.DEFINITION:
            return {"definition": catalog.definitions()}
        case Value.SET_VARIABLE:
            return {"variable": catalog.sets}
        case Value.TABLE:
            relations = [relation.name for relation in catalog.relations]
            return {"result": catalog.results, "variable": catalog.frames(), "model": relations}
        case Value.TARGET:
            return {"value": catalog.targets()}
        case Value.SELECTOR:
            return {"value": catalog.selectors()}
        case Value.CTE:
            return {"table": re.findall(r"(?i)(?:\bwith(?:\s+recursive)?|,)\s*(\w+)\s+as\s*\(", body)}
    return {}


def _model_columns(catalog: Catalog, prefix: str, models: list[str]) -> list[Suggestion]:
    model, dot, _ = prefix.partition(".")
    if not dot or not (relation := catalog.relation("ref", repr(model))):
        return matching(prefix, model=models)
    return matching(prefix, column=(f"{model}.{column.name}" for column in catalog.columns(relation)))


def _selectors(catalog: Catalog, prefix: str) -> list[Suggestion]:
    operators = _GRAPH_OPERATORS.match(prefix)
    lead = operators[0] if operators else ""
    method, colon, _ = (typed := prefix[len(lead) :]).partition(":")
    relations = catalog.relations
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


def usage(cursor: OnMagicLine) -> str:
    """The help of the line's verb, if it is one of dbtmagic's own."""
    verb = _verb(OnMagicLine("", [*cursor.words, cursor.prefix], cursor.is_cell))
    return verb.parser.format_help() if verb else ""


def command_help(catalog: Catalog, cursor: OnMagicLine) -> str:
    """The help of one of dbt's commands, or of its flag at the cursor."""
    command = _command(OnMagicLine("", [*cursor.words, cursor.prefix], cursor.is_cell))
    if not command:
        return ""
    options = catalog.command_flags(command)
    flag = cursor.prefix if cursor.prefix in options else _last_option(cursor)
    summary = f"%dbt {' '.join(command)}: {COMMANDS[' '.join(command)]}."
    return f"{summary}\n\n{flag}\n    {options[flag]}" if flag in options else summary

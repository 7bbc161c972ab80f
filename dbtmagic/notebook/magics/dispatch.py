"""From the line of a magic to its verb."""

from __future__ import annotations

import re
from collections.abc import Mapping

from dbtmagic.base.command_line import COMMANDS, split_command, split_line
from dbtmagic.display.line_numbers import in_editor
from dbtmagic.errors import DbtMagicError, UsageError
from dbtmagic.notebook.magics import cells, exploring, lines  # noqa: F401  (importing them registers their verbs)
from dbtmagic.notebook.magics.verbs import CELL_VERBS, LINE_VERBS, Verb
from dbtmagic.notebook.state import Notebook
from dbtmagic.wording import did_you_mean

_HELP = {"--help", "-h"}
_JUPYSQL_ASSIGNMENT = re.compile(r"(\w+)\s*=?\s*<<")


def run_cell(notebook: Notebook, line: str, body: str) -> object:
    verb, words = find_cell_verb(line, notebook.variables)
    if _HELP.intersection(words):
        print(verb.parser.format_help() if verb.name else overview())
        return None
    try:
        return verb.run(notebook, verb.parse(words), body)
    except DbtMagicError as error:
        error.places = [in_editor(place) for place in error.places]
        raise


def find_cell_verb(line: str, variables: Mapping[str, object] | None = None) -> tuple[Verb, list[str]]:
    """The verb of a `%%dbt` line, and the words after it."""
    if assignment := _JUPYSQL_ASSIGNMENT.match(line.strip()):
        raise UsageError(f"%%dbt has no `{assignment[1]} <<`.", f"Write: %%dbt -o {assignment[1]}")
    words = split_line(line, variables) if line else []
    if not words or words[0].startswith("-"):
        return CELL_VERBS[""], words
    if words[0] in CELL_VERBS:
        return CELL_VERBS[words[0]], words[1:]
    if words[0] in LINE_VERBS or any(name.split()[0] == words[0] for name in COMMANDS):
        raise UsageError(f"{words[0]!r} is not a kind of cell.", f"Write it with one %, as: %dbt {line}")
    hint = did_you_mean(words[0], CELL_VERBS) or "SQL starts on the second line. For the verbs, see: %%dbt?"
    raise UsageError(f"%%dbt has no verb {words[0]!r}.", hint)


def run_line(notebook: Notebook, line: str) -> object:
    words = split_line(
        line, notebook.variables, [name for name, verb in LINE_VERBS.items() if verb.takes_tables]
    )
    name = words[0] if words else ""
    if name in _HELP or name == "help":
        print(overview())
    elif name in LINE_VERBS and _HELP.intersection(words):
        print(LINE_VERBS[name].parser.format_help())
    elif name in LINE_VERBS:
        return LINE_VERBS[name].run(notebook, LINE_VERBS[name].parse(words[1:]))
    elif name.lower() in ("select", "with", "from") or (name in CELL_VERBS and name not in COMMANDS):
        first = name if name in CELL_VERBS else ""
        raise UsageError(
            f"{name!r} needs a cell.", f"Start the cell with %%dbt {first}".strip() + ", and write below it."
        )
    else:
        split_command(words, LINE_VERBS)
        return lines.run_command(notebook, words)
    return None


def overview() -> str:
    """The help of both magics."""
    text = ["dbt in a notebook.", "", "Cells"]
    for verbs in (CELL_VERBS, LINE_VERBS):
        for verb in verbs.values():
            shapes = {"?": "[{}]", "*": "[{} ...]", "+": "{} ..."}
            names = (
                shapes.get(a.settings.get("nargs", ""), "{}").format(a.settings["metavar"])
                for a in verb.positionals
            )
            text += [
                "",
                " ".join(filter(None, ["  " + verb.magic, verb.name, *names])),
                f"      {verb.summary}",
            ]
            for option in verb.options:
                spelling = f"{', '.join(option.names)} {option.settings.get('metavar', '')}"
                text.append(f"      {spelling:<24}{option.help}")
        text += [
            "",
            "Lines" if verbs is CELL_VERBS else "dbt's commands, with dbt's flags (%dbt build --help)",
        ]
    text += ["", *(f"  %dbt {name:<23}{summary}" for name, summary in COMMANDS.items())]
    return "\n".join(
        [
            *text,
            "",
            "On any line, py.NAME is a Python variable's value, and # starts a comment.",
            "Settings and limits: %config DbtMagics",
        ]
    )

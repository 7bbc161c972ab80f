"""The names of dbt's commands, and how a line is split. This needs no dbt, so it is ready at once."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence

from dbtmagic.base.python_values import as_words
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
SELECTING_OPTIONS = frozenset({"-s", "--select", "-m", "--models", "--model"})
_LEAVING_OUT_OPTIONS = frozenset(
    {"--exclude", "--exclude-resource-type", "--exclude-resource-types", "--ignore"}
)
_YAML_OPTIONS = frozenset({"--vars", "--args"})

# A word as typed, quotes and all. An unclosed quote runs to the end. Any kind of space sets words apart.
_WORD = re.compile(r"""(?P<comment>\#.*)|(?s:[^\s'"\\]|\\.?|'[^']*'?|"(?:[^"\\]|\\.?)*"?)+""")
_QUOTED = re.compile(r"""(?s)('[^']*'|"(?:[^"\\]|\\.)*")""")
_INVISIBLE = re.compile("[\u200b\u2060\ufeff\u00ad]")
_DASHES = "\u2010-\u2015\u2212\ufe58\ufe63\uff0d"
_CURLY = "\u2018-\u201f\u00ab\u00bb"
_LONG_DASH = re.compile(f"(?:-[\\w-]*)?[{_DASHES}]")
_CURLY_QUOTE = re.compile(f"(?:^|[=:,])[{_CURLY}]|[{_CURLY}]$")
_CURLY_QUOTE_IN_YAML = re.compile(f"[{{\\[:,]\\s*[{_CURLY}]")
_ODD_SPACE = "[^\\S \\t\\r\\n]"
_ODD_SPACE_IN_YAML = re.compile(f"[{{\\[:,] *{_ODD_SPACE}|{_ODD_SPACE} *[}}\\]:,]")
_PYTHON_NAME = re.compile(
    r"(?P<option>--[\w-]+=)?(?P<before>(?:[^'\"]*,)?(?:\d*\+|@)?)py\.(?P<name>[^\W\d]\w*)(?P<more>[.\[(+,].*)?"
)
_OTHER_MAGICS_NAME = re.compile(r"(?:--[\w-]+=)?(?:\$(\w+)|\$?\{(\w+)\}|\{\{(\w+)\}\})")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")


def typed_words(line: str) -> list[str]:
    """The words before any comment, with their quotes. The line may be half typed."""
    return [match[0] for match in _WORD.finditer(line) if not match["comment"]]


def ends_in_comment(line: str) -> bool:
    return any(match["comment"] and match.end() == len(line) for match in _WORD.finditer(line))


def split_line(
    line: str,
    variables: Mapping[str, object] | None = None,
    verbs_of_tables: Collection[str] = (),
) -> list[str]:
    """The words of a line as a shell would split them, with each `py.NAME` replaced from `variables`."""
    if not line.isascii():
        parts = _QUOTED.split(line)
        line = "".join(part if index % 2 else _INVISIBLE.sub("", part) for index, part in enumerate(parts))
    groups: list[list[str]] = [[]]
    for word in typed_words(line):
        if word.startswith("-"):
            groups.append([])
        groups[-1].append(word)
    takes_tables = any(verb in verbs_of_tables for verb in groups[0][:1])
    return [word for group in groups for word in _read_group(group, variables or {}, takes_tables)]


def _read_group(typed: list[str], variables: Mapping[str, object], takes_tables: bool) -> list[str]:
    """Reads an option with the words that follow it, or the words before the first option."""
    option = typed[0].partition("=")[0] if typed and typed[0].startswith("-") else ""
    words: list[str] = []
    empty = None
    for word in typed:
        if not (python := _PYTHON_NAME.fullmatch(word)):
            words.append(_unquoted(word, option, variables))
        elif (
            takes_tables
            and not option
            and not isinstance(variables.get(python["name"], ""), str | list | tuple)
        ):
            words.append(word)
        elif values := _python_words(python, variables, takes_tables):
            words += values
        else:
            empty = python["name"]
    if empty is None:
        return words
    has_values = words not in ([], [option])
    if option in _LEAVING_OUT_OPTIONS or (option in SELECTING_OPTIONS and has_values):
        return words if has_values else []
    raise UsageError(
        f"py.{empty} is empty, so nothing was done.", "With no names at all, the line could mean everything."
    )


def _python_words(python: re.Match[str], variables: Mapping[str, object], takes_tables: bool) -> list[str]:
    name, option = python["name"], python["option"] or ""
    as_text = f"If it is meant as text, quote it: '{python[0]}'"
    if python["before"] or python["more"]:
        raise UsageError(f"{python[0]} is more than a variable's name.", "Give it a name in Python.", as_text)
    if name not in variables:
        raise UsageError(f"Python has no variable {name!r}.", did_you_mean(name, variables), as_text)
    try:
        words = as_words(variables[name])
    except TypeError as error:
        if takes_tables:  # A table may follow a switch. The verb looks it up itself.
            return [python[0]]
        raise UsageError(
            f"py.{name} holds {error}, which cannot stand on a line.",
            "Use text, a number, a date, a path, a dict, or a list of those.",
        ) from None
    if not all(word.strip() for word in words):
        raise UsageError(f"py.{name} holds blank text, so nothing was done.")
    words[:1] = [option + word for word in words[:1]]
    for word in words[bool(option) :]:
        if word.startswith("-") and not _NEGATIVE_NUMBER.fullmatch(word):
            raise UsageError(
                f"py.{name} holds {word!r}, which would be read as an option.",
                f"Type options on the line. For a value that starts with a dash, write --OPTION=py.{name}.",
            )
    return words


def _unquoted(word: str, option: str, variables: Mapping[str, object]) -> str:
    if word == "//":
        raise UsageError("// starts no comment here.", "Start a comment with #.")
    if not word.isascii():
        _refuse_typography(word, option)
    if (other := _OTHER_MAGICS_NAME.fullmatch(word)) and (name := other[other.lastindex or 0]) in variables:
        raise UsageError(
            f"{word} is not replaced by the Python variable.",
            f"Write py.{name} for its value, or put it in quotes to keep it as text.",
        )
    try:
        return "".join(shlex.split(word)) if re.search(r"""['"\\]""", word) else word
    except ValueError as error:
        raise UsageError(f"The line cannot be read: {str(error).lower()}.") from None


def _refuse_typography(word: str, option: str) -> None:
    """Word processors and chat programs put these in. dbt would take them for part of a name or a value."""
    is_yaml = option in _YAML_OPTIONS
    if word.startswith("\uff03"):
        raise UsageError(f"{word} has a full-width number sign.", "Start a comment with a plain #.")
    if _LONG_DASH.match(word):
        plain = re.sub(f"[{_DASHES}]", "-", word).lstrip("-")
        dashes = "-" if len(plain) == 1 else "--"
        raise UsageError(f"{word} has a long dash.", f"Type plain hyphens: {dashes}{plain}")
    if _CURLY_QUOTE.search(_QUOTED.sub("''", word)) or (is_yaml and _CURLY_QUOTE_IN_YAML.search(word)):
        raise UsageError(f"{word} has curly quotes.", "Type straight ones: ' or \"")
    is_selection = option in SELECTING_OPTIONS | _LEAVING_OUT_OPTIONS
    if (is_yaml and _ODD_SPACE_IN_YAML.search(word)) or (is_selection and re.search(_ODD_SPACE, word)):
        raise UsageError(f"{word!r} has a non-breaking or other special space.", "Type a plain space.")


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


def read_vars(value: str | dict[str, object] | None) -> dict[str, object]:
    """`--vars` as dbt reads it: a YAML mapping."""
    import yaml

    try:
        variables = yaml.safe_load(value) if isinstance(value, str) else value or {}
    except (yaml.YAMLError, ValueError):  # The second is for a date that does not exist.
        variables = None
    if not isinstance(variables, dict) or any(
        item is None and ":" in str(key) for key, item in variables.items()
    ):
        raise UsageError(
            f"--vars takes a YAML mapping in quotes, as in --vars '{{day: 2026-01-01}}', not {value!r}."
        )
    return variables

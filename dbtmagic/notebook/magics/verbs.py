"""A verb of `%dbt` or `%%dbt`: its arguments, and the function that it calls."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Flag, auto
from functools import cached_property
from typing import Any, NoReturn

from dbtmagic.errors import UsageError
from dbtmagic.wording import did_you_mean


class Value(Flag):
    """What an argument names, which is what completion offers for it."""

    NONE = 0
    MODEL = auto()
    MACRO = auto()
    RESULT = auto()
    DEFINITION = auto()
    SET_VARIABLE = auto()
    TABLE = auto()
    """A model, source, result or DataFrame. `py.NAME` is passed on as it is typed."""
    COLUMN = auto()
    CTE = auto()
    SELECTION = auto()
    SELECTOR = auto()
    """A name in selectors.yml."""
    TARGET = auto()
    PATH = auto()


@dataclass(frozen=True)
class Argument:
    """An option or a positional argument. `settings` are keywords of argparse's `add_argument`."""

    names: tuple[str, ...]
    help: str
    value: Value
    settings: dict[str, Any]

    @property
    def takes_many(self) -> bool:
        return self.settings.get("nargs") in ("*", "+")


def argument(*names: str, help: str, value: Value = Value.NONE, **settings: object) -> Argument:
    return Argument(names, help, value, settings)


def switch(*names: str, help: str) -> Argument:
    return argument(*names, help=help, action="store_true")


def row_count(text: str) -> int:
    if not text.replace("_", "").isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of rows")
    return int(text)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{self.prog}: {message}.", " ".join(self.format_usage().split()))


@dataclass
class Verb:
    """What the parser, the help and completion all know of a verb."""

    magic: str
    name: str
    summary: str
    run: Callable[..., object]
    """Takes the notebook and the parsed arguments, and for a cell its body."""
    arguments: tuple[Argument, ...] = field(default_factory=tuple)

    @property
    def options(self) -> list[Argument]:
        return [each for each in self.arguments if each.names[0].startswith("-")]

    @property
    def positionals(self) -> list[Argument]:
        return [each for each in self.arguments if not each.names[0].startswith("-")]

    @property
    def takes_tables(self) -> bool:
        return any(Value.TABLE in each.value for each in self.positionals)

    @cached_property
    def parser(self) -> argparse.ArgumentParser:
        title = f"{self.magic} {self.name}".strip()
        parser = _Parser(title, description=self.summary, add_help=False, allow_abbrev=False)
        for each in self.arguments:
            parser.add_argument(*each.names, help=each.help, **each.settings)
        return parser

    @cached_property
    def _defaults(self) -> argparse.Namespace:
        return self.parser.parse_args([])

    def parse(self, words: list[str]) -> argparse.Namespace:
        if not words:  # Most cells have no options.
            return argparse.Namespace(**vars(self._defaults))
        options = [name for each in self.options for name in each.names]
        parsed, unknown = self.parser.parse_known_args(words)
        if unknown:
            word = unknown[0].partition("=")[0]
            problem = f"has no option {word}" if word.startswith("-") else f"does not expect {word!r}"
            hint = did_you_mean(word, options) or " ".join(self.parser.format_usage().split())
            raise UsageError(f"{self.parser.prog} {problem}.", hint)
        return parsed


CELL_VERBS: dict[str, Verb] = {}
"""By name. A query cell's is the empty one."""
LINE_VERBS: dict[str, Verb] = {}
"""By name, dbt's own commands aside. Status is the empty one."""

Run = Callable[..., object]


def cell_verb(name: str, summary: str, *arguments: Argument) -> Callable[[Run], Run]:
    return lambda run: _register(CELL_VERBS, Verb("%%dbt", name, summary, run, arguments))


def line_verb(name: str, summary: str, *arguments: Argument) -> Callable[[Run], Run]:
    return lambda run: _register(LINE_VERBS, Verb("%dbt", name, summary, run, arguments))


def _register(verbs: dict[str, Verb], verb: Verb) -> Run:
    verbs[verb.name] = verb
    return verb.run

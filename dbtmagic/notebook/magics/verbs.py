"""A verb of `%dbt` or `%%dbt`: its arguments, and the function that it calls."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NoReturn

from dbtmagic.errors import UsageError
from dbtmagic.wording import did_you_mean


@dataclass(frozen=True)
class Argument:
    names: tuple[str, ...]
    help: str
    settings: dict[str, Any]


def argument(*names: str, help: str, **settings: Any) -> Argument:
    return Argument(names, help, settings)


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
    magic: str
    name: str
    summary: str
    run: Callable[..., Any]
    """Takes the notebook and the parsed arguments, and for a cell its body."""
    arguments: tuple[Argument, ...] = field(default_factory=tuple)

    @cached_property
    def parser(self) -> argparse.ArgumentParser:
        title = f"{self.magic} {self.name}".strip()
        parser = _Parser(title, description=self.summary, add_help=False, allow_abbrev=False)
        for each in self.arguments:
            parser.add_argument(*each.names, help=each.help, **each.settings)
        return parser

    def parse(self, words: list[str]) -> argparse.Namespace:
        options = [name for each in self.arguments for name in each.names if name.startswith("-")]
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

Run = Callable[..., Any]


def cell_verb(name: str, summary: str, *arguments: Argument) -> Callable[[Run], Run]:
    return lambda run: _register(CELL_VERBS, Verb("%%dbt", name, summary, run, arguments))


def line_verb(name: str, summary: str, *arguments: Argument) -> Callable[[Run], Run]:
    return lambda run: _register(LINE_VERBS, Verb("%dbt", name, summary, run, arguments))


def _register(verbs: dict[str, Verb], verb: Verb) -> Run:
    verbs[verb.name] = verb
    return verb.run

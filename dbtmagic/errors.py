"""Every error that dbtmagic raises, and how it reads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from dbtmagic.wording import shorten

CELL = "cell"
_LONGEST_SOURCE_LINE = 200
_LONGEST_MESSAGE = 8000


@dataclass(frozen=True)
class Place:
    """One step on the way to an error: a line of the cell, of a file or of a session definition."""

    label: str
    line: int | None = None
    text: str = ""
    file: Path | None = None
    macro: str | None = None

    @classmethod
    def within(
        cls, label: str, source: str, line: int, file: Path | None = None, macro: str | None = None
    ) -> Place:
        lines = source.split("\n")
        line = min(max(line, 1), len(lines))
        return cls(label, line, lines[line - 1].strip(), file, macro)

    def __str__(self) -> str:
        where = self.label
        if self.line is not None:
            where += f":{self.line}" if self.file else f", line {self.line}"
        if self.macro:
            where += f", in {self.macro}"
        return f"{where}\n    {shorten(self.text, _LONGEST_SOURCE_LINE)}" if self.text else where


class FailedStatement(Protocol):
    """What an error knows of the statement that raised it. The texts are scrubbed of secrets."""

    sql: str
    response: str
    error_line: int | None


class DbtMagicError(Exception):
    """The base of all errors: a message, the places that led to it (outermost first) and hints."""

    def __init__(self, message: str, *hints: str, places: Sequence[Place] = ()) -> None:
        super().__init__(message)
        self.message = message
        self.hints = [hint for hint in hints if hint]
        self.places = list(places)
        self.statement: FailedStatement | None = None
        """The statement that failed, if one did."""

    def __str__(self) -> str:
        places = ["  " + str(place) for place in self.places]
        return "\n".join([shorten(self.message, _LONGEST_MESSAGE), *places, *self.hints])

    def scrub(self, scrubber: Callable[[str], str]) -> None:
        self.message = scrubber(self.message)
        self.args = (self.message,)
        self.hints = [scrubber(hint) for hint in self.hints]
        self.places = [replace(place, text=scrubber(place.text)) for place in self.places]

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of Python frames."""
        return [f"\x1b[31m{type(self).__name__}\x1b[0m: {self}"]


class UsageError(DbtMagicError):
    """A verb, option, name or value that dbtmagic cannot act on."""


class ProjectError(DbtMagicError):
    """The project, its profile or one of its files cannot be read."""


class MissingPackagesError(ProjectError):
    """The project lists packages that are not installed."""


class CompilationError(DbtMagicError):
    """Jinja could not be rendered."""


class DatabaseError(DbtMagicError):
    """The warehouse refused a connection or a statement."""


class LimitError(DbtMagicError):
    """Input or output went past a stated limit."""


class NeedsWarehouseError(DbtMagicError):
    """A dry run reached the point where it would have to send a statement."""


class BuildError(DbtMagicError):
    """A dbt command ended with failed nodes. `outcome` holds the result of every node."""

    outcome: Any
    """A `CommandOutcome`. That class holds errors, so this module cannot import it."""


class InternalError(DbtMagicError):
    """A fault in dbtmagic itself. `traceback` is text for a bug report, with no variables and no secrets."""

    def __init__(self, summary: str, traceback: str = "") -> None:
        super().__init__(f"This is a fault in dbtmagic, not in your code: {summary}")
        self.traceback = traceback

    def __str__(self) -> str:
        return f"{super().__str__()}\nPlease report it, with this text.\n{self.traceback}"

    def scrub(self, scrubber: Callable[[str], str]) -> None:
        super().scrub(scrubber)
        self.traceback = scrubber(self.traceback)

"""A query cell, run with every macro call and statement recorded."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

import pandas as pd

from dbtmagic.core.querying import Compiled
from dbtmagic.engine.project import Project
from dbtmagic.engine.tracing import Call, Recorder
from dbtmagic.errors import Place
from dbtmagic.explore.displayable import Displayable
from dbtmagic.results.outcomes import QueryOutcome, Statement


@dataclass(repr=False, eq=False)
class Trace(Displayable):
    """What a query cell did: its macro calls, its statements, and the SQL that it compiled to."""

    source: str
    steps: list[Call | Statement] = field(default_factory=list)
    """The cell's own calls and statements, in order. Each call has steps of its own."""
    sql: str = ""
    """The compiled SQL, or as much as was written before a failure."""
    lines: list[int | None] = field(default_factory=list)
    """For each line of `sql`, the line of `source` that wrote it. An ephemeral model's lines have none."""
    variables: list[tuple[Place, dict[str, str]]] = field(default_factory=list)
    """After a failure in Jinja: the variables of the cell and of each macro on the way to it."""
    outcome: QueryOutcome | None = None
    """`None` if the cell failed."""
    seconds: float = 0.0

    @property
    def df(self) -> pd.DataFrame | None:
        return self.outcome.result.df if self.outcome and self.outcome.result else None

    @property
    def calls(self) -> list[Call]:
        """Every call, in the order in which they began."""
        return [step for step in walk(self.steps) if isinstance(step, Call)]

    @property
    def statements(self) -> list[Statement]:
        return [step for step in walk(self.steps) if isinstance(step, Statement)]


def walk(steps: list[Call | Statement]) -> Iterator[Call | Statement]:
    pending = steps[::-1]
    while pending:
        yield (step := pending.pop())
        if isinstance(step, Call):
            pending += step.steps[::-1]


class Tracer:
    """Collects a `Trace` while the cell runs."""

    def __init__(self, project: Project, source: str) -> None:
        self.recorder = Recorder(project)
        self._scrub = project.scrubber
        self._trace = Trace(self._scrub(source), self.recorder.steps)
        self._started = time.perf_counter()

    def on_compiled(self, compiled: Compiled) -> None:
        self._trace.sql = self._scrub(compiled.sql)
        self._trace.lines = _source_lines(compiled)
        if error := sys.exception():
            self._trace.variables = self.recorder.variables_at(error)

    def finish(self, outcome: QueryOutcome | None) -> Trace:
        self._trace.outcome, self._trace.seconds = outcome, time.perf_counter() - self._started
        return self._trace


def _source_lines(compiled: Compiled) -> list[int | None]:
    inserted = [(s.span.start + s.at, len(s.ctes)) for s in reversed(compiled.statements) if s.ctes]
    lines: list[int | None] = []
    start = skipped = 0
    for line in compiled.sql.split("\n"):
        # By its last character where a line starts in an ephemeral model's CTE and ends in the cell's text.
        first, last = start + len(line) - len(line.lstrip()), start + max(len(line.rstrip()) - 1, 0)
        while inserted and sum(inserted[-1]) + skipped <= last:
            at, length = inserted.pop()
            first = first + length if first < at + skipped else max(first, at + skipped + length)
            skipped += length
        is_inserted = bool(inserted) and inserted[-1][0] + skipped <= first
        lines.append(None if is_inserted else compiled.rendered.line_at(first - skipped))
        start += len(line) + 1
    return lines

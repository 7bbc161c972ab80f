"""A query cell from Jinja to result: render once, split into statements, send them in one transaction."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from dbtmagic.engine.context import CellContext
from dbtmagic.engine.failures import explain
from dbtmagic.engine.hints import advise_building
from dbtmagic.engine.patches import pure_calls_only
from dbtmagic.engine.project import Project
from dbtmagic.engine.templating.renderer import CellEnvironment, Rendered
from dbtmagic.engine.templating.scope import Scope
from dbtmagic.engine.variants import Variants
from dbtmagic.errors import CELL, NeedsWarehouseError, Place
from dbtmagic.results.outcomes import QueryOutcome, Statement
from dbtmagic.warehouses import sqltext
from dbtmagic.warehouses.gate import failed_statement
from dbtmagic.wording import shorten

_MOST_NODES_PARSED_WHILE_TYPING = 100
_VARIANTS_KEPT = 3


@dataclass
class Query:
    """A query cell and its options."""

    text: str
    python: Mapping[str, object] = field(default_factory=dict)
    name: str | None = None
    """Store the result in the registry under this name."""
    limit: int | None = None
    vars: Mapping[str, object] | None = None
    autocommit: bool = False
    rewrite_last: Callable[[str], str] | None = None
    """Changes the last statement after it is compiled."""
    on_compiled: Callable[[Compiled], None] | None = None
    """Sees what was compiled, or as much as there was when that failed."""


@dataclass
class CompiledStatement:
    """One statement of a rendered cell."""

    span: sqltext.Span
    at: int
    ctes: str
    """The CTEs of ephemeral models, which go in at `at`."""

    @property
    def sql(self) -> str:
        return self.span.sql[: self.at] + self.ctes + self.span.sql[self.at :]

    def offset_of_line(self, line: int | None) -> int:
        """Where in the rendered cell a line of `sql` starts; with no line, where the statement does."""
        lines = self.sql.split("\n")
        if line is None or not 0 < line <= len(lines):
            return self.span.start + self.span.lead
        offset = sum(len(text) + 1 for text in lines[:line]) - 1 - len(lines[line - 1].lstrip())
        return self.span.start + (offset if offset <= self.at else max(self.at, offset - len(self.ctes)))


@dataclass
class Compiled:
    """A cell as rendered, and as split into statements."""

    rendered: Rendered
    statements: list[CompiledStatement]

    @property
    def sql(self) -> str:
        sql = self.rendered.sql
        for statement in reversed(self.statements):
            if statement.ctes:
                at = statement.span.start + statement.at
                sql = sql[:at] + statement.ctes + sql[at:]
        return sql


class QueryCells:
    """Compiles and runs query cells, and keeps their `set` variables from one to the next."""

    def __init__(self) -> None:
        self.sets: dict[str, object] = {}
        """The top-level `set` variables of earlier cells."""
        self._environment = CellEnvironment()
        self._variants = Variants(_VARIANTS_KEPT)

    def run(self, project: Project, query: Query) -> QueryOutcome:
        started = time.perf_counter()
        with (
            self._variants.for_cell(project, query.vars) as project,
            project.connection.gate.recording() as sent,
            self.cell(project, query) as context,
        ):
            compiled = self._compile(project, context, query, self.sets)
            statements = [statement.sql for statement in compiled.statements]
            if query.rewrite_last and statements:
                statements[-1] = query.rewrite_last(statements[-1])
            before = len(sent)
            try:
                response, result = project.connection.run(statements, query.limit)
            except Exception as error:  # Each driver has errors of its own.
                raise _with_line(error, project, query, compiled, statements, sent[before:]) from None
        seconds = time.perf_counter() - started
        return QueryOutcome(project.scrubber(compiled.sql), result, response, sent, seconds)

    def compile(self, project: Project, query: Query) -> Compiled:
        with self._variants.for_cell(project, query.vars) as project, self.cell(project, query) as context:
            return self._compile(project, context, query, self.sets)

    def preview(self, project: Project, query: Query, drafts: str) -> Compiled:
        """Compile without a trace: nothing is sent, stored, set or printed."""
        is_large = len(project.manifest.nodes) > _MOST_NODES_PARSED_WHILE_TYPING
        if query.vars and is_large and self._variants.needs_new_parse(project, query.vars):
            raise NeedsWarehouseError("These vars need a new parse of the project. Run the cell to see it.")
        with (
            self._variants.for_cell(project, query.vars) as project,
            _dry(project),
            self.cell(project, query, drafts) as context,
            pure_calls_only(),
        ):
            return self._compile(project, context, query, {})

    @contextmanager
    def cell(self, project: Project, query: Query, drafts: str = "") -> Iterator[CellContext]:
        """dbt's context and the notebook's connection, for the length of one cell."""
        with project.one_cell(drafts) as context:
            try:
                with project.connection.cell(autocommit=query.autocommit):
                    yield context
            except Exception as error:  # Jinja can raise anything.
                explained = explain(error, project)
                advise_building(explained, project, list(context.refs.values()))
                raise explained from None

    def _compile(
        self, project: Project, context: CellContext, query: Query, sets: dict[str, object]
    ) -> Compiled:
        scope = Scope(self.sets, query.python, context.values)
        compiled = Compiled(Rendered(), [])
        try:
            self._environment.render(query.text, scope, project.connection, sets, compiled.rendered)
            spans = project.connection.warehouse.split(compiled.rendered.sql)
            compiled.statements = [
                CompiledStatement(span, *context.ephemerals.ctes_for(span.sql, is_whole_cell=len(spans) == 1))
                for span in spans
            ]
        finally:
            if query.on_compiled:
                query.on_compiled(compiled)
        return compiled


@contextmanager
def _dry(project: Project) -> Iterator[None]:
    gate, events = project.connection.gate, project.runtime.events
    try:
        gate.dry = events.muted = True
        yield
    finally:
        gate.dry = events.muted = False


def _with_line(
    error: Exception,
    project: Project,
    query: Query,
    compiled: Compiled,
    texts: list[str],
    sent: list[Statement],
) -> Exception:
    """The error of one of the cell's own statements, with the line that wrote it."""
    explained, failed = explain(error, project), failed_statement(error)
    if failed is None:
        return explained
    same_before = sum(statement.sql == failed.sql for statement in sent) - 1
    pairs = zip(compiled.statements, texts, strict=True)
    same = [statement for statement, sql in pairs if project.scrubber(sql) == failed.sql]
    if same:
        offset = same[min(max(same_before, 0), len(same) - 1)].offset_of_line(failed.error_line)
        explained.places = [Place.within(CELL, query.text, compiled.rendered.line_at(offset))]
    else:
        explained.hints.append(f"The statement was: {shorten(failed.sql.strip(), 1000)}")
    return explained

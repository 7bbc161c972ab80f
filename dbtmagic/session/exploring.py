"""Seeing inside: traces, CTEs, profiles, diffs and lineage."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import pandas as pd

from dbtmagic.core.querying import Query
from dbtmagic.errors import DbtMagicError, UsageError
from dbtmagic.explore.cte_text import Outline
from dbtmagic.explore.ctes import CteCounts, count_ctes
from dbtmagic.explore.diff import Diff, diff
from dbtmagic.explore.explorer import exploring
from dbtmagic.explore.lineage import Lineage, defined_in_session, select
from dbtmagic.explore.profile import Profile, profile
from dbtmagic.explore.trace import Trace, Tracer
from dbtmagic.results.outcomes import QueryOutcome
from dbtmagic.session.arguments import public
from dbtmagic.session.queries import QueryMethods
from dbtmagic.session.state import PathLike

EXAMPLE_ROWS = 100


class ExploringMethods(QueryMethods):
    """The part of `Session` that looks into queries, tables and the graph."""

    @public
    def trace(self, sql: str, /, **variables: object) -> Trace:
        """Run Jinja-SQL as a query cell, and record it. If it fails, the error has the record as `trace`."""
        return self.trace_cell(Query(sql, variables))

    def trace_cell(self, query: Query) -> Trace:
        with self.workspace.working("Running") as project:
            tracer = Tracer(project, query.text)
            try:
                with tracer.recorder.recording():
                    outcome = self.run_cell(replace(query, on_compiled=tracer.on_compiled))
            except (DbtMagicError, KeyboardInterrupt) as error:
                error.__dict__["trace"] = tracer.finish(None)
                raise
            return tracer.finish(outcome)

    def run_to_cte(self, query: Query, name: str) -> QueryOutcome:
        """Run a query cell, with its last statement stopped at one of its CTEs."""

        def stop_at_cte(sql: str) -> str:
            outline = Outline(sql, self.workspace.project.connection.warehouse.dialect)
            return outline.select(outline.find(name))

        return self.run_cell(replace(query, rewrite_last=stop_at_cte))

    @public
    def ctes(self, model: str) -> pd.DataFrame:
        """Each CTE of a model's present definition: its rows, columns and time, and what its joins do."""
        return self.count_ctes(model).to_frame()

    def count_ctes(self, model: str) -> CteCounts:
        with exploring(self.workspace, "Counting CTEs", f"Counting the CTEs of {model}") as explorer:
            return count_ctes(explorer, explorer.names.model(model))

    @public
    def profile(self, table: object) -> pd.DataFrame:
        """A row for each column of a model, source or result, by its name, or of a DataFrame."""
        return self.profile_columns(table).to_frame()

    def profile_columns(self, table: object) -> Profile:
        with exploring(self.workspace, "A profile", "Profiling", self.python) as explorer:
            return profile(explorer, explorer.subject(table))

    @public
    def diff(
        self,
        before: object,
        after: object = None,
        *,
        key: str | Sequence[str] | None = None,
        state: PathLike | Literal[True] | None = None,
        limit: int = EXAMPLE_ROWS,
    ) -> Diff:
        """Compare two tables, or one model as it is built, here or in `state`, with its present definition.

        `key` defaults to the model's own, and `key=[]` compares whole rows. `limit` bounds the example rows.
        `state=True` takes the session's own `state`.
        """
        if state is True and (state := self.workspace.project.location.state) is None:
            raise UsageError(
                "--state needs the folder of production's manifest.json, as the session has none."
            )
        if not isinstance(limit, int) or limit < 0:
            raise UsageError(f"`limit` is a number of rows, not {limit!r}.")
        if after is not None and state is not None:
            raise UsageError("--state goes with one model, which is compared with production's.")
        with exploring(self.workspace, "A diff", "Comparing", self.python) as explorer:
            if after is None:
                sides = explorer.built_and_defined(before, state)
            else:
                sides = explorer.subject(before), explorer.subject(after)
            return diff(explorer, *sides, [key] if isinstance(key, str) else key, limit)

    @public
    def lineage(
        self,
        *selectors: str,
        exclude: str | Sequence[str] = (),
        selector: str | None = None,
        column: str | None = None,
    ) -> Lineage:
        """The graph of dbt's selectors or of one in selectors.yml, or the sources of one `MODEL.COLUMN`."""
        workspace = self.workspace
        if sum(map(bool, (selectors or exclude, selector, column))) > 1:
            raise UsageError("A selection, --selector and --column each go alone.")
        if column is None:
            excluded = [exclude] if isinstance(exclude, str) else exclude
            with workspace.working("Reading the graph") as project:
                return select(workspace, project, selectors, excluded, selector)
        from dbtmagic.explore.column_lineage import ColumnFollower  # It loads sqlglot's optimizer.

        with exploring(workspace, "Lineage", f"Following {column}") as explorer:
            return ColumnFollower(explorer, defined_in_session(workspace, explorer.project)).follow(column)

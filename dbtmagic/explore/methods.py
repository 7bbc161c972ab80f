"""The session's methods for seeing inside. Each imports its module, so that other cells pay for none."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dbtmagic.core.querying import Query
from dbtmagic.core.workspace import Workspace
from dbtmagic.errors import DbtMagicError, UsageError
from dbtmagic.results.outcomes import QueryOutcome

if TYPE_CHECKING:
    import pandas as pd

    from dbtmagic.explore.diff import Diff
    from dbtmagic.explore.lineage import Lineage
    from dbtmagic.explore.trace import Trace

EXAMPLE_ROWS = 100


class Exploring(ABC):
    workspace: Workspace
    python: Mapping[str, Any]

    @abstractmethod
    def run_cell(self, query: Query) -> QueryOutcome: ...

    def trace(self, sql: str, /, **variables: Any) -> Trace:
        """Run Jinja-SQL as a query cell, and record it. If it fails, the error has the record as `trace`."""
        return self.trace_cell(Query(sql, variables))

    def trace_cell(self, query: Query) -> Trace:
        from dbtmagic.explore.trace import Tracer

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
        from dbtmagic.explore.cte_text import Outline

        def stop_at_cte(sql: str) -> str:
            outline = Outline(sql, self.workspace.project.connection.warehouse.dialect)
            return outline.select(outline.find(name))

        return self.run_cell(replace(query, rewrite_last=stop_at_cte))

    def ctes(self, model: str) -> pd.DataFrame:
        """Each CTE of a model's present definition: its rows, columns and time, and what its joins do."""
        from dbtmagic.explore.ctes import count_ctes
        from dbtmagic.explore.subjects import exploring

        with exploring(self.workspace, "Counting CTEs", f"Counting the CTEs of {model}") as explorer:
            return count_ctes(explorer, explorer.model(model))

    def profile(self, table: Any) -> pd.DataFrame:
        """A row for each column of a model, source or result, by its name, or of a DataFrame."""
        from dbtmagic.explore.profile import profile
        from dbtmagic.explore.subjects import exploring

        with exploring(self.workspace, "A profile", "Profiling", self.python) as explorer:
            return profile(explorer, explorer.subject(table))

    def diff(
        self,
        before: Any,
        after: Any = None,
        *,
        key: str | Sequence[str] | None = None,
        state: str | os.PathLike[str] | None = None,
        limit: int = EXAMPLE_ROWS,
    ) -> Diff:
        """Compare two tables, or one model as it is built, here or in `state`, with its present definition.

        `key` defaults to the model's own, and `key=[]` compares whole rows. `limit` bounds the example rows.
        """
        from dbtmagic.explore.diff import diff
        from dbtmagic.explore.subjects import exploring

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

    def lineage(
        self,
        *selectors: str,
        exclude: str | Sequence[str] = (),
        selector: str | None = None,
        column: str | None = None,
    ) -> Lineage:
        """The graph of dbt's selectors or of one in selectors.yml, or the way of one `MODEL.COLUMN`."""
        from dbtmagic.explore.lineage import defined_in_session, select

        workspace = self.workspace
        if sum(map(bool, (selectors or exclude, selector, column))) > 1:
            raise UsageError("A selection, --selector and --column each go alone.")
        if column is None:
            excluded = [exclude] if isinstance(exclude, str) else exclude
            with workspace.working("Reading the graph") as project:
                return select(workspace, project, selectors, excluded, selector)
        from dbtmagic.explore.column_lineage import ColumnFollower
        from dbtmagic.explore.subjects import exploring

        with exploring(workspace, "Lineage", f"Following {column}") as explorer:
            return ColumnFollower(explorer, defined_in_session(workspace, explorer.project)).follow(column)

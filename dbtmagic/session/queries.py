"""Query cells, and dbt's functions for queries."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import agate
import pandas as pd

from dbtmagic.core.definitions import naming
from dbtmagic.core.definitions.blocks import take_definitions
from dbtmagic.core.definitions.definition import Definition
from dbtmagic.core.macro_calls import Macros
from dbtmagic.core.querying import Query
from dbtmagic.engine.project import Project
from dbtmagic.results.outcomes import QueryOutcome
from dbtmagic.results.result import Result
from dbtmagic.session.arguments import public
from dbtmagic.session.definitions import DefinitionMethods


class QueryMethods(DefinitionMethods):
    """The part of `Session` that runs Jinja-SQL. A query cell can define blocks too."""

    macros: Macros

    @public
    def query(self, sql: str, /, **variables: object) -> pd.DataFrame | None:
        """Run Jinja-SQL as a query cell, with `variables` as its Python variables."""
        result = self.run_cell(Query(sql, variables)).result
        return None if result is None else result.df

    @public
    def compile(self, sql: str, /, **variables: object) -> str:
        """The SQL that a query cell would run. `run_query` and `statement` inside it do run."""
        return self.compile_cell(Query(sql, variables))

    @public
    def run_query(self, sql: str, /, **variables: object) -> agate.Table:
        result = self.run_cell(Query(sql, variables)).result
        return (result or Result(None, None, self.settings)).table

    @public
    def statement(
        self, name: str, sql: str, /, fetch_result: bool = False, auto_begin: bool = True, **variables: object
    ) -> Result:
        """Run Jinja-SQL and store its result under `name`, as `{% call statement(name) %}` does."""
        outcome = self.run_cell(Query(sql, variables, name, autocommit=not auto_begin))
        if not fetch_result and outcome.result:
            self.results[name] = Result(None, outcome.result.response, self.settings, seconds=outcome.seconds)
        return self.results[name]

    @public
    def load_result(self, name: str) -> Result | None:
        return self.results.get(name)

    def ref(self, *name: str, **version: str | float) -> Any:
        return self.macros.ref(*name, **version)

    def source(self, source_name: str, table_name: str) -> Any:
        return self.macros.source(source_name, table_name)

    def run_cell(self, query: Query, package: str | None = None) -> QueryOutcome:
        """Run a query cell with all its options, and give all that it did. Its blocks shadow `package`'s."""
        with self.workspace.working("Running") as project:
            try:
                defined, rest = self._define_blocks(project, query, package)
                outcome = self.workspace.cells.run(project, rest)
                outcome.defined = list(map(str, defined))
            except BaseException as error:
                if query.name:
                    project.store_failure(query.name, error)
                raise
            if query.name:
                self.results[query.name] = outcome.result or Result(None, outcome.response, self.settings)
            return outcome

    def compile_cell(self, query: Query) -> str:
        with self.workspace.working("Compiling") as project:
            return self.workspace.cells.compile(project, self._define_blocks(project, query)[1]).sql

    def _define_blocks(
        self, project: Project, query: Query, package: str | None = None
    ) -> tuple[list[Definition], Query]:
        blocks, rest = take_definitions(query.text)
        definitions = [naming.in_package(project, block, package) for block in blocks]
        self._define(project, definitions)
        return definitions, dataclasses.replace(query, text=rest) if rest != query.text else query

    @contextmanager
    def _context(self) -> Iterator[Mapping[str, object]]:
        with (
            self.workspace.working("Running") as project,
            self.workspace.cells.cell(project, Query("")) as context,
        ):
            yield context.values

"""What is known of the project and the notebook, for completion, help and the side panel."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from dbtmagic.engine import catalog
from dbtmagic.engine.catalog import ColumnInfo, MacroInfo, RelationInfo
from dbtmagic.engine.templating.scope import Scope
from dbtmagic.errors import DbtMagicError
from dbtmagic.notebook.assist.scope import Columns, Reader
from dbtmagic.results.columns import type_name
from dbtmagic.results.tables import is_table, to_arrow

if TYPE_CHECKING:
    from dbtmagic.engine.project import Project
    from dbtmagic.notebook.magics.notebook import Notebook

REFERENCE = re.compile(r"\b(ref|source|load_result)\s*\(([^()]*)\)")
_ARGUMENT = re.compile(r"""(?:(\w+)\s*=\s*)?(?:'([^']*)'|"([^"]*)"|([\d.]+))""")
_DEEPEST_UNBUILT = 4


class Knowledge:
    """Holds for one version of the manifest. Use it inside `Assistant.consulting`."""

    def __init__(self, notebook: Notebook, project: Project) -> None:
        self.project = project
        self.version = project.version
        self.session = notebook.session
        self.python = notebook.variables
        self.may_connect = True
        self._shell = notebook.shell
        self._asked: dict[tuple[str, ...], list[ColumnInfo]] = {}
        self._asked_at = 0

    @cached_property
    def relations(self) -> list[RelationInfo]:
        return sorted(catalog.relations(self.project), key=lambda relation: relation.name)

    @cached_property
    def macros(self) -> list[MacroInfo]:
        """The root project's first and dbt's last, which is the order in which a name is looked up."""
        root = self.project.name
        return sorted(catalog.macros(self.project), key=lambda m: (m.package != root, m.is_builtin, m.name))

    @property
    def dbt_names(self) -> Mapping[str, Any]:
        return self.project.cell_context().values

    @property
    def sets(self) -> Mapping[str, Any]:
        return self.session.workspace.cells.sets

    def frames(self) -> list[str]:
        """The Python variables that hold tables."""
        return [name for name, value in self.python.items() if is_table(value)]

    def value(self, dotted: str) -> Any:
        """What a dotted name stands for in a query cell, found without calling anything; None if nothing."""
        first, *rest = dotted.split(".")
        if first == "py":
            value: Any = self.python
        else:
            # A name with two meanings is dbt's when it is dotted or called.
            value = Scope(self.sets, {}, self.dbt_names).get(first, self.python.get(first))
        for name in rest:
            if isinstance(value, Mapping):
                value = value.get(name)
            elif first in self.dbt_names:
                value = getattr(value, name, None)
            else:
                value = getattr(value, "__dict__", {}).get(name)
        return value

    def macro(self, dotted: str) -> MacroInfo | None:
        package, _, name = dotted.rpartition(".")
        for macro in self.macros:
            is_bare = macro.is_builtin or macro.package == self.project.name
            if macro.name == name and (package == self.namespace_of(macro) if package else is_bare):
                return macro
        return None

    def namespace_of(self, macro: MacroInfo) -> str:
        return "dbt" if macro.is_builtin else macro.package

    def relation(self, function: str, arguments: str) -> RelationInfo | None:
        """What `ref(ARGUMENTS)` or `source(ARGUMENTS)` names."""
        given = [(found[1], found[2] or found[3] or found[4]) for found in _ARGUMENT.finditer(arguments)]
        names = tuple(value for keyword, value in given if keyword not in ("v", "version"))
        version = next((value for keyword, value in given if keyword in ("v", "version")), None)
        for relation in self.relations:
            if function == "source":
                if relation.kind == "source" and relation.arguments == names:
                    return relation
            elif (
                relation.kind != "source"
                and names in (relation.arguments, (relation.package, relation.name))
                and (relation.version == version if version else relation.is_latest)
            ):
                return relation
        return None

    def stored(self, arguments: str) -> Any:
        """What `load_result(ARGUMENTS)` gives."""
        return self.session.results.get(arguments.strip().strip("'\""))

    def columns(self, relation: RelationInfo, depth: int = 0) -> list[ColumnInfo]:
        """The warehouse's columns; for a model that is not built, those that its SQL and properties name."""
        described = {column.name.lower(): column for column in relation.columns}
        found = self._ask_warehouse(relation) if relation.relation else []
        if not found:
            selected = self.reader(relation.source, depth + 1).output() if depth < _DEEPEST_UNBUILT else {}
            named = {name.lower(): column for name, column in selected.items()}
            found = list((named | described).values())
        return [
            column._replace(description=described.get(column.name.lower(), column).description)
            for column in found
        ]

    def reader(self, text: str, depth: int = 0) -> Reader:
        return Reader(
            text,
            self.project.connection.warehouse.dialect,
            lambda code: _by_name(self._columns_of_jinja(code, text, depth)),
            lambda parts: _by_name(self._ask_warehouse(parts)),
        )

    def _columns_of_jinja(self, code: str, text: str, depth: int) -> list[ColumnInfo]:
        assigned = re.search(rf"\bset\s+{re.escape(code)}\s*=\s*(.*?)\s*-?%\}}", text)
        code = assigned[1] if assigned else code
        if not (reference := REFERENCE.match(code)):
            return table_columns(self.value(code))
        if reference[1] == "load_result":
            return table_columns(self.stored(reference[2]))
        relation = self.relation(reference[1], reference[2])
        return self.columns(relation, depth) if relation else []

    def _ask_warehouse(self, table: RelationInfo | list[str]) -> list[ColumnInfo]:
        # Any cell may have changed any table.
        if self._asked_at != self._shell.execution_count:
            self._asked, self._asked_at = {}, self._shell.execution_count
        key = (table.unique_id,) if isinstance(table, RelationInfo) else ("", *table)
        if key not in self._asked and (self.may_connect or self.project.connection.is_open):
            self._asked[key] = []
            with suppress(DbtMagicError), self.session.workspace.working(None):
                self._asked[key] = catalog.warehouse_columns(self.project, table)
        return self._asked.get(key, [])


def table_columns(value: Any) -> list[ColumnInfo]:
    """The columns of a DataFrame, a stored result or any other table."""
    if isinstance(value, pd.DataFrame):
        return [ColumnInfo(str(name), str(kind)) for name, kind in value.dtypes.items()]
    if hasattr(type(value), "collect_schema"):
        return [ColumnInfo(name, str(kind)) for name, kind in value.collect_schema().items()]
    return (
        [ColumnInfo(field.name, type_name(field)) for field in to_arrow(value).schema]
        if is_table(value)
        else []
    )


def _by_name(columns: list[ColumnInfo]) -> Columns:
    return {column.name: column for column in columns}

"""What a project and its session hold, as plain values, for completion, help and the side panel."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import pandas as pd
from sqlglot import Dialect, Parser

from dbtmagic.core.workspace import Workspace
from dbtmagic.engine import catalog
from dbtmagic.engine.catalog import ColumnInfo, MacroInfo, RelationInfo
from dbtmagic.engine.places import in_file
from dbtmagic.engine.project import Project
from dbtmagic.engine.templating.scope import Scope
from dbtmagic.errors import DbtMagicError, Place
from dbtmagic.explore.sql_scope import Columns, SqlReader
from dbtmagic.results.columns import type_name
from dbtmagic.results.result import Result
from dbtmagic.results.tables import is_table, to_arrow

__all__ = ["REFERENCE", "Catalog", "ColumnInfo", "MacroInfo", "RelationInfo", "table_columns"]

REFERENCE = re.compile(r"\b(ref|source|load_result)\s*\(([^()]*)\)")
_ARGUMENT = re.compile(r"""(?:(\w+)\s*=\s*)?(?:'([^']*)'|"([^"]*)"|([\d.]+))""")
_DEEPEST_UNBUILT = 4


class Catalog:
    """Holds for one version of the manifest. `Session.catalog` gives the current one."""

    def __init__(self, workspace: Workspace, python: Mapping[str, object]) -> None:
        self._workspace = workspace
        self._project = project = workspace.project
        self._version = project.version
        self.project_name = project.name
        self.target = project.target
        self.adapter_type = project.adapter_type
        self.results: Mapping[str, Result] = project.registry
        self.python = python
        self._may_connect = True
        self._asked: dict[tuple[str, ...], list[ColumnInfo]] = {}
        """The columns that the warehouse gave since the last cell, by table."""
        self._cell_number = 0

    def describes(self, project: Project) -> bool:
        return project is self._project and project.version == self._version

    def prepare(self, cell_number: int, *, may_connect: bool) -> None:
        if cell_number != self._cell_number:
            self._asked, self._cell_number = {}, cell_number
        self._may_connect = may_connect

    @cached_property
    def relations(self) -> list[RelationInfo]:
        return sorted(catalog.relations(self._project), key=lambda relation: relation.name)

    @cached_property
    def macros(self) -> list[MacroInfo]:
        """The root project's first and dbt's last, which is the order in which a name is looked up."""
        root = self.project_name
        return sorted(catalog.macros(self._project), key=lambda m: (m.package != root, m.is_builtin, m.name))

    @property
    def dbt_names(self) -> Mapping[str, object]:
        return self._project.cell_context().values

    @property
    def sets(self) -> Mapping[str, object]:
        return self._workspace.cells.sets

    def definitions(self) -> list[str]:
        """The names of what cells have defined."""
        return [definition.name for definition in self._workspace.definitions]

    def vars(self) -> Mapping[str, object]:
        return catalog.variables(self._project)

    def targets(self) -> list[str]:
        return catalog.target_names(self._project)

    def selectors(self) -> list[str]:
        """The names in selectors.yml."""
        return catalog.selector_names(self._project)

    def selector_methods(self) -> list[str]:
        return catalog.selector_methods()

    def command_flags(self, command: list[str]) -> dict[str, str]:
        """The help of each flag of a dbt command."""
        return catalog.command_options(command)

    def adapter_methods(self) -> list[str]:
        """What Jinja can call on `adapter`."""
        return sorted({"dispatch", "begin", "commit", *type(self._project.connection.adapter)._available_})

    def place_of(self, part: RelationInfo | MacroInfo) -> Place:
        return in_file(self._project, part.package, part.path, part.source, 1)

    def file_named(self, label: str) -> Path:
        """The file that an error names by `label`: a path in the project, or a package's name and a path."""
        package, _, path = label.partition("/")
        root = catalog.package_roots(self._project).get(package)
        own = self._project.root / label
        return own if own.exists() or root is None else root / path

    def identifier(self, name: str, *, is_quoted: bool) -> str:
        """The name for SQL: quoted if it is reserved, or if the warehouse would read it as another."""
        warehouse = self._project.connection.warehouse
        dialect = Dialect.get_or_raise(warehouse.dialect)
        keyword = dialect.tokenizer_class.KEYWORDS.get(name.upper())
        is_reserved = name.lower() in ("order", "group") or (keyword and keyword not in Parser.ID_VAR_TOKENS)
        is_folded = name not in (name.lower(), name.upper()) and dialect.case_sensitive(name)
        needs_quotes = is_quoted or is_reserved or is_folded or not name.isidentifier()
        return warehouse.literals.quote(name) if needs_quotes else name

    def frames(self) -> list[str]:
        """The Python variables that hold tables."""
        return [name for name, value in self.python.items() if is_table(value)]

    def value(self, dotted: str) -> object:
        """What a dotted name stands for in a query cell, found without calling anything; None if nothing."""
        first, *rest = dotted.split(".")
        if first == "py":
            value: object = self.python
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
            is_bare = macro.is_builtin or macro.package == self.project_name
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

    def stored(self, arguments: str) -> Result | None:
        """What `load_result(ARGUMENTS)` gives."""
        return self.results.get(arguments.strip().strip("'\""))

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

    def reader(self, text: str, depth: int = 0) -> SqlReader:
        return SqlReader(
            text,
            self._project.connection.warehouse.dialect,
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
        key = (table.unique_id,) if isinstance(table, RelationInfo) else ("", *table)
        if key not in self._asked and (self._may_connect or self._project.connection.is_open):
            self._asked[key] = []
            with suppress(DbtMagicError), self._workspace.working(None):
                self._asked[key] = catalog.warehouse_columns(self._project, table)
        return self._asked.get(key, [])


def table_columns(value: object) -> list[ColumnInfo]:
    """The columns of a DataFrame, a stored result or any other table."""
    if isinstance(value, pd.DataFrame):
        return [ColumnInfo(str(name), str(kind)) for name, kind in value.dtypes.items()]
    if collect_schema := getattr(type(value), "collect_schema", None):  # Polars
        return [ColumnInfo(name, str(kind)) for name, kind in collect_schema(value).items()]
    return (
        [ColumnInfo(field.name, type_name(field)) for field in to_arrow(value).schema]
        if is_table(value)
        else []
    )


def _by_name(columns: list[ColumnInfo]) -> Columns:
    return {column.name: column for column in columns}

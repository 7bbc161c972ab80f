"""The project's models, sources, macros and vars as plain values."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, cast

import click
from dbt.adapters.contracts.relation import RelationConfig
from dbt.adapters.factory import get_adapter_package_names
from dbt.cli.main import cli
from dbt.config.profile import read_profile
from dbt.graph.selector_methods import MethodName

from dbtmagic.engine.node_types import ModelNode, RefableNode, RelationNode
from dbtmagic.engine.project import Project


class ColumnInfo(NamedTuple):
    """A column, or an argument of a macro."""

    name: str
    type: str = ""
    description: str = ""


@dataclass(frozen=True)
class ResourceInfo:
    """What every resource of a project has. `source` is its code."""

    unique_id: str
    name: str
    package: str
    path: str
    description: str
    source: str


@dataclass(frozen=True)
class RelationInfo(ResourceInfo):
    """A model, seed, snapshot or source. A source's name is `source.table`."""

    kind: str
    relation: str | None
    materialized: str
    columns: list[ColumnInfo]
    """Those that the properties describe."""
    tags: list[str]
    arguments: tuple[str, ...]
    """What `ref` or `source` takes to name it."""
    version: str | None
    is_latest: bool


@dataclass(frozen=True)
class MacroInfo(ResourceInfo):
    """A macro of the project, of a package or of dbt."""

    arguments: list[ColumnInfo]
    """Those that the properties describe."""
    is_builtin: bool
    """Whether it is dbt's or an adapter's."""


def relations(project: Project) -> list[RelationInfo]:
    manifest = project.manifest
    found = [_relation(node, node.name) for node in manifest.nodes.values() if isinstance(node, RefableNode)]
    return found + [_relation(table, table.source_name, table.name) for table in manifest.sources.values()]


def _relation(node: RelationNode, *arguments: str) -> RelationInfo:
    version = getattr(node, "version", None)
    return RelationInfo(
        node.unique_id,
        ".".join(arguments),
        node.package_name,
        node.original_file_path,
        node.description,
        getattr(node, "raw_code", "") if getattr(node, "language", "sql") == "sql" else "",
        str(node.resource_type),
        node.relation_name,
        getattr(node.config, "materialized", ""),
        [
            ColumnInfo(column.name, column.data_type or "", column.description)
            for column in node.columns.values()
        ],
        node.tags,
        arguments,
        None if version is None else str(version),
        not isinstance(node, ModelNode) or version is None or node.is_latest_version,
    )


def macros(project: Project) -> list[MacroInfo]:
    builtin = get_adapter_package_names(project.adapter_type)
    return [
        MacroInfo(
            macro.unique_id,
            macro.name,
            macro.package_name,
            macro.original_file_path,
            macro.description,
            macro.macro_sql,
            [ColumnInfo(each.name, each.type or "", each.description) for each in macro.arguments],
            macro.package_name in builtin,
        )
        for macro in project.manifest.macros.values()
    ]


def variables(project: Project) -> dict[str, object]:
    """What `var` gives in the root project."""
    config = project.configuration.config
    declared, packages = config.vars.to_dict(), config.load_dependencies()
    shared = {name: value for name, value in declared.items() if name not in packages}
    return {**shared, **declared.get(project.name, {}), **config.cli_vars}


def package_roots(project: Project) -> dict[str, Path]:
    packages = project.configuration.config.load_dependencies()
    return {name: Path(package.project_root) for name, package in packages.items()}


def target_names(project: Project) -> list[str]:
    config = project.configuration.config
    return list(read_profile(config.args.PROFILES_DIR).get(config.profile_name, {}).get("outputs", {}))


def selector_names(project: Project) -> list[str]:
    return list(project.configuration.config.selectors)


def selector_methods() -> list[str]:
    return [str(method) for method in MethodName]


def command_options(words: list[str]) -> dict[str, str]:
    """The help of each flag of a dbt command, such as `["docs", "generate"]`."""
    command: click.Command = cli
    for word in words:
        if isinstance(command, click.Group):
            command = command.commands[word]
    shown = (option for option in command.params if not getattr(option, "hidden", False))
    return {
        name: getattr(option, "help", None) or ""
        for option in shown
        for name in (*option.opts, *option.secondary_opts)
        if name.startswith("-")
    }


def warehouse_columns(project: Project, table: RelationInfo | list[str]) -> list[ColumnInfo]:
    """The columns of a node or a dotted name in the warehouse's catalog; none if there is no such table."""
    adapter = project.connection.adapter
    if isinstance(table, RelationInfo):
        manifest = project.manifest
        node = manifest.nodes.get(table.unique_id) or manifest.sources[table.unique_id]
        relation = adapter.Relation.create_from(adapter.config, cast(RelationConfig, node))
    else:
        credentials = adapter.config.credentials
        defaults = [credentials.database, credentials.schema][: max(0, 3 - len(table))]
        database, schema, name = [*defaults, *table][-3:]
        relation = adapter.Relation.create(database, schema, name)
    project.cell_context()  # Gives the adapter its macros.
    with project.connection.cell(autocommit=True):
        return [ColumnInfo(column.name, column.dtype) for column in adapter.get_columns_in_relation(relation)]

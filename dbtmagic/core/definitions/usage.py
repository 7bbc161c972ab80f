"""Definitions in the parsed project: which nodes one made, and whether a build uses it."""

from __future__ import annotations

from dbtmagic.core.definitions.definition import Definition
from dbtmagic.core.definitions.file_form import is_same_text
from dbtmagic.engine.node_types import Macro, ManifestNode
from dbtmagic.engine.project import Project
from dbtmagic.engine.reach import Reach, affects_every_node, nodes_in_files

_MACRO_NAMES = {"macro": "{0}", "generic test": "test_{0}", "materialization": "materialization_{0}_{1}"}


def defined_by(project: Project, definition: Definition, paths: list[str]) -> list[ManifestNode | Macro]:
    """The enabled nodes or macros that a definition made."""
    if name := _macro_name(definition):
        macro = project.manifest.macros.get(f"macro.{definition.package or project.name}.{name}")
        return [macro] if macro else []
    made = nodes_in_files(project, paths)
    return [node for node in made if definition.kind != "snapshot" or node.name == definition.name]


def is_unchanged_override(project: Project, definition: Definition) -> bool:
    """Whether a new macro only repeats one of dbt's or of a package, as `%dbt edit` gives it."""
    name = _macro_name(definition)
    return any(
        name in macros and is_same_text(definition.kind, macros[name].macro_sql, definition.text)
        for package, macros in project.manifest.get_macros_by_package().items()
        if package != project.name
    )


def is_needed(reach: Reach, definition: Definition, paths: list[str]) -> bool:
    """Whether the code of a build names a definition: as a macro, a materialization or a parent."""
    if definition.kind == "materialization":
        return f"materialization_{definition.name}" in reach.macros
    if name := _macro_name(definition):
        return name in reach.macros or name.split("__", 1)[-1] in reach.macros
    if definition.kind == "snapshot" and definition.name not in reach.names:
        return False
    return not reach.files.isdisjoint(paths)


def is_used(reach: Reach, definition: Definition, paths: list[str]) -> bool:
    """The same, but also YAML that describes a node of the build, and macros that dbt calls by itself."""
    if definition.kind == "macro" and affects_every_node(definition.name):
        return True
    return is_needed(reach, definition, paths) or not reach.property_files.isdisjoint(paths)


def _macro_name(definition: Definition) -> str:
    """dbt's name for a block that it keeps as a macro. Empty for any other definition."""
    return _MACRO_NAMES.get(definition.kind, "").format(definition.name, definition.adapter)

"""Turns a model, macro or other part of the project or a package into the text of a cell."""

from __future__ import annotations

import re
import shlex
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePath

from dbtmagic.core.definitions import naming
from dbtmagic.core.definitions.blocks import find_blocks
from dbtmagic.core.definitions.definition import KINDS, Definition
from dbtmagic.core.definitions.file_form import as_in_a_cell
from dbtmagic.core.definitions.layout import Layout
from dbtmagic.core.definitions.properties import find_properties
from dbtmagic.core.definitions.store import Definitions
from dbtmagic.core.definitions.yaml_editing import entries_text
from dbtmagic.engine import catalog, graph, nodes
from dbtmagic.engine.project import Project
from dbtmagic.errors import UsageError
from dbtmagic.wording import did_you_mean

Found = list[tuple[Definition, str]]
"""Definitions, each with the path of its file."""


def cell_for(project: Project, store: Definitions, typed: str) -> str:
    wanted, _, name = typed.rpartition(":")
    if wanted == "yaml":
        return _cell([_yaml_entries(project, store, name)])
    in_session = naming.definitions_named(project, store, typed)
    found = [d for d in in_session if d.kind != "yaml" and (not d.package or name != d.name)]
    if not found:
        in_files = _in_files(project, wanted, name)
        for definition, path in (each for each in in_files if not each[0].package):
            store.note_opened(project.root, definition, [path] if path else [])
        shadows = {definition.key: definition for definition in store}
        found = [shadows.get(definition.key, definition) for definition, _ in in_files] or in_session
    if not found:
        known = [part.name for part in (*catalog.relations(project), *catalog.macros(project))]
        has_entry = any(store.layout.properties_named(name))
        hint = f"For its YAML entry: %dbt edit yaml:{name}" if has_entry else did_you_mean(name, known)
        raise UsageError(f"There is no model or macro named {typed!r}.", hint)
    naming.refuse_ambiguous(typed, set(map(naming.exact_name, found)))
    return _cell(found)


def _cell(found: list[Definition]) -> str:
    first = found[0]
    if KINDS[first.kind].tag:
        words = ["--package", first.package] if first.package else []
    else:
        words = [first.kind, shlex.quote(first.full_name)]
    if first.suffix == ".py":
        words += ["--language", "python"]
    if first.replaces:
        words.append("--replace")
    body = "\n\n".join(
        as_in_a_cell(definition.kind, definition.comment + definition.text) for definition in found
    )
    return " ".join(["%%dbt", *words]) + "\n" + body


def _in_files(project: Project, wanted: str, name: str) -> Found:
    """As dbt resolves a name: the root project first, then dbt's own macros, then the packages."""
    layout = Layout(project.files)
    kinds = [kind for kind in KINDS if kind != "yaml" and naming.is_of_kind(kind, wanted)]
    packages = nodes.package_names(project)

    def in_package(package: str, name: str) -> Found:
        own = "" if package == project.name else package
        return [each for kind in kinds for each in _in_package(project, layout, kind, name, own)]

    if found := in_package(project.name, name):
        return found
    for node in graph.named(project, name):
        kind, package, stem = naming.file_of(project, node)
        if kind in kinds:
            found += _in_package(project, layout, kind, node.name if kind == "snapshot" else stem, package)
    qualifier, _, rest = name.partition(".")
    if not found and qualifier in packages:
        found = in_package(qualifier, rest)
    if not found and "macro" in kinds:
        found = _by_macro_name(project, name)
    if found:
        return found
    found = [each for package in sorted(packages) for each in in_package(package, name)]
    # By its bare name, a test or materialization of dbt's own opens as an override, as its macros do.
    builtin = {macro.package for macro in catalog.macros(project) if macro.is_builtin}
    return [(replace(each, package=""), "") for each, _ in found if each.package in builtin] or found


def _in_package(project: Project, layout: Layout, kind: str, name: str, package: str) -> Found:
    if KINDS[kind].tag:
        blocks = layout.blocks_named(kind, name, package)
        return [(replace(block.definition, package=package), path) for path, block in blocks]
    typed = PurePath(name)
    found = layout.file_named(kind, typed.name, package) or (
        layout.file_named(kind, typed.stem, package)
        if typed.suffix.lower() in (".sql", ".py", ".csv")
        else None
    )
    if not found:
        return []
    path, entry = found
    if package and kind != "model":
        raise UsageError(f"{package}.{name} is a package's {kind}. Only its models and macros can be edited.")
    file = PurePath(entry.relative)
    text = project.files.text(entry)
    folder = "" if package else "/".join(file.parent.parts)
    return [(Definition(kind, file.stem, text, folder, file.suffix.lower(), package=package), path)]


def _by_macro_name(project: Project, name: str) -> Found:
    """dbt's name for a block, such as `test_unique`. The root project overrides one of dbt's own macros."""
    macros = [m for m in catalog.macros(project) if name in (m.name, f"{m.package}.{m.name}")]
    own = [macro for macro in macros if macro.package == project.name]
    builtin = sorted((m for m in macros if m.is_builtin and m.name == name), key=lambda m: m.package == "dbt")
    overriding = own or builtin[:1]
    return [
        (replace(block.definition, package="" if overriding else macro.package), macro.path if own else "")
        for macro in overriding or macros
        for block in find_blocks(macro.source)
    ]


def _yaml_entries(project: Project, store: Definitions, name: str) -> Definition:
    """The whole entry, with what the session's cells have added, in a definition that replaces it."""
    layout = store.layout
    found = list(layout.properties_named(name))
    for node in () if found else graph.named(project, name)[:1]:
        found = list(layout.properties_named(getattr(node, "source_name", node.name)))
    name = found[0][1].name if found else name
    for cell in (d for d in store if d.kind == "yaml" and name in (d.name, d.full_name)):
        # A new cell of this name would hide that cell's other entries.
        if not found or {entry.name for entry in find_properties(cell.text)} != {name}:
            return cell
    if not found:
        for problem in project.problems:
            if problem.entry.kind == "schema" and name in problem.names:
                raise problem.as_error()
        known = set()
        for entry in project.files.own("schema"):
            with suppress(OSError, UnicodeDecodeError):
                known |= {each.name for each in find_properties(project.files.text(entry))}
        hint = did_you_mean(name, known) or f"Write one in a cell that starts with: %%dbt yaml {name}"
        raise UsageError(f"The project has no YAML entry named {name!r}.", hint)
    text = entries_text([(layout.text(path), entry.section, entry.index) for path, entry in found])
    definition = Definition("yaml", re.sub(r"^\W|[^\w.-]", "_", name), text, replaces=True)
    store.note_opened(project.root, definition, [path for path, _ in found])
    return definition

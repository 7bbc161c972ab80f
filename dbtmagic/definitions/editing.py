"""Turns a model, macro or other part of the project into the text of a cell."""

from __future__ import annotations

import os
from pathlib import PurePath

from dbtmagic.definitions.definition import KINDS, Definition
from dbtmagic.definitions.layout import Layout
from dbtmagic.definitions.store import Definitions
from dbtmagic.engine import catalog
from dbtmagic.engine.project import Project
from dbtmagic.errors import UsageError
from dbtmagic.wording import did_you_mean


def cell_for(project: Project, store: Definitions, name: str) -> str:
    found = store.named(name) or _in_project(project, store, name) or _in_packages(project, name)
    if not found:
        known = [part.name for part in (*catalog.relations(project), *catalog.macros(project))]
        raise UsageError(f"There is no model or macro named {name!r}.", did_you_mean(name, known))
    if len({definition.kind for definition in found}) > 1:
        choices = " or ".join(f"{KINDS[d.kind].tag or d.kind}:{d.name}" for d in found)
        raise UsageError(f"{name!r} names more than one thing.", f"Write {choices}.")
    first = found[0]
    if KINDS[first.kind].tag:
        return "%%dbt\n" + "\n\n".join(definition.text for definition in found)
    language = " --language python" if first.suffix == ".py" else ""
    return f"%%dbt {first.kind} {first.full_name}{language}\n{first.text.rstrip()}"


def _in_project(project: Project, store: Definitions, name: str) -> list[Definition]:
    wanted, _, name = name.rpartition(":")
    name = PurePath(name).name
    layout, found = Layout(project.files), []
    for kind, about in KINDS.items():
        if kind == "yaml" or wanted not in ("", kind, about.tag):
            continue
        if about.tag:
            located = [(path, block.definition) for path, block in layout.blocks_named(kind, name)]
        elif entry := layout.file_named(kind, name):
            file = PurePath(entry.relative)
            text = project.files.text(entry)
            located = [
                (os.path.normpath(entry.path), Definition.of_file(kind, file.as_posix(), text, file.suffix))
            ]
        else:
            continue
        store.remember_files(project.root, [path for path, _ in located])
        found += [definition for _, definition in located]
    return found


def _in_packages(project: Project, name: str) -> list[Definition]:
    """A macro of dbt or of a package, to override in the root project."""
    matches = [
        macro for macro in catalog.macros(project) if name in (macro.name, f"{macro.package}.{macro.name}")
    ]
    return [Definition("macro", macro.name, macro.source.strip()) for macro in matches[:1]]

"""Where in the user's Jinja something happened."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from types import FrameType

from dbt.contracts.graph.nodes import Macro, ManifestNode
from jinja2 import Template, TemplateSyntaxError

from dbtmagic.base.faults import Frames
from dbtmagic.engine.state import ProjectState, text_of
from dbtmagic.errors import CELL, Place

_CELL_SOURCE = "dbtmagic_cell_source"
_JINJA_TAG = re.compile(r"{{.*?}}|{%.*?%}|{#.*?#}")


def in_file(
    project: ProjectState, package: str, path: str, fragment: str, line: int, macro: str | None = None
) -> Place:
    """The place of a line of `fragment`, which is a part of a project's file or of a session definition."""
    packages = project.configuration.config.load_dependencies()
    file = Path(packages[package].project_root, path) if package in packages else project.root / path
    overlaid = project.overlay.get(
        os.path.normpath(path) if package == project.name else f"{package}://{path}"
    )
    on_disk = text_of(file)
    if overlaid is not None and not (macro and fragment in on_disk):
        source = fragment.lstrip("\n") if macro or fragment not in overlaid else overlaid
        skipped = (
            overlaid.count("\n", 0, overlaid.find(fragment))
            if source is overlaid
            else len(source) - len(fragment)
        )
        return Place.within(f"session definition {macro or Path(path).stem}", source, line + skipped)
    label = path if package == project.name else f"{package}/{path}"
    if (offset := on_disk.find(fragment)) < 0:
        return Place(label, file=file, macro=macro)
    return Place.within(label, on_disk, line + on_disk.count("\n", 0, offset), file, macro)


def in_macro(project: ProjectState, macro: Macro, line: int) -> Place:
    return in_file(project, macro.package_name, macro.original_file_path, macro.macro_sql, line, macro.name)


def in_node(project: ProjectState, node: ManifestNode, line: int) -> Place:
    return in_file(project, node.package_name, node.original_file_path, node.raw_code, line)


def template_of(frame: FrameType) -> Template | None:
    return frame.f_globals.get("__jinja_template__")


def note_cell_source(origin: Template | TemplateSyntaxError, source: str) -> None:
    """Mark a template, or its failure to compile, as a cell's."""
    vars(origin)[_CELL_SOURCE] = source


def cell_source(origin: Template | TemplateSyntaxError | None) -> str | None:
    return getattr(origin, _CELL_SOURCE, None)


def along(project: ProjectState, frames: Frames) -> Iterator[Place]:
    """A place for each template among Python frames, outermost first."""
    owners: dict[Template, Macro | ManifestNode | None] = {}
    for frame, python_line in frames:
        names = frame.f_locals
        if frame.f_code.co_name == "call_macro" and "macro" in names:
            owners[names["self"].get_template()] = getattr(names["self"], "macro", None)
        elif frame.f_code.co_name == "get_rendered" and "template" in names:
            node = names["node"]
            owners[names["template"]] = node if getattr(node, "raw_code", None) == names["string"] else None
        elif template := template_of(frame):
            line, owner = template.get_corresponding_lineno(python_line), owners.get(template)
            if (source := cell_source(template)) is not None:
                yield Place.within(CELL, source, line)
            elif isinstance(owner, Macro):
                yield in_macro(project, owner, line)
            elif owner and hasattr(owner, "original_file_path"):
                yield in_node(project, owner, line)


def line_that_made(source: str, sql: str, sql_line: int) -> int | None:
    """The line of Jinja `source` that most likely wrote a line of `sql`."""
    lines = sql.split("\n")
    if not 0 < sql_line <= len(lines) or not (written := lines[sql_line - 1].strip()):
        return None
    matches: dict[int, list[int]] = {}
    for number, candidate in enumerate(source.split("\n"), 1):
        parts = [part.strip() for part in _JINJA_TAG.split(candidate)]
        if any(parts) and _holds_in_order(written, parts):
            matches.setdefault(sum(map(len, parts)), []).append(number)
    if not matches:
        return None
    best = matches[max(matches)]
    same_before = sum(line.strip() == written for line in lines[: sql_line - 1])
    return best[min(same_before, len(best) - 1)]


def _holds_in_order(line: str, parts: list[str]) -> bool:
    if len(parts) == 1:
        return line == parts[0]
    position = 0
    for part in parts:
        if (position := line.find(part, position)) < 0:
            return False
    return line.startswith(parts[0]) and line.endswith(parts[-1])

"""Edits YAML properties an entry at a time, leaving all other text, comments included, as it is."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from dbtmagic.errors import CELL, CompilationError, Place
from dbtmagic.wording import did_you_mean

SECTIONS = frozenset(
    {"models", "seeds", "snapshots", "sources", "macros", "analyses", "exposures", "metrics", "groups"}
    | {"semantic_models", "saved_queries", "unit_tests", "data_tests", "functions"}
)
_OTHER_KEYS = frozenset({"version", "anchors"})
_REST_OF_LINE = re.compile(r"[ \t]*#[^\r\n]*")


@dataclass(frozen=True)
class Property:
    """One named entry of a section, such as a model under `models:`."""

    section: str
    value: dict[str, Any]
    text: str
    start: int
    end: int
    column: int
    in_brackets: bool

    @property
    def name(self) -> str:
        return str(self.value.get("name"))

    def is_same_as(self, other: Property) -> bool:
        if (self.section, self.name, self.value.get("model")) != (
            other.section,
            other.name,
            other.value.get("model"),
        ):
            return False
        # dbt lets one source's tables be spread over several entries.
        return self.section != "sources" or not self._tables.isdisjoint(other._tables)

    @property
    def _tables(self) -> set[Any]:
        return {table.get("name") for table in self.value.get("tables") or () if isinstance(table, dict)}

    def written_beside(self, host: Property) -> str:
        """This entry's text, fit for the place of `host`."""
        if host.in_brackets:
            return yaml.safe_dump(self.value, default_flow_style=True, sort_keys=False, width=10**9).strip()
        return self.indented(host.column)

    def indented(self, column: int) -> str:
        first, *rest = self.text.splitlines()
        lines = (line[min(self.column, len(line) - len(line.lstrip(" "))) :] for line in rest)
        return "\n".join([first, *(" " * column + line if line else "" for line in lines)])


def read_cell(text: str) -> dict[str, Any]:
    """The YAML of a cell, or an error with its line."""
    try:
        content = yaml.safe_load(text)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        places = [Place.within(CELL, text, mark.line + 1)] if mark else []
        hint = (
            "Indent with spaces, not tabs."
            if places and "\t" in text.split("\n")[(places[0].line or 1) - 1]
            else ""
        )
        raise CompilationError(
            f"YAML syntax: {getattr(error, 'problem', error)}", hint, places=places
        ) from None
    if not isinstance(content, dict):
        raise CompilationError("A yaml cell holds sections such as `models:` or `sources:`.")
    return content


def refuse_unknown_sections(content: dict[str, Any]) -> None:
    for key in content.keys() - SECTIONS - _OTHER_KEYS:
        raise CompilationError(
            f"dbt has no section {key!r}, and would ignore it.", did_you_mean(key, SECTIONS)
        )


def find_properties(text: str) -> list[Property]:
    """The entries of a YAML text; none if it is broken, which the parser reports."""
    try:
        content = yaml.safe_load(text)
        return list(_entries(text, content)) if isinstance(content, dict) else []
    except (yaml.YAMLError, LookupError, TypeError):
        return []


def _entries(text: str, content: dict[str, Any]) -> Iterator[Property]:
    # Events, not nodes, since an alias's node has the position of its anchor.
    flows: list[bool] = []
    section, index, end = "", 0, 0
    start: Any = None
    event: Any
    for event in yaml.parse(text):
        ends_at = event.end_mark.index
        if isinstance(event, yaml.CollectionStartEvent):
            if len(flows) == 2:
                start = event.start_mark
            flows.append(bool(event.flow_style))
        elif isinstance(event, yaml.CollectionEndEvent):
            if flows.pop():
                end = ends_at
            if len(flows) == 2 and section in SECTIONS:
                end = len(text[:end].rstrip())
                if not flows[1] and (comment := _REST_OF_LINE.match(text, end)):
                    end = comment.end()
                value = content[section][index]
                if isinstance(value, dict):
                    yield Property(
                        section, value, text[start.index : end], start.index, end, start.column, flows[1]
                    )
            index += len(flows) == 2
        elif isinstance(event, yaml.NodeEvent):
            end = ends_at
            if len(flows) == 1:
                section, index = getattr(event, "value", ""), 0
            index += len(flows) == 2


def replace_property(text: str, old: Property, new: Property) -> str:
    return text[: old.start] + in_line_endings_of(text, new.written_beside(old)) + text[old.end :]


def add_property(text: str, new: Property) -> str:
    siblings = [entry for entry in find_properties(text) if entry.section == new.section]
    if siblings:
        last = siblings[-1]
        before = text[text.rfind("\n", 0, last.start) + 1 : last.start]
        dash = before if before.strip() == "-" else " " * (last.column - 2) + "- "
        addition = (", " if last.in_brackets else f"\n{dash}") + new.written_beside(last)
        return text[: last.end] + in_line_endings_of(text, addition) + text[last.end :]
    # A section with no entries would be a second key of that name.
    text = re.sub(rf"^{new.section}:[ \t]*(\[\s*\])?[ \t]*\r?$\n?", "", text, flags=re.M)
    gap = "" if not text.strip() else "\n" if text.endswith("\n") else "\n\n"
    return text + in_line_endings_of(text, f"{gap}{new.section}:\n  - {new.indented(4)}\n")


def in_line_endings_of(host: str, text: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", "\r\n") if "\r\n" in host else text

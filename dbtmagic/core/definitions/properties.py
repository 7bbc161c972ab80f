"""The entries of YAML properties, such as a model under `models:`, in a cell or a file."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import yaml

from dbtmagic.core.definitions.merging import YamlMapping
from dbtmagic.core.definitions.yaml_tree import read_tree
from dbtmagic.errors import CELL, CompilationError, Place
from dbtmagic.wording import did_you_mean

SECTIONS = frozenset(
    {"models", "seeds", "snapshots", "sources", "macros", "analyses", "exposures", "metrics", "groups"}
    | {"semantic_models", "saved_queries", "unit_tests", "data_tests", "functions"}
)
_OTHER_KEYS = frozenset({"version", "anchors"})
# Config that says nothing about which rows a relation holds.
_DESCRIPTIVE_CONFIG = frozenset(
    {"tags", "meta", "docs", "persist_docs", "group", "access", "contract", "grants"}
)


@dataclass(frozen=True)
class Property:
    """One entry of a section."""

    section: str
    index: int
    """Its position in the section."""
    value: YamlMapping

    @property
    def name(self) -> str:
        return str(self.value.get("name"))

    @property
    def identity(self) -> tuple[str, str, str]:
        """A unit test's name is its own only within its model."""
        return self.section, self.name, str(self.value.get("model")) if self.section == "unit_tests" else ""

    @property
    def tables(self) -> dict[str, YamlMapping]:
        listed = self.value.get("tables")
        tables = listed if isinstance(listed, list) else []
        return {str(table.get("name")): table for table in tables if isinstance(table, dict)}


def build_settings(entry: YamlMapping) -> list[object]:
    """What in a model's or snapshot's entry decides how it is built."""
    config, versions = entry.get("config"), entry.get("versions")
    settings = config.items() if isinstance(config, dict) else ()
    return [
        entry.get("relation"),
        entry.get("defined_in"),
        {key: value for key, value in settings if key not in _DESCRIPTIVE_CONFIG},
        [build_settings(each) for each in versions if isinstance(each, dict)]
        if isinstance(versions, list)
        else [],
    ]


def read_cell(text: str) -> dict[str, object]:
    """The YAML of a cell, or an error with its line."""
    try:
        content = yaml.safe_load(text)
    except (yaml.YAMLError, ValueError) as error:  # The second is for a date that does not exist.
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


def refuse_malformed(content: dict[str, object]) -> None:
    """Refuse what dbt would ignore, and what could not be added to the project's entries."""
    for key in content.keys() - SECTIONS - _OTHER_KEYS:
        raise CompilationError(
            f"dbt has no section {key!r}, and would ignore it.", did_you_mean(key, SECTIONS)
        )
    for section in SECTIONS.intersection(content):
        entries = content[section] or []
        if not isinstance(entries, list) or not all(isinstance(e, dict) and "name" in e for e in entries):
            raise CompilationError(f"`{section}:` holds a list of entries, each starting as `- name: …`.")
        identities = Counter(Property(section, 0, entry).identity for entry in entries)
        for (_, name, _), uses in identities.items():
            if uses > 1 and section != "sources":  # dbt lets one source be spread over several entries.
                raise CompilationError(f"The cell has two entries for {name}, and dbt allows one.")


def find_properties(text: str) -> list[Property]:
    """The entries of a YAML text; none if it is broken, which the parser reports."""
    root = read_tree(text)
    content = root.value if root and isinstance(root.value, dict) else {}
    return [
        Property(section, index, entry)
        for section, entries in content.items()
        if section in SECTIONS and isinstance(entries, list)
        for index, entry in enumerate(entries)
        if isinstance(entry, dict)
    ]

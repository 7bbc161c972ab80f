"""A digest of all in a node's definition that decides its rows: code, macros, vars and some of its config.

It is the same for a node in memory and in a `manifest.json`. So macros are found by their names in the code,
since dbt adds to a node's own list of them while it runs.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from dbtmagic.engine.builds.record import digest, relation_key

_JINJA = re.compile(r"\{#.*?(?:#\}|\Z)|(\{[{%].*?(?:[}%]\}|\Z))", re.S)
_CALLED = re.compile(r"""\b(?:dispatch|(var))\s*\(\s*['"]([^'"]+)|\b(\w+)\s*\(""")
_CONFIG_OF_ROWS = (
    *("materialized", "unique_key", "incremental_strategy", "sql_header", "column_types", "delimiter"),
    *("strategy", "check_cols", "updated_at", "hard_deletes"),
)


@dataclass(frozen=True)
class PlainNode:
    code: str
    config: dict[str, Any]
    package: str
    parents: list[str]
    key: str | None
    """Its relation in the build record. Sources and ephemeral models have none."""

    @property
    def is_view(self) -> bool:
        return self.config.get("materialized") == "view"


def plain_node(node: Any) -> PlainNode:
    """Of one of dbt's node objects, or of a node of `manifest.json`."""
    package = _field(node, "package_name")
    if (kind := _field(node, "resource_type")) == "source":
        return PlainNode(_field(node, "relation_name") or "", {}, package, [], None)
    settings = _field(node, "config")
    config = {name: value for name in _CONFIG_OF_ROWS if (value := settings.get(name))}
    code = _field(_field(node, "checksum"), "checksum") if kind == "seed" else _field(node, "raw_code")
    parents = sorted(set(_field(_field(node, "depends_on"), "nodes") or ()))
    is_relation = kind in ("model", "seed", "snapshot") and config.get("materialized") != "ephemeral"
    key = relation_key(*(_field(node, part) for part in ("database", "schema", "alias")))
    return PlainNode(code or "", config, package, parents, key if is_relation else None)


def _field(owner: Any, name: str) -> Any:
    return owner.get(name) if isinstance(owner, dict) else getattr(owner, name, None)


class Fingerprints:
    def __init__(
        self, macros: Iterable[Any], own_packages: set[str], variables: Callable[[str], Mapping[str, Any]]
    ) -> None:
        """dbt's own macros are left out, so that a new version of it outdates nothing."""
        self._variables = variables
        self._texts: dict[str, list[str]] = defaultdict(list)
        for macro in macros:
            if _field(macro, "package_name") in own_packages:
                self._texts[_called_as(_field(macro, "name"))].append(_field(macro, "macro_sql"))
        self._macros: dict[str, tuple[str, set[str], set[str]]] = {}

    def of(self, node: PlainNode) -> str:
        called, variables = _names_in(node.code)
        pending, macros = [*called, f"materialization_{node.config.get('materialized')}"], {}
        while pending:
            if (name := pending.pop()) in self._texts and name not in macros:
                macros[name], inner, read = self._macro(name)
                pending += inner
                variables |= read
        values = self._variables(node.package) if variables else {}
        # What the code sets is in the code already, and may differ at each parse.
        config = {name: value for name, value in node.config.items() if name not in node.code}
        return digest(_tidy(node.code), config, macros, {name: repr(values.get(name)) for name in variables})

    def _macro(self, name: str) -> tuple[str, set[str], set[str]]:
        if name not in self._macros:
            text = "\n".join(sorted(map(_tidy, self._texts[name])))
            self._macros[name] = digest(text), *_names_in(text)
        return self._macros[name]


def _called_as(name: str) -> str:
    """`duckdb__x` is reached through `x`, and a materialization whatever its adapter."""
    if name.startswith("materialization_"):
        return name.rpartition("_")[0]
    return name.split("__", 1)[-1]


def _names_in(code: str) -> tuple[set[str], set[str]]:
    """The macros that Jinja may call, and the vars that it reads."""
    called, variables = set(), set()
    for is_var, quoted, name in _CALLED.findall("\n".join(_JINJA.findall(code))):
        if is_var:
            variables.add(quoted)
        else:
            called.add(_called_as(quoted or name))
    return called, variables


def _tidy(code: str) -> str:
    return code.replace("\r\n", "\n").lstrip("\ufeff").strip()

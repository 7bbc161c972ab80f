"""A digest of all in a node's definition that decides its rows: code, macros, vars and some of its config.

It is the same for a node in memory and in a `manifest.json`. So macros are found by their names in the code,
since dbt adds to a node's own list of them while it runs.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from dbtmagic.engine.builds.record import digest, relation_key

_JINJA = re.compile(r"\{#.*?(?:#\}|\Z)|(\{[{%].*?(?:[}%]\}|\Z))", re.S)
_CALLED = re.compile(r"""\b(?:adapter\.)?(?:dispatch|(var))\s*\(\s*['"]([^'"]+)|\b(?:(\w+)\.)?(\w+)\s*\(""")
_MACRO_HEADING = re.compile(r"\bmacro\s+\w+")
_CONFIG_OF_ROWS = (
    *("materialized", "unique_key", "incremental_strategy", "sql_header", "column_types", "delimiter"),
    *("strategy", "check_cols", "updated_at", "hard_deletes"),
)


@dataclass(frozen=True)
class PlainNode:
    """The parts of a node that the build record needs."""

    code: str
    config: dict[str, object]
    package: str
    parents: list[str]
    key: str | None
    """Its relation in the build record. Sources and ephemeral models have none."""

    @property
    def is_view(self) -> bool:
        return self.config.get("materialized") == "view"


def plain_node(node: object, seed_at: Callable[[str], str | None]) -> PlainNode:
    """Of one of dbt's node objects, or of a node of `manifest.json`. A source may be a seed's table."""
    package = _field(node, "package_name")
    if (kind := _field(node, "resource_type")) == "source":
        seed = seed_at(relation_key(*(_field(node, part) for part in ("database", "schema", "identifier"))))
        return PlainNode(_field(node, "relation_name") or "", {}, package, [seed] if seed else [], None)
    settings = _field(node, "config")
    config = {name: value for name in _CONFIG_OF_ROWS if (value := settings.get(name))}
    code = _field(_field(node, "checksum"), "checksum") if kind == "seed" else _field(node, "raw_code")
    parents = sorted(set(_field(_field(node, "depends_on"), "nodes") or ()))
    is_relation = kind in ("model", "seed", "snapshot") and config.get("materialized") != "ephemeral"
    return PlainNode(code or "", config, package, parents, _key(node) if is_relation else None)


def seeds_by_key(nodes: Mapping[str, object]) -> dict[str, str]:
    return {_key(node): unique_id for unique_id, node in nodes.items() if unique_id.startswith("seed.")}


def _key(node: object) -> str:
    return relation_key(*(_field(node, part) for part in ("database", "schema", "alias")))


def _field(owner: object, name: str) -> Any:
    return owner.get(name) if isinstance(owner, dict) else getattr(owner, name, None)


class _Macro(NamedTuple):
    package: str
    is_dispatched: bool
    text: str


_Call = tuple[str, str]
"""What stands before the dot, if anything, and the macro's name."""


class Fingerprints:
    """Of the nodes of one manifest."""

    def __init__(
        self,
        macros: Iterable[object],
        dbt_packages: Collection[str],
        adapters: Collection[str],
        variables: Callable[[str], Mapping[str, object]],
    ) -> None:
        """dbt's own macros are left out, so that a new version outdates nothing. So are plain copies."""
        self._variables = variables
        self._macros: dict[str, list[_Macro]] = defaultdict(list)
        self._packages = set(dbt_packages)
        described = [
            [_field(macro, part) for part in ("package_name", "name", "macro_sql")] for macro in macros
        ]
        dbts = {_tidy(text) for package, _, text in described if package in dbt_packages}
        for package, name, text in described:
            self._packages.add(package)
            adapter, called_as = _adapter_and_name(name)
            if (tidy := _tidy(text)) not in dbts:
                self._macros[name].append(_Macro(package, False, tidy))
                if adapter in ("default", *adapters):
                    self._macros[called_as].append(_Macro(package, True, tidy))
        self._reached: dict[_Call, tuple[list[str], set[_Call], set[str]]] = {}

    def of(self, node: PlainNode) -> str:
        calls, variables = _names_in(node.code)
        pending = [*calls, ("", f"materialization_{node.config.get('materialized')}")]
        seen, macros = set(), set()
        while pending:
            if (call := pending.pop())[1] in self._macros and call not in seen:
                seen.add(call)
                digests, inner, read = self._reach(call)
                macros.update(digests)
                pending += inner
                variables |= read
        values = self._variables(node.package) if variables else {}
        # What the code sets is in the code already, and may differ at each parse.
        config = {name: value for name, value in node.config.items() if name not in node.code}
        read_values = {name: repr(values.get(name)) for name in variables}
        return digest(_tidy(node.code), config, sorted(macros), read_values)

    def _reach(self, call: _Call) -> tuple[list[str], set[_Call], set[str]]:
        """The digests of the macros that a call can mean, and what those call and read."""
        if call not in self._reached:
            owner, name = call
            texts = [
                macro.text
                for macro in self._macros[name]
                if macro.is_dispatched or owner == macro.package or owner not in self._packages
            ]
            self._reached[call] = list(map(digest, texts)), *_names_in("\n".join(texts))
        return self._reached[call]


def _adapter_and_name(name: str) -> tuple[str, str]:
    """`duckdb__x` is reached through `x`. A materialization has its adapter last."""
    if name.startswith("materialization_"):
        called_as, _, adapter = name.rpartition("_")
        return adapter, called_as
    adapter, _, called_as = name.partition("__")
    return adapter, called_as


def _names_in(code: str) -> tuple[set[_Call], set[str]]:
    """The macros that Jinja may call, and the vars that it reads."""
    calls, variables = set(), set()
    jinja = _MACRO_HEADING.sub("", "\n".join(_JINJA.findall(code)))
    for is_var, quoted, owner, name in _CALLED.findall(jinja):
        if is_var:
            variables.add(quoted)
        elif quoted:
            calls.add(("dbt", quoted))  # Only the macros for an adapter.
        elif name:
            calls.add((owner, name))
    return calls, variables


def _tidy(code: str) -> str:
    return code.replace("\r\n", "\n").lstrip("\ufeff").strip()

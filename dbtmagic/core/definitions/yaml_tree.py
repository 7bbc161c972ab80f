"""YAML as a tree that knows where each part is written, so that a part can be changed and the rest kept."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import yaml

MERGE_KEY = "<<"
_COMMENT = re.compile(r"(?<!\S)#[^\r\n]*")
_COMMENT_AFTER = re.compile(r"[ \t]+#[^\r\n]*")


@dataclass(eq=False)
class Node:
    """A scalar, list, mapping or alias, with its span in the text."""

    source: str = field(repr=False)
    start: int
    end: int
    column: int
    in_brackets: bool
    is_block: bool = False
    """Whether it is a list or mapping that is written without brackets."""
    value: Any = None
    """What PyYAML would load for it."""
    anchor: str | None = None
    alias: str | None = None
    target: Node | None = None
    """What an alias stands for."""
    children: list[Node] = field(default_factory=list)
    """A list's items, or a mapping's keys and values in turn."""

    @property
    def text(self) -> str:
        return self.source[self.start : self.end]

    @property
    def end_with_comment(self) -> int:
        comment = None if self.in_brackets else _COMMENT_AFTER.match(self.source, self.end)
        return comment.end() if comment else self.end

    @property
    def pairs(self) -> dict[object, tuple[Node, Node]]:
        """The keys and values that a mapping spells out, by key."""
        keys, values = self.children[::2], self.children[1::2]
        return {key.value: (key, value) for key, value in zip(keys, values, strict=True)}

    @property
    def all_pairs(self) -> dict[object, tuple[Node, Node]]:
        """The same, with those that it takes from an alias or a `<<`."""
        own = (self.target or self).pairs
        inherited: dict[object, tuple[Node, Node]] = {}
        if MERGE_KEY in own:
            bases = own.pop(MERGE_KEY)[1]
            for base in (bases.target or bases).children if isinstance(bases.value, list) else [bases]:
                inherited = base.all_pairs | inherited
        return inherited | own

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()


class Edit(NamedTuple):
    """New text for a span of the old."""

    start: int
    end: int
    text: str


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """Insertions at one position keep their order."""
    parts, position = [], 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        parts += [text[position : edit.start], edit.text]
        position = max(position, edit.end)
    return "".join([*parts, text[position:]])


@lru_cache(maxsize=64)
def read_tree(text: str) -> Node | None:
    """The tree of a YAML text, or `None` if that is empty or broken. Callers must not change it."""
    try:
        return compose(text, {})
    except (yaml.YAMLError, LookupError, TypeError, ValueError):
        return None


def compose(text: str, alias_values: Mapping[str, object]) -> Node | None:
    """`alias_values` overrule the text's anchors, so an alias among them needs none."""
    # Events, not PyYAML's nodes, since an alias's node has the position of its anchor.
    loader = yaml.SafeLoader(text)
    anchors: dict[str, Node] = {}

    def next_node(in_brackets: bool) -> Node:
        event = loader.get_event()  # type: ignore[no-untyped-call]
        mark = event.start_mark
        node = Node(text, mark.index, event.end_mark.index, mark.column, in_brackets)
        if isinstance(event, yaml.AliasEvent):
            name = node.alias = str(event.anchor)
            node.target = anchors.get(name)
            node.value = alias_values[name] if name in alias_values else anchors[name].value
            return node
        if isinstance(event, yaml.ScalarEvent):
            node.value = _scalar_value(loader, event)
            node.end = node.start + len(node.text.rstrip())
        else:
            node.is_block = not event.flow_style
            while not loader.check_event(yaml.CollectionEndEvent):
                node.children.append(next_node(not node.is_block))
            closing = loader.get_event()  # type: ignore[no-untyped-call]
            node.end = node.children[-1].end if node.is_block else closing.end_mark.index
            values = [child.value for child in node.children]
            node.value = _mapping(values) if isinstance(event, yaml.MappingStartEvent) else values
        if event.anchor:
            node.anchor, anchors[event.anchor] = event.anchor, node
        return node

    while not loader.check_event(yaml.NodeEvent, yaml.StreamEndEvent):
        loader.get_event()  # type: ignore[no-untyped-call]
    return next_node(False) if loader.check_event(yaml.NodeEvent) else None


def _scalar_value(loader: yaml.SafeLoader, event: yaml.ScalarEvent) -> object:
    if event.value == MERGE_KEY:
        return MERGE_KEY
    tag = event.tag or loader.resolve(yaml.ScalarNode, event.value, event.implicit)
    return loader.construct_object(yaml.ScalarNode(tag, event.value))


def _mapping(keys_and_values: list[object]) -> dict[object, object]:
    own = dict(zip(keys_and_values[::2], keys_and_values[1::2], strict=True))
    bases = own.pop(MERGE_KEY, [])
    for base in bases if isinstance(bases, list) else [bases]:
        if not isinstance(base, dict):
            raise TypeError("`<<` takes mappings.")
        own = base | own
    return own


@lru_cache(maxsize=8)
def comments(root: Node) -> list[tuple[int, str]]:
    """Each comment of the tree's text, with its position."""
    found, position = [], 0
    scalars = (node for node in root.walk() if not isinstance(node.value, dict | list))
    for start, end in [*((node.start, node.end) for node in scalars), (len(root.source), 0)]:
        found += [
            (match.start(), match[0].rstrip()) for match in _COMMENT.finditer(root.source, position, start)
        ]
        position = end
    return found


def moved(text: str, old_column: int, new_column: int) -> str:
    """Text that began at one column, with its later lines indented for another."""
    first, *rest = text.replace("\r\n", "\n").split("\n")
    lines = (line[min(old_column, len(line) - len(line.lstrip(" "))) :] for line in rest)
    return "\n".join([first, *(" " * new_column + line if line else "" for line in lines)])


class _OneLineDumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_scalar(self, tag: str, value: object, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, style if str(value).isprintable() else '"')


def one_line(value: object) -> str:
    """A value as YAML that fits anywhere."""
    in_brackets = yaml.dump(
        [value],
        Dumper=_OneLineDumper,
        default_flow_style=True,
        sort_keys=False,
        allow_unicode=True,
        width=10**9,
    )
    return in_brackets.strip()[1:-1]

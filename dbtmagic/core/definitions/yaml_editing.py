"""Writes a cell's entries into a YAML file, and leaves the file's other text, comments included, as it is."""

from __future__ import annotations

from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

import yaml

from dbtmagic.core.definitions import merging
from dbtmagic.core.definitions.file_form import BYTE_ORDER_MARK, in_line_endings_of
from dbtmagic.core.definitions.yaml_anchors import anchor_values, mend_aliases, with_marked_anchors
from dbtmagic.core.definitions.yaml_tree import (
    MERGE_KEY,
    Edit,
    Node,
    apply_edits,
    comments,
    moved,
    one_line,
    read_tree,
)

_ANCHORS = "anchors"


class Placement(NamedTuple):
    """Where an entry of a cell goes. Entries are counted within their section."""

    section: str
    in_cell: int
    in_file: int | None
    """The entry that it adds to or replaces. `None` for a new one."""


@lru_cache(maxsize=64)  # Every parse lays the definitions out again.
def write_entries(text: str, cell_text: str, placements: tuple[Placement, ...], replaces: bool) -> str:
    mark = BYTE_ORDER_MARK if text.startswith(BYTE_ORDER_MARK) else ""
    text = text.removeprefix(mark)
    plain = read_tree(cell_text)
    cell = plain and read_tree(with_marked_anchors(plain))
    assert cell, "Only a cell that has been read has placements."
    meanings = anchor_values(read_tree(text)) | anchor_values(cell)
    writer = _Writer(text, cell, replaces, verbatim=True)
    try:
        written = mend_aliases(writer.write(placements), meanings)
        if writer.agrees_with(read_tree(written)):
            return mark + written
    except (yaml.YAMLError, ValueError):
        pass
    # Some YAML changes its meaning when it is moved. Values written anew cannot.
    return mark + mend_aliases(_Writer(text, cell, replaces, verbatim=False).write(placements), meanings)


def entries_text(entries: list[tuple[str, str, int]]) -> str:
    """A cell's body for entries, each given by its file's text, section and index, with their anchors."""
    sections: dict[str, list[str]] = {}
    for text, section, index in entries:
        root = read_tree(text)
        entry = _entries(root, section)[index]
        lines = [*_comments_above(entry), "- " + moved(_with_comment(entry, entry), entry.column, 2)]
        sections.setdefault(section, []).append("  " + moved("\n".join(lines), 0, 2))
    meanings = {
        name: value for text, _, _ in entries for name, value in anchor_values(read_tree(text)).items()
    }
    body = "\n".join(line for section, items in sections.items() for line in (f"{section}:", *items))
    return mend_aliases(body + "\n", meanings)


class _Writer:
    """Collects the edits to a file. `verbatim` copies the cell's text, instead of dumping its values."""

    def __init__(self, text: str, cell: Node, replaces: bool, *, verbatim: bool) -> None:
        self._text, self._cell, self._replaces, self._verbatim = text, cell, replaces, verbatim
        self._file = read_tree(text)
        self._edits: list[Edit] = []
        self._sections: dict[str, list[object]] = {}
        """What each section that is changed must come to hold."""

    def agrees_with(self, written: Node | None) -> bool:
        content = written.value if written and isinstance(written.value, dict) else {}
        return all(content.get(section) == entries for section, entries in self._sections.items())

    def write(self, placements: tuple[Placement, ...]) -> str:
        added: dict[str, list[Node]] = {}
        changed: list[tuple[Node, Node]] = []
        for section, in_cell, in_file in placements:
            present = _entries(self._file, section)
            values = self._sections.setdefault(section, [entry.value for entry in present])
            new = _entries(self._cell, section)[in_cell]
            if in_file is None:
                values.append(new.value)
                added.setdefault(section, []).append(new)
            else:
                old = present[in_file]
                values[in_file] = new.value if self._replaces else merging.merged(old.value, new.value)
                self._change_entry(old, new, values[in_file])
                changed.append((old, new))
        if self._edits or added:
            self._add_anchors()
        for section, entries in added.items():
            self._add_entries(section, entries)
        for old, new in changed:
            self._keep_comments(old, new)
        if self._edits and self._file:  # Brackets have no room for the comments of what is added in them.
            others = [*_entries(self._cell, _ANCHORS), *(new for each in added.values() for new in each)]
            self._put_above(self._file, self._missing([c for new in others for c in self._comments_for(new)]))
        ends_a_line = self._text.endswith("\n")
        edits = (edit._replace(text=in_line_endings_of(self._text, edit.text)) for edit in self._edits)
        written = apply_edits(self._text, edits)
        return written if ends_a_line or not self._edits else written + in_line_endings_of(written, "\n")

    def _change_entry(self, old: Node, new: Node, value: object) -> None:
        if not self._replaces and self._verbatim:
            self._merge(old, new, None)
        elif value != old.value or (self._replaces and _inner_comments(old) != _inner_comments(new)):
            text = self._item(new, old) if value == new.value else one_line(value)
            self._edits.append(Edit(old.start, old.end_with_comment, text))

    def _merge(self, old: Node, new: Node, key: object, names: tuple[Node, Node] | None = None) -> None:
        """`names` are the keys that the two stand under, unless they are items of a list."""
        value = merging.merged(old.value, new.value, key)
        if value == old.value:
            return
        if old.children and isinstance(old.value, dict) and isinstance(new.value, dict):
            self._merge_mappings(old, new, key)
        elif old.children and merging.is_united(key) and isinstance(new.value, list):
            items = (new.target or new).children
            placed = list(zip(items, merging.positions_in(old.value, new.value, key), strict=True))
            for item, position in placed:
                if position is not None:
                    self._carry_comments(old.children[position], item)
                    self._merge(old.children[position], item, None)
            self._append_items(old, [item for item, position in placed if position is None])
        elif old.alias and isinstance(old.value, dict) and isinstance(value, dict):
            changes = {k: v for k, v in value.items() if k not in old.value or old.value[k] != v}
            self._edits.append(
                Edit(old.start, old.end, f"{{{MERGE_KEY}: {old.text}, {one_line(changes)[1:]}")
            )
        elif names:
            text = self._pair(names[1], new, names[0], value, name=names[0].text)
            self._replace(names[0].start, old, text)
        else:
            self._replace(old.start, old, self._item(new, old) if value == new.value else one_line(value))

    def _merge_mappings(self, old: Node, new: Node, key: object) -> None:
        value = merging.merged_mappings(old.value, new.value, key)
        if (respelled := merging.respelled(old.value, new.value, key)) != new.value:
            new = read_tree(one_line(respelled)) or new
        own, appended = old.pairs, []
        for name, (name_node, node) in new.all_pairs.items():
            name = merging.spelling_in(old.value, name)
            if name in own:
                self._carry_comments(own[name][0], name_node)
                self._merge(own[name][1], node, name, (own[name][0], name_node))
            elif name not in old.value or old.value[name] != value[name]:
                text = self._pair(name_node, node, old.children[-2], value[name], name=one_line(name))
                appended.append((_comments_above(name_node), text))
        self._append(old, " " * old.children[-2].column, "", appended)

    def _replace(self, start: int, old: Node, text: str) -> None:
        # A comment after the old value can stay only where the new one leaves room for it.
        has_room = "\n" not in text and "#" not in text
        self._edits.append(Edit(start, old.end if has_room else old.end_with_comment, text))

    def _append_items(self, sequence: Node, items: list[Node], *, are_entries: bool = False) -> None:
        last = sequence.children[-1]
        dash = self._text.rfind("-", 0, last.start)
        indent = dash - self._text.rfind("\n", 0, dash) - 1
        beside = Node(self._text, last.start, last.end, max(last.column, indent + 2), last.in_brackets)
        written = [
            (self._comments_for(item) if are_entries else _comments_above(item), self._item(item, beside))
            for item in items
        ]
        self._append(sequence, " " * indent, "-".ljust(beside.column - indent), written)

    def _append(self, parent: Node, indent: str, dash: str, written: list[tuple[list[str], str]]) -> None:
        end = parent.children[-1].end_with_comment
        for above, text in written:
            lines = [*(comment for comment in above if comment not in text), dash + text]
            addition = "".join(f"\n{indent}{line}" for line in lines) if parent.is_block else f", {text}"
            self._edits.append(Edit(end, end, addition))

    def _add_entries(self, section: str, entries: list[Node], position: int | None = None) -> None:
        """A section that the file lacks goes at `position`, by default the end."""
        file = self._file if self._file and isinstance(self._file.value, dict) else None
        name, present = file.pairs.get(section, (None, None)) if file else (None, None)
        if present and present.children and isinstance(present.value, list):
            self._append_items(present, entries, are_entries=True)
            return
        if file and (not file.is_block or (present and present.alias)):
            text = f"{section}: {one_line([e.value for e in (*_entries(file, section), *entries)])}"
        else:
            indent = " " * (file.column if file else 0)
            beside = Node(self._text, 0, 0, len(indent) + 4, False)
            lines = [f"{section}:"]
            for entry in entries:
                item = self._item(entry, beside)
                lines += [*(each for each in self._comments_for(entry) if each not in item), f"- {item}"]
            text = f"\n{indent}  ".join(lines)
        if name and present:
            self._replace(name.start, present, text)
        elif file and not file.is_block:
            self._edits.append(Edit(file.start + 1, file.start + 1, f"{text}, "))
        elif position is not None:
            self._edits.append(Edit(position, position, f"{text}\n\n{indent}"))
        elif file:
            self._edits.append(Edit(file.end_with_comment, file.end_with_comment, f"\n\n{indent}{text}"))
        else:
            end = len(self._text.rstrip())
            self._edits.append(Edit(end, end, f"\n\n{text}" if end or self._edits else text))

    def _add_anchors(self) -> None:
        """An anchor must come before its aliases, so a new `anchors:` goes above the other sections."""
        present = [entry.value for entry in _entries(self._file, _ANCHORS)]
        if new := [entry for entry in _entries(self._cell, _ANCHORS) if entry.value not in present]:
            pairs = self._file.pairs if self._file and isinstance(self._file.value, dict) else {}
            first = next((name.start for key, (name, _) in pairs.items() if key != "version"), None)
            self._add_entries(_ANCHORS, new, first)

    def _keep_comments(self, old: Node, new: Node) -> None:
        """Comments that have lost their place go above the entry."""
        removed = [] if self._replaces or not self._file else comments(self._file)
        spans = [edit for edit in self._edits if old.start <= edit.start < old.end]
        lost = [text for at, text in removed if any(edit.start <= at < edit.end for edit in spans)]
        lost = [text for text in lost if not any(text in edit.text for edit in spans)]
        self._put_above(old, lost + self._missing(self._comments_for(new)))

    def _missing(self, cell_comments: list[str]) -> list[str]:
        present = "\n".join([self._text, *(edit.text for edit in self._edits)])
        return [comment for comment in cell_comments if comment not in present]

    def _carry_comments(self, old: Node, new: Node) -> None:
        self._put_above(old, self._missing(_comments_above(new)))

    def _put_above(self, old: Node, lines: list[str]) -> None:
        line = self._text.rfind("\n", 0, old.start) + 1
        before = self._text[line : old.start]
        indent = before[: len(before) - len(before.lstrip())]
        if text := "".join(f"{indent}{comment}\n" for comment in lines):
            self._edits.append(Edit(line, line, text))

    def _comments_for(self, entry: Node) -> list[str]:
        """The comments in an entry of the cell and above it, and below it if it is the last."""
        ends = [each.end_with_comment for key in self._cell.pairs for each in _entries(self._cell, key)]
        start = max((end for end in ends if end <= entry.start), default=0)
        end = entry.end_with_comment if entry.end_with_comment < max(ends) else len(entry.source)
        return [text for at, text in comments(self._cell) if start <= at < end]

    def _item(self, new: Node, beside: Node) -> str:
        """The cell's own text for an item, wherever that can stand in the place of `beside`."""
        if not self._can_copy(new, beside):
            return one_line(new.value)
        return moved(_with_comment(new, new), new.column, beside.column)

    def _pair(self, key: Node, new: Node, beside: Node, value: object, *, name: str) -> str:
        if value != new.value or not self._can_copy(new, beside):
            return f"{name}: {one_line(value)}"
        return name + moved(_with_comment(key, new).removeprefix(key.text), key.column, beside.column)

    def _can_copy(self, new: Node, beside: Node) -> bool:
        return self._verbatim and (new.in_brackets or not beside.in_brackets)


def _entries(root: Node | None, section: object) -> list[Node]:
    if root is None or not isinstance(root.value, dict) or not isinstance(root.value.get(section), list):
        return []
    entries = root.all_pairs[section][1]
    return (entries.target or entries).children


def _with_comment(first: Node, last: Node) -> str:
    return first.source[first.start : last.end_with_comment]


def _inner_comments(entry: Node) -> list[str]:
    root = read_tree(entry.source)
    return [text for at, text in comments(root) if entry.start <= at < entry.end_with_comment] if root else []


def _comments_above(node: Node) -> list[str]:
    """The comment lines right above a key or item that starts its line."""
    *above, start_of_line = node.source[: node.start].split("\n")
    lines = takewhile(lambda line: line.startswith("#"), map(str.strip, reversed(above)))
    return [] if start_of_line.strip(" -") else list(lines)[::-1]

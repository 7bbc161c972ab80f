"""What the cursor is in, judged from text that is half typed and so cannot be parsed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from dbtmagic.base.command_line import ends_in_comment, typed_words
from dbtmagic.explore.jinja_tags import JINJA, STRING

_CELL_LINE = re.compile(r"\s*%%dbt(?!\S)(.*)\n?")
_LINE_MAGIC = re.compile(r"\s*(?:[\w, ]+=\s*)?%dbt\s(.*)")
_TOKEN = re.compile(rf"""(?P<string>{STRING})|(?P<unclosed>['"].*\Z)|(?P<name>[\w.]+)|\S""")
_SQL_TEXT = re.compile(r"--[^\n]*|/\*.*?(?:\*/|\Z)|'[^']*(?:'|\Z)", re.DOTALL)
_DOTTED_NAME = re.compile(r"(?:([\w.]*\w|[)\]])\.)?(\w*)\Z")
_QUALIFIED_COLUMN = re.compile(r"""(?:(\w+|"[^"\n]+"|`[^`\n]+`)\.)?(["`]?\w*)\Z""")


@dataclass(frozen=True)
class Cell:
    """A `%%dbt` cell. The body starts at offset `start` of its text."""

    words: list[str]
    body: str
    start: int

    @property
    def language(self) -> str:
        verb = self.words[0] if self.words else ""
        if verb == "model" and re.search(r"--language[ =]['\"]?python\b", " ".join(self.words)):
            return "python"
        return {"seed": "csv", "yaml": "yaml"}.get(verb, "sql")


def split_cell(text: str) -> Cell | None:
    match = _CELL_LINE.match(text)
    return Cell(typed_words(match[1]), text[match.end() :], match.end()) if match else None


@dataclass
class Call:
    """A call whose bracket is still open, with the text arguments that it has so far."""

    function: str
    strings: list[str] = field(default_factory=list)
    keyword: str | None = None


@dataclass(frozen=True)
class OnMagicLine:
    """On the line of `%dbt` or `%%dbt`, after `words`."""

    prefix: str
    words: list[str]
    is_cell: bool


@dataclass(frozen=True)
class InString:
    """In a Jinja string, as in `ref('ord`."""

    prefix: str
    call: Call | None


@dataclass(frozen=True)
class InJinja:
    """At a Jinja name. `after` is the token before it: `{%` for a tag's name, `|` for a filter."""

    prefix: str
    owner: str | None
    after: str
    call: Call | None


@dataclass(frozen=True)
class InSql:
    """At a name in SQL. `qualifier` is the table or alias before its dot."""

    prefix: str
    qualifier: str | None


Cursor = OnMagicLine | InString | InJinja | InSql
Suggestion = tuple[str, str]
"""The text to put in, and the kind of thing that it names."""


def matching(prefix: str, /, *, anywhere: bool = True, **names_by_kind: Iterable[str]) -> list[Suggestion]:
    """The names that start with `prefix` in any case. Then those with a later word that does."""
    kinds: dict[str, str] = {}
    for kind, names in names_by_kind.items():
        for name in names:
            kinds.setdefault(name, kind)
    wanted = prefix.lower()
    found = [name for name in kinds if name.lower().startswith(wanted)]
    if anywhere:
        found += [
            name for name in kinds if f"_{wanted}" in name.lower() and not name.lower().startswith(wanted)
        ]
    return [(name, kinds[name]) for name in found]


def locate(text: str, offset: int) -> Cursor | None:
    """Where `offset` is, or None where dbtmagic has nothing to offer: Python, a comment, a SQL string."""
    cell = split_cell(text)
    before = text[:offset]
    if cell is None:
        line = _LINE_MAGIC.match(before.rpartition("\n")[2])
        return _on_magic_line(line[1], is_cell=False) if line else None
    if "\n" not in before.lstrip():
        arguments = before.lstrip().removeprefix("%%dbt")
        return _on_magic_line(arguments, is_cell=True) if arguments[:1].isspace() else None

    body = before[cell.start :]
    if cell.language == "python":
        cursor = _in_jinja("{{", body.rpartition("\n")[2])
        is_dbt_call = isinstance(cursor, InString) and cursor.call and cursor.call.function.startswith("dbt.")
        return cursor if is_dbt_call else None
    if cell.language == "csv":
        return None
    tags = list(JINJA.finditer(body))
    if tags and tags[-1].end() == len(body) and not tags[-1]["close"]:
        return None if tags[-1]["ignored"] else _in_jinja(tags[-1]["open"], tags[-1]["code"])
    if cell.language == "yaml":
        # Properties call ref and source without braces, as in `to: ref('orders')`.
        cursor = _in_jinja("{{", body.rpartition("\n")[2])
        return cursor if isinstance(cursor, InString) else None
    return _in_sql(JINJA.sub(" ", body))


def _on_magic_line(arguments: str, *, is_cell: bool) -> OnMagicLine | None:
    if ends_in_comment(arguments):
        return None
    *words, prefix = re.split(r"\s+", arguments.lstrip())
    return OnMagicLine(prefix, words, is_cell)


def _in_jinja(opening: str, code: str) -> InString | InJinja:
    name = _DOTTED_NAME.search(code[-200:])
    assert name is not None
    brackets: list[Call | None] = []
    after = opening
    for token in _TOKEN.finditer(code):
        call = brackets[-1] if brackets else None
        if token["unclosed"]:
            return InString(token[0][1:], call)
        if token["name"] and token.end() == len(code):
            break
        if token[0] in "([{":
            brackets.append(Call(after) if token[0] == "(" and after[-1].isalnum() else None)
        elif token[0] in ")]}":
            brackets = brackets[:-1]
        elif call and token["string"] and not call.keyword:
            call.strings.append(token[0][1:-1])
        elif call and token[0] in "=,":
            call.keyword = after if token[0] == "=" else None
        after = token[0]
    return InJinja(name[2], name[1], after, next(filter(None, reversed(brackets)), None))


def _in_sql(before: str) -> InSql | None:
    # The added letter is swallowed by a comment or string that is still open.
    code = _SQL_TEXT.sub(" ", before + "x")
    if not code.endswith("x"):
        return None
    name = _QUALIFIED_COLUMN.search(before[-200:])
    assert name is not None
    return InSql(name[2], name[1] and name[1].strip('"`'))

"""What Shift-Tab says in a dbt cell."""

import inspect
import re
import reprlib
from collections.abc import Sized

import jinja2

from dbtmagic.explore.catalog import REFERENCE, Catalog, ColumnInfo, MacroInfo, RelationInfo, table_columns
from dbtmagic.explore.jinja_tags import JINJA
from dbtmagic.notebook.assist import magic_line
from dbtmagic.notebook.assist.cursor import InJinja, InSql, InString, OnMagicLine, locate, split_cell
from dbtmagic.results.result import Result
from dbtmagic.wording import count, shorten

_MOST_COLUMNS = 200
_LONGEST_SOURCE = 10_000
_SIGNATURE = re.compile(r"\{%[-+]?\s*\w+\s+(.*?)\s*[-+]?%\}", re.DOTALL)
_VAR = re.compile(r"""\bvar\s*\(\s*['"]([^'"]*)['"]""")
_FUNCTIONS = {
    "ref": "ref(name)  ref(package, name)  ref(name, v=1)\n\nThe relation of a model, seed or snapshot.",
    "source": "source(source_name, table_name)\n\nThe relation of a source's table.",
    "var": "var(name, default)\n\nA variable from dbt_project.yml or --vars.",
    "config": "config(materialized='table', …)\n\nConfigures a model. In a query cell it does nothing.",
    "load_result": "load_result(name)\n\nA stored result (response, data, table, status, df), or none.",
}


def explain(catalog: Catalog, text: str, offset: int) -> str:
    end = _end_of(r"\w*", text, offset)
    cursor, cell = locate(text, end), split_cell(text)
    if isinstance(cursor, OnMagicLine):
        cursor = locate(text, _end_of(r"\S*", text, offset))
        return magic_line.command_help(catalog, cursor) if isinstance(cursor, OnMagicLine) else ""
    if cell is None:
        return ""
    if isinstance(cursor, InSql):
        # Just after a tag, it is the tag that is meant.
        tag = next((tag for tag in JINJA.finditer(text) if tag.end() == offset), None)
        return (
            _call_at(catalog, tag[0], None) if tag else _column(catalog, cell.body, end - cell.start, cursor)
        )
    if isinstance(cursor, InJinja):
        name = ".".join(filter(None, (cursor.owner, cursor.prefix)))
        if name not in _FUNCTIONS and (described := _name(catalog, name)):
            return described
    line_start = text.rfind("\n", 0, offset) + 1
    line = text[line_start : _end_of(r".*", text, offset)]
    names = [cursor.prefix] if isinstance(cursor, InJinja) and cursor.prefix in _FUNCTIONS else []
    names += [cursor.call.function] if isinstance(cursor, InJinja | InString) and cursor.call else []
    return _call_at(catalog, line, offset - line_start) or "".join(_name(catalog, name) for name in names[:1])


def _end_of(pattern: str, text: str, offset: int) -> int:
    found = re.compile(pattern).match(text, offset)
    return found.end() if found else offset


def _call_at(catalog: Catalog, text: str, offset: int | None) -> str:
    """What a `ref`, `source`, `load_result` or `var` at `offset` gives; with no offset, the first one."""
    for call in (*REFERENCE.finditer(text), *_VAR.finditer(text)):
        if offset is not None and not call.start() <= offset <= call.end():
            continue
        if call.re is _VAR:
            variables = catalog.vars()
            return _value(f"var {call[1]}", variables[call[1]]) if call[1] in variables else ""
        if call[1] == "load_result":
            result = catalog.stored(call[2])
            return "" if result is None else _value(f"result {call[2].strip()}", result)
        relation = catalog.relation(call[1], call[2])
        return _relation(catalog, relation) if relation else ""
    return ""


def _name(catalog: Catalog, name: str) -> str:
    if name not in catalog.sets and (macro := catalog.macro(name)):
        heading = f"{signature(macro)}\nmacro in {macro.package}, {macro.path}"
        source = shorten(macro.source.strip(), _LONGEST_SOURCE)
        return _paragraphs(heading, macro.description, _listing(macro.arguments), source)
    if name in _FUNCTIONS:
        return _FUNCTIONS[name]
    value = catalog.value(name) if name else None
    if value is None or isinstance(value, jinja2.Undefined):
        return ""
    if inspect.isfunction(value) or inspect.ismethod(value):
        return _paragraphs(f"{name}{inspect.signature(value)}", inspect.getdoc(value) or "")
    return _value(name, value)


def _value(name: str, value: object) -> str:
    if isinstance(value, Result) and value.status == "error":
        return f"{name}: the statement failed\n\n{value.response}"
    if not (columns := table_columns(value)):
        return f"{name} = {reprlib.repr(value) if not isinstance(value, str) else shorten(repr(value), 2000)}"
    table = value.table if isinstance(value, Result) else value
    rows = f"{count(len(table), 'row')} × " if isinstance(table, Sized) else ""
    return _paragraphs(f"{name}: {rows}{count(len(columns), 'column')}", _listing(columns))


def _relation(catalog: Catalog, relation: RelationInfo) -> str:
    heading = "\n".join(
        [f"{relation.name}: {kind_of(relation)}", *filter(None, [relation.relation, relation.path])]
    )
    return _paragraphs(heading, relation.description, _listing(catalog.columns(relation)))


def _column(catalog: Catalog, body: str, end: int, cursor: InSql) -> str:
    visible = catalog.reader(body).visible(end - len(cursor.prefix), end)
    name = cursor.prefix.lower()
    if table := next(
        (read for alias, read in visible.tables.items() if name and alias.lower() == name), None
    ):
        return _paragraphs(cursor.prefix, _listing(list(table().values())))
    columns = visible.columns(cursor.qualifier).values()
    return _listing([column for column in columns if column.name.lower() == name])


def _listing(columns: list[ColumnInfo]) -> str:
    shown = columns[:_MOST_COLUMNS]
    names, types = (max((len(column[index]) for column in shown), default=0) for index in (0, 1))
    lines = [
        f"{c.name:{names}}  {c.type:{types or 1}}  {' '.join(c.description.split())}".rstrip() for c in shown
    ]
    if len(columns) > len(shown):
        lines.append(f"and {len(columns) - len(shown):,} more")
    return "\n".join(lines)


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(part.strip("\n") for part in parts if part.strip())


def kind_of(relation: RelationInfo) -> str:
    return f"{relation.materialized} model" if relation.kind == "model" else relation.kind


def reference_to(relation: RelationInfo) -> str:
    """The Jinja that names a relation."""
    arguments = [*map(repr, relation.arguments), *([] if relation.is_latest else [f"v={relation.version}"])]
    return f"{{{{ {'source' if relation.kind == 'source' else 'ref'}({', '.join(arguments)}) }}}}"


def signature(macro: MacroInfo) -> str:
    written = _SIGNATURE.search(macro.source)
    return " ".join(written[1].split()) if written else macro.name


def parameters(macro: MacroInfo) -> list[str]:
    try:
        tree = jinja2.Environment().parse(f"{{% macro {signature(macro)} %}}{{% endmacro %}}")
    except jinja2.TemplateSyntaxError:  # A materialization has no list of parameters.
        return []
    defined = tree.find(jinja2.nodes.Macro)
    return [argument.name for argument in defined.args] if defined else []

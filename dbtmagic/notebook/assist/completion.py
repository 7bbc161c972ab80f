"""What can stand at the cursor of a dbt cell."""

import inspect
import re
from collections.abc import Iterable, Mapping

from jinja2.defaults import DEFAULT_NAMESPACE
from jinja2.filters import FILTERS
from jinja2.tests import TESTS

from dbtmagic.explore.catalog import REFERENCE, Catalog
from dbtmagic.notebook.assist import magic_line
from dbtmagic.notebook.assist.cursor import (
    Call,
    Cursor,
    InJinja,
    InSql,
    InString,
    OnMagicLine,
    Suggestion,
    matching,
    split_cell,
)
from dbtmagic.notebook.assist.help import parameters, reference_to

_BLOCKS = "call docs filter for if macro materialization raw set snapshot test".split()
_TAGS = (*_BLOCKS, "do", "elif", "else", "break", "continue", *(f"end{block}" for block in _BLOCKS))
_FILTERS = sorted([*FILTERS, "literal", "as_bool", "as_native", "as_number", "as_text"])
_CONFIGS = (
    "materialized unique_key incremental_strategy on_schema_change schema alias database "
    "tags enabled pre_hook post_hook grants contract persist_docs full_refresh meta"
).split()
_CONFIG_VALUES = {
    "materialized": ("view", "table", "incremental", "ephemeral", "materialized_view"),
    "incremental_strategy": ("append", "merge", "delete+insert", "insert_overwrite", "microbatch"),
    "on_schema_change": ("ignore", "fail", "append_new_columns", "sync_all_columns"),
}
_BOUND_NAMES = re.compile(
    r"\{%[-+]?\s*(?:set\s+([\w, ]+)|for\s+([\w, ]+?)\s+in\b|(?:macro|test)\s+(\w+\s*\([^%]*))"
)
_NAME_IN_BINDING = re.compile(r"(?:^|[,(])\s*([^\W\d]\w*)")
_REST_OF_NAME = re.compile(r"\w*")


def complete(catalog: Catalog, text: str, offset: int, cursor: Cursor) -> list[Suggestion]:
    cell = split_cell(text)
    if isinstance(cursor, OnMagicLine):
        return magic_line.values(catalog, cursor, cell.body if cell else "")
    assert cell is not None
    if isinstance(cursor, InString):
        return (
            matching(cursor.prefix, anywhere=True, **_arguments(catalog, cursor.call)) if cursor.call else []
        )
    if isinstance(cursor, InSql):
        return _in_sql(catalog, cell.body, offset - cell.start, cursor)
    if cursor.owner:
        return matching(cursor.prefix, property=_attributes(catalog, cursor.owner, text[:offset]))
    # Models and tests see neither Python's variables nor those that cells have set.
    return _names(catalog, cursor, cell.body, is_query=cell.words[:1] not in (["model"], ["test"], ["yaml"]))


def _arguments(catalog: Catalog, call: Call) -> dict[str, Iterable[str]]:
    function, given = call.function.rpartition(".")[2], call.strings
    if function == "ref":
        models = (relation for relation in catalog.relations if relation.kind != "source")
        return {"model": (model.name for model in models if given in ([], [model.package]))}
    if function == "source" and len(given) < 2:
        sources = (relation.arguments for relation in catalog.relations if relation.kind == "source")
        return {"source": (names[len(given)] for names in sources if list(names[: len(given)]) == given)}
    if function == "var" and not given:
        return {"variable": catalog.vars()}
    if function == "load_result":
        return {"result": catalog.results}
    return {"value": _CONFIG_VALUES.get(call.keyword or "", ()) if function == "config" else ()}


def _attributes(catalog: Catalog, owner: str, before: str) -> list[str]:
    if owner in ")]":
        reference = REFERENCE.search(before[before.rfind("{") :])
        if reference and reference[1] == "load_result":
            return list(catalog.stored(reference[2]) or ())
        return ["database", "schema", "identifier", "include", "render"] if reference else []
    if owner == "loop":
        return ["first", "last", "index", "index0", "length", "revindex", "previtem", "nextitem", "cycle"]
    if owner == "adapter":
        return catalog.adapter_methods()
    value = catalog.value(owner)
    names: Iterable[object] = () if value is None else value if isinstance(value, Mapping) else dir(value)
    return [name for name in names if isinstance(name, str) and _is_offered(name)]


def _is_offered(name: str) -> bool:
    """An adapter's variant of a macro and a materialization are reached through dbt, never by name."""
    return not name.startswith(("_", "materialization_")) and "__" not in name


def _names(catalog: Catalog, cursor: InJinja, body: str, *, is_query: bool) -> list[Suggestion]:
    keywords = {"{%": _TAGS, "|": _FILTERS, "is": [name for name in TESTS if name.isalpha()]}
    if cursor.after in keywords:
        return matching(cursor.prefix, keyword=keywords[cursor.after], anywhere=False)
    bound = (
        name for found in _BOUND_NAMES.findall(body) for name in _NAME_IN_BINDING.findall("".join(found))
    )
    own = [macro.name for macro in catalog.macros if macro.package == catalog.project_name]
    values = {name: value for name, value in catalog.dbt_names.items() if _is_offered(name)}
    macros = {macro.name for macro in catalog.macros}
    packages = {catalog.namespace_of(macro) for macro in catalog.macros}
    functions = [name for name, value in values.items() if callable(value) and name not in macros]
    python = (name for name, value in catalog.python.items() if not inspect.ismodule(value))
    return matching(
        cursor.prefix,
        param=(f"{name}=" for name in _keywords(catalog, cursor.call)) if cursor.after in "(," else (),
        variable=[*bound, *([*catalog.sets, *python, "py"] if is_query else ())],
        macro=filter(_is_offered, own),
        function=[*functions, *DEFAULT_NAMESPACE],
        module=sorted(packages),
        instance=(name for name in values if name not in macros),
        builtin=(name for name in values if name in macros),
    )


def _keywords(catalog: Catalog, call: Call | None) -> Iterable[str]:
    if call and call.function == "config":
        return _CONFIGS
    macro = catalog.macro(call.function) if call else None
    return parameters(macro) if macro else ()


def _in_sql(catalog: Catalog, body: str, offset: int, cursor: InSql) -> list[Suggestion]:
    rest = _REST_OF_NAME.match(body, offset)
    end = rest.end() if rest else offset
    quote = cursor.prefix[:1] if cursor.prefix[:1] in ('"', "`") else ""
    end += bool(quote) and body.startswith(quote, end)
    visible = catalog.reader(body).visible(offset - len(cursor.prefix), end)
    if visible.wants_table:
        by_name = {relation.name: relation for relation in catalog.relations if relation.is_latest}
        models = matching(cursor.prefix, model=by_name)
        return matching(cursor.prefix, table=visible.ctes) + [
            (reference_to(by_name[n]), kind) for n, kind in models
        ]
    names = matching(cursor.prefix.removeprefix(quote), column=visible.columns(cursor.qualifier))
    aliases = () if cursor.qualifier or quote else visible.aliases
    written = [(catalog.identifier(name, is_quoted=bool(quote)), kind) for name, kind in names]
    return written + matching(cursor.prefix, table=aliases)

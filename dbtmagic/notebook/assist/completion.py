"""What can stand at the cursor of a dbt cell."""

import inspect
import re
from collections.abc import Iterable, Mapping
from typing import Any

from jinja2.defaults import DEFAULT_NAMESPACE
from jinja2.filters import FILTERS
from jinja2.tests import TESTS
from sqlglot import Dialect, Parser, exp

from dbtmagic.engine import catalog
from dbtmagic.notebook.assist import magic_line
from dbtmagic.notebook.assist.cursor import (
    Call,
    InJinja,
    InSql,
    InString,
    OnMagicLine,
    Spot,
    Suggestion,
    matching,
    split_cell,
)
from dbtmagic.notebook.assist.help import parameters, reference_to
from dbtmagic.notebook.assist.knowledge import REFERENCE, Knowledge
from dbtmagic.notebook.assist.scope import columns_in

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


def complete(known: Knowledge, text: str, offset: int, spot: Spot) -> list[Suggestion]:
    cell = split_cell(text)
    if isinstance(spot, OnMagicLine):
        return magic_line.values(known, spot, cell.body if cell else "")
    assert cell is not None
    if isinstance(spot, InString):
        return matching(spot.prefix, anywhere=True, **_arguments(known, spot.call)) if spot.call else []
    if isinstance(spot, InSql):
        return _in_sql(known, cell.body, offset - cell.start, spot)
    if spot.owner:
        return matching(spot.prefix, property=_attributes(known, spot.owner, text[:offset]))
    # Models and tests see neither Python's variables nor those that cells have set.
    return _names(known, spot, cell.body, is_query=cell.words[:1] not in (["model"], ["test"], ["yaml"]))


def _arguments(known: Knowledge, call: Call) -> dict[str, Iterable[str]]:
    function, given = call.function.rpartition(".")[2], call.strings
    if function == "ref":
        models = (relation for relation in known.relations if relation.kind != "source")
        return {"model": (model.name for model in models if given in ([], [model.package]))}
    if function == "source" and len(given) < 2:
        sources = (relation.arguments for relation in known.relations if relation.kind == "source")
        return {"source": (names[len(given)] for names in sources if list(names[: len(given)]) == given)}
    if function == "var" and not given:
        return {"variable": catalog.variables(known.project)}
    if function == "load_result":
        return {"result": known.session.results}
    return {"value": _CONFIG_VALUES.get(call.keyword or "", ()) if function == "config" else ()}


def _attributes(known: Knowledge, owner: str, before: str) -> list[str]:
    if owner in ")]":
        reference = REFERENCE.search(before[before.rfind("{") :])
        if reference and reference[1] == "load_result":
            return list(known.stored(reference[2]) or ())
        return ["database", "schema", "identifier", "include", "render"] if reference else []
    if owner == "loop":
        return ["first", "last", "index", "index0", "length", "revindex", "previtem", "nextitem", "cycle"]
    if owner == "adapter":
        offered = {"dispatch", "begin", "commit", *type(known.project.connection.adapter)._available_}
        return sorted(offered)
    value = known.value(owner)
    names: Iterable[Any] = () if value is None else value if isinstance(value, Mapping) else dir(value)
    return [name for name in names if isinstance(name, str) and _is_offered(name)]


def _is_offered(name: str) -> bool:
    """An adapter's variant of a macro and a materialization are reached through dbt, never by name."""
    return not name.startswith(("_", "materialization_")) and "__" not in name


def _names(known: Knowledge, spot: InJinja, body: str, *, is_query: bool) -> list[Suggestion]:
    keywords = {"{%": _TAGS, "|": _FILTERS, "is": [name for name in TESTS if name.isalpha()]}
    if spot.after in keywords:
        return matching(spot.prefix, keyword=keywords[spot.after], anywhere=False)
    bound = (
        name for found in _BOUND_NAMES.findall(body) for name in _NAME_IN_BINDING.findall("".join(found))
    )
    own = [macro.name for macro in known.macros if macro.package == known.project.name]
    values = {name: value for name, value in known.dbt_names.items() if _is_offered(name)}
    macros = {macro.name for macro in known.macros}
    packages = {known.namespace_of(macro) for macro in known.macros}
    functions = [name for name, value in values.items() if callable(value) and name not in macros]
    python = (name for name, value in known.python.items() if not inspect.ismodule(value))
    return matching(
        spot.prefix,
        param=(f"{name}=" for name in _keywords(known, spot.call)) if spot.after in "(," else (),
        variable=[*bound, *([*known.sets, *python, "py"] if is_query else ())],
        macro=filter(_is_offered, own),
        function=[*functions, *DEFAULT_NAMESPACE],
        module=sorted(packages),
        instance=(name for name in values if name not in macros),
        builtin=(name for name in values if name in macros),
    )


def _keywords(known: Knowledge, call: Call | None) -> Iterable[str]:
    if call and call.function == "config":
        return _CONFIGS
    macro = known.macro(call.function) if call else None
    return parameters(macro) if macro else ()


def _in_sql(known: Knowledge, body: str, offset: int, spot: InSql) -> list[Suggestion]:
    rest = _REST_OF_NAME.match(body, offset)
    end = rest.end() if rest else offset
    quote = spot.prefix[:1] if spot.prefix[:1] in ('"', "`") else ""
    end += bool(quote) and body.startswith(quote, end)
    visible = known.reader(body).visible(offset - len(spot.prefix), end)
    if visible.wants_table:
        by_name = {relation.name: relation for relation in known.relations if relation.is_latest}
        models = matching(spot.prefix, model=by_name)
        return matching(spot.prefix, table=visible.ctes) + [
            (reference_to(by_name[n]), kind) for n, kind in models
        ]
    dialect = Dialect.get_or_raise(known.project.connection.warehouse.dialect)
    names = matching(spot.prefix.removeprefix(quote), column=columns_in(visible.tables, spot.qualifier))
    aliases = () if spot.qualifier or quote else visible.aliases
    written = [(_identifier(name, dialect, is_quoted=bool(quote)), kind) for name, kind in names]
    return written + matching(spot.prefix, table=aliases)


def _identifier(name: str, dialect: Dialect, *, is_quoted: bool) -> str:
    """The name as SQL must write it: quoted if it is reserved, or the warehouse would read it as another."""
    keyword = dialect.tokenizer_class.KEYWORDS.get(name.upper())
    is_reserved = name.lower() in ("order", "group") or (keyword and keyword not in Parser.ID_VAR_TOKENS)
    is_folded = name not in (name.lower(), name.upper()) and dialect.case_sensitive(name)
    needs_quotes = is_quoted or is_reserved or is_folded or not name.isidentifier()
    return exp.to_identifier(name, quoted=True).sql(dialect) if needs_quotes else name

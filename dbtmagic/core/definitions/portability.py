"""Finds what works in a session and would fail, or silently differ, under the dbt command."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from jinja2 import TemplateSyntaxError, nodes
from jinja2.defaults import DEFAULT_NAMESPACE

from dbtmagic.core.definitions.definition import Definition
from dbtmagic.engine.jinja_syntax import parse_template

_STORING = ("statement", "noop_statement", "store_result", "store_raw_result")
_SESSION_KEYS = ("df", "agate_table", "status")
# Jinja's own, and what dbt adds for an on-run-end hook.
_GIVEN_ELSEWHERE = ("caller", "loop", "varargs", "kwargs", "self", "results", "schemas", "database_schemas")


def objections(definition: Definition, results: Collection[str], variables: Collection[str]) -> Iterator[str]:
    """`results` are the registry's names, and `variables` the names that only query cells can read."""
    tree = _parse(definition)
    if tree is None:
        return
    calls = list(tree.find_all(nodes.Call))
    stored = [_name_argument(call) for call in calls if _callee(call) in _STORING]
    loads = [call for call in calls if _callee(call) == "load_result"]
    loaded = [_name_argument(call) for call in loads]
    for name in dict.fromkeys(loaded):
        if name is None or (name == "main" and definition.kind != "model"):
            continue
        # A macro may read what its caller stored, unless the session is known to supply the name.
        if name not in stored and (name in results or definition.kind in ("model", "test", "snapshot")):
            yield f"reads the session result {name!r}, which dbt would not have"
        elif name != "main" and _loads_in_one_run(tree, name) > max(stored.count(name), 1):
            yield f"loads the result {name!r} more than once, and dbt gives a result only once"
    if any(_callee(call) == "adapter.begin" for call in calls):
        yield "calls adapter.begin(), which dbt does not have; a statement with auto_begin=true begins one"
    if any(_callee(call) == "debug" for call in calls):
        yield "calls debug(), which stops only in a session"
    yield from _session_keys(tree, loads)
    if any(node.name == "literal" for node in tree.find_all(nodes.Filter)):
        yield "uses the `literal` filter, which only query cells have"
    for name in sorted(names_read(definition).intersection(variables)):
        yield f"reads {name!r}, which only query cells can see; dbt would leave it empty"


def names_read(definition: Definition) -> set[str]:
    """The names that a definition takes from its context."""
    tree = _parse(definition)
    names = list(tree.find_all(nodes.Name)) if tree else []
    return {name.name for name in names} - {name.name for name in names if name.ctx != "load"}


def undefined_calls(
    definition: Definition, context: Mapping[str, object], packages: Collection[str]
) -> Iterator[str]:
    """The macros that a definition calls, as `name` or `package.name`, and that dbt's `context` lacks."""
    tree = _parse(definition)
    if tree is None:
        return
    local = {macro.name for macro in tree.find_all(nodes.Macro)}
    free = names_read(definition) - local - {*DEFAULT_NAMESPACE, *_GIVEN_ELSEWHERE}
    for call in _unguarded_calls(tree):
        target = call.node
        owner = target.node if isinstance(target, nodes.Getattr) else target
        if not isinstance(owner, nodes.Name) or owner.name not in free:
            continue
        if not isinstance(target, nodes.Getattr):
            if owner.name not in context:
                yield owner.name
        elif owner.name not in context or (
            owner.name in packages and _lacks(context[owner.name], target.attr)
        ):
            yield f"{owner.name}.{target.attr}"


def _lacks(namespace: object, name: str) -> bool:
    return isinstance(namespace, Mapping) and name not in namespace and not hasattr(namespace, name)


def _unguarded_calls(node: nodes.Node) -> Iterator[nodes.Call]:
    """A branch for another target, or behind `is defined`, may well call what is not here."""
    if isinstance(node, nodes.If | nodes.CondExpr):
        parts = [node.test, *node.test.find_all((nodes.Name, nodes.Test))]
        if any(getattr(part, "name", None) in ("target", "defined", "undefined") for part in parts):
            return
    if isinstance(node, nodes.Call):
        yield node
    for child in node.iter_child_nodes():
        yield from _unguarded_calls(child)


def names_package(definition: Definition, package: str) -> bool:
    """Whether a definition reaches a macro or model through the name of its package."""
    tree = _parse(definition)
    for call in tree.find_all(nodes.Call) if tree else ():
        callee = _callee(call) or ""
        given = call.args[:-1] if callee == "ref" else call.args[1:] if callee == "adapter.dispatch" else []
        named = [keyword.value for keyword in call.kwargs if keyword.key == "macro_namespace"]
        if callee.startswith(f"{package}.") or any(
            getattr(a, "value", None) == package for a in given + named
        ):
            return True
    return False


def _parse(definition: Definition) -> nodes.Template | None:
    if definition.kind in ("seed", "docs") or definition.suffix == ".py":
        return None
    text = definition.text
    if definition.kind == "snapshot":  # Jinja has no such tag: dbt cuts it off first.
        text = text[text.index("%}") + 2 : text.rindex("{%")]
    try:
        return parse_template(text)
    except TemplateSyntaxError:  # YAML is Jinja only value by value.
        return None


def _callee(call: nodes.Call) -> str | None:
    target = call.node
    if isinstance(target, nodes.Getattr) and isinstance(target.node, nodes.Name):
        return f"{target.node.name}.{target.attr}".removeprefix("dbt.")
    return target.name if isinstance(target, nodes.Name) else None


def _name_argument(call: nodes.Call) -> str | None:
    given = [*call.args[:1], *(keyword.value for keyword in call.kwargs if keyword.key == "name")]
    return str(given[0].value) if given and isinstance(given[0], nodes.Const) else None


def _loads_in_one_run(node: nodes.Node, name: str) -> int:
    """The most times that a path through the template loads `name`. Only one branch of an `if` runs."""
    if isinstance(node, nodes.If):
        branches: list[Sequence[nodes.Node]] = [node.body, *([branch] for branch in node.elif_), node.else_]
        in_branches = max(sum(_loads_in_one_run(child, name) for child in branch) for branch in branches)
        return _loads_in_one_run(node.test, name) + in_branches
    is_load = isinstance(node, nodes.Call) and _callee(node) == "load_result" and _name_argument(node) == name
    inside = sum(_loads_in_one_run(child, name) for child in node.iter_child_nodes())
    return inside + 1 if is_load else inside


def _session_keys(tree: nodes.Template, loads: list[nodes.Call]) -> Iterator[str]:
    holders = {
        assignment.target.name
        for assignment in tree.find_all(nodes.Assign)
        if isinstance(assignment.target, nodes.Name) and assignment.node in loads
    }
    accesses: list[nodes.Getattr | nodes.Getitem] = [
        *tree.find_all(nodes.Getattr),
        *tree.find_all(nodes.Getitem),
    ]
    for access in accesses:
        key = getattr(access, "attr", None) or getattr(getattr(access, "arg", None), "value", None)
        if key in _SESSION_KEYS and (access.node in loads or getattr(access.node, "name", None) in holders):
            yield f"reads a result's `{key}`, and dbt's results have only `response`, `data` and `table`"

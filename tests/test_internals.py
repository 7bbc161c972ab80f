"""docs/internals.md lists every patch, and every private name of another library that the source uses."""

import ast
import importlib
import inspect
import re

from tests.harness import REPOSITORY

PRIVATE = re.compile(r"_[A-Za-z]\w*")
# Documented names of Python and IPython, which only look private.
PUBLIC = {
    "_asdict",
    "_replace",
    "_fields",
    "_thread",
    "_typeshed",
    "_render_traceback_",
    "_repr_mimebundle_",
    "_repr_pretty_",
}
BY_NAME = {"getattr", "hasattr", "setattr", "delattr", "get", "pop"}


def names_made_in(tree):
    """What a module defines, or assigns on `self` or `cls`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif (
            isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and is_own_object(node.value)
        ):
            yield node.attr


def is_own_object(node):
    return ast.unparse(node) in ("self", "cls", "super()")


def texts_in(nodes):
    return [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def private_names_used(tree, made_anywhere):
    """Read from `self`, a name may come from a base class of ours. On another object it must be this module's."""
    made_here = set(names_made_in(tree))
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and not node.module.startswith("dbtmagic"):
            yield from (*node.module.split("."), *(alias.name for alias in node.names))
        elif isinstance(node, ast.Import):
            yield from (part for alias in node.names for part in alias.name.split("."))
        elif isinstance(node, ast.Attribute):
            if node.attr not in (made_anywhere if is_own_object(node.value) else made_here):
                yield node.attr
        elif isinstance(node, ast.Subscript):
            yield from texts_in([node.slice])
        elif isinstance(node, ast.Call):
            yield from (keyword.arg for keyword in node.keywords if keyword.arg)
            if ast.unparse(node.func).rpartition(".")[2] in BY_NAME:
                yield from texts_in(node.args)


def overridden_in(module):
    """What this module's classes define, and a base class of another library has too."""
    for _, kind in inspect.getmembers(module, inspect.isclass):
        if kind.__module__ == module.__name__:
            others = [base for base in kind.__mro__ if not base.__module__.startswith("dbtmagic")]
            methods = (
                name
                for name, value in vars(kind).items()
                if callable(value) or isinstance(value, property | classmethod)
            )
            yield from (name for name in methods if any(name in vars(base) for base in others))


def patched_in(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("_patch", "_replaced"):
            yield re.findall(r"\w+", ast.unparse(node.args[0]))[-1]


def internals_used():
    """Each name, with the module that uses it."""
    package = REPOSITORY / "dbtmagic"
    trees = {file.relative_to(package): ast.parse(file.read_bytes()) for file in package.rglob("*.py")}
    made_anywhere = {name for tree in trees.values() for name in names_made_in(tree)}
    for path, tree in trees.items():
        module = importlib.import_module(
            ".".join(["dbtmagic", *path.with_suffix("").parts]).removesuffix(".__init__")
        )
        names = {
            *private_names_used(tree, made_anywhere),
            *(set(overridden_in(module)) & set(names_made_in(tree))),
        } - PUBLIC
        for name in {*filter(PRIVATE.fullmatch, names), *patched_in(tree)}:
            yield name, path.as_posix()


def test_the_page_lists_each_patch_and_private_name_with_its_module():
    rows = (REPOSITORY / "docs/internals.md").read_text(encoding="utf-8").splitlines()
    missing = [
        (name, path)
        for name, path in sorted(internals_used())
        if not any(re.search(rf"\b{name}\b", row) and f"`{path}`" in row for row in rows)
    ]
    assert not missing


def test_each_way_of_using_a_private_name_is_noticed():
    source = """
from library import _imported
import library._module
class Ours:
    def _own(self):
        self._kept = other._read, self._inherited, getattr(other, "_named"), vars(other)["_indexed"]
        make(_keyword=self._kept, also=self._own)
"""
    tree = ast.parse(source)
    found = set(filter(PRIVATE.fullmatch, private_names_used(tree, set(names_made_in(tree)))))
    assert found == {"_imported", "_module", "_read", "_inherited", "_named", "_indexed", "_keyword"}

"""Renders a query cell once, in dbt's own Jinja."""

from __future__ import annotations

import bisect
import inspect
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, cast

import agate
import jinja2
from dbt_common.clients.jinja import BaseMacroGenerator, get_environment
from dbt_common.exceptions import MacroReturn
from jinja2.runtime import Context
from jinja2.utils import LRUCache
from markupsafe import soft_str

from dbtmagic.engine import isolation
from dbtmagic.engine.places import note_cell_source
from dbtmagic.engine.templating.compiler import DEFINED, CellCodeGenerator, ScopedEnvironment, shape_of
from dbtmagic.engine.templating.scope import Scope, Unprintable
from dbtmagic.engine.text_limits import limit_environment
from dbtmagic.errors import CompilationError
from dbtmagic.results.tables import is_table
from dbtmagic.warehouses.gate import sql_too_long
from dbtmagic.warehouses.notebook_connection import NotebookConnection

_TEMPLATES_KEPT = 100
# One reads its constant while compiling, and the other can render in a context of its own.
_NEEDS_OWN_CONSTANTS = re.compile(r"{%[-+]?\s*(?:autoescape|block)\b")


@dataclass
class Rendered:
    """The SQL of a cell, and where each piece of it came from."""

    sql: str = ""
    offsets: list[int] = field(default_factory=list)
    """Where each piece of `sql` starts."""
    lines: list[int] = field(default_factory=list)
    """The line that wrote each piece: positive where plain text starts, negative for Jinja."""

    def line_at(self, offset: int) -> int:
        """The line of the cell that wrote the character at `offset`."""
        if not (piece := bisect.bisect_right(self.offsets, offset)):
            return 1
        line = self.lines[piece - 1]
        return -line if line < 0 else line + self.sql.count("\n", self.offsets[piece - 1], offset)


class CellEnvironment(ScopedEnvironment):
    """dbt's Jinja, in which a DataFrame prints as a relation and an unknown name is an error."""

    code_generator_class = CellCodeGenerator
    undefined: type[Unprintable]
    connection: NotebookConnection

    def __init__(self) -> None:
        plain = get_environment()
        undefined = type("Undefined", (Unprintable,), {"__slots__": ()})
        extensions = [type(extension) for extension in plain.extensions.values()]
        # Folding constants costs more than it saves in a template that runs once.
        super().__init__(
            extensions=extensions, undefined=undefined, finalize=self._printable, optimized=False
        )
        self.filters.update(plain.filters | {"literal": self._literal, DEFINED: _defined})
        limit_environment(self)
        self.operand_text = lambda value: soft_str(self._printable(value))
        self.scope = Scope({}, {}, {})
        self._templates = LRUCache(_TEMPLATES_KEPT)

    def render(
        self,
        source: str,
        scope: Scope,
        connection: NotebookConnection,
        sets: dict[str, object],
        into: Rendered,
    ) -> None:
        """Render `source`, and put its top-level variables in `sets`. Both keep what came before an error."""
        outer = self.scope  # A cell can call Python that runs another.
        self.scope = self.undefined.scope = scope
        self.connection = connection
        try:
            template, constants = self._template_for(source)
        except jinja2.TemplateSyntaxError as error:
            note_cell_source(error, source)
            raise
        note_cell_source(template, source)
        names = cast(dict[str, object], scope)  # Jinja only reads it, and a copy would be slow.
        context = self.context_class(self, names, None, template.blocks)
        vars(context)["constants"] = constants
        try:
            self._collect(template.root_render_func(context), into)
        except MacroReturn:
            raise CompilationError("`return` is for macros. A cell gives the rows of its SQL.") from None
        finally:
            sets.update(context.vars)
            self.scope = self.undefined.scope = outer

    def _template_for(self, source: str) -> tuple[jinja2.Template, list[object]]:
        """A template for the Jinja in `source`, and the text and constants that it is to use."""
        tree, constants = self.parse(source), list[object]()
        if _NEEDS_OWN_CONSTANTS.search(source):
            return self.from_string(tree), constants
        key = shape_of(tree, self.scope, constants)
        if (template := self._templates.get(key)) is None:
            vars(tree)["is_cell"] = True
            template = self._templates[key] = self.from_string(tree)
        return template, constants

    def _collect(self, pieces: Iterator[str | int], into: Rendered) -> None:
        texts, length = [], 0
        longest = self.connection.warehouse.settings.max_sql_length
        try:
            for piece in pieces:
                if type(piece) is int:
                    into.offsets.append(length)
                    into.lines.append(piece)
                    continue
                texts.append(text := str(piece))
                if (length := length + len(text)) > longest:
                    raise sql_too_long(longest)
        finally:
            into.sql = "".join(texts)

    def call(self, context: Context, callee: object, /, *args: object, **kwargs: object) -> object:
        if isinstance(callee, BaseMacroGenerator):
            args = tuple(map(self._for_macro, args))
            kwargs = {name: self._for_macro(value) for name, value in kwargs.items()}
        elif _is_users_code(callee):  # It changes what it is given without Jinja seeing it.
            for argument in (*args, *kwargs.values()):
                isolation.current().before_change(argument)
        return super().call(context, callee, *args, **kwargs)

    def _for_macro(self, value: object) -> object:
        return (
            _TableArgument(value, self.connection)
            if is_table(value) and not isinstance(value, agate.Table)
            else value
        )

    def _printable(self, value: object) -> object:
        if type(value) is str or not is_table(value):
            return value
        if isinstance(value, agate.Table) and not value.column_names:
            return value  # It is no relation, so it prints as in dbt.
        return self.connection.relation_for(value)

    def _literal(self, value: object) -> str:
        return self.connection.warehouse.literals.write(_defined(value))


def _is_users_code(callee: object) -> bool:
    module = getattr(callee, "__module__", None) if inspect.isroutine(callee) else None
    return module is not None and not module.startswith(("dbt.", "dbt_common.", "dbtmagic.", "jinja2."))


def _defined(value: object) -> object:
    if isinstance(value, Unprintable):
        value._fail_with_undefined_error()
    return value


class _TableArgument:
    """A DataFrame handed to a macro: it is still the DataFrame, but prints as a relation there too."""

    def __init__(self, table: Any, connection: NotebookConnection) -> None:
        self._table = table
        self._connection = connection

    def __str__(self) -> str:
        return self._connection.relation_for(self._table)

    def __getattr__(self, name: str) -> object:
        return getattr(self._table, name)

    def __getitem__(self, key: object) -> object:
        return self._table[key]

    def __iter__(self) -> Iterator[object]:
        return iter(self._table)

    def __len__(self) -> int:
        return len(self._table)

"""The tables and columns that SQL can name at the cursor, through aliases, subqueries and CTEs."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

from sqlglot import Dialect, ErrorLevel, exp
from sqlglot.optimizer.scope import Scope, traverse_scope
from sqlglot.tokenizer_core import Token, TokenType

from dbtmagic.base.reporting import silenced
from dbtmagic.engine.catalog import ColumnInfo
from dbtmagic.explore.jinja_tags import JINJA
from dbtmagic.warehouses import sqltext

Columns = dict[str, ColumnInfo]
Tables = dict[str, Callable[[], Columns]]
"""By alias. Lazy, since columns may have to be asked of the warehouse."""

_CURSOR = "dbtmagic_cursor"
_PLACEHOLDER = re.compile(r"dbtmagic_jinja_(\d+)_")
_OWN_STATEMENT = re.compile(
    r"\s*(end)?(macro|call|test|snapshot|materialization)\b|\s*set\s+\w+\s*-?$|\s*endset"
)
_NOT_A_TABLE = re.compile(r"\s*(config|log|print|return)\s*\(")
_NESTING = {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}
_BEFORE_TABLE = (TokenType.FROM, TokenType.JOIN)


@dataclass(frozen=True)
class Visible:
    """What SQL can name at one place. `wants_table` is true just after `from` or `join`."""

    tables: Tables
    ctes: list[str]
    wants_table: bool

    @property
    def aliases(self) -> list[str]:
        return [alias for alias in self.tables if alias.strip() and not alias.startswith("dbtmagic_")]

    def columns(self, qualifier: str | None) -> Columns:
        return _columns_in(self.tables, qualifier)


class SqlReader:
    """Reads one cell or model. The functions give the columns of a Jinja expression and of a named table."""

    def __init__(
        self,
        text: str,
        dialect: str | None,
        of_jinja: Callable[[str], Columns],
        of_table: Callable[[list[str]], Columns],
    ) -> None:
        self._text = text
        self._dialect = dialect
        self._of_jinja = of_jinja
        self._of_table = of_table
        self._expressions: list[str] = []
        self._scopes: dict[int, Scope] = {}
        self._outputs: dict[int, Columns] = {}

    def visible(self, start: int, end: int) -> Visible:
        """What is in reach of the name that stands, or is being typed, between two offsets."""
        sql, tokens = self._statement_at_cursor(f"{self._text[:start]}{_CURSOR}{self._text[end:]}")
        at = next((index for index, token in enumerate(tokens) if _CURSOR in token.text), 0)
        tree = self._parse(self._finished(_alone_in_select_list(tokens, at)), sql)
        cursor = tree and next((name for name in tree.find_all(exp.Identifier) if _CURSOR in name.name), None)
        scope = self._scopes.get(id(cursor.find_ancestor(exp.Select))) if cursor else None
        tables = self._tables(scope) if scope else {}
        if scope and tables:
            # `order by` and `group by` can name what the query selects.
            aliases = [item.alias for item in getattr(scope.expression, "selects", [])]
            tables = {" ": lambda: _named(aliases), **tables}
        return Visible(
            tables or self._every_expression(),
            list(scope.cte_sources) if scope else [],
            wants_table=at > 0 and tokens[at - 1].token_type in _BEFORE_TABLE,
        )

    def output(self) -> Columns:
        """The columns that the last statement selects."""
        sql, tokens = self._statement_at_cursor(f"{self._text}\n{_CURSOR}")
        scope = self._scopes.get(id(tree)) if (tree := self._parse(tokens[:-1], sql)) else None
        return self._output(scope) if scope else {}

    def _statement_at_cursor(self, text: str) -> tuple[str, list[Token]]:
        sql = JINJA.sub(self._placeholder_for, text)
        statements: list[list[Token]] = [[]]
        for token in sqltext.tokens(sql, self._dialect):
            if token.token_type == TokenType.SEMICOLON:
                statements.append([])
            # A macro ahead of the query, such as a header, is no part of it.
            elif statements[-1] or not _PLACEHOLDER.match(token.text):
                statements[-1].append(token)
        return sql, next((found for found in statements if any(_CURSOR in token.text for token in found)), [])

    def _placeholder_for(self, tag: re.Match[str]) -> str:
        if tag["open"] == "{{" and not _NOT_A_TABLE.match(tag["code"]):
            self._expressions.append(tag["code"].strip("-+ \n"))
            return f"dbtmagic_jinja_{len(self._expressions) - 1}_"
        return ";" if tag["open"] == "{%" and _OWN_STATEMENT.match(tag["code"]) else " "

    def _every_expression(self) -> Tables:
        """When the SQL is too broken to follow, everything that its Jinja names."""
        return {"": lambda: _merged([self._of_jinja(code) for code in self._expressions])}

    def _finished(self, tokens: list[Token]) -> list[Token]:
        """Closes open brackets, and gives CTEs that have no query yet a query."""
        depth, has_query = 0, False
        for token in tokens:
            depth += _NESTING.get(token.token_type, 0)
            has_query |= depth == 0 and token.token_type in (TokenType.SELECT, TokenType.FROM)
        if tokens and tokens[-1].token_type == TokenType.COMMA:
            tokens = tokens[:-1]
        return tokens + sqltext.tokens(")" * depth + ("" if has_query else " select 1"), self._dialect)

    def _parse(self, tokens: list[Token], sql: str) -> exp.Expr | None:
        try:
            # It logs each statement that it has no grammar for.
            with silenced(logging.getLogger("sqlglot")):
                parser = Dialect.get_or_raise(self._dialect).parser(error_level=ErrorLevel.IGNORE)
                tree = parser.parse(tokens, sql)[0]
                self._scopes = {id(scope.expression): scope for scope in traverse_scope(tree)} if tree else {}
        except Exception:  # Told to ignore errors, the parser can fail in any way on what it then builds.
            return None
        return tree

    def _tables(self, scope: Scope) -> Tables:
        outer = self._tables(scope.parent) if scope.parent and scope.can_be_correlated else {}
        own = self._own_tables(scope)
        return own | {alias: columns for alias, columns in outer.items() if alias not in own}

    def _own_tables(self, scope: Scope) -> Tables:
        return {
            alias: partial(self._columns, node, scope.sources.get(alias)) for alias, node in scope.references
        }

    def _columns(self, node: exp.Expr, source: object) -> Columns:
        columns: Columns = {}
        if isinstance(source, Scope):
            columns = self._output(source)
        elif isinstance(source, exp.Table) and (placeholder := _PLACEHOLDER.fullmatch(source.name)):
            columns = self._of_jinja(self._expressions[int(placeholder[1])])
        elif isinstance(source, exp.Table) and source.name and _CURSOR not in source.name:
            columns = self._of_table([part.name for part in source.parts])
        renamed = source.outer_columns if isinstance(source, Scope) else []
        renamed = node.alias_column_names or renamed
        return _named(renamed) | dict(list(columns.items())[len(renamed) :])

    def _output(self, scope: Scope) -> Columns:
        """The columns that a subquery gives. Kept, since CTEs may read each other many times over."""
        if id(scope) not in self._outputs:
            self._outputs[id(scope)] = {}
            self._outputs[id(scope)] = self._selected(scope)
        return self._outputs[id(scope)]

    def _selected(self, scope: Scope) -> Columns:
        if isinstance(scope.expression, exp.SetOperation):
            first = self._scopes.get(id(scope.expression.this.unnest()))
            return self._output(first) if first else {}
        if not isinstance(scope.expression, exp.Select):
            return _named(getattr(scope.expression, "named_selects", []))
        read = cache(partial(_columns_in, self._own_tables(scope)))
        columns: Columns = {}
        for item in scope.expression.selects:
            if item.is_star:
                columns |= _starred(item, read(item.text("table") or None))
            elif isinstance(item, exp.Column):
                known = read(item.table or None)
                columns |= {name: known.get(name, column) for name, column in _named([item.name]).items()}
            else:
                columns |= _named([item.output_name])
        return columns


def _columns_in(tables: Tables, qualifier: str | None) -> Columns:
    wanted = [alias for alias in tables if qualifier is None or alias.lower() in (qualifier.lower(), "")]
    return _merged([tables[alias]() for alias in wanted])


def _named(names: list[str]) -> Columns:
    return {name: ColumnInfo(name) for name in names if name and not _PLACEHOLDER.search(name)}


def _merged(tables: list[Columns]) -> Columns:
    return {name: column for columns in tables for name, column in columns.items()}


def _starred(item: exp.Expr, columns: Columns) -> Columns:
    """What is left after `* exclude (…) rename (…)`."""
    star = item.find(exp.Star)
    clauses = star.args if star else {}
    excluded = {column.name.lower() for column in clauses.get("except_") or []}
    renamed = {alias.this.name.lower(): alias.alias for alias in clauses.get("rename") or []}
    kept = (column for name, column in columns.items() if name.lower() not in excluded)
    shown = (column._replace(name=renamed.get(column.name.lower(), column.name)) for column in kept)
    return {column.name: column for column in shown}


def _alone_in_select_list(tokens: list[Token], at: int) -> list[Token]:
    """A select list that is being typed seldom parses, and only its `from` matters: keep just the cursor."""
    start, end = _nearest_clause(tokens, range(at, -1, -1)), _nearest_clause(tokens, range(at, len(tokens)))
    if start is None or end is None:
        return tokens
    if (tokens[start].token_type, tokens[end].token_type) != (TokenType.SELECT, TokenType.FROM):
        return tokens
    return [*tokens[: start + 1], tokens[at], *tokens[end:]]


def _nearest_clause(tokens: list[Token], indexes: range) -> int | None:
    """The first `select` or `from` in that direction, passing over whatever is in brackets of its own."""
    depth = 0
    for index in indexes if tokens else ():
        depth = max(0, depth + indexes.step * _NESTING.get(tokens[index].token_type, 0))
        if depth == 0 and tokens[index].token_type in (TokenType.SELECT, TokenType.FROM):
            return index
    return None

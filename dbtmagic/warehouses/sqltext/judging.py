"""What a statement does: the one judge of whether it reads, writes or ends a transaction."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import lru_cache

from dbtmagic.warehouses.sqltext.lexing import lex, with_depths
from dbtmagic.warehouses.sqltext.names import Cursor, Name
from dbtmagic.warehouses.sqltext.splitting import AFTER_BEGIN_OF_TRANSACTION, between


class Effect(Enum):
    """What a statement does to the data, the connection or the transaction."""

    READ = auto()
    SESSION = auto()
    """It changes only the connection, as `set` and `use` do."""
    WRITE = auto()
    UNKNOWN = auto()
    """It runs other statements, as `call` does, or its first word is not known."""
    BEGIN = auto()
    COMMIT = auto()
    ROLLBACK = auto()
    SAVEPOINT = auto()
    RELEASE = auto()
    ROLLBACK_TO = auto()


BLOCK = "block"
"""The verb of `begin … end`, and of any other script that is sent whole."""
DML = frozenset({"insert", "update", "delete", "merge"})
_SELECTS = frozenset({"select", "from", "values", "table", "pivot", "unpivot"})
QUERIES = _SELECTS | {"show", "describe", "desc", "summarize", "explain", "list", "ls", "fetch", "exists"}
_CHANGES = DML | {"create", "drop", "alter", "truncate", "copy", "grant", "revoke", "comment"}
_OTHER_WRITES = frozenset(
    {"analyze", "analyse", "vacuum", "checkpoint", "force", "cluster", "reindex", "refresh", "optimize"}
    | {"export", "import", "unload", "put", "remove", "rm", "undrop", "rename", "replace", "reassign"}
)
_OF_THE_SESSION = frozenset(
    {"set", "unset", "reset", "use", "declare", "prepare", "deallocate", "discard", "close", "move"}
    | {"listen", "unlisten", "cache", "uncache"}
)
_OF_THE_SESSION_IN = {
    "duckdb": frozenset({"attach", "detach", "load", "install"}),
    "spark": frozenset({"refresh", "clear", "add"}),
}
_STATEMENT_STARTS = _SELECTS | _CHANGES | {"with", "execute", "declare", "refresh", "call"}
_CREATE_OPTIONS = (
    *("or", "replace", "local", "global", "temp", "temporary", "volatile", "transient", "unlogged"),
    *("unique", "secure", "recursive", "materialized", "external", "persistent"),
)
_TEMPORARY = frozenset({"temp", "temporary", "volatile"})
_IF_EXISTS = ("concurrently", "if", "not", "exists", "only")
# These alter a second table too.
_EXCHANGES = ("swap", "exchange", "attach", "inherit", "switch", "move")
_BLOCK_WORDS = frozenset({"begin", "atomic", "else", "loop", "repeat", "exception", "then", "do"})
_CONDITIONS = frozenset({"if", "elseif", "while", "for", "when", "case", "until"})
_SCRIPT_STEPS = frozenset({"end", "let", "return", "break", "leave", "continue", "iterate", "raise"})
# T-SQL needs no semicolon between statements. There these words are reserved.
_TSQL_WRITES = _CHANGES - {"copy", "comment"} | {"exec", "execute"}
# Only a shortcut: text without these words has no such token either.
_MAY_HOLD_A_WRITE = re.compile("into|insert|update|delete", re.I)
_HEAD_WORDS = 12
_LONGEST_REMEMBERED = 20_000


@dataclass(frozen=True)
class SqlStatement:
    """A statement, with what its tokens say of it."""

    sql: str
    dialect: str | None
    verb: str
    """Its keyword in lower case, past any `with` clause."""
    effect: Effect
    kind: str = ""
    """What DDL makes, alters or drops, such as `view`."""
    targets: tuple[Name | None, ...] = ()
    """The objects that a write changes, or the name of a savepoint. `None` is one that is not known."""
    temporary: Name | None = None
    """The temporary object that it makes, which is not among `targets`."""
    parts: tuple[SqlStatement, ...] = ()
    """The statements of a block."""

    @property
    def head(self) -> list[str]:
        """Its first words and symbols."""
        return [token.word for token in itertools.islice(lex(self.sql, self.dialect), _HEAD_WORDS)]

    @property
    def controls_transaction(self) -> bool:
        return self.effect not in (Effect.READ, Effect.SESSION, Effect.WRITE, Effect.UNKNOWN)

    @property
    def may_write(self) -> bool:
        return self.effect in (Effect.WRITE, Effect.UNKNOWN)

    @property
    def is_lasting_write(self) -> bool:
        """Whether it writes, and does more than make a temporary object."""
        return self.effect is Effect.WRITE and bool(self.targets)

    @property
    def gives_only_a_count(self) -> bool:
        """Whether it is DDL, or DML without `returning`."""
        if self.parts:
            return self.parts[-1].gives_only_a_count
        return self.verb in _CHANGES and not self.has_word("returning", outside_brackets=True)

    def has_word(self, word: str, *, outside_brackets: bool = False) -> bool:
        if word not in self.sql.lower():
            return False
        found = with_depths(lex(self.sql, self.dialect))
        return any(token.word == word and not (depth and outside_brackets) for token, depth in found)


def judge(sql: str, dialect: str | None) -> SqlStatement:
    """Judge text that is sent in one piece. Several statements are a block."""
    return (_remembered if len(sql) <= _LONGEST_REMEMBERED else _judge_text)(sql, dialect)


def verb(sql: str, dialect: str | None) -> str:
    return judge(sql, dialect).verb


def _judge_text(sql: str, dialect: str | None) -> SqlStatement:
    separators = (";", "->>") if dialect == "snowflake" else (";",)
    if any(separator in sql for separator in separators):
        found = with_depths(lex(sql, dialect))
        ends = [token[1:] for token, depth in found if token.word in separators and depth <= 0]
        spans = between(sql, ends, dialect)
        if len(spans) > 1:
            parts = tuple(_judge_step(span.sql, dialect) for span in spans)
            if parts[0].verb == "create" and parts[0].kind in ("function", "procedure", "trigger", "task"):
                return replace(parts[0], sql=sql, targets=(None,))
            return SqlStatement(sql, dialect, BLOCK, _effect_of_block(parts), parts=parts)
        if spans:
            return replace(_judge_from(spans[0].sql, dialect, 0), sql=sql)
    return _judge_from(sql, dialect, 0)


# A statement is asked about several times on its way to the warehouse.
_remembered = lru_cache(maxsize=64)(_judge_text)


def _effect_of_block(parts: tuple[SqlStatement, ...]) -> Effect:
    return Effect.READ if all(part.effect is Effect.READ for part in parts) else Effect.UNKNOWN


def _judge_step(sql: str, dialect: str | None) -> SqlStatement:
    """A statement of a block, which may start with `begin`, `if … then` and the like."""
    cursor = Cursor(sql, dialect)
    while cursor.word in _BLOCK_WORDS or cursor.word in _CONDITIONS:
        start, word = cursor.token.start, cursor.take()
        if word == "begin" and cursor.word in AFTER_BEGIN_OF_TRANSACTION:
            return _judge_from(sql, dialect, start)
        if word in _CONDITIONS and not cursor.skip_to(("then", "do", "loop", "begin", "end")):
            return SqlStatement(sql, dialect, word, Effect.UNKNOWN)
        if word == "do" and not start:
            return SqlStatement(sql, dialect, word, Effect.UNKNOWN)
    if cursor.word in _SCRIPT_STEPS:
        return SqlStatement(sql, dialect, cursor.word, Effect.SESSION)
    return _judge_from(sql, dialect, cursor.token.start)


def _judge_from(sql: str, dialect: str | None, start: int) -> SqlStatement:
    cursor = Cursor(sql, dialect, start)
    cursor.skip("(")
    if cursor.word == "with":
        _skip_ctes(cursor)
    word = cursor.take()
    if word in QUERIES and word != "explain":
        return _with_inner_writes(SqlStatement(sql, dialect, word, Effect.READ), start)
    statement = SqlStatement(sql, dialect, word, Effect.UNKNOWN)
    if word == "explain":
        return _explained(statement, cursor)
    if control := _transaction_control(statement, cursor):
        return control
    if word in _OF_THE_SESSION or word in _OF_THE_SESSION_IN.get(dialect or "", ()):
        statement = replace(statement, effect=Effect.SESSION)
    elif word == "alter" and cursor.word == "session":
        return replace(statement, effect=Effect.SESSION, kind="session")
    elif not word:
        statement = replace(statement, effect=Effect.READ)
    elif word in _CHANGES or word in _OTHER_WRITES:
        statement = _written(replace(statement, effect=Effect.WRITE), cursor)
    return statement if word == "prepare" else _with_inner_writes(statement, start)


def _skip_ctes(cursor: Cursor) -> None:
    """A CTE may be named like a keyword, so only what follows its body counts."""
    while cursor.skip_to(("as",)):
        cursor.skip("as", "not", "materialized")
        if cursor.word != "(":  # ClickHouse's `with 1 as x`, or Snowflake's `with p as procedure`.
            break
        cursor.skip_brackets()
        if cursor.word != ",":
            break
    if cursor.word != "(":
        cursor.skip_to(_STATEMENT_STARTS)
    cursor.skip("(")
    if cursor.word == "with":
        _skip_ctes(cursor)


def _explained(statement: SqlStatement, cursor: Cursor) -> SqlStatement:
    """`explain analyze` runs its statement."""
    options = set()
    while cursor.word and cursor.word not in _STATEMENT_STARTS:
        options.add(cursor.take())
    if options.isdisjoint(("analyze", "analyse")):
        return replace(statement, effect=Effect.READ)
    return replace(_judge_from(statement.sql, statement.dialect, cursor.token.start), verb="explain")


def _transaction_control(statement: SqlStatement, cursor: Cursor) -> SqlStatement | None:
    word = statement.verb
    if word == "begin" and cursor.word in AFTER_BEGIN_OF_TRANSACTION:
        return replace(statement, effect=Effect.BEGIN)
    if word == "start" and cursor.word == "transaction":
        return replace(statement, effect=Effect.BEGIN)
    if word not in ("commit", "end", "rollback", "abort", "savepoint", "release"):
        return None
    if cursor.word == "prepared":
        return replace(statement, effect=Effect.WRITE, targets=(None,))
    if word in ("commit", "end"):
        return replace(statement, effect=Effect.COMMIT)
    if word in ("rollback", "abort"):
        cursor.skip("work", "transaction")
        if not cursor.skip("to"):
            return replace(statement, effect=Effect.ROLLBACK)
    if word != "savepoint" and cursor.word == "savepoint":
        cursor.take()
    effect = {"savepoint": Effect.SAVEPOINT, "release": Effect.RELEASE}.get(word, Effect.ROLLBACK_TO)
    return replace(statement, effect=effect, targets=(cursor.name(),))


def _written(statement: SqlStatement, cursor: Cursor) -> SqlStatement:
    """Add the objects that a write changes. The cursor is just past its verb."""
    word = statement.verb
    if word in DML:
        return replace(statement, targets=(_dml_target(word, cursor),))
    if word in ("truncate", "analyze", "analyse"):
        cursor.skip("table", "verbose", *_IF_EXISTS)
        return replace(statement, targets=tuple(cursor.names()))
    if word == "copy" and cursor.skip("from") and cursor.skip_to(("to",)) and cursor.take():
        database = cursor.name()  # DuckDB's `copy from database`, which writes to all of another.
        return replace(
            statement, kind="database", targets=(database and Name((*database.parts, "*"), database.sql),)
        )
    if word == "copy":
        name = cursor.name()
        cursor.skip_brackets()
        return replace(statement, targets=(name if cursor.word == "from" else None,))
    if word == "comment" and cursor.skip("on") and cursor.word in ("table", "view"):
        return replace(statement, kind=cursor.take(), targets=(cursor.name(),))
    if word == "comment" and cursor.skip("column") and (column := cursor.name()):
        return replace(
            statement,
            targets=(Name(column.parts[:-1], column.sql.rpartition(".")[0]),)
            if column.parts[1:]
            else (None,),
        )
    if word not in ("create", "drop", "alter"):
        return replace(statement, targets=(None,))
    options = cursor.skip(*_CREATE_OPTIONS)
    kind = cursor.take()
    cursor.skip("table" if kind in ("macro", "function") else "if", *_IF_EXISTS)
    statement = replace(statement, kind=kind)
    if word == "drop":
        return replace(statement, targets=tuple(cursor.names()))
    if word == "create" and kind == "index" and cursor.skip_to(("on",)):
        cursor.skip("on", "only")
        return replace(statement, targets=(cursor.name(),))
    name = cursor.name()
    if word == "alter":
        return replace(statement, targets=(name, None) if cursor.skip_to(_EXCHANGES) else (name,))
    is_duckdb_secret = kind == "secret" and statement.dialect == "duckdb" and "persistent" not in options
    if is_duckdb_secret or not options.isdisjoint(_TEMPORARY) or _is_named_temporary(name):
        return replace(statement, temporary=name or Name((), ""))
    return replace(statement, targets=(name,))


def _is_named_temporary(name: Name | None) -> bool:
    return name is not None and (name.parts[0].startswith("#") or name.parts[:-1] == ("pg_temp",))


def _dml_target(word: str, cursor: Cursor) -> Name | None:
    if word == "insert" and cursor.skip("or"):
        cursor.take()
    cursor.skip("overwrite", "into", "from", "table", "only")
    return None if word == "insert" and cursor.word in ("all", "first") else cursor.name()


def _with_inner_writes(statement: SqlStatement, start: int) -> SqlStatement:
    """Add the writes inside a statement: DML in a CTE, and `select … into`."""
    sql, dialect = statement.sql, statement.dialect
    is_tsql = dialect in ("tsql", "fabric")
    if is_tsql and not statement.may_write and any(t.word in _TSQL_WRITES for t in lex(sql, dialect, start)):
        return replace(statement, effect=Effect.WRITE, targets=(None,))
    if statement.effect is Effect.UNKNOWN or (statement.verb in QUERIES and statement.verb not in _SELECTS):
        return statement
    # The search starts past a leading verb, so that a long plain `insert` is not read to its end.
    if statement.verb in DML:
        first_two = list(itertools.islice(lex(sql, dialect, start), 2))
        start = first_two[-1].end if first_two[0].word == statement.verb else start
    for word, cursor in _inner_writes(sql, dialect, start) if _MAY_HOLD_A_WRITE.search(sql, start) else ():
        if word in DML:
            targets = dict.fromkeys([*statement.targets, _dml_target(word, cursor)])
            statement = replace(statement, effect=Effect.WRITE, targets=tuple(targets))
        elif statement.verb == "select":
            options, name = cursor.skip(*_CREATE_OPTIONS, "table"), cursor.name()
            if name and (not options.isdisjoint(_TEMPORARY) or _is_named_temporary(name)):
                statement = replace(statement, effect=Effect.WRITE, temporary=name)
            else:
                statement = replace(statement, effect=Effect.WRITE, targets=(*statement.targets, name))
    return statement


def _inner_writes(sql: str, dialect: str | None, start: int) -> Iterator[tuple[str, Cursor]]:
    """Each word that starts DML or an `into` clause, with a cursor just past it. Columns can be so named."""
    for before, token in itertools.pairwise(lex(sql, dialect, start)):
        word = token.word
        if (word not in DML and word != "into") or before.word in ("as", ".", ",", "select", "then"):
            continue
        cursor = Cursor(sql, dialect, token.end)
        if word == "into":
            is_write = before.word not in (*DML, "overwrite", "replace", "ignore") and dialect != "duckdb"
        elif word == "update":
            is_write = before.word in ("(", ")") and _reaches_set(Cursor(sql, dialect, token.end))
        else:
            is_write = cursor.word in (("from",) if word == "delete" else ("into", "or", "overwrite"))
        if is_write:
            yield word, cursor


def _reaches_set(cursor: Cursor) -> bool:
    """Whether a table, perhaps with an alias, and then `set` come next."""
    cursor.skip("only")
    if cursor.name() is None:
        return False
    cursor.skip("*", "as")
    return "set" in (cursor.take(), cursor.word)

"""All that is known about SQL before it is sent. It comes from tokens, so no string or comment counts."""

from dbtmagic.warehouses.sqltext.error_lines import blank_lines_before, quoted_line, with_lines_moved
from dbtmagic.warehouses.sqltext.judging import DML, QUERIES, Effect, SqlStatement, judge, verb
from dbtmagic.warehouses.sqltext.lexing import (
    QUOTED_NAME,
    STRING,
    Token,
    lead,
    lex,
    tokens,
    without_byte_order_marks,
    without_lead,
)
from dbtmagic.warehouses.sqltext.names import Cursor, Name, unquoted
from dbtmagic.warehouses.sqltext.queries import query_start
from dbtmagic.warehouses.sqltext.relations import possible_names, relations_read, relations_replaced
from dbtmagic.warehouses.sqltext.splitting import Span, last_apart, split

__all__ = [
    "DML",
    "QUERIES",
    "QUOTED_NAME",
    "STRING",
    "Cursor",
    "Effect",
    "Name",
    "Span",
    "SqlStatement",
    "Token",
    "blank_lines_before",
    "judge",
    "last_apart",
    "lead",
    "lex",
    "possible_names",
    "query_start",
    "quoted_line",
    "relations_read",
    "relations_replaced",
    "split",
    "tokens",
    "unquoted",
    "verb",
    "with_lines_moved",
    "without_byte_order_marks",
    "without_lead",
]

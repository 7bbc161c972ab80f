"""The view of the statements that were sent."""

from __future__ import annotations

from dbtmagic.display.html import element
from dbtmagic.display.view import (
    MUTED,
    View,
    caption,
    code,
    duration,
    text,
)
from dbtmagic.results.outcomes import Statement
from dbtmagic.warehouses import sqltext
from dbtmagic.wording import count, gist

_MOST_STATEMENTS = 24
_STATEMENT_CHARACTERS = 5000


def statement_text(statement: Statement) -> str:
    """Its SQL, without the comments that dbt puts before it."""
    return sqltext.without_lead(statement.sql).strip()


def statements_view(statements: list[Statement]) -> View:
    """A line for each statement, which opens to its SQL. A long list loses its middle."""
    half = _MOST_STATEMENTS // 2
    hidden = len(statements) - _MOST_STATEMENTS
    shown = statements[:half] + statements[-half:] if hidden > 0 else statements
    views = [_statement_view(statement, _STATEMENT_CHARACTERS // len(shown)) for statement in shown]
    if hidden > 0:
        views.insert(half, caption(f"… {count(hidden, 'more statement')}"))
    return View.joined(*views)


def _statement_view(statement: Statement, longest: int) -> View:
    sql = statement_text(statement)
    start = gist(sql, 110)
    response = "failed" if statement.failed else statement.response[:80]
    facts = f"{duration(statement.seconds)} · {response}"
    label = (element("code", start, style="background:none"), " ", text(facts, MUTED).html)
    summary = element("summary", *label, style="cursor:pointer")
    return View(f"  {start}  [{facts}]", element("details", summary, code(sql, longest).html))


def is_control(statement: Statement) -> bool:
    return statement.sql.upper() in ("BEGIN", "COMMIT")

"""What became of each write of a cell, so that its output can say so truly."""

from __future__ import annotations

from collections.abc import Callable

from dbtmagic.warehouses import sqltext
from dbtmagic.warehouses.sqltext import Effect, Name, SqlStatement
from dbtmagic.wording import count, gist

_MOST_LISTED = 5
_LONGEST_LISTED = 100


class WriteLog:
    """The statements of one cell that changed something: pending, kept or rolled back."""

    def __init__(self, scrub: Callable[[str], str]) -> None:
        self.pending: list[SqlStatement] = []
        """Those of the open transaction."""
        self.kept: list[SqlStatement] = []
        self.undone = 0
        self.has_seen_rollback = False
        self._scrub = scrub
        self._savepoints: list[tuple[list[str], int]] = []
        """Each one's name, and how many writes were pending when it was made."""
        self._unanswered: list[SqlStatement] = []
        self._is_in_doubt = False

    def follow(self, control: SqlStatement) -> None:
        """Take note of a `commit`, `rollback` or savepoint that has succeeded."""
        self.has_seen_rollback |= control.effect in (Effect.ROLLBACK, Effect.ROLLBACK_TO)
        if control.effect is Effect.COMMIT:
            self.committed()
        elif control.effect is Effect.ROLLBACK:
            self.rolled_back()
        elif control.effect is Effect.SAVEPOINT:
            self._savepoints.append((_savepoint_name(control), len(self.pending)))
        elif control.effect is not Effect.BEGIN:
            self._return_to_savepoint(control)

    def _return_to_savepoint(self, control: SqlStatement) -> None:
        while self._savepoints and self._savepoints[-1][0] != _savepoint_name(control):
            self._savepoints.pop()
        if self._savepoints and control.effect is Effect.RELEASE:
            self._savepoints.pop()
        elif self._savepoints:
            earlier = self._savepoints[-1][1]
            self.undone += len(self.pending) - earlier
            del self.pending[earlier:]

    def committed(self) -> None:
        self.kept += self.pending
        self.pending, self._savepoints = [], []

    def rolled_back(self) -> None:
        self.undone += len(self.pending)
        self.pending, self._savepoints = [], []

    def unanswered(self, writes: list[SqlStatement], *, is_in_doubt: bool) -> None:
        """These failed outside a transaction or at its commit. If the reply was lost, they may be applied."""
        self._unanswered, self._is_in_doubt = list(writes), is_in_doubt

    def notes(self, *, is_lost: bool = False, caveat: str = "") -> list[str]:
        """What was undone, what stayed, and what cannot be known."""
        doubtful = self._unanswered if is_lost or self._is_in_doubt else []
        notes = []
        if self.undone and not doubtful:
            notes.append(f"Rolled back: {count(self.undone, 'statement')}{caveat}.")
        if self.kept:
            notes.append(self._listed("These stayed in effect:", self.kept))
        if doubtful:
            notes.append(self._listed("Check whether these took effect. None was sent again:", doubtful))
        return notes

    def _listed(self, title: str, statements: list[SqlStatement]) -> str:
        lines = [_gist(statement, self._scrub) for statement in statements[:_MOST_LISTED]]
        if (rest := len(statements) - _MOST_LISTED) > 0:
            lines.append(f"and {rest:,} more")
        return "\n  ".join([title, *lines])


def quoted(statement: SqlStatement, scrub: Callable[[str], str]) -> str:
    """The start of a statement, for a sentence."""
    return f"`{_gist(statement, scrub)}`"


def _gist(statement: SqlStatement, scrub: Callable[[str], str]) -> str:
    # Scrubbed first, since half a secret would no longer be found.
    return gist(scrub(sqltext.without_lead(statement.sql, statement.dialect)), _LONGEST_LISTED)


def _savepoint_name(control: SqlStatement) -> list[str]:
    name: Name | None = control.targets[0]
    return [sqltext.unquoted(part) for part in name.parts] if name else []

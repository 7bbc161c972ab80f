"""What differs between two tables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
import pyarrow as pa

from dbtmagic.errors import UsageError
from dbtmagic.explore.comparing import ByKey, Comparison, compare_whole_rows
from dbtmagic.explore.displayable import Displayable
from dbtmagic.explore.explorer import Explorer, Subject
from dbtmagic.explore.pairs import ColumnPair, declared_key, given_key, paired
from dbtmagic.results.frames import to_frame


@dataclass(frozen=True, repr=False, eq=False)
class Diff(Displayable, Comparison):
    """`added`, `removed` and `changed` hold the first `limit` rows of each kind. `counts` are of all rows."""

    before: str
    after: str
    key: list[str]
    limit: int
    pairs: list[ColumnPair]
    decimals: str

    @cached_property
    def added(self) -> pd.DataFrame:
        return to_frame(self.examples["added"], self.decimals)

    @cached_property
    def removed(self) -> pd.DataFrame:
        return to_frame(self.examples["removed"], self.decimals)

    @cached_property
    def changed(self) -> pd.DataFrame:
        """The key, then `NAME_before` and `NAME_after` for each column that changed in any row."""
        return to_frame(self.examples["changed"], self.decimals)

    @cached_property
    def columns(self) -> pd.DataFrame:
        """Each column's status, its types, and the number of rows in which it changed."""
        pairs, text = self.pairs, pa.string()
        table = {
            "name": pa.array([pair.name for pair in pairs], text),
            "status": pa.array([pair.status for pair in pairs], text),
            "type_before": pa.array([pair.before and pair.before.type for pair in pairs], text),
            "type_after": pa.array([pair.after and pair.after.type for pair in pairs], text),
            "changed": pa.array([self.changes.get(pair.name) for pair in pairs], pa.int64()),
        }
        return to_frame(pa.table(table))

    @property
    def identical(self) -> bool:
        counts = self.counts
        same_columns = all(pair.status == "kept" for pair in self.pairs)
        return same_columns and not (counts.added or counts.removed or counts.changed)


def diff(explorer: Explorer, before: Subject, after: Subject, key: Sequence[str] | None, limit: int) -> Diff:
    """With no `key`, the project's is used. With an empty one, whole rows are compared."""
    pairs = paired(before.columns, after.columns)
    shared = [pair for pair in pairs if pair.before and pair.after]
    if not shared:
        raise UsageError(f"{before.label} and {after.label} have no column in common.")
    keys = declared_key(explorer, shared, after, before) if key is None else given_key(key, pairs)
    if keys:
        found = ByKey(explorer, before, after, keys).compare(pairs, limit)
    else:
        found = compare_whole_rows(explorer, before, after, shared, limit)
    return Diff(
        **vars(found),
        before=before.label,
        after=after.label,
        key=[pair.name for pair in keys],
        limit=limit,
        pairs=pairs,
        decimals=explorer.project.settings.decimals,
    )

"""The number of rows in each CTE of a model, and the joins that multiply or empty them."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial

import pandas as pd

from dbtmagic.engine import graph
from dbtmagic.engine.node_types import ModelNode
from dbtmagic.explore.cte_text import Cte, Join, Outline
from dbtmagic.explore.explorer import Explorer
from dbtmagic.warehouses.gate import failed_statement
from dbtmagic.wording import count

FINAL = "final select"
_DTYPES = {
    "name": "str",
    "rows": "int64",
    "columns": "int64",
    "seconds": "float64",
    "mark": "str",
    "note": "str",
}


@dataclass(frozen=True)
class CteCount:
    """The size of one CTE, and what its joins do to the number of rows."""

    name: str
    rows: int
    columns: int
    seconds: float
    mark: str
    note: str


@dataclass(frozen=True)
class CteCounts:
    """A model's CTEs, and its final select."""

    model: str
    ctes: list[CteCount]
    final: CteCount

    def to_frame(self) -> pd.DataFrame:
        """A row for each CTE. The final select is described in `attrs["final"]`."""
        frame = pd.DataFrame(list(map(asdict, self.ctes)), columns=list(_DTYPES)).astype(_DTYPES)
        frame.attrs.update(subject=self.model, final=asdict(self.final))
        return frame


def count_ctes(explorer: Explorer, node: ModelNode) -> CteCounts:
    outline = Outline(explorer.model_sql(node), explorer.project.connection.warehouse.dialect)
    steps: list[CteCount] = []
    for cte in [*outline.ctes, None]:
        try:
            steps.append(_Step(explorer, outline, cte).measure())
        except Exception as error:  # Each driver has its own errors. All are raised again.
            note = f"This is in the CTE {cte.path}." if cte else f"This is in the {FINAL}."
            if counted := ", ".join(f"{step.name} has {count(step.rows, 'row')}" for step in steps[-10:]):
                note += f" Before it, {counted}."
            error.add_note(note)
            raise
    return CteCounts(graph.label(node), steps[:-1], steps[-1])


class _Step:
    """One CTE, or with none the final select."""

    def __init__(self, explorer: Explorer, outline: Outline, cte: Cte | None) -> None:
        self._explorer, self._outline, self._cte = explorer, outline, cte
        self._counts: dict[range, int] = {}

    def measure(self) -> CteCount:
        outline, cte = self._outline, self._cte
        final = partial(outline.select_from, None, tokens=outline.query, is_query=True)
        select = partial(outline.select, cte) if cte else final
        columns = len(self._explorer.columns_of(f"({select('*')}\n)"))
        started = time.perf_counter()
        rows = self._explorer.count(select("count(*)"))
        seconds = round(time.perf_counter() - started, 4)
        marks = [] if cte and outline.is_recursive(cte) else list(self._marks(rows))
        return CteCount(
            name=cte.path if cte else FINAL,
            rows=rows,
            columns=columns,
            seconds=seconds,
            mark=", ".join(dict.fromkeys(mark for mark, _ in marks)),
            note="; ".join(note for _, note in marks),
        )

    def _marks(self, rows: int) -> Iterator[tuple[str, str]]:
        """Each join is counted on its own, since a later `where` or `group by` would hide what it does."""
        stopped_at = None
        for join in self._outline.joins(self._cte.query if self._cte else self._outline.query):
            if join.left.start == stopped_at:
                continue
            try:
                before = self._count(join.left)
                # A comma or cross join has its condition in `where`, and may be endless without it.
                after = self._count(join.whole) if join.has_condition else rows
                is_multiplied = after > before and after > self._most_without_repeats(join, before)
            except Exception as error:  # Each driver has its own errors. Only a statement's is taken.
                if failed_statement(error) is None:
                    raise
                # A join may not stand alone, as where its condition reads an alias of the select list.
                yield "unchecked", f"the join to {self._table(join)} could not be counted on its own"
                stopped_at = join.left.start
                continue
            if not join.has_condition:
                stopped_at = join.left.start
            if is_multiplied or (before and not after):
                note = f"the join to {self._table(join)} turns {count(before, 'row')} into {after:,}"
                yield "multiplies" if after else "empties", note

    def _most_without_repeats(self, join: Join, before: int) -> int:
        if "FULL" in join.words:
            return before + self._count(join.table)
        return self._count(join.table) if "RIGHT" in join.words else before

    def _count(self, tokens: range) -> int:
        if tokens not in self._counts:
            self._counts[tokens] = self._explorer.count(
                self._outline.select_from(self._cte, "count(*)", tokens)
            )
        return self._counts[tokens]

    def _table(self, join: Join) -> str:
        """Its alias, or else its name."""
        last = self._outline.text(join.table[-1:])
        return "a subquery" if last == ")" else last.strip('"`')

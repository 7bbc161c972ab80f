"""The view of a model's CTEs."""

from __future__ import annotations

from dbtmagic.display.table import report_table
from dbtmagic.display.view import (
    AMBER,
    BLUE,
    GREY,
    RED,
    View,
    ViewOptions,
    bar,
    caption,
    duration,
    text,
    within_size_limit,
)
from dbtmagic.explore.ctes import CteCount, CteCounts
from dbtmagic.wording import count, cut

_MOST_CTES = 200
_MARK_COLOURS = {"multiplies": AMBER, "empties": RED}


def ctes_view(counts: CteCounts, options: ViewOptions) -> View:
    ctes, final = counts.ctes, counts.final
    most_rows = max(step.rows for step in [*ctes, final]) or 1

    def row(step: CteCount) -> list[View]:
        colour = next((colour for mark, colour in _MARK_COLOURS.items() if mark in step.mark), None)
        return [
            text(cut(step.name, 80), "font-style:italic" if step is final else ""),
            text(f"{step.rows:,}"),
            bar(step.rows / most_rows, colour or BLUE),
            text(f"{step.columns:,}"),
            text(duration(step.seconds)),
            text(step.mark, f"color:{colour or GREY};font-weight:bold"),
            text(cut(step.note, 300)),
        ]

    def draw(scale: float) -> View:
        marked_first = sorted(range(len(ctes)), key=lambda index: not ctes[index].mark)
        kept = sorted(marked_first[: int(_MOST_CTES * scale)])
        rows = [row(ctes[index]) for index in kept] + [row(final)]
        left_out = f"{len(kept):,} shown" if len(kept) < len(ctes) else ""
        return View.joined(
            report_table(["name", "rows", "", "columns", "time", "mark", ""], rows, numeric=(1, 3, 4)),
            caption(counts.model, count(len(ctes), "CTE"), left_out),
        )

    return within_size_limit(draw)

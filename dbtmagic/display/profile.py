"""The view of a profile."""

from __future__ import annotations

import math

from dbtmagic.display.html import element
from dbtmagic.display.table import report_table
from dbtmagic.display.values import short_text
from dbtmagic.display.view import (
    BLUE,
    GREY,
    MUTED,
    View,
    ViewOptions,
    caption,
    text,
    within_size_limit,
)
from dbtmagic.explore.profile import ColumnProfile, Profile
from dbtmagic.wording import count, cut

_MOST_COLUMNS = 80
_BLOCKS = "▁▂▃▄▅▆▇█"
_BAR_HEIGHT = 18


def profile_view(profile: Profile, options: ViewOptions) -> View:
    headings = ["name", "type", "nulls", "distinct", "min", "max", "mean", "histogram", "most common"]
    columns = profile.columns
    size = f"{count(columns[0].rows, 'row')} × {count(len(columns), 'column')}"

    def draw(scale: float) -> View:
        shown = columns[: int(_MOST_COLUMNS * scale) or 1]
        left_out = f"first {count(len(shown), 'column')} shown" if len(shown) < len(columns) else ""
        table = report_table(headings, list(map(_column_row, shown)), numeric=(2, 3, 6))
        return View.joined(table, caption(profile.table, size, left_out))

    return within_size_limit(draw)


def _column_row(column: ColumnProfile) -> list[View]:
    nulls = f"{column.nulls:,}"
    if column.nulls:
        nulls += f" ({_percent(column.nulls / column.rows)})"
    if column.nans:
        nulls += f", {column.nans:,} NaN"
    common = [f"{short_text(value, 18)} ×{times:,}" for value, times in column.most_common[:3]]
    is_unique = column.rows > 1 and column.distinct == column.rows - column.nulls > 1
    return [
        text(cut(column.name, 48), "font-weight:bold"),
        text(cut(column.type, 28), MUTED),
        text(nulls, "" if column.nulls or column.nans else MUTED),
        text(f"{column.distinct:,}"),
        *(
            text("" if end is None else short_text(end, 32), "white-space:nowrap")
            for end in (column.min, column.max)
        ),
        text("" if column.mean is None or math.isnan(column.mean) else _mean(column.mean)),
        _histogram(column.histogram, BLUE)
        if column.histogram
        else _histogram([times for _, times in column.most_common], GREY),
        text("no value repeats", MUTED) if is_unique else text(", ".join(common)),
    ]


def _percent(share: float) -> str:
    return "<1%" if share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def _mean(mean: float) -> str:
    short = f"{mean:.6g}" if not 1e5 < abs(mean) < 1e15 else f"{mean:.0f}"
    return short if float(short) == mean else f"≈{short}"


def _histogram(counts: list[int], colour: str) -> View:
    top = max(counts, default=1)
    blocks = "".join(_BLOCKS[(each * len(_BLOCKS) - 1) // top] if each else " " for each in counts)
    # Borders, since they outlast the sanitizer of an untrusted notebook and are printed.
    bars = (
        element("i", style=f"display:inline-block;width:6px;margin-right:1px;border-top:{height}px solid")
        for height in (max(round(each / top * _BAR_HEIGHT), 1) if each else 0 for each in counts)
    )
    return View(blocks, element("span", *bars, style=f"color:{colour}", title=", ".join(map(str, counts))))

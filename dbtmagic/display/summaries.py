"""The views of a profile and of a model's CTEs."""

from __future__ import annotations

from typing import Any

import pandas as pd

from dbtmagic.display.view import MUTED, View, caption, duration
from dbtmagic.display.viewed import AMBER, BLUE, GREY, RED, bar, fitted, grid, shown_value, text
from dbtmagic.wording import count, cut

_MOST_COLUMNS = 80
_MOST_CTES = 200
_BLOCKS = "▁▂▃▄▅▆▇█"
_BAR_HEIGHT = 18
_MARK_COLOURS = {"multiplies": AMBER, "empties": RED}


def profile_view(profile: pd.DataFrame) -> View:
    headings = ["name", "type", "nulls", "distinct", "min", "max", "mean", "histogram", "most common"]
    size = f"{count(int(profile['rows'].iloc[0]), 'row')} × {count(len(profile), 'column')}"

    def draw(room: float) -> View:
        shown = profile.head(int(_MOST_COLUMNS * room) or 1)
        rows = [_column_row(column) for column in shown.itertuples()]
        left_out = f"first {count(len(shown), 'column')} shown" * (len(shown) < len(profile))
        return View.joined(
            grid(headings, rows, right=(2, 3, 6)), caption(profile.attrs["subject"], size, left_out)
        )

    return fitted(draw)


def _column_row(column: Any) -> list[View]:
    share = column.nulls / (column.rows or 1)
    nulls = f"{column.nulls:,}" + f" ({_percent(share)})" * bool(column.nulls)
    common = [f"{shown_value(value, 18)} ×{times:,}" for value, times in column.most_common[:3]]
    is_unique = column.rows > 1 and column.distinct == column.rows - column.nulls > 1
    return [
        text(cut(column.name, 48), "font-weight:bold"),
        text(cut(column.type, 28), MUTED),
        text(
            nulls + f", {column.nans:,} NaN" * bool(column.nans), "" if column.nulls or column.nans else MUTED
        ),
        text(f"{column.distinct:,}"),
        *(
            text("" if end is None else shown_value(end, 32), "white-space:nowrap")
            for end in (column.min, column.max)
        ),
        text("" if pd.isna(column.mean) else _mean(column.mean)),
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
    bars = "".join(
        f'<i style="display:inline-block;width:6px;margin-right:1px;border-top:{height}px solid"></i>'
        for height in (max(round(each / top * _BAR_HEIGHT), 1) if each else 0 for each in counts)
    )
    title = ", ".join(map(str, counts))
    return View(blocks, f'<span style="color:{colour}" title="{title}">{bars}</span>')


def ctes_view(ctes: pd.DataFrame) -> View:
    steps: list[Any] = ctes.to_dict("records")
    final = ctes.attrs["final"]
    top = max(step["rows"] for step in [*steps, final]) or 1

    def row(step: dict[str, Any]) -> list[View]:
        colour = next((colour for mark, colour in _MARK_COLOURS.items() if mark in step["mark"]), None)
        return [
            text(cut(step["name"], 80), "font-style:italic" * (step is final)),
            text(f"{step['rows']:,}"),
            bar(step["rows"] / top, colour or BLUE),
            text(f"{step['columns']:,}"),
            text(duration(step["seconds"])),
            text(step["mark"], f"color:{colour or GREY};font-weight:bold"),
            text(cut(step["note"], 300)),
        ]

    def draw(room: float) -> View:
        kept = sorted(range(len(steps)), key=lambda index: not steps[index]["mark"])[: int(_MOST_CTES * room)]
        rows = [row(steps[index]) for index in sorted(kept)] + [row(final)]
        left_out = f"{len(kept):,} shown" * (len(kept) < len(steps))
        return View.joined(
            grid(["name", "rows", "", "columns", "time", "mark", ""], rows, right=(1, 3, 4)),
            caption(ctes.attrs["subject"], count(len(steps), "CTE"), left_out),
        )

    return fitted(draw)

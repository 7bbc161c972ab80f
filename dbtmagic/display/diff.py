"""The view of a diff: its counts, its columns, and a few rows of each kind."""

from __future__ import annotations

from dbtmagic.display.html import element
from dbtmagic.display.sample import Sample
from dbtmagic.display.table import report_table
from dbtmagic.display.values import short_text
from dbtmagic.display.view import (
    AMBER,
    GREEN,
    MUTED,
    RED,
    View,
    ViewOptions,
    bar,
    caption,
    inline,
    line,
    text,
    within_size_limit,
)
from dbtmagic.explore.diff import Diff
from dbtmagic.explore.pairs import ColumnPair
from dbtmagic.results.columns import python_values
from dbtmagic.wording import count, cut, listing

_COLOURS = {"added": GREEN, "removed": RED, "changed": AMBER, "retyped": AMBER}
_MOST_COLUMNS = 40
_MOST_ROWS = 5
_LONGEST_VALUE = 60


def diff_view(diff: Diff, options: ViewOptions) -> View:
    counts = diff.counts
    tally = [
        text(
            f"{counts[kind]:,} {kind}", f"color:{_COLOURS[kind]};font-weight:bold" if counts[kind] else MUTED
        )
        for kind in ("added", "removed", "changed")[: 3 if diff.key else 2]
    ] + [text(f"{counts.unchanged:,} unchanged")]
    if diff.identical:
        tally = [text("No differences", f"color:{GREEN};font-weight:bold"), tally[-1]]
    summary = inline(tally, " · ")
    head = View.joined(
        View(summary.text, element("div", summary.html)),
        caption(
            f"{diff.before} ({count(counts.before, 'row')}) → {diff.after} ({count(counts.after, 'row')})",
            f"by key {cut(listing(diff.key), 300)}" if diff.key else "no key, so whole rows were compared",
        ),
    )

    def draw(scale: float) -> View:
        columns, rows = int(_MOST_COLUMNS * scale) or 1, min(int(_MOST_ROWS * scale) or 1, options.rows)
        parts = [head, _columns(diff, columns)]
        for kind in ("changed", "added", "removed"):
            if shown := min(rows, diff.examples[kind].num_rows):
                table = (
                    _changed_rows(diff, shown, columns)
                    if kind == "changed"
                    else _whole_rows(diff, kind, shown, columns)
                )
                title = f"{kind.capitalize()} rows"
                if shown < counts[kind]:
                    title += (
                        f": {shown} of {counts[kind]:,} shown, {diff.examples[kind].num_rows:,} in .{kind}"
                    )
                parts += [_heading(title), table]
        return View.joined(*parts)

    return within_size_limit(draw)


def _heading(title: str) -> View:
    return View(f"\n{title}", line(title, "margin:.8em 0 0;font-weight:bold").html)


def _more_columns(number: int) -> View:
    return caption(f"… and {count(number, 'more column')}") if number > 0 else View()


def _columns(diff: Diff, most: int) -> View:
    notable = [pair for pair in diff.pairs if pair.status != "kept" or diff.changes.get(pair.name)]
    matched = diff.counts.changed + diff.counts.unchanged

    def row(pair: ColumnPair) -> list[View]:
        types = dict.fromkeys(cut(column.type, 40) for column in (pair.before, pair.after) if column)
        changes, status = diff.changes.get(pair.name), pair.status.replace("kept", "")
        return [
            text(cut(pair.name, 64)),
            text(status, f"color:{_COLOURS.get(status)};font-weight:bold"),
            text(" → ".join(types), MUTED),
            text("" if changes is None else f"{changes:,}"),
            bar(changes / matched if changes else 0, AMBER),
        ]

    if not notable:
        return View()
    table = report_table(
        ["name", "", "type", "changed rows" if diff.key else "", ""], list(map(row, notable[:most])), (3,)
    )
    return View.joined(_heading("Columns"), table, _more_columns(len(notable) - most))


def _whole_rows(diff: Diff, kind: str, rows: int, most: int) -> View:
    table = diff.examples[kind]
    sample = Sample(table.select(range(min(most, table.num_columns))), rows)
    return View.joined(sample.view(types=False), _more_columns(table.num_columns - len(sample.columns)))


def _changed_rows(diff: Diff, rows: int, most: int) -> View:
    table, width = diff.examples["changed"].slice(0, rows), len(diff.key)

    def shown(index: int) -> list[str]:
        return [short_text(v, _LONGEST_VALUE) for v in python_values(table.column(index), table.field(index))]

    changed_columns = [
        (number, name) for number, name in enumerate(diff.differing) if any(diff.differing[name][:rows])
    ]
    columns = [
        [text(value, "font-weight:bold") for value in shown(index)] for index in range(min(width, most))
    ]
    for number, name in changed_columns[:most]:
        both = zip(
            shown(width + 2 * number), shown(width + 2 * number + 1), diff.differing[name], strict=False
        )
        columns.append(
            [_change(old, new) if differs else text(new, "opacity:.65") for old, new, differs in both]
        )
    headings = [cut(name, 64) for name in (*diff.key[:most], *(name for _, name in changed_columns[:most]))]
    return View.joined(
        report_table(headings, list(zip(*columns, strict=True))), _more_columns(len(changed_columns) - most)
    )


def _change(old: str, new: str) -> View:
    return inline([text(old, f"color:{RED}"), text(new, f"color:{GREEN}")], " → ")

"""The points of a quick chart, summed up in the kernel so that any number of rows can be drawn."""

import math

import pyarrow as pa
import pyarrow.compute as pc

from dbtmagic.notebook.grid.columns import GridColumn
from dbtmagic.wording import count

MOST_BARS = 20
MOST_POINTS = 400


def chart(x: GridColumn, y: GridColumn | None, aggregate: str) -> dict[str, object]:
    """`aggregate` of `y` for each `x`; with no `y`, the count of rows."""
    if y is None:
        measure, aggregate = pa.repeat(True, len(x.values)), "count"
    else:
        measure = _measure(y.comparable, aggregate)
    return _line(x, measure, aggregate) if x.is_ordered else _bars(x, measure, aggregate)


def _measure(values: pa.ChunkedArray, aggregate: str) -> pa.ChunkedArray:
    if aggregate == "mean":
        # Arrow rounds the mean of decimals to their scale.
        return values.cast(pa.float64(), safe=False)
    if aggregate == "sum" and not pa.types.is_floating(values.type):
        # Arrow's sums wrap around without a word.
        return values.cast(pa.decimal256(76, getattr(values.type, "scale", 0)))
    return values


def _bars(x: GridColumn, y: pa.ChunkedArray, aggregate: str) -> dict[str, object]:
    groups = pa.table({"x": x.texts, "y": y}).group_by("x").aggregate([("y", aggregate)])
    values = f"y_{aggregate}"
    largest = groups.sort_by([(values, "descending"), ("x", "ascending")]).slice(0, MOST_BARS)
    points = _points(largest["x"], list(range(len(largest))), largest[values])
    note = f"The largest {len(points)} of {len(groups):,} groups" if len(points) < len(groups) else ""
    return {"shape": "bars", "points": points, "note": note}


def _line(x: GridColumn, y: pa.ChunkedArray, aggregate: str) -> dict[str, object]:
    every = pa.table({"x": x.comparable, "at": _positions(x), "y": y})
    rows = every.filter(pc.is_finite(every["at"]))
    left_out = len(every) - len(rows)
    notes = [f"Without {count(left_out, 'row')} where {x.name} is NULL or not finite"] if left_out else []
    key = rows["x"]
    low, high = (bound.as_py() for bound in pc.min_max(rows["at"]).values())
    if pc.count_distinct(key).as_py() > MOST_POINTS and low < high:
        step = pc.floor(pc.divide(pc.subtract(rows["at"], low), (high - low) / MOST_POINTS))
        key = pc.min_element_wise(step, MOST_POINTS - 1)
        notes.append(f"In {MOST_POINTS} equal ranges, each named by its least value")
    wanted = [("x", "min"), ("at", "min"), ("y", aggregate)]
    groups = rows.append_column("key", key).group_by("key").aggregate(wanted).sort_by("key")
    points = _points(groups["x_min"], groups["at_min"].to_pylist(), groups[f"y_{aggregate}"])
    return {"shape": "line", "points": points, "note": ". ".join(notes)}


def _positions(x: GridColumn) -> pa.ChunkedArray:
    values = x.comparable
    if x.kind == "time":
        ticks = values.cast(pa.int32() if values.type.bit_width == 32 else pa.int64())
        # An infinite date is held as the largest count of ticks.
        values = pc.if_else(pc.less(pc.abs(ticks), 2 ** (values.type.bit_width - 1) - 1), ticks, None)
    return values.cast(pa.float64(), safe=False)


def _points(
    labels: pa.ChunkedArray, positions: list[float], values: pa.ChunkedArray
) -> list[dict[str, object]]:
    heights = values.cast(pa.float64(), safe=False).to_pylist()
    names, texts = (GridColumn(each, pa.field("", each.type)).shown() for each in (labels, values))
    return [
        {"label": name, "position": position, "value": height, "text": text}
        for name, position, height, text in zip(names, positions, heights, texts, strict=True)
        if height is not None and math.isfinite(height)
    ]

"""CSV for a spreadsheet, in which text stays text."""

import pyarrow as pa
import pyarrow.compute as pc

from dbtmagic.notebook.grid.columns import GridColumn

# A spreadsheet ignores quotes. It would run the first kind of text as a formula, and turn the others into
# numbers that read differently: leading zeros, more digits than it keeps, and an exponent.
_MISREAD = r"^(\s*[=+\-@＝＋－＠]|[\t\r\n]|\s*0\d+\s*$|\s*\d{12,}\s*$|\s*[\d.]+[eE][-+]?\d+\s*$)"


def header_line(names: list[str]) -> str:
    return ",".join(_quoted(pa.array(names, pa.large_string())).to_pylist()) + "\r\n"


def lines(columns: list[GridColumn]) -> str:
    """NULL is an empty field, and the empty string is `""`."""
    fields = [column.texts if column.is_ordered else _quoted(column.texts) for column in columns]
    rows = _joined(*(field.fill_null("") for field in fields), separator=",")
    return "\r\n".join([*rows.to_pylist(), ""])


def _quoted(values: pa.ChunkedArray) -> pa.ChunkedArray:
    guarded = pc.if_else(pc.match_substring_regex(values, _MISREAD), _joined("'", values), values)
    return _joined('"', pc.replace_substring(guarded, '"', '""'), '"')


def _joined(*parts: object, separator: str = "") -> pa.ChunkedArray:
    typed = [
        pa.scalar(part, pa.large_string()) if isinstance(part, str) else part for part in (*parts, separator)
    ]
    return pc.binary_join_element_wise(*typed)

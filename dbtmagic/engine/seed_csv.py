"""Checks that a seed's CSV would load as it is written. dbt changes some values without a word."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from decimal import Decimal, InvalidOperation

import agate

from dbtmagic.errors import UsageError
from dbtmagic.wording import count

_SEPARATORS = {";": "semicolons", "\t": "tabs", "|": "bars", ",": "commas"}
_NULLS = ("", "null")
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d*)?(?:\.\d+)?(?:[eE][-+]\d+)?")
_WHOLE_TYPE = re.compile(r"u?(?:tiny|small|big|huge)?int(?:eger|\d*)")
_DECIMAL_TYPE = re.compile(r"(?:decimal|numeric|number)\s*\(\s*\d+\s*(?:,\s*(\d+)\s*)?\)")
QUOTED_OR_LINE_END = re.compile(r"""((?<![^\r\n,;\t|])"[^"]*(?:""[^"]*)*")|(?:\r\n?|\n)(?: +(?:\r\n?|\n))*""")
_LONGEST_FIELD = 2**31 - 1


def line_ends(text: str) -> Iterator[str]:
    """The line ends of CSV, without those inside a quoted value."""
    return (match[0].partition(" ")[0] for match in QUOTED_OR_LINE_END.finditer(text) if not match[1])


def mixes_line_ends(text: str) -> bool:
    return len(set(line_ends(text))) > 1


def read_rows(name: str, content: bytes, delimiter: str) -> list[list[str]]:
    """The rows of a seed, its header first, or an error that names what is wrong with the file."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UsageError(f"The seed {name} is not UTF-8 (line {line}).", 'Save it as "CSV UTF-8".') from None
    if "\0" in text:
        raise UsageError(f"The seed {name} is not UTF-8: it looks like UTF-16.", 'Save it as "CSV UTF-8".')
    csv.field_size_limit(_LONGEST_FIELD)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
    rows: list[list[str]] = []
    try:
        for row in reader:
            if not rows:
                _check_header(name, row, text, delimiter)
            elif row and len(row) != len(rows[0]):
                raise UsageError(
                    f"Line {reader.line_num} of the seed {name} has {len(row)} values, "
                    f"and its header has {len(rows[0])}.",
                    f"Put a value that holds {delimiter!r} in double quotes.",
                )
            rows.append(row)
    except csv.Error as error:
        _check_separator(name, text, delimiter)
        raise UsageError(
            f"The quotes of the seed {name} do not pair up by line {reader.line_num}: {error}."
        ) from None
    if not rows:
        raise UsageError(f"The seed {name} is empty. It needs at least a header.")
    return rows


def _check_header(name: str, header: list[str], text: str, delimiter: str) -> None:
    if text.lower().startswith("sep="):
        raise UsageError(f"The seed {name} starts with a spreadsheet's `sep=` line. Remove that line.")
    if len(header) == 1:
        _check_separator(name, text, delimiter)
    if not header:
        raise UsageError(f"The seed {name} starts with an empty line, where dbt reads its header.")
    if blank := [position for position, column in enumerate(header, 1) if not column.strip()]:
        raise UsageError(f"Column {blank[0]} of the seed {name} has no name in the header.")
    if padded := [column for column in header if column != column.strip()]:
        raise UsageError(
            f"The header of the seed {name} has spaces around {padded[0].strip()!r}.",
            "CSV keeps spaces beside a separator as part of the name or value. Remove them.",
        )
    if repeated := [column for column, uses in Counter(map(str.lower, header)).items() if uses > 1]:
        raise UsageError(f"The header of the seed {name} has the column {repeated[0]!r} twice.")


def _check_separator(name: str, text: str, delimiter: str) -> None:
    header = text.partition("\n")[0]
    for separator, word in _SEPARATORS.items():
        if separator != delimiter and delimiter not in header and separator in re.sub(r'"[^"]*"', "", header):
            written = '"\\t"' if separator == "\t" else f'"{separator}"'
            raise UsageError(
                f"The seed {name} has {word} between its values, and dbt expects {delimiter!r}.",
                f"Set its delimiter:\n{_properties(name, f'delimiter: {written}')}",
            )


def empty_rows(name: str, rows: list[list[str]]) -> str:
    """A warning of rows that are nothing but separators, which spreadsheets leave behind."""
    empty = [number for number, row in enumerate(rows, 1) if len(row) > 1 and not any(row)]
    if not empty:
        return ""
    return f"The seed {name} loads {count(len(empty), 'row')} of only NULLs. The first is row {empty[0]}."


def changed_values(name: str, rows: list[list[str]], table: agate.Table, declared: Mapping[str, str]) -> str:
    """Advice on the values that loading would change, or an empty string if there are none."""
    findings, types = [], {}
    data = [row for row in rows[1:] if row]
    for index, column in enumerate(rows[0]):
        texts = (text for row in data if (text := row[index]).strip().lower() not in _NULLS)
        kind = declared.get(column, "").strip().lower()
        changes = _declared_changes(texts, kind) if kind else _inferred_changes(texts, table.columns[index])
        if change := next(changes, None):
            findings.append(f"in {column}, {change[0]!r} would become {change[1]}")
            types[column] = change[2]
    if not findings:
        return ""
    settings = ", ".join(f"{_yaml_key(column)}: {kind}" for column, kind in types.items())
    return (
        f"Loading the seed {name} changes values: {'; '.join(findings)}.\n"
        f"Declare the type:\n{_properties(name, f'column_types: {{{settings}}}')}"
    )


def _inferred_changes(texts: Iterator[str], column: agate.Column) -> Iterator[tuple[str, str, str]]:
    kind = column.data_type
    if isinstance(kind, agate.Number):
        is_float = any(value is not None and value != value.to_integral_value() for value in column.values())
        for text in texts:
            value = kind.cast(text)
            if not _PLAIN_NUMBER.fullmatch(text.strip()):
                yield text, str(value) if value.is_finite() else f"the number {value}", "varchar"
            elif is_float and Decimal(repr(float(value))) != value:
                yield text, repr(float(value)), f'"decimal(38, {_most_decimals(column)})"'
            elif not is_float and not -(2**31) <= value < 2**31:
                yield text, "too large for dbt's integer", "bigint" if abs(value) < 2**63 else "varchar"
    elif isinstance(kind, agate.DateTime):
        for text in texts:
            if kind.cast(text).utcoffset():
                yield text, "a time without its zone", "timestamptz"


def _most_decimals(column: agate.Column) -> int:
    return max(
        -int(value.as_tuple().exponent)
        for value in column.values()
        if value is not None and value.is_finite()
    )


def _declared_changes(texts: Iterator[str], kind: str) -> Iterator[tuple[str, str, str]]:
    decimal = _DECIMAL_TYPE.fullmatch(kind)
    if not decimal and not _WHOLE_TYPE.fullmatch(kind):
        return
    scale = int(decimal[1] or 0) if decimal else 0
    for text in texts:
        try:
            value = Decimal(text)
        except InvalidOperation:  # The warehouse refuses it.
            continue
        if value.is_finite() and len(digits := f"{value:f}".partition(".")[2].rstrip("0")) > scale:
            yield text, f"rounded as {kind}", f'"decimal(38, {len(digits)})"'


def _yaml_key(column: str) -> str:
    return column if re.fullmatch(r"[a-zA-Z_]\w*", column) else "'" + column.replace("'", "''") + "'"


def _properties(name: str, setting: str) -> str:
    return f"  %%dbt yaml {name}_seed\n  seeds:\n    - name: {name}\n      config:\n        {setting}"

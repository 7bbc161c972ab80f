"""A DataFrame on its way to a warehouse."""

from __future__ import annotations

from collections.abc import Iterator

import pyarrow as pa

from dbtmagic.errors import LimitError, UsageError
from dbtmagic.results.columns import native_kind, python_values
from dbtmagic.warehouses import interrupts
from dbtmagic.warehouses.literals import Literals

# The least that any warehouse allows in one `values` list, and well under the shortest limit on a statement.
_INSERT_ROWS, _INSERT_CHARACTERS = 1000, 500_000
_WIDER = {
    pa.int8(): pa.int16(),
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.null(): pa.string(),
    pa.large_string(): pa.string(),
    pa.string_view(): pa.string(),
    pa.large_binary(): pa.binary(),
    pa.binary_view(): pa.binary(),
    pa.date64(): pa.date32(),
}
_TYPE_NAMES = {
    pa.bool_(): "boolean",
    pa.int16(): "smallint",
    pa.int32(): "int",
    pa.int64(): "bigint",
    pa.float32(): "real",
    pa.float64(): "double",
    pa.string(): "text",
    pa.binary(): "blob",
    pa.date32(): "date",
    pa.time64("us"): "time",
    pa.timestamp("us"): "timestamp",
    pa.timestamp("us", "UTC"): "timestamptz",
    pa.duration("us"): "interval",
    pa.month_day_nano_interval(): "interval",
}


def in_plain_types(table: pa.Table, most_bytes: int) -> pa.Table:
    """The same values, in the few Arrow types that warehouses have counterparts of."""
    if table.nbytes > most_bytes:
        raise LimitError(
            f"The DataFrame has {table.nbytes:,} bytes, and the limit for sending one is {most_bytes:,}.",
            "Send fewer rows or columns, or raise %config DbtMagics.max_upload_bytes.",
        )
    fields, columns = [], []
    for field, column in zip(table.schema, table.columns, strict=True):
        if field.type == pa.uuid():
            texts = [value and str(value) for value in column.to_pylist()]
            field, column = field.with_metadata({"dbtmagic.native": "uuid"}), pa.array(texts, pa.string())
        try:
            columns.append(column.cast(_plain(column.type)))
        except pa.ArrowException as error:
            raise UsageError(
                f"Column {field.name!r} would change on its way to the warehouse: {error}",
                f"Convert it first. For nanoseconds: df[{field.name!r}].dt.round('us').",
            ) from None
        fields.append(field.with_type(columns[-1].type).with_nullable(True))
    return pa.Table.from_arrays(columns, schema=pa.schema(fields))


def _plain(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    if pa.types.is_time(kind):
        return pa.time64("us")
    if pa.types.is_duration(kind):
        return pa.duration("us")
    if pa.types.is_fixed_size_binary(kind):
        return pa.binary()
    if pa.types.is_map(kind):
        return pa.map_(_plain(kind.key_type), _plain(kind.item_type))
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _plain(field.type)) for field in kind])
    if pa.types.is_nested(kind) and not pa.types.is_union(kind):
        return pa.list_(_plain(kind.value_type))
    return _WIDER.get(kind, kind)


def type_name(field: pa.Field, literals: Literals) -> str:
    """The warehouse's name for the type of a plain column that is not nested."""
    kind = field.type
    if pa.types.is_decimal(kind):
        return literals.type_name(f"decimal({kind.precision}, {kind.scale})")
    if kind not in _TYPE_NAMES:
        raise unsendable(field.name, kind)
    return literals.type_name(_TYPE_NAMES[kind])


def unsendable(name: str, kind: pa.DataType) -> UsageError:
    return UsageError(
        f"Column {name!r} has the type {kind}, which cannot be sent to this warehouse.",
        f"Convert it first, for example with df[{name!r}].astype(str).",
    )


def as_inserts(name: str, table: pa.Table, literals: Literals) -> Iterator[str]:
    """The statements that make a temporary table of `table`."""
    columns = (f"{literals.identifier(field.name)} {type_name(field, literals)}" for field in table.schema)
    yield f"create temporary table {name} ({', '.join(columns)})"
    for values in values_lists(table, literals):
        yield f"insert into {name} values {values}"


def values_lists(table: pa.Table, literals: Literals) -> Iterator[str]:
    fields = [field.remove_metadata() if native_kind(field) else field for field in table.schema]
    for start in range(0, table.num_rows, _INSERT_ROWS):
        interrupts.give_up_if_waiting()
        part, rows, length = table.slice(start, _INSERT_ROWS), list[str](), 0
        for row in zip(*map(python_values, part.columns, fields), strict=True):
            if length > _INSERT_CHARACTERS:
                yield ", ".join(rows)
                rows, length = [], 0
            rows.append(f"({', '.join(map(literals.write, row))})")
            length += len(rows[-1])
        yield ", ".join(rows)

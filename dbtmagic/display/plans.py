"""The result of `explain`, which is a drawing and no table."""

from __future__ import annotations

import pyarrow as pa

from dbtmagic.display.masking import masked

# DuckDB; then PostgreSQL, Redshift and Trino; then ClickHouse.
_PLAN_COLUMNS = (["explain_key", "explain_value"], ["query plan"], ["explain"])
_SPARK_COLUMNS, _SPARK_START = ["plan"], "== "


def plan_text(table: pa.Table) -> str | None:
    """The plan that `table` holds, or None if it is an ordinary result."""
    if table.num_columns > 2 or not table.num_rows:
        return None
    names = [name.lower() for name in table.column_names]
    is_sparks = names == _SPARK_COLUMNS and str(table.column(0)[0]).startswith(_SPARK_START)
    if not (is_sparks or names in _PLAN_COLUMNS) or not pa.types.is_string(table.schema.types[-1]):
        return None
    return masked("\n".join(text or "" for text in table.columns[-1].to_pylist()))

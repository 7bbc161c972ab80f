"""How statements reach a warehouse: a plain default, and a module for each adapter that gains by one."""

from __future__ import annotations

from importlib import import_module

from dbtmagic.warehouses.base import Warehouse

# Imported by name, since each needs its own driver.
_SPECIALISED = {
    "bigquery": "BigQuery",
    "duckdb": "DuckDB",
    "postgres": "Postgres",
    "snowflake": "Snowflake",
    "spark": "Spark",
}


def warehouse_class(adapter_type: str) -> type[Warehouse]:
    if adapter_type not in _SPECIALISED:
        return Warehouse
    found: type[Warehouse] = getattr(import_module(f"{__name__}.{adapter_type}"), _SPECIALISED[adapter_type])
    return found

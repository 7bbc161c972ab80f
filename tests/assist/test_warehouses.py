"""Columns from the catalogs of warehouses other than DuckDB."""

import pytest
from IPython.core.completer import provisionalcompleter


@pytest.mark.parametrize(
    ("target", "expected"),
    [("postgres_target", ["plain", '"Mixed"']), ("snowflake_target", ["PLAIN", '"Mixed"'])],
)
def test_columns_are_offered_as_the_warehouse_needs_them_written(project, request, target, expected):
    files = {"models/built.sql": 'select 1 as plain, 2 as "Mixed"', "models/unbuilt.sql": "select 1 as guess"}
    nb = project(files, targets={"dev": request.getfixturevalue(target)})
    nb("%dbt run -s built")

    def columns(table):
        with provisionalcompleter():
            found = nb.shell.Completer.completions(
                f"%%dbt\nselect t. from {table} t", len("%%dbt\nselect t.")
            )
            return [each.text for each in found]

    assert columns("{{ ref('unbuilt') }}") == ["guess"]
    assert columns("{{ ref('built') }}") == columns("built") == expected
    assert nb.value("select 1") == 1

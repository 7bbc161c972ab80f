import pytest

from tests.harness import DUCKDB_FILE

SPARK = pytest.param("spark", marks=pytest.mark.xdist_group("spark"))


@pytest.fixture(params=[pytest.param("duckdb", marks=pytest.mark.core), "postgres", SPARK])
def on_warehouse(request, project):
    """Starts a project on each warehouse in turn. The notebook's `warehouse` says which."""

    def start(files=None):
        name = request.param
        target = DUCKDB_FILE if name == "duckdb" else request.getfixturevalue(f"{name}_target")
        notebook = project(files, targets={"dev": target})
        notebook.warehouse = name
        return notebook

    return start


@pytest.fixture
def on_postgres(project, postgres_target):
    return lambda files=None: project(files, targets={"dev": postgres_target})

import os
import signal
import threading
from contextlib import contextmanager

import pytest

from dbtmagic import warehouses
from tests.harness import DUCKDB_FILE
from tests.servers import BIGQUERY_EMULATOR

KINDS = ["duckdb", "postgres", "default", "spark", "snowflake", *["bigquery"] * bool(BIGQUERY_EMULATOR)]
_MARKS = {"duckdb": [pytest.mark.core], "spark": [pytest.mark.xdist_group("spark")]}
ENDLESS = {
    "duckdb": "select sum(hash(n)) as n from range(10000000000000) t(n)",
    "spark": "select max(hash(id)) as n from range(10000000000000)",
}
SLEEP = "select 1 as n from pg_sleep(100000)"


def pytest_configure(config):
    config.addinivalue_line("markers", "on(*kinds): the warehouses that a test runs on")


def pytest_generate_tests(metafunc):
    """A test that takes `wh` runs on every warehouse, or on those that its `on` mark names."""
    if "kind" in metafunc.fixturenames:
        wanted = mark.args if (mark := metafunc.definition.get_closest_marker("on")) else KINDS
        kinds = [pytest.param(kind, marks=_MARKS.get(kind, ())) for kind in KINDS if kind in wanted]
        metafunc.parametrize("kind", kinds or [pytest.param(None, marks=pytest.mark.skip("on request"))])


@pytest.fixture
def target(kind, request, monkeypatch):
    """`default` is PostgreSQL without its module."""
    if kind == "default":
        monkeypatch.delitem(warehouses._SPECIALISED, "postgres")
        return request.getfixturevalue("postgres_target")
    return DUCKDB_FILE if kind == "duckdb" else request.getfixturevalue(f"{kind}_target")


@pytest.fixture
def wh(project, target):
    """A notebook on an empty project, in which `{{ s }}` is the target's schema."""
    notebook = project(targets={"dev": target})
    notebook.query(
        "{% set s = target.schema %}"
        "{% do adapter.create_schema(api.Relation.create(database=target.get('database'), schema=s)) %}"
    )
    return notebook


@pytest.fixture
def endless(kind):
    return ENDLESS.get(kind, SLEEP)


@pytest.fixture
def sent(wh):
    with wh.session.workspace.project.connection.gate.recording() as statements:
        yield statements


@pytest.fixture
def is_running(sent, kind, request):
    """Whether the warehouse itself is at work on the endless query, where it can be asked."""
    if kind == "spark":
        return request.getfixturevalue("spark_server").session.sparkContext.statusTracker().getActiveJobsIds
    if kind == "duckdb":
        return lambda: any("10000000000000" in each.sql and not each.seconds for each in sent)
    server = request.getfixturevalue("postgres_server")
    return lambda: server.sql("select 1 from pg_stat_activity where wait_event = 'PgSleep'")


@pytest.fixture
def interrupting():
    """Sends this process SIGINT once `is_running()`, and checks that the block raises the interrupt."""

    @contextmanager
    def interrupt_when(is_running):
        is_over = threading.Event()

        def press():
            while not is_over.wait(0.05):
                if is_running() and not is_over.wait(0.3):
                    os.kill(os.getpid(), signal.SIGINT)
                    return

        # A test runner started in the background inherits an ignored SIGINT.
        outer = signal.signal(signal.SIGINT, signal.default_int_handler)
        presser = threading.Thread(target=press)
        presser.start()
        try:
            with pytest.raises(KeyboardInterrupt):
                yield
        finally:
            is_over.set()
            presser.join()
            signal.signal(signal.SIGINT, outer)

    return interrupt_when

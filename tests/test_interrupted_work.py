"""An interrupt while the project is configured, parsed or built ends as one, and the next cell works."""

import contextlib
import inspect
import os
import random
import signal
import sys

import pytest

import dbtmagic
from dbtmagic.engine.runtime import active
from tests.harness import soak_size, write_files, write_project

pytestmark = pytest.mark.core

OWN_CODE = (os.path.dirname(dbtmagic.__file__), contextlib.__file__)


def interrupted(work, at, *, in_own_code):
    """Send SIGINT as `work` enters its `at`th function. Gives the interrupt, and the functions entered."""
    calls = 0

    def count(frame, *_):
        nonlocal calls
        is_generator = frame.f_code.co_flags & inspect.CO_GENERATOR  # Raising here would skip its cleanup.
        if not is_generator and (not in_own_code or frame.f_code.co_filename.startswith(OWN_CODE)):
            calls += 1
            if calls == at:
                signal.raise_signal(signal.SIGINT)

    # A process started in the background ignores SIGINT.
    tracer, handler = sys.gettrace(), signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.settrace(count)
    try:
        work()
    except KeyboardInterrupt as interrupt:
        return interrupt, calls
    finally:
        sys.settrace(tracer)
        signal.signal(signal.SIGINT, handler)
    assert not at or calls < at, "The interrupt was lost."
    return None, calls


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("in_own_code", [True, False])
@pytest.mark.soak
def test_at_any_call(tmp_path, monkeypatch, in_own_code):
    choose = random.Random(0)
    files = {"models/b.sql": "from {{ ref('a') }}", "models/a.sql": "select 0 n"}
    root = write_project(tmp_path, files, targets={"dev": {"type": "duckdb", "path": ":memory:"}})
    with dbtmagic.Session(root) as dbt:
        dbt.invoke("build")
        kept, most = [], None  # IPython keeps the last exception, and with it its frames.
        for n in range(soak_size(6, 300)):
            write_files(root, {"models/a.sql": f"{{{{ config(alias='a{n}') }}}} select {n} n"})
            monkeypatch.setenv("RECONFIGURE", str(n // 2))
            at = most and choose.randrange(most)
            interrupt, calls = interrupted(lambda: dbt.invoke("build"), at, in_own_code=in_own_code)
            kept, most = [*kept, interrupt], most or calls
            assert active() is None
            assert dbt.ref("a").name == f"a{n}"
            assert dbt.workspace.project.problems == []
            assert dbt.invoke("build").status.tolist() == ["success", "success"]
            assert dbt.query("from {{ ref('b') }}").n[0] == n
    assert any(kept)

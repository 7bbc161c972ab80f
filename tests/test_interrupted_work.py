"""An interrupt while the project is configured, parsed or built ends as one, and the next cell works."""

import contextlib
import os
import random
import sys

import pytest

import dbtmagic
from dbtmagic.engine.runtime import active
from tests.harness import write_files, write_project

pytestmark = pytest.mark.core

OWN_CODE = (os.path.dirname(dbtmagic.__file__), contextlib.__file__)


def interrupted(work, at, *, in_own_code):
    """Interrupt `work` as it enters its `at`th function. Gives the interrupt, and the functions entered."""
    calls = 0

    def count(frame, event, _):
        nonlocal calls
        is_resumed = frame.f_code.co_flags & 0x20  # A profiler's exception would skip a generator's cleanup.
        if (
            event == "call"
            and not is_resumed
            and (not in_own_code or frame.f_code.co_filename.startswith(OWN_CODE))
        ):
            calls += 1
            if calls == at:
                raise KeyboardInterrupt

    sys.setprofile(count)
    try:
        work()
    except KeyboardInterrupt as interrupt:
        return interrupt, calls
    finally:
        sys.setprofile(None)
    return None, calls


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("in_own_code", [True, False])
def test_at_any_call(tmp_path, monkeypatch, in_own_code):
    choose = random.Random(os.environ.get("INTERRUPT_SEED", 0))
    files = {"models/b.sql": "from {{ ref('a') }}", "models/a.sql": "select 0 n"}
    root = write_project(tmp_path, files, targets={"dev": {"type": "duckdb", "path": ":memory:"}})
    with dbtmagic.Session(root) as dbt:
        dbt.invoke("build")
        kept, most = [], None  # IPython keeps the last exception, and with it its frames.
        for n in range(int(os.environ.get("INTERRUPTS", 12))):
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


def test_at_each_call_around_a_cell(tmp_path, monkeypatch):
    root = write_project(tmp_path, targets={"dev": {"type": "duckdb", "path": ":memory:"}})
    with dbtmagic.Session(root) as dbt:

        def empty_cell():
            with dbt.workspace.working("Running"):
                pass

        empty_cell()
        for at in range(interrupted(empty_cell, None, in_own_code=True)[1], 0, -1):
            monkeypatch.setattr(
                sys, "last_value", interrupted(empty_cell, at, in_own_code=True)[0], raising=False
            )
            empty_cell()
            assert active() is None, at
        write_files(root, {"macros/m.sql": "{% macro m() %}seen{% endmacro %}"})
        assert dbt.compile("{{ m() }}") == "seen"

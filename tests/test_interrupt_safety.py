"""Wherever an interrupt comes, it ends as KeyboardInterrupt and leaves dbt ready for the next cell."""

import random
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import dbt.flags
import pytest
from dbt.adapters.factory import FACTORY

import dbtmagic
from dbtmagic.engine import runtime

CELL = """{% do var('parts').append(1) %}{% do target.update(extra=1) %}{% do adapter.config.quoting.update(x=1) %}
{{ dbt.concat(var('parts') | map('string') | list) }}"""
READ = "{{ var('parts') }} {{ target.extra is defined }} {{ 'x' in adapter.config.quoting }} {{ context_macro_stack.depth }}"


def run_counting_lines(work, interrupt_at=None):
    """Runs the handler of SIGINT at one line, as Python would, and gives the number of lines run."""
    lines = 0

    def trace(frame, event, _):
        nonlocal lines
        lines += 1
        if lines == interrupt_at:
            sys.settrace(None)
            signal.getsignal(signal.SIGINT)(signal.SIGINT, frame)
        return trace

    sys.settrace(trace)
    try:
        work()
    finally:
        sys.settrace(None)
    return lines


def lock_is_free():
    if is_free := runtime.LOCK.acquire(timeout=5):
        runtime.LOCK.release()
    return is_free


def test_an_interrupt_at_any_line_of_compiling_leaves_nothing_behind():
    with dbtmagic.Session(scratch=True, vars={"parts": [0]}) as session, ThreadPoolExecutor(1) as other:
        outside = dbt.flags.get_flags(), FACTORY.adapters, signal.getsignal(signal.SIGINT)
        for text in (CELL, READ, CELL, READ):
            session.compile(text)
        lines = run_counting_lines(lambda: session.compile(CELL))
        ends = [*range(1, 500, 19), *range(lines - 500, lines - 20, 19)]
        for line in [*ends, *random.Random(1).sample(range(1, lines - 20), 20)]:
            with pytest.raises(KeyboardInterrupt):
                run_counting_lines(lambda: session.compile(CELL), line)
            assert (dbt.flags.get_flags(), FACTORY.adapters, signal.getsignal(signal.SIGINT)) == outside, line
            assert runtime.active() is None, line
            assert other.submit(lock_is_free).result(), line
            assert session.compile(READ) == "[0] False False 0", line


def test_an_interrupt_that_is_caught_or_renamed_still_ends_the_cell(nb):
    nb("""
        import signal
        def renames():
            try: signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt: raise RuntimeError("Query interrupted") from None
    """)
    with pytest.raises(KeyboardInterrupt):
        nb.session.query("select {{ renames() }}", renames=nb.variables["renames"])
    assert nb.value("select 1") == 1

"""Real kernels and the real dbt command, with a stopwatch."""

import ast
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from jupyter_client.manager import start_new_kernel

LOAD = "%load_ext dbtmagic"
_numbers = itertools.count(1)
_TIME_A_MAGIC = """
def _timed(name, line, cells):
    from time import perf_counter
    times = []
    for cell in cells:
        started = perf_counter()
        get_ipython().run_cell_magic(name, line, cell)
        times.append(perf_counter() - started)
    return times
"""


def varied(text: str) -> str:
    """`text` with a number that no earlier cell had in place of `#N`, so that no cache can answer it."""
    return text.replace("#N", str(next(_numbers)))


@contextmanager
def private_cache() -> Iterator[Path]:
    """A temporary folder, which also takes the place of the user's cache."""
    with tempfile.TemporaryDirectory() as name:
        os.environ.update(XDG_CACHE_HOME=f"{name}/cache", DO_NOT_TRACK="1", PLOOMBER_STATS_ENABLED="false")
        yield Path(name)


class Kernel:
    def __init__(self, folder: Path, *setup: str) -> None:
        self._manager, self._client = start_new_kernel(cwd=str(folder), stderr=subprocess.DEVNULL)
        for cell in (_TIME_A_MAGIC, *setup):
            self.run(cell)

    def run(self, cell: str, in_a_row: int = 1) -> float:
        """Median seconds from sending a cell until all its output has arrived."""
        times = []
        for _ in range(in_a_row):
            started = time.perf_counter()
            self._execute(varied(cell))
            times.append(time.perf_counter() - started)
        return statistics.median(times)

    def magic(self, name: str, line: str, cell: str, in_a_row: int = 1) -> float:
        """Median seconds that a cell magic takes to return, measured inside the kernel."""
        cells = [varied(cell) for _ in range(in_a_row)]
        return statistics.median(self.value(f"_timed({name!r}, {line!r}, {cells!r})"))

    def ask(self, request: str, cell: str) -> float:
        """Seconds until the kernel answers `complete` or `inspect`, with the cursor at ¦."""
        started = time.perf_counter()
        answer = getattr(self._client, request)(cell.replace("¦", ""), cell.index("¦"), reply=True)["content"]
        assert answer.get("found") or any(answer["matches"]), cell
        return time.perf_counter() - started

    def memory(self) -> int:
        return self.value("__import__('psutil').Process().memory_info().rss")

    def peak_memory(self) -> int:
        return self.value("__import__('resource').getrusage(0).ru_maxrss * 1024")

    def value(self, expression: str) -> Any:
        return ast.literal_eval(self._execute(expression)["text/plain"])

    def _execute(self, cell: str) -> dict[str, str]:
        results = [{}]

        def collect(message: dict[str, Any]) -> None:
            if message["msg_type"] == "execute_result":
                results.append(message["content"]["data"])

        reply = self._client.execute_interactive(cell, output_hook=collect)["content"]
        if reply["status"] != "ok":
            raise RuntimeError("\n".join([cell, *reply["traceback"]]))
        return results[-1]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.stop_channels()
        self._manager.shutdown_kernel()


def dbt_command(root: Path, *arguments: str) -> float:
    started = time.perf_counter()
    command = [Path(sys.executable).with_name("dbt"), *map(varied, arguments)]
    subprocess.run(command, cwd=root, check=True, capture_output=True)
    return time.perf_counter() - started


def medians(repeats: int, *works: Callable[[], float], warm_up: int = 1) -> list[float]:
    """The median time of each work. They take turns, so that a busy machine slows all alike."""
    rounds = [[work() for work in works] for _ in range(warm_up + repeats)]
    return [statistics.median(times) for times in zip(*rounds[warm_up:], strict=True)]


def shown(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"

"""Runs the dbt command, each time in a new process that has never imported dbtmagic.

Each is forked from one that has run `dbt_preload`, which is most of a short run.
"""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.dbt_preload", "pytest"])


def run_dbt(root, arguments):
    """The command's exit code, and all that it printed."""
    with tempfile.NamedTemporaryFile() as output:
        job = os.path.abspath(root), list(map(str, arguments)), dict(os.environ), output.name
        process = _FORKS.Process(target=_main, args=job, daemon=True)
        process.start()
        process.join()
        return process.exitcode, Path(output.name).read_text()


def _main(root, arguments, environment, output):
    from dbt.cli.main import cli

    assert "dbtmagic" not in sys.modules
    os.chdir(root)
    os.environ.clear()
    os.environ.update(environment)
    with open(output, "w") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    sys.argv = ["dbt", *arguments]
    cli()

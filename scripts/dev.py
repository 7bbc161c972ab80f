#!/usr/bin/env python3
"""Sets up `.venv` from the lock file, then opens the tutorial or runs the tests. Needs only Python.

`soak` runs the long forms of the tests that repeat a step, which `test` runs briefly.
"""

import argparse
import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
LOCK = ROOT / "requirements.lock"
FIRST_TUTORIAL = "01_first_cells.ipynb"
ENVIRONMENT = os.environ | {"VIRTUAL_ENV": str(VENV), "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
# Without bytecode, each new kernel compiles dbtmagic again.
ENVIRONMENT.pop("PYTHONDONTWRITEBYTECODE", None)
IN_PARALLEL = ("--numprocesses=auto", "--maxprocesses=4", "--dist=loadgroup")


def run(program: str, *arguments: object, cwd: Path = ROOT) -> None:
    command = [str(BIN / program), *map(str, arguments)]
    if code := subprocess.run(command, cwd=cwd, env=ENVIRONMENT, check=False).returncode:
        sys.exit(code)


def install() -> None:
    """Do nothing if `.venv` was made from these very inputs."""
    inputs = [LOCK, ROOT / "pyproject.toml", *sorted((ROOT / "labextension/bundle").rglob("*.js*"))]
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in inputs)).hexdigest()
    stamp = VENV / "dbtmagic-installed"
    if stamp.exists() and stamp.read_text() == digest:
        return
    if not any(BIN.glob("uv*")):
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
        run("python", "-m", "pip", "install", "--quiet", "uv")
    run("uv", "pip", "install", "--no-deps", "--compile-bytecode", "--requirement", LOCK)
    run("uv", "pip", "install", "--no-deps", "--reinstall", "--editable", ROOT)
    stamp.write_text(digest)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["lab", "test", "soak", "install", "lock"])
    parser.add_argument("rest", nargs=argparse.REMAINDER, help="passed on to JupyterLab or pytest")
    options = parser.parse_args()
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("dbtmagic needs Python 3.11 or newer.")
    install()
    if options.task == "lab":
        run("jupyter", "lab", FIRST_TUTORIAL, *options.rest, cwd=ROOT / "notebooks")
    elif options.task == "test":
        run("pytest", *IN_PARALLEL, *options.rest)
    elif options.task == "soak":
        ENVIRONMENT["DBTMAGIC_SOAK"] = "1"
        run("pytest", *IN_PARALLEL, "-m", "soak", *options.rest)
    elif options.task == "lock":
        scope = ["--universal", "--python-version=3.11", "--all-extras", "--group=dev"]
        # The benchmark needs JupySQL, but its JupyterLab extension would show up in the tutorial.
        output = ["--no-header", "--no-annotate", "--no-emit-package=jupysql-plugin", "-o", LOCK]
        run("uv", "pip", "compile", "-q", *scope, *output, "pyproject.toml")


if __name__ == "__main__":
    main()

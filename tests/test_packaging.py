"""Plain pip installs dbtmagic into a clean environment, with no Node, and a cell runs there."""

import os
import shutil
import subprocess
import sys
import venv

import pytest

from tests.harness import REPOSITORY

CELL = """
import pathlib, sys
from IPython import InteractiveShell
shell = InteractiveShell.instance()
shell.run_line_magic("load_ext", "dbtmagic")
assert shell.run_cell_magic("dbt", "", "select {{ 6 * 7 }} as n").n[0] == 42
assert sys.modules["dbtmagic"].__file__.startswith(sys.prefix)
assert list(pathlib.Path(sys.prefix, "share/jupyter/labextensions/dbtmagic/static").glob("remoteEntry*.js"))
"""


def run(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.timeout(900)
def test_the_wheel_and_a_git_url(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    source = tmp_path / "source"
    shutil.copytree(
        REPOSITORY, source, ignore=shutil.ignore_patterns(".*cache", ".venv*", ".git", "node_modules")
    )
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Install this"]):
        run(*git, *step)
    run(sys.executable, "-m", "build", "--wheel", "--installer=uv", "--outdir", tmp_path, source)

    venv.create(tmp_path / "clean")
    python = tmp_path / "clean/bin/python"
    tools = tmp_path / "tools"
    tools.mkdir()
    (tools / "git").symlink_to(shutil.which("git"))
    (tools / "git-upload-pack").symlink_to(shutil.which("git-upload-pack"))
    without_node = {"cwd": tools, "env": os.environ | {"PATH": str(tools)}}
    pip = (sys.executable, "-m", "pip", "--python", python, "--disable-pip-version-check")
    for wanted in (next(tmp_path.glob("*.whl")), f"git+{source.as_uri()}"):
        run(*pip, "install", "--no-compile", wanted, **without_node)
        run(python, "-c", CELL, **without_node)
        run(*pip, "uninstall", "--yes", "dbtmagic", **without_node)

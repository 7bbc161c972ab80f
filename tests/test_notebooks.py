"""The tutorials, run in a real kernel. With UPDATE_NOTEBOOKS=1, their saved outputs are renewed."""

import os

import nbformat
import pytest
from nbclient import NotebookClient

from tests.harness import REPOSITORY, copy_example_project

NOTEBOOKS = REPOSITORY / "notebooks"


def errors(notebook):
    return [
        [output.ename for output in cell.get("outputs", ()) if "ename" in output] for cell in notebook.cells
    ]


@pytest.mark.parametrize("file", sorted(NOTEBOOKS.glob("0*.ipynb")), ids=lambda file: file.stem)
def test_a_tutorial_runs_and_fails_only_where_it_means_to(file, tmp_path):
    copy_example_project(tmp_path)
    notebook = nbformat.read(file, 4)
    resources = {"metadata": {"path": str(tmp_path)}}
    NotebookClient(notebook, record_timing=False, resources=resources).execute()
    meant_to_fail = ["raises-exception" in cell.metadata.get("tags", ()) for cell in notebook.cells]
    assert list(map(bool, errors(notebook))) == meant_to_fail
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    if os.environ.get("UPDATE_NOTEBOOKS"):
        file.write_text(nbformat.writes(notebook).replace(os.environ["XDG_CACHE_HOME"], "~/.cache") + "\n")
    assert errors(nbformat.read(file, 4)) == errors(notebook)

"""The tutorials, run in a real kernel. With UPDATE_NOTEBOOKS=1, their saved outputs are renewed."""

import copy
import os
import re

import nbformat
import pytest
from nbclient import NotebookClient

from tests.harness import REPOSITORY, copy_example_project

NOTEBOOKS = REPOSITORY / "notebooks"
# What differs from run to run: durations, times of day, and names that are made to be unique.
VARYING = re.compile(r"[\d.]+ ?m?s\b|\d\d:\d\d:\d\d|In \[\d+\]|__dbt_tmp\w*|sessions/\S+|-{3,}")


def errors(cells):
    return [[output.ename for output in cell.get("outputs", ()) if "ename" in output] for cell in cells]


def shown(cell):
    """The words of a cell's outputs, without what varies."""
    texts = [
        output.get("text") or output.get("evalue") or output.get("data", {}).get("text/plain", "")
        for output in cell.get("outputs", ())
    ]
    texts = [re.sub(r"\d+\.\d+(?! ?m?s)\b", "", text) if "seconds" in text else text for text in texts]
    return " ".join(VARYING.sub("", "\n".join(texts)).split())


def files_in(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("file", sorted(NOTEBOOKS.glob("0*.ipynb")), ids=lambda file: file.stem)
def test_a_tutorial_gives_the_same_outputs_twice_and_fails_only_where_it_means_to(file, tmp_path):
    shop = copy_example_project(tmp_path)
    untouched = files_in(shop)
    notebook = nbformat.read(file, 4)
    length = len(notebook.cells)
    notebook.cells += copy.deepcopy(notebook.cells)
    NotebookClient(notebook, record_timing=False, resources={"metadata": {"path": str(tmp_path)}}).execute()
    meant_to_fail = ["raises-exception" in cell.metadata.get("tags", ()) for cell in notebook.cells]
    assert list(map(bool, errors(notebook.cells))) == meant_to_fail
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    notebook.cells, again = notebook.cells[:length], notebook.cells[length:]
    for first, second in zip(notebook.cells, again, strict=True):
        assert shown(second) == shown(first), first.source

    # No tutorial changes what another reads, so they can run in any order.
    assert files_in(shop) == untouched
    made = {
        path.relative_to(tmp_path).as_posix() for path in [*tmp_path.glob("*"), *tmp_path.glob("practice/*")]
    }
    assert made <= {"shop", "practice", f"practice/{file.name[:2]}"}

    if os.environ.get("UPDATE_NOTEBOOKS"):
        file.write_text(nbformat.writes(notebook).replace(os.environ["XDG_CACHE_HOME"], "~/.cache") + "\n")
    assert errors(nbformat.read(file, 4).cells) == errors(notebook.cells)


def test_the_last_tutorials_steps_build_the_project_on_postgresql(
    open_notebook, postgres_target, tmp_path, monkeypatch
):
    copy_example_project(tmp_path)
    *cells, closing = nbformat.read(NOTEBOOKS / "08_exploring_a_project.ipynb", 4).cells
    nb = open_notebook(tmp_path)
    for cell in [cell for cell in cells if cell.cell_type == "code"][:2]:
        nb(cell.source)
    target = re.search(r"```yaml\n(.*?)```", closing.source, re.S)[1]
    for key in ("host", "port", "dbname"):
        target = re.sub(rf"{key}: .*", f"{key}: {postgres_target[key]}", target)
    with (tmp_path / "practice/08/profiles.yml").open("a") as profiles:
        profiles.write(target)
    monkeypatch.setenv("PGUSER", postgres_target["user"])
    monkeypatch.setenv("DBT_ENV_SECRET_PGPASSWORD", postgres_target["password"])
    use, build = re.findall(r"`(%dbt .*?)`", closing.source)
    nb(use)
    assert set(nb(build).status) == {"success", "pass"}
    assert "PostgreSQL" in nb.value("select version()")

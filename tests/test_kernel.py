"""Cells through a real kernel and a real terminal."""

import sys

import nbformat
import pexpect
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError


def run_all(folder, *cells, allow_errors=True):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    client = NotebookClient(
        notebook, allow_errors=allow_errors, resources={"metadata": {"path": str(folder)}}
    )
    return [cell.outputs for cell in client.execute().cells]


def test_results_errors_logs_and_progress_reach_a_notebook(tmp_path):
    slow = "import time; pause = lambda: time.sleep(1.6) or ''"
    loaded, result, error, logged, _, waited, checked = run_all(
        tmp_path,
        "%load_ext dbtmagic",
        "%%dbt -o big\nselect 9007199254740993 as n, '<b>$3 to $8' as t",
        "%%dbt\nselect 1,\n'pear'::int",
        "%%dbt model m\n{{ log('from a worker thread', info=execute) }} select 1",
        f"{slow}\nimport dbtmagic; seen = []; output = dbtmagic.current().console.reporter\n"
        "show = output.progress; output.progress = lambda text: (seen.append(text), show(text))",
        "%%dbt -q\n{{ pause() }} select 1",
        "int(big.n[0]), seen[0][:7], seen[-1]",
    )
    assert "scratch" in loaded[0].text
    assert result[-1].output_type == "execute_result"
    assert "9007199254740993" in result[-1].data["text/html"]
    assert "&lt;b&gt;$3 to $8" in result[-1].data["text/html"]
    assert error[-1].ename == "DatabaseError"
    assert "cell, line 3" in "".join(error[-1].traceback)
    assert ".py" not in "".join(error[-1].traceback)
    assert any("from a worker thread" in output.get("text", "") for output in logged)
    assert [output.data["text/plain"] for output in waited] == [""]
    assert checked[0].data["text/plain"] == "(9007199254740993, 'Running', None)"


def test_an_error_stops_run_all(tmp_path):
    with pytest.raises(CellExecutionError, match="pear"):
        run_all(
            tmp_path,
            "%load_ext dbtmagic",
            "%%dbt\nselect 'pear'::int",
            "open('reached', 'w')",
            allow_errors=False,
        )
    assert not list(tmp_path.iterdir())


def test_terminal_ipython(tmp_path):
    arguments = ["-m", "IPython", "--simple-prompt", "--no-banner", "--colors=nocolor"]
    with pexpect.spawn(sys.executable, arguments, cwd=tmp_path, encoding="utf-8", timeout=60) as terminal:
        for typed, shown in [
            ("%load_ext dbtmagic", "scratch"),
            ("%%dbt\nselect 6 * {{ 7 }} as answer\n\n", r"INTEGER\s+-+\s+42"),
            ("%%dbt compile\nselect {{ 'a' * 3 }}\n\n", r"select aaa\r\n"),
            ("%%dbt\n{{ rf('x') }}\n\n", r"Did you mean 'ref'\?\r\n  cell, line 2"),
        ]:
            terminal.expect(r"In \[\d+\]: ")
            terminal.sendline(typed)
            terminal.expect(shown)
        terminal.sendline("exit")
        terminal.expect(pexpect.EOF)
        assert "Traceback" not in terminal.before

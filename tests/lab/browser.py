"""A real Jupyter server on loopback, and a notebook in it driven through Chromium."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import textwrap
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import nbformat
from playwright.sync_api import expect, sync_playwright

from tests.harness import REPOSITORY, write_files
from tests.servers import free_port

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
expect.set_options(timeout=20_000)

_APP = "window.jupyterapp"
_NOTEBOOK = f"{_APP}.shell.currentWidget"
_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false"},
    "completer-extension/manager": {"providerTimeout": 20_000},
    "docmanager-extension/plugin": {"autosave": False},
    "codemirror-extension/plugin": {"defaultConfig": {"cursorBlinkRate": 0}},
}


@contextmanager
def jupyter(root, home):
    """Serves JupyterLab and Notebook on the folder `root`, with the checkout's bundle. Gives a URL maker."""
    port, token = free_port(), secrets.token_hex()
    extensions = Path(home, "data", "labextensions")
    extensions.mkdir(parents=True)
    (extensions / "dbtmagic").symlink_to(REPOSITORY / "labextension" / "bundle")
    files = {f"config/lab/user-settings/@jupyterlab/{n}.jupyterlab-settings": s for n, s in _SETTINGS.items()}
    files["config/jupyter_server_config.json"] = {
        "ServerApp": {"ip": "127.0.0.1", "port": port, "root_dir": str(root), "allow_root": True},
        "IdentityProvider": {"token": token},
        "LabApp": {
            "expose_app_in_browser": True,
            "extension_manager": "readonly",
            "news_url": None,
            "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
        },
        "JupyterNotebookApp": {"expose_app_in_browser": True},
    }
    write_files(home, {path: json.dumps(content) for path, content in files.items()})
    folders = {f"JUPYTER_{name.upper()}_DIR": str(Path(home, name)) for name in ("config", "data", "runtime")}
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {**os.environ, **folders, "PATH": path, "JUPYTER_PREFER_ENV_PATH": "0"}

    def url(path):
        return f"http://127.0.0.1:{port}/{path}?token={token}"

    with open(Path(home, "server.log"), "w") as log:
        command = [sys.executable, "-m", "jupyterlab", "--no-browser"]
        server = subprocess.Popen(command, env=environment, stdout=log, stderr=log, cwd=root)
    try:
        while not _answers(url("api/status")):
            assert server.poll() is None, Path(log.name).read_text()
            time.sleep(0.1)
        yield url
    finally:
        server.terminate()
        server.wait()


def _answers(url):
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).close()
    except OSError:
        return False
    return True


@contextmanager
def chromium(**options):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, ignore_default_args=["--hide-scrollbars"]
        )
        settings = {"viewport": {"width": 1400, "height": 1000}, **options}
        yield browser.new_context(permissions=["clipboard-read", "clipboard-write"], **settings)
        browser.close()


def write_notebook(path, *cells):
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    cells = [nbformat.v4.new_code_cell(cell) if isinstance(cell, str) else cell for cell in cells]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)


class Lab:
    """One browser tab. `problems` collects what its console reports."""

    def __init__(self, context, url):
        self.page = context.new_page()
        self.problems = []
        self.page.on("pageerror", lambda error: self.problems.append(f"{error} {error.stack}"))
        self.page.on("console", self._hear)
        self.page.goto(url)
        self.wait_for_kernel()

    def _hear(self, message):
        if message.text.startswith("Could not restore the debugger state"):
            return  # JupyterLab's own, when a notebook is closed just after it was shown.
        is_ours = "dbtmagic" in message.text + message.location["url"]
        if message.type == "error" or (message.type == "warning" and is_ours):
            self.problems.append(f"{message.text} at {message.location['url']}")

    def wait_for_kernel(self):
        context = f"{_APP}?.shell.currentWidget?.sessionContext"
        self.page.wait_for_function(f"{context}?.kernelDisplayStatus === 'idle'", timeout=90_000)

    def command(self, name, **arguments):
        self.page.evaluate(
            f"async ([name, args]) => void await {_APP}.commands.execute(name, args)", [name, arguments]
        )

    def on_notebook(self, script, argument=None):
        """Run JavaScript that sees the notebook's `panel`, its cells as `shared`, and `argument`."""
        start = f"const panel = {_NOTEBOOK}, shared = panel.model.sharedModel;"
        return self.page.evaluate(f"async argument => {{ {start} {script} }}", argument)

    def clear(self):
        self.on_notebook("shared.deleteCellRange(0, shared.cells.length)")

    def add(self, source):
        """Add a cell at the end, with the cursor at the end of its text."""
        self.on_notebook(
            """
            const index = shared.cells.length;
            shared.insertCell(index, {cell_type: 'code', source: argument, metadata: {trusted: true}});
            panel.content.activeCellIndex = index;
            await panel.content.scrollToItem(index);
            const cell = panel.content.activeCell;
            await cell.ready;
            cell.editor.setCursorPosition(cell.editor.getPositionAt(argument.length));
            cell.editor.focus();
            """,
            textwrap.dedent(source).strip("\n"),
        )
        index = self.on_notebook("return shared.cells.length - 1")
        return self.page.locator(f".jp-Notebook:visible .jp-Cell[data-windowed-list-index='{index}']")

    def run(self, source):
        cell = self.add(source)
        self.command("notebook:run-cell")
        return cell

    def source(self):
        return self.on_notebook("return panel.content.activeCell.model.sharedModel.getSource()")

    def panel(self):
        self.command("dbtmagic:show-panel")
        return self.page.locator(".dbt-Panel")

    def clipboard(self):
        return self.page.evaluate("navigator.clipboard.readText()")


def column(view, number):
    """The cells of a grid's column, counted from 1."""
    return view.locator(f"regular-table tbody td:nth-of-type({number})")

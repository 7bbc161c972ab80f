"""A real IPython shell to run cells in, and real dbt projects to run them on."""

import atexit
import os
import shutil
import sys
import textwrap
import time
from pathlib import Path

import yaml
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from traitlets.config import Config

import dbtmagic
from tests.dbt_process import run_dbt

REPOSITORY = Path(__file__).parent.parent
DUCKDB_FILE = {"type": "duckdb", "path": "shop.duckdb", "threads": 2}
IS_SOAK = os.environ.get("DBTMAGIC_SOAK") == "1"
"""Set by `scripts/dev.py soak`, which runs the tests marked `soak` in their long form."""


def soak_size(short, long):
    """How often a test marked `soak` repeats its step."""
    return long if IS_SOAK else short


class Notebook:
    """Call it with a cell: it gives the cell's value, or raises the cell's error."""

    def __init__(self):
        InteractiveShell.clear_instance()
        self._main_module = sys.modules["__main__"]
        self.shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
        self.shell.display_formatter.active_types = self.shell.display_formatter.format_types
        self("%load_ext dbtmagic")
        self.greeting = self.printed

    def __call__(self, cell, id=None, deleted=()):
        """Afterwards `printed` is the streams, `text` all that a terminal shows, and `html` the rich output.

        `deleted` holds the ids of the cells that JupyterLab reports as deleted since its last request.
        """
        values = []
        with capture_output() as captured:
            show = sys.displayhook
            self.shell.display_trap.hook = lambda value: (values.append(value), show(value))
            text, metadata = textwrap.dedent(cell).lstrip("\n"), {"deletedCells": list(deleted)}
            run = self.shell.run_cell(text, store_history=True, cell_id=id, cell_meta=metadata)
        self.shell.display_trap.hook = self.shell.displayhook
        self.bundles = [output.data for output in captured.outputs]
        self.printed = captured.stdout + captured.stderr
        self.text = "\n".join([self.printed, *(bundle.get("text/plain", "") for bundle in self.bundles)])
        self.html = "".join(bundle.get("text/html", "") for bundle in self.bundles)
        run.raise_error()
        return values[-1] if values else None

    def query(self, sql, options=""):
        return self(f"%%dbt {options}\n" + textwrap.dedent(sql).lstrip("\n"))

    def rows(self, sql, options=""):
        """The rows of a query cell as tuples, with None for NULL."""
        frame = self.query(sql, options).astype(object)
        return list(frame.where(frame.notna(), None).itertuples(index=False, name=None))

    def value(self, sql, options=""):
        ((value,),) = self.rows(sql, options)
        return value

    def compiled(self, jinja):
        return self.query(jinja, "compile").strip()

    def fails(self, cell, id=None):
        """The text of the error that a cell raises."""
        try:
            self(cell, id)
        except dbtmagic.DbtMagicError as error:
            self.error = error
            return str(error)
        raise AssertionError(f"The cell succeeded, and showed:\n{self.text}")

    @property
    def variables(self):
        return self.shell.user_ns

    @property
    def session(self):
        return dbtmagic.current()

    def close(self):
        self.shell.extension_manager.unload_extension("dbtmagic")
        InteractiveShell.clear_instance()
        # These would keep the shell and its session alive for as long as the process.
        sys.modules["__main__"] = self._main_module
        atexit.unregister(self.shell.atexit_operations)
        if scripts := self.shell.magics_manager.registry.get("ScriptMagics"):
            atexit.unregister(scripts.kill_bg_processes)


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "The condition never came true."
        time.sleep(0.05)


def write_files(root, files):
    """Write texts or bytes by their relative paths. `None` deletes."""
    for path, content in files.items():
        file = Path(root, path)
        file.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            file.unlink()
        else:
            file.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())


def write_project(root, files=None, *, targets=None, **settings):
    """A project named `shop`. `targets` are its profile's outputs, and `settings` go in dbt_project.yml."""
    targets = targets or {"dev": DUCKDB_FILE}
    project = {"name": "shop", "profile": "shop", **settings}
    profiles = {"shop": {"target": next(iter(targets)), "outputs": targets}}
    texts = {"dbt_project.yml": yaml.safe_dump(project), "profiles.yml": yaml.safe_dump(profiles)}
    if installed := {path.split("/")[1] for path in files or () if path.startswith("dbt_packages/")}:
        texts["packages.yml"] = yaml.safe_dump({"packages": [{"local": f"../{name}"} for name in installed]})
    write_files(root, texts | (files or {}))
    return Path(root)


def copy_example_project(folder):
    """The tutorials' project as `folder/shop`, without what running them has left in it."""
    made = shutil.ignore_patterns("*.duckdb*", "target")
    return shutil.copytree(REPOSITORY / "notebooks/shop", folder / "shop", ignore=made)


def dbt_command(root, *arguments, check=True):
    """Run the real dbt command in a project, and give what it printed."""
    exit_code, printed = run_dbt(root, ["--no-use-colors", *arguments])
    assert not (check and exit_code), printed
    return printed

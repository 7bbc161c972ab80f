"""What `%load_ext dbtmagic` registers. Nothing here may import dbt or pandas."""

from __future__ import annotations

from IPython.core.getipython import get_ipython
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import Magics, line_cell_magic, magics_class, no_var_expand

from dbtmagic.errors import UsageError
from dbtmagic.notebook.assist.assistant import Assistant
from dbtmagic.notebook.lab.channel import Channel
from dbtmagic.notebook.magics import dispatch
from dbtmagic.notebook.state import Notebook
from dbtmagic.settings import Settings


@magics_class
class DbtMagics(Magics, Settings):
    """The two magics, and their settings for `%config DbtMagics`."""

    notebook: Notebook
    assistant: Assistant
    channel: Channel

    @no_var_expand
    @line_cell_magic
    def dbt(self, line: str, cell: str | None = None) -> object:
        with self.notebook.running_magic(is_cell=cell is not None):
            if cell is None:
                return dispatch.run_line(self.notebook, line)
            return dispatch.run_cell(self.notebook, line, cell)

    dbt.__doc__ = dispatch.overview()


def load(shell: InteractiveShell) -> None:
    magics = DbtMagics(shell=shell)
    notebook = magics.notebook = Notebook(shell, magics)
    shell.register_magics(magics)
    shell.events.register("pre_run_cell", notebook.before_cell)
    shell.events.register("post_run_cell", notebook.after_cell)
    magics.assistant = Assistant(notebook)
    magics.assistant.install()
    magics.channel = Channel(notebook)
    magics.channel.install()
    notebook.start()


def unload(shell: InteractiveShell) -> None:
    magics = shell.magics_manager.registry.pop(DbtMagics.__name__)
    shell.events.unregister("pre_run_cell", magics.notebook.before_cell)
    shell.events.unregister("post_run_cell", magics.notebook.after_cell)
    for kind in ("line", "cell"):
        del shell.magics_manager.magics[kind]["dbt"]
    shell.configurables.remove(magics)
    magics.assistant.remove()
    magics.channel.remove()
    magics.notebook.close()


def current_notebook() -> Notebook:
    shell = get_ipython()
    if shell is None:
        raise UsageError(
            "dbtmagic.current() is the session of an IPython shell.", "Use dbtmagic.Session() here."
        )
    if DbtMagics.__name__ not in shell.magics_manager.registry:
        assert shell.extension_manager
        shell.extension_manager.load_extension("dbtmagic")
    notebook: Notebook = shell.magics_manager.registry[DbtMagics.__name__].notebook
    return notebook

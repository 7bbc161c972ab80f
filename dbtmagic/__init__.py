"""dbt in a notebook. Start with `%load_ext dbtmagic`, or with `dbtmagic.Session()` outside IPython."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from dbtmagic.errors import DbtMagicError

if TYPE_CHECKING:
    import pandas as pd
    from IPython.core.interactiveshell import InteractiveShell

    from dbtmagic.session import Session

__all__ = ["DbtMagicError", "Session", "current", "to_dataframe"]


def current() -> Session:
    """The session behind the magics."""
    from dbtmagic.notebook.extension import current_notebook

    return current_notebook().session


def to_dataframe(table: object, decimals: str | None = None) -> pd.DataFrame:
    """An agate table, or a stored result, as a pandas DataFrame. `decimals` is by default the notebook's."""
    from IPython.core.getipython import get_ipython

    from dbtmagic.results.frames import to_frame
    from dbtmagic.results.tables import to_arrow
    from dbtmagic.settings import Settings

    shell = get_ipython()
    in_force = shell.magics_manager.registry.get("DbtMagics") if shell else None
    settings = Settings(decimals=decimals) if decimals else in_force or Settings()
    return to_frame(to_arrow(table), settings.decimals)


def load_ipython_extension(shell: InteractiveShell) -> None:
    from dbtmagic.notebook.extension import load

    load(shell)


def unload_ipython_extension(shell: InteractiveShell) -> None:
    from dbtmagic.notebook.extension import unload

    unload(shell)


def __getattr__(name: str) -> object:
    # dbt and pandas take over a second to import, which `%load_ext` must not wait for.
    if name == "Session":
        from dbtmagic.startup import import_session

        return import_session()
    if name == "settings":
        return importlib.import_module(f"{__name__}.settings")
    if name == "__version__":
        from importlib.metadata import version

        return version("dbtmagic")
    raise AttributeError(f"module 'dbtmagic' has no attribute {name!r}")

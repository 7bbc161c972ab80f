"""dbt in a notebook. Start with `%load_ext dbtmagic`, or with `dbtmagic.Session()` outside IPython."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from dbtmagic.errors import DbtMagicError

if TYPE_CHECKING:
    import pandas as pd

    from dbtmagic.session import Session

__all__ = ["DbtMagicError", "Session", "current", "to_dataframe"]


def current() -> Session:
    """The session behind the magics."""
    from dbtmagic.magics.extension import current_notebook

    return current_notebook().session


def to_dataframe(table: Any) -> pd.DataFrame:
    """An agate table, or a stored result, as a DataFrame."""
    from dbtmagic.results.frames import to_frame
    from dbtmagic.results.tables import to_arrow

    return to_frame(to_arrow(table))


def load_ipython_extension(shell: Any) -> None:
    from dbtmagic.magics.extension import load

    load(shell)


def unload_ipython_extension(shell: Any) -> None:
    from dbtmagic.magics.extension import unload

    unload(shell)


def __getattr__(name: str) -> Any:
    # dbt and pandas take over a second to import, which `%load_ext` must not wait for.
    if name == "Session":
        from dbtmagic.startup import import_session

        return import_session()
    if name == "__version__":
        from importlib.metadata import version

        return version("dbtmagic")
    raise AttributeError(f"module 'dbtmagic' has no attribute {name!r}")

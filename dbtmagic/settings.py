"""What a user can tune. In a notebook these are `%config DbtMagics.NAME`."""

from __future__ import annotations

from importlib.util import find_spec

from traitlets import Bunch, Enum, Int, List, TraitError, Unicode, default, validate
from traitlets.config import Configurable


class Settings(Configurable):
    """The settings and limits of a session."""

    display_rows = Int(
        10, min=0, help="How many rows of a result are shown. With 0, none is saved either."
    ).tag(config=True)
    decimals = Enum(
        ["auto", "exact", "float"],
        "auto",
        help="How decimals reach a DataFrame. 'auto' makes floats of a column if that keeps every digit.",
    ).tag(config=True)
    frames = Enum(["pandas", "polars"], "pandas", help="The kind of DataFrame that a query returns.").tag(
        config=True
    )
    guarded_targets = List(
        Unicode(), help="More targets that need --allow-writes: names, or patterns such as 'finance_*'."
    ).tag(config=True)
    max_result_bytes = Int(
        min=1, help="A fetch stops past this many bytes. The default is a quarter of the memory."
    ).tag(config=True)
    max_upload_bytes = Int(
        1_000_000_000, min=1, help="The largest DataFrame that is sent to a warehouse, in bytes of Arrow."
    ).tag(config=True)
    max_sql_length = Int(50_000_000, min=1, help="The most characters of SQL that Jinja may write.").tag(
        config=True
    )
    max_macro_depth = Int(100, min=1, help="How deep macros may call each other.").tag(config=True)

    @validate("frames")
    def _installed(self, proposal: Bunch) -> str:
        library: str = proposal.value
        if find_spec(library) is None:
            raise TraitError(f"{library} is not installed. Install it with: %pip install {library}")
        return library

    @default("max_result_bytes")
    def _quarter_of_memory(self) -> int:
        import psutil

        return psutil.virtual_memory().total // 4

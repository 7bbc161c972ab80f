"""What a session holds. Its methods are in the modules beside this one, by job."""

from __future__ import annotations

import os
from collections.abc import Mapping

from dbtmagic.base.cell_run import CellRun
from dbtmagic.base.reporting import Console
from dbtmagic.base.secrets import Scrubber
from dbtmagic.core.definitions.journal import Journal
from dbtmagic.core.workspace import Workspace
from dbtmagic.results.registry import Registry
from dbtmagic.settings import Settings

PathLike = str | os.PathLike[str]


class SessionState:
    """The attributes that every group of a session's methods can read."""

    settings: Settings
    results: Registry
    scrub: Scrubber
    console: Console
    workspace: Workspace
    cell: CellRun | None
    """Set by a front end, so that running a cell again replaces what it defined."""
    python: Mapping[str, object]
    """Set by a front end: its Python variables. They can name a table, and no definition sees them."""
    _journal: Journal

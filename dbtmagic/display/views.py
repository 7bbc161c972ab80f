"""The view of each type. A new view is a function of the value and the options, registered here."""

from __future__ import annotations

from functools import singledispatch

import agate
import pyarrow as pa

from dbtmagic.display import commands, queries
from dbtmagic.display.ctes import ctes_view
from dbtmagic.display.diff import diff_view
from dbtmagic.display.lineage import lineage_view
from dbtmagic.display.profile import profile_view
from dbtmagic.display.trace import trace_view
from dbtmagic.display.view import View, ViewOptions
from dbtmagic.explore.ctes import CteCounts
from dbtmagic.explore.diff import Diff
from dbtmagic.explore.displayable import Displayable
from dbtmagic.explore.lineage import Lineage
from dbtmagic.explore.profile import Profile
from dbtmagic.explore.trace import Trace
from dbtmagic.results.outcomes import CommandOutcome, QueryOutcome
from dbtmagic.results.result import Result


@singledispatch
def view_of(value: object, options: ViewOptions) -> View:
    raise TypeError(f"No view is registered for {type(value).__name__}.")


view_of.register(agate.Table, queries.agate_view)
view_of.register(pa.Table, queries.listing_view)
view_of.register(Result, queries.result_view)
view_of.register(QueryOutcome, queries.query_view)
view_of.register(CommandOutcome, commands.command_view)
view_of.register(CteCounts, ctes_view)
view_of.register(Diff, diff_view)
view_of.register(Lineage, lineage_view)
view_of.register(Profile, profile_view)
view_of.register(Trace, trace_view)


def let_values_show_themselves() -> None:
    """Give each `Displayable` its view as its `repr`, and as what IPython shows."""
    Displayable.render = lambda value: view_of(value, ViewOptions()).bundle()

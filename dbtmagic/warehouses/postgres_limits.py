"""Whether PostgreSQL may stop a query early, or must run it whole because it may write."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

from dbtmagic.warehouses import sqltext

PLAN = "explain (verbose, costs off)"
"""Its plan names the functions that a query calls, those inside views too."""
# Only a volatile function can write. These few are known not to.
WRITING_FUNCTIONS = """
    select count(*) from pg_catalog.pg_proc where proname = any(%s) and provolatile = 'v'
    and proname not in ('random', 'clock_timestamp', 'timeofday', 'gen_random_uuid', 'pg_sleep')
"""


def functions_called(plan: Iterable[str]) -> list[str]:
    names = set()
    for line in plan:
        for name, after in itertools.pairwise(sqltext.lex(line, "postgres")):
            if after.word == "(":
                names.add(sqltext.unquoted(line[name.start : name.end]))
    return list(names)

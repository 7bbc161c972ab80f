"""Hints for an error that take a look in the warehouse."""

from __future__ import annotations

import re
from collections.abc import Iterable

from dbt.contracts.graph.nodes import ManifestNode

from dbtmagic.engine.project import Project
from dbtmagic.errors import DatabaseError, DbtMagicError
from dbtmagic.wording import listing

_MISSING_RELATION = re.compile(r"not exist|not found|cannot be found|unknown table", re.I)


def advise_building(error: DbtMagicError, project: Project, nodes: Iterable[ManifestNode]) -> None:
    """Add the command that mends a database error about models that are not built yet."""
    if not isinstance(error, DatabaseError) or not _MISSING_RELATION.search(error.message):
        return
    message = error.message.lower()
    suspects = [node for node in nodes if node.is_refable and not node.is_ephemeral_model]
    suspects = [n for n in suspects if n.identifier.lower() in message or n.schema.lower() in message]
    if not suspects:
        return
    project.cell_context()  # Gives the adapter its macros.
    with project.connection.cell():
        adapter = project.connection.adapter
        names = [n.name for n in suspects if not adapter.get_relation(n.database, n.schema, n.identifier)]
    if names:
        selectors = " ".join(f"+{name}" for name in names)
        error.hints.insert(0, f"Not built yet: {listing(names)}. Build with: %dbt build -s {selectors}")

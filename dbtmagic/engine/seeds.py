"""Seeds: where their rows come from, and whether they load as written."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

import agate
from dbt.contracts.graph.nodes import SeedNode

from dbtmagic.base.folders import write_atomically
from dbtmagic.engine.seed_csv import changed_values, empty_rows, mixes_line_ends, read_rows
from dbtmagic.engine.state import ProjectState
from dbtmagic.errors import UsageError


def load_seed(load_with_dbt: Callable[[], agate.Table], node: SeedNode, project: ProjectState) -> agate.Table:
    """dbt's `load_agate_table`. A session's seed must load exactly; a project's own gets advice."""
    text = project.overlay.get(os.path.normpath(node.original_file_path))
    is_from_cell = text is not None and node.package_name == project.name
    file = Path(node.root_path or project.root, node.original_file_path)
    if text is not None and is_from_cell:
        write_atomically(file, text.encode())
    content = file.read_bytes()
    rows = read_rows(node.name, content, node.config.delimiter)
    is_copied = project.adapter_type == "duckdb" and node.config.get("fast", True)
    if is_copied and b"\r" in content and mixes_line_ends(content.decode()):
        raise UsageError(
            f"The seed {node.name} mixes line ends, which DuckDB cannot read. Save it with one kind."
        )
    # Given a relative path, dbt would prefer the project's file to the session's.
    relative, node.original_file_path = node.original_file_path, str(file)
    try:
        table = load_with_dbt()
    finally:
        node.original_file_path = relative
    if advice := changed_values(node.name, rows, table, node.config.column_types or {}):
        if is_from_cell:
            raise UsageError(advice)
        project.console.warn(advice)
    if warning := empty_rows(node.name, rows):
        project.console.warn(warning)
    return table


def locate_seed(node: SeedNode, project: ProjectState) -> None:
    """Adapters read a seed from `root_path`, so a session's seed needs a real file outside the project."""
    if node.package_name != project.name:
        node.root_path = project.configuration.config.load_dependencies()[node.package_name].project_root
    elif os.path.normpath(node.original_file_path) in project.overlay:
        node.root_path = str(project.services.folder / "seeds")
    else:
        node.root_path = str(project.root)

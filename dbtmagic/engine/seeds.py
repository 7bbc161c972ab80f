"""Seeds: where their rows come from, and whether they load as written."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dbt_common.clients import agate_helper

from dbtmagic.definitions.seeds import changed_values, read_rows
from dbtmagic.errors import UsageError
from dbtmagic.folders import write_atomically

if TYPE_CHECKING:
    from dbtmagic.engine.project import Project


def load_seed(node: Any, project: Project) -> Any:
    """dbt's `load_agate_table`. A session's seed must load exactly; a project's own gets advice."""
    text = project.overlay.get(os.path.normpath(node.original_file_path))
    is_from_cell = text is not None and node.package_name == project.name
    file = Path(node.root_path, node.original_file_path)
    if text is not None and is_from_cell:
        write_atomically(file, text.encode())
    types, delimiter = node.config.column_types, node.config.delimiter
    rows = read_rows(node.name, file.read_bytes(), delimiter)
    table = agate_helper.from_csv(str(file), text_columns=types, delimiter=delimiter)
    table.original_abspath = str(file)
    if advice := changed_values(node.name, rows, table, types):
        if is_from_cell:
            raise UsageError(advice)
        project.voice.warn(advice)
    return table


def locate_seed(node: Any, project: Project) -> None:
    """Adapters read a seed from `root_path`, so a session's seed needs a real file outside the project."""
    if node.package_name != project.name:
        node.root_path = project.configuration.config.load_dependencies()[node.package_name].project_root
    elif os.path.normpath(node.original_file_path) in project.overlay:
        node.root_path = str(project.host.folder / "seeds")
    else:
        node.root_path = str(project.root)

"""What every run of the dbt command would do first. `dbt_process` does it once, before it forks."""

from pathlib import Path

import dbt.cli.main
import dbt.include
import dbt.task.build
from dbt.clients.jinja_static import statically_extract_macro_calls
from dbt.contracts.graph.model_config import ModelConfig
from dbt.contracts.graph.nodes import ModelNode
from dbt_common.clients import jinja
from dbt_common.tests import enable_test_caching

# dbt's own switch for test suites: it keeps the syntax tree of each Jinja text.
enable_test_caching()
for file in Path(next(iter(dbt.include.__path__))).glob("*/macros/**/*.sql"):
    if {"global_project", "duckdb"} & set(file.parts):
        kinds = {"macro", "materialization", "test", "data_test"}
        for block in jinja.extract_toplevel_blocks(file.read_text().strip(), kinds, collect_raw_data=False):
            jinja.parse(block.full_block)
            statically_extract_macro_calls(block.full_block, {})
ModelConfig.json_schema()
ModelNode.json_schema()

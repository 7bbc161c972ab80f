"""The rules that keep dbt's internals in one place."""

import re

from tests.harness import REPOSITORY

DBT_CORE_IMPORT = re.compile(r"^\s*(?:from|import) dbt(?!\.adapters)[. ]", re.M)


def test_only_the_engine_imports_dbt_core():
    package = REPOSITORY / "dbtmagic"
    importers = {
        file.parent.name for file in package.rglob("*.py") if DBT_CORE_IMPORT.search(file.read_text())
    }
    assert importers == {"engine"}

"""`retry` finishes the last command, whatever cells ran since."""

import pytest
from dbt.task.run import RunTask

from tests.harness import DUCKDB_FILE, dbt_command, write_files

pytestmark = pytest.mark.core

BROKEN = "select nowhere as n"
FILES = {
    "models/a.sql": "select 1 as n",
    "models/b.sql": BROKEN + " from {{ ref('a') }}",
    "models/c.sql": "select n, {{ var('v', 0) }} as v from {{ ref('b') }}",
}
MENDED = {"models/b.sql": "select * from {{ ref('a') }}"}


def retried(nb, options=""):
    return nb(f"%dbt retry {options}").name.tolist()


def test_cells_previews_and_compiles_leave_the_record_as_it_was(project):
    nb = project(FILES)
    assert "no earlier command" in nb.fails("%dbt retry")
    nb.fails("%dbt build")
    results = nb.session.workspace.project.artifacts / "run_results.json"
    before = results.read_bytes()
    nb("%%dbt model b --preview\n" + MENDED["models/b.sql"])
    nb("%%dbt model b\n" + MENDED["models/b.sql"])
    nb("%%dbt test none\nselect 1 where false")
    nb("%dbt diff a")
    assert results.read_bytes() == before
    nb("%dbt compile -s a")
    nb("%dbt show -s a")
    nb.fails("%dbt build --selector missing")
    assert retried(nb) == ["b", "c"]
    assert retried(nb) == []
    assert "Nothing failed in `dbt build`" in nb.printed


def test_the_failed_commands_profile_target_and_vars_are_kept(project, tmp_path):
    def profile(*schemas):
        outputs = {schema: DUCKDB_FILE | {"schema": schema} for schema in schemas}
        return {"target": schemas[0], "outputs": outputs}

    nb = project(FILES)
    profiles = {"shop": profile("dev", "ci"), "other": profile("first")}
    profiles["other"]["outputs"]["dev"] = DUCKDB_FILE | {"schema": "second"}
    write_files(nb.root, {"profiles.yml": str(profiles), "far/profiles.yml": str({"shop": profile("far")})})
    cases = {"--profile other": "first", "--profile other -t dev": "second", "--profiles-dir far": "far"}
    for options, schema in cases.items():
        write_files(nb.root, FILES)
        nb.fails(f"%dbt run {options} --vars '{{v: 7}}'")
        write_files(nb.root, MENDED)
        assert retried(nb) == ["b", "c"]
        assert nb.value(f'select v from "{schema}".c') == 7

    write_files(nb.root, FILES)
    nb.fails("%dbt run")
    write_files(nb.root, MENDED)
    nb("%dbt use --target ci --vars '{v: 1}'")
    assert retried(nb) == ["b", "c"]
    assert nb.value("select v from dev.c") == 0


def test_a_run_of_the_dbt_command_is_retried_with_its_flags(project):
    nb = project(FILES, targets={"dev": DUCKDB_FILE, "ci": DUCKDB_FILE | {"schema": "ci"}})
    dbt_command(nb.root, "build", "-t", "ci", "-s", "a", "b+", "--vars", "{v: 1}", check=False)
    write_files(nb.root, MENDED)
    assert retried(nb, "--vars '{v: 2}'") == ["b", "c"]
    assert nb.value("select v from ci.c") == 2
    assert retried(nb, "--state target") == ["b", "c"]
    assert nb.value("select v from ci.c") == 1


def test_nodes_that_an_interrupt_or_fail_fast_kept_from_running_are_run(project, monkeypatch):
    nb = project(FILES | {"models/z.sql": "select 1 from {{ ref('c') }}"})
    nb.fails("%dbt build --fail-fast")
    write_files(nb.root, MENDED)
    assert retried(nb) == ["b", "c", "z"]

    def get_runner(task, node, as_in_dbt=RunTask.get_runner):
        if node.name == "c":
            raise KeyboardInterrupt
        return as_in_dbt(task, node)

    with monkeypatch.context() as patch:
        patch.setattr(RunTask, "get_runner", get_runner)
        with pytest.raises(KeyboardInterrupt):
            nb("%dbt run")
    assert retried(nb) == ["c", "z"]


def test_a_failed_unit_test_still_keeps_its_model_from_being_built(project):
    test = "unit_tests: [{name: u, model: a, given: [], expect: {rows: [{n: 2}]}}]"
    nb = project({"models/a.sql": "select 1 as n", "models/u.yml": test})
    nb.fails("%dbt build")
    assert "Skipped: a" in nb.fails("%dbt retry")
    write_files(nb.root, {"models/a.sql": "select 2 as n"})
    assert retried(nb) == ["u", "a"]


def test_nothing_failed_is_not_said_of_a_hook_a_macro_or_a_node_that_is_gone(project):
    hook = "{% if var('hook', false) %}" + BROKEN + "{% endif %}"
    macro = "{% macro m(n) %}{{ return(run_query('from t').rows[0][0] + n) }}{% endmacro %}"
    nb = project(FILES | {"macros/m.sql": macro}, **{"on-run-end": [hook]})
    nb.fails("%dbt run -s a --vars '{hook: true}'")
    assert "one of its hooks failed" in nb.fails("%dbt retry")

    nb.fails("%dbt run-operation m --args '{n: 2}'")
    nb.query("create table t as select 40")
    assert nb("%dbt retry") == 42

    nb.fails("%dbt run")
    write_files(nb.root, MENDED | {"models/c.sql": None})
    assert "b" in retried(nb)
    assert "removed, disabled or redefined since: c." in nb.printed

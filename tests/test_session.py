"""Finding, opening and switching projects, from the magics and from Python."""

import logging
import os
import stat
import subprocess
import sys
from pathlib import Path

import agate
import pytest

import dbtmagic
from tests.harness import DUCKDB_FILE, dbt_command, write_files, write_project

pytestmark = pytest.mark.core

TARGETS = {"dev": DUCKDB_FILE | {"schema": "dev"}, "prod": DUCKDB_FILE | {"schema": "prod"}}


def test_with_no_project_one_line_says_scratch(nb):
    assert nb.greeting.count("\n") == 1
    assert "scratch" in nb.greeting
    nb.query("create table t as select 1")
    nb("%dbt disconnect")
    assert list(Path.cwd().iterdir()) == []


def test_a_notebook_in_a_subfolder_uses_the_projects_database_and_its_own_files(tmp_path, open_notebook):
    files = {"models/m.sql": "{{ config(materialized='view') }} from 'data.csv'", "data.csv": "n\n1\n"}
    root = write_project(tmp_path / "shop", files | {"notes/mine.csv": "n\n2\n"})
    nb = open_notebook(root / "notes")
    assert str(root) in nb.greeting
    nb("%dbt run")
    assert nb.rows("from {{ ref('m') }} union all from 'mine.csv'") == [(1,), (2,)]
    nb.query("copy (select 3) to 'out.csv'")
    assert sorted(os.listdir()) == ["mine.csv", "out.csv"]
    assert (root / "shop.duckdb").exists()


def test_dbt_project_dir_comes_first_and_a_wrong_one_is_an_error(tmp_path, open_notebook, monkeypatch):
    root = write_project(tmp_path / "shop")
    monkeypatch.setenv("DBT_PROJECT_DIR", str(root))
    assert open_notebook().compiled("{{ project_name }}") == "shop"
    monkeypatch.setenv("DBT_PROJECT_DIR", str(tmp_path / "gone"))
    nb = open_notebook()
    assert "DBT_PROJECT_DIR" in nb.fails("%%dbt\nselect 1")
    nb(f"%dbt use {root}")
    assert nb.value("select 1") == 1


def test_the_profile_is_the_one_dbt_would_pick(tmp_path, monkeypatch):
    root = write_project(tmp_path / "shop")
    for folder in ("home/.dbt", "named"):
        write_project(tmp_path / folder, targets={folder[:4]: DUCKDB_FILE})
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    with dbtmagic.Session(root) as dbt:
        assert dbt.compile("{{ target.name }}") == "dev"
        (root / "profiles.yml").unlink()
        assert dbt.compile("{{ target.name }}") == "home"
        monkeypatch.setenv("DBT_PROFILES_DIR", str(tmp_path / "named"))
        assert dbt.compile("{{ target.name }}") == "name"


def test_a_project_elsewhere_leaves_no_noise_and_no_files(nb, tmp_path, caplog):
    root = write_project(tmp_path / "shop", {"models/m.sql": "select 1 n"})
    here, before = Path.cwd(), set(root.rglob("*"))
    with caplog.at_level(logging.INFO):
        nb(f"%dbt use {root}")
        nb("%dbt build")
        assert nb.value("from {{ ref('m') }}") == 1
    nb("%dbt disconnect")
    assert not caplog.records
    assert Path.cwd() == here
    assert not list(here.iterdir())
    assert set(root.rglob("*")) - before == {root / "shop.duckdb"}
    assert stat.S_IMODE(Path(os.environ["XDG_CACHE_HOME"], "dbtmagic").stat().st_mode) == 0o700


def test_use_names_what_it_discards_and_a_failed_use_loses_nothing(nb, tmp_path):
    nb.query("{% set n = 1 %}{% macro m() %}{% endmacro %}select 1", "-o kept")
    broken = write_project(tmp_path / "broken", {"profiles.yml": "other: {}"})
    assert "still uses a scratch project" in nb.fails(f"%dbt use {broken}")
    assert nb.compiled("{{ n }}{{ m() }}") == "1"
    nb(f"%dbt use {write_project(tmp_path / 'shop')}")
    assert "Discarded macro m, variable n, result kept" in nb.printed
    assert not nb.session.results


def test_use_with_only_flags_keeps_the_sessions_work(project):
    nb = project(targets=TARGETS)
    nb.query(
        "{% macro m() %}{{ target.name }} {{ var('n', 0) }}{% endmacro %}create temp table t as select 1"
    )
    nb("%dbt use --vars '{n: 2}'")
    assert nb.value("from t") == 1
    nb("%dbt use --target prod")
    assert nb.compiled("{{ m() }}") == "prod 2"
    assert "prod" in nb.fails("%dbt use --target prd")
    assert nb.compiled("{{ m() }}") == "prod 2"


def test_scratch_on_a_file_lasts(nb):
    nb("%dbt use kept.duckdb")
    nb.query("create table t as select 1")
    nb("%dbt use --scratch")
    nb.fails("%%dbt\nfrom t")
    nb("%dbt use kept.duckdb")
    assert nb.value("from t") == 1


def test_defer_reads_production_until_a_model_is_built_here(project):
    nb = project({"models/m.sql": "select '{{ target.name }}' as t"}, targets=TARGETS)
    dbt_command(nb.root, "run", "--target", "prod", "--target-path", "state")
    assert "--state" in nb.fails("%dbt use --defer")
    nb("%dbt use --defer --state state")
    assert nb.value("from {{ ref('m') }}") == "prod"
    nb("%%dbt model child\nfrom {{ ref('m') }}")
    assert nb.value("from {{ ref('child') }}") == "prod"
    nb("%dbt run -s m")
    assert nb.value("from {{ ref('m') }}") == "dev"


def test_status_and_reset(nb):
    nb.query("{% set n = 1 %}{% macro m() %}{% endmacro %}select 1", "-o kept")
    nb("%dbt")
    for fact in ("scratch", "dev", "duckdb", "dbt-core 1.", "macro m", "kept", "artifacts"):
        assert fact in nb.text
    nb("%dbt reset")
    assert "Forgot macro m, variable n, result kept" in nb.printed
    assert (
        nb.compiled("{{ n is defined }} {{ m is defined }} {{ load_result('kept') }}") == "False False None"
    )


def test_the_python_api(tmp_path):
    files = {
        "models/orders.sql": "select range as id from range(5)",
        "dbt_packages/kit/dbt_project.yml": "name: kit",
        "dbt_packages/kit/macros/star.sql": """
            {% macro star(r) %}{{ return(adapter.get_columns_in_relation(r) | map(attribute='name') | list) }}{% endmacro %}
        """,
    }
    with dbtmagic.Session(write_project(tmp_path, files), target="dev") as dbt:
        built = dbt.invoke("build -s +orders")
        assert (built.name.tolist(), built.status.tolist()) == (["orders"], ["success"])
        assert dbt.query("select * from {{ ref('orders') }} where id = {{ n }}", n=3).id.tolist() == [3]
        assert dbt.compile("{{ ref('orders') }}") == str(dbt.ref("orders")) == '"shop"."main"."orders"'
        table = dbt.run_query("select 1 n")
        assert isinstance(table, agate.Table)
        assert dbtmagic.to_dataframe(table).n.tolist() == [1]
        dbt.statement("top", "select 1", fetch_result=True)
        dbt.statement("unfetched", "select 1")
        assert (dbt.load_result("top").data, dbt.load_result("unfetched").data) == ([(1,)], [])
        assert dbt.macros.kit.star(dbt.ref("orders")) == ["id"]
        assert "star" in dir(dbt.macros.kit)


def test_two_sessions_in_turn_each_see_their_own_project_and_data(tmp_path):
    roots = [write_project(tmp_path / name, {"models/m.sql": f"select '{name}' as n"}) for name in "ab"]
    sessions = [*map(dbtmagic.Session, roots), dbtmagic.Session(scratch=True), dbtmagic.Session(scratch=True)]
    for session, name in zip(sessions, "abcd", strict=True):
        session.invoke("run") if name in "ab" else session.model("m", f"select '{name}' as n")
    for _ in range(2):
        assert [session.query("from {{ ref('m') }}").n[0] for session in sessions] == list("abcd")
    for session in sessions:
        session.close()


def test_dbts_own_runner_works_beside_a_session(tmp_path, monkeypatch):
    from dbt.cli.main import dbtRunner

    root = write_project(tmp_path / "other", {"models/m.sql": "select {{ adapter.begin is defined }}"})
    monkeypatch.chdir(root)
    with dbtmagic.Session(scratch=True) as dbt:
        dbt.query("create table t as select 1 n")
        compiled = dbtRunner().invoke(["compile", "-q"]).result[0].node.compiled_code
        assert compiled == "select False"
        assert dbt.query("from t").n[0] == 1


def test_dbt_2_in_the_same_environment_gets_a_clear_message(tmp_path):
    write_files(tmp_path, {"dbt_core-2.0.0.dist-info/METADATA": "Name: dbt-core\nVersion: 2.0.0\n"})
    command = [sys.executable, "-m", "IPython", "--ext=dbtmagic", "-c", "%dbt"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    shown = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
    assert "this environment has dbt-core 2.0.0" in shown
    assert "an environment of its own" in shown
    assert "Traceback" not in shown


def test_a_session_needs_no_ipython_and_loading_the_magics_needs_no_dbt(tmp_path):
    checks = [
        "import dbtmagic; dbtmagic.Session().query('select 1'); assert 'IPython' not in sys.modules",
        "import dbtmagic.notebook.extension; assert not {'dbt', 'pandas', 'pyarrow', 'jinja2'} & set(sys.modules)",
    ]
    for check in checks:
        subprocess.run([sys.executable, "-c", f"import sys; {check}"], cwd=tmp_path, check=True)


def test_a_dbt_that_lacks_a_name_is_said_to_be_unsupported(tmp_path):
    code = "import dbt.cli.flags, dbtmagic; del dbt.cli.flags.args_to_context; dbtmagic.Session()"
    shown = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True).stderr
    assert "dbtmagic cannot work with the installed dbt" in shown
    assert "args_to_context" in shown

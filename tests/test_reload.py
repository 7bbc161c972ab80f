"""Whatever was saved before a cell starts is what that cell sees, and each cache follows all its inputs."""

import os
import shutil
from pathlib import Path

import pytest

import dbtmagic
from dbtmagic.base.versions import installed_version
from tests.harness import DUCKDB_FILE, dbt_command, write_files, write_project

pytestmark = pytest.mark.core


def test_each_kind_of_file(project, tmp_path):
    write_files(
        tmp_path / "kit", {"dbt_project.yml": "name: kit", "macros/m.sql": "{% macro n() %}1{% endmacro %}"}
    )
    nb = project({"packages.yml": "packages: [{local: ../kit}]", "models/m.sql": "select 1"})
    nb("%dbt deps")
    nb.query("create temp table mine as select 1")
    changes = [
        ("macros/a.sql", "{% macro a() %}1{% endmacro %}", "{{ a() }}", "1"),
        ("macros/a.sql", "{% macro a() %}2{% endmacro %}", "{{ a() }}", "2"),
        ("macros/a.sql", None, "{{ a is defined }}", "False"),
        ("models/m.sql", "{{ config(alias='x') }} select 1", "{{ ref('m').name }}", "x"),
        ("models/deep/er/n.sql", "select 1", "{{ graph.nodes | length }}", "2"),
        (".dbtignore", "models/deep/**", "{{ graph.nodes | length }}", "1"),
        ("models/s.yml", "sources: [{name: s, tables: [{name: t}]}]", "{{ source('s', 't').name }}", "t"),
        (
            "models/s.yml",
            "sources: [{name: s, tables: [{name: t, identifier: u}]}]",
            "{{ source('s', 't').name }}",
            "u",
        ),
        ("seeds/z.csv", "n\n1\n", "{{ ref('z').name }}", "z"),
        ("../kit/macros/m.sql", "{% macro n() %}2{% endmacro %}", "{{ kit.n() }}", "2"),
        ("dbt_project.yml", "name: shop\nprofile: shop\nvars: {v: 3}", "{{ var('v') }}", "3"),
    ]
    for path, text, jinja, expected in changes:
        write_files(nb.root, {path: text})
        assert nb.compiled(jinja) == expected, path
    assert nb.value("from mine") == 1
    write_project(nb.root, targets={"dev": DUCKDB_FILE | {"schema": "moved"}})
    assert nb.compiled("{{ ref('m') }}") == '"shop"."moved"."x"'


def test_jupyters_copies_of_opened_files_are_no_part_of_the_project(project):
    files = {
        "macros/a.sql": "{% macro a() %}1{% endmacro %}",
        "models/deep/m.sql": "select {{ a() }} as n",
        "models/s.yml": "models: [{name: m, description: One row}]",
        "seeds/z.csv": "n\n1\n",
        "tests/t.sql": "select 1 where false",
    }
    nb = project(files)
    assert nb.compiled("{{ a() }}") == "1"
    for path in map(Path, files):
        copy = path.parent / ".ipynb_checkpoints" / f"{path.stem}-checkpoint{path.suffix}"
        write_files(nb.root, {copy: files[path.as_posix()]})
    assert nb.compiled("{{ a() }} {{ graph.nodes | length }}") == "1 3"
    assert f"Add the line .ipynb_checkpoints/ to {nb.root / '.dbtignore'}" in nb.printed
    assert len(nb("%dbt build")) == 3
    assert "checkpoint" not in nb.text

    write_files(nb.root, {".dbtignore": ".ipynb_checkpoints/"})
    nb("%reload_ext dbtmagic")
    assert nb.value("from {{ ref('m') }}") == 1
    assert "checkpoint" not in nb.text
    assert "checkpoint" not in dbt_command(nb.root, "ls")


def test_an_edit_that_keeps_the_size_and_time_is_seen(project):
    nb = project({"models/s.yml": "sources: [{name: s, schema: a, tables: [{name: t}]}]"})
    file = nb.root / "models/s.yml"
    assert nb.compiled("{{ source('s', 't').schema }}") == "a"
    before = file.stat()
    file.write_text(file.read_text().replace("schema: a", "schema: b"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert nb.compiled("{{ source('s', 't').schema }}") == "b"


def test_an_edit_of_nothing_but_spaces_is_seen(project, open_notebook):
    def spaced(n):
        return {"macros/m.sql": "{% macro m() %}a" + " " * n + "b{% endmacro %}"}

    root = project(spaced(1)).root
    dbt_command(root, "parse")
    write_files(root, spaced(2))
    nb = open_notebook(root)
    assert nb.compiled("{{ m() }}") == "a  b"
    write_files(root, spaced(3))
    assert nb.compiled("{{ m() }}") == "a   b"


def test_environment_variables_in_cells_models_and_the_profile(project, monkeypatch):
    targets = {"dev": DUCKDB_FILE | {"schema": "{{ env_var('PLACE', 'main') }}"}}
    nb = project({"models/m.sql": "{{ config(alias=env_var('NAME', 'm')) }} select 1"}, targets=targets)
    for name, place in (("a", "main"), ("b", "there")):
        monkeypatch.setenv("NAME", name)
        monkeypatch.setenv("PLACE", place)
        assert nb.compiled("{{ env_var('NAME') }} {{ ref('m') }}") == f'{name} "shop"."{place}"."{name}"'
    monkeypatch.delenv("NAME")
    assert nb.compiled("{{ ref('m').name }}") == "m"


def test_a_macro_added_later_changes_the_models_that_call_it(project):
    nb = project({"models/m.sql": "{{ settings() }} select 1"})
    assert nb.compiled("{{ ref('m').name }}") == "m"
    nb.query("{% macro settings() %}{{ config(alias='x') }}{% endmacro %}")
    assert nb.compiled("{{ ref('m').name }}") == "x"


def test_run_started_at_is_the_cells_own(nb):
    assert nb.compiled("{{ run_started_at }}") < nb.compiled("{{ run_started_at }}")


GOOD = {
    "models/good.sql": "select 1 n",
    "models/needs.sql": "select {{ one() }} n from {{ ref('other') }}, {{ source('s', 't') }}",
    "models/other.sql": "select 1",
    "models/s.yml": "sources: [{name: s, tables: [{name: t}]}]",
    "macros/one.sql": "{% macro one() %}1{% endmacro %}",
}


@pytest.mark.parametrize("from_the_start", [False, True])
@pytest.mark.parametrize(
    ("path", "text", "line"),
    [
        ("models/other.sql", "\nselect 1\n{% if %}", 3),
        ("models/other.sql", "select 1\nfrom {{ ref('gone') }}", 2),
        ("macros/one.sql", "-- One.\n\n{% macro one() %}\n{{ 1 + }}{% endmacro %}", 4),
        ("models/s.yml", "\nsources:\n  - name: s\n   tables: [", 4),
    ],
)
def test_a_broken_file_is_reported_and_only_what_needs_it_fails(project, path, text, line, from_the_start):
    nb = project(GOOD | ({path: text} if from_the_start else {}))
    nb.query("select 1")
    write_files(nb.root, {path: text})
    assert nb("%dbt run -s good").status.tolist() == ["success"]
    assert nb.value("from {{ ref('good') }}") == 1
    assert f"{path}:{line}" in nb.printed
    assert path in nb.fails("%dbt run -s needs")
    assert path in nb.fails("%dbt build")
    write_files(nb.root, GOOD)
    assert nb("%dbt compile -s needs").status.tolist() == ["success"]
    assert "cannot be parsed" not in nb.printed


def test_the_error_of_a_broken_model_goes_with_its_file(project):
    nb = project(GOOD)
    for text in ("{% if %}", b"select '\xe9'"):
        write_files(nb.root, {"models/broken.sql": text})
        assert "models/broken.sql" in nb.fails(
            "%%dbt\nfrom {{ ref('broken') }}" if text == "{% if %}" else "%dbt parse"
        )
        write_files(nb.root, {"models/broken.sql": None})
        nb.query("select 1")
        assert not nb.printed


def test_two_models_of_one_name_are_reported(project):
    nb = project(GOOD)
    nb.query("select 1")
    write_files(nb.root, {"models/again/good.sql": "select 2"})
    assert nb.value("select 1") == 1
    assert "two models with the name" in nb.printed
    assert "again/good.sql" in nb.fails("%%dbt\nfrom {{ ref('good') }}")


def test_a_model_that_takes_anothers_relation_is_refused(project):
    nb = project(GOOD)
    assert "identical database representations" in nb.fails(
        "%%dbt model m\n{{ config(alias='good') }} select 2"
    )


def test_a_new_session_starts_from_its_cache_and_still_sees_every_change(tmp_path, monkeypatch):
    model = (
        "{{ config(alias=[target.name, target.threads, var('v', 0), env_var('E', 'e'), m()] | join('_')) }}"
    )
    files = {"models/a.sql": model, "macros/m.sql": "{% macro m() %}m{% endmacro %}"}
    root = write_project(tmp_path, files)

    def alias(**flags):
        with dbtmagic.Session(root, **flags) as dbt:
            return dbt.ref("a").name

    assert alias() == alias() == "dev_2_0_e_m"
    assert alias(vars={"v": 1}) == "dev_2_1_e_m"
    monkeypatch.setenv("E", "f")
    assert alias() == "dev_2_0_f_m"
    write_files(root, {"macros/m.sql": "{% macro m() %}n{% endmacro %}"})
    assert alias() == "dev_2_0_f_n"
    write_project(root, targets={"dev": DUCKDB_FILE | {"threads": 3}})
    assert alias() == "dev_3_0_f_n"
    write_project(root, targets={"ci": DUCKDB_FILE}, vars={"v": 2})
    assert alias() == "ci_2_2_f_n"
    for cached in Path(os.environ["XDG_CACHE_HOME"]).glob("dbtmagic/manifests/*"):
        cached.write_bytes(cached.read_bytes()[:1000])
    assert alias() == "ci_2_2_f_n"


@pytest.mark.parametrize("package", ["dbtmagic", "dbt-core", "dbt-common", "dbt-adapters", "dbt-duckdb"])
def test_the_cache_of_other_versions_is_not_used(tmp_path, monkeypatch, package):
    root = write_project(tmp_path, {"models/a.sql": "select 1"})

    def parsed_at():
        with dbtmagic.Session(root) as dbt:
            return dbt.compile("{{ graph.nodes['model.shop.a'].created_at }}")

    first = parsed_at()
    assert parsed_at() == first
    newer = "dbtmagic.engine.manifest_cache.installed_version"
    monkeypatch.setattr(newer, lambda name: "99" if name == package else installed_version(name))
    assert parsed_at() != first


def test_dbts_partial_parse_is_read_and_never_written(tmp_path):
    root = write_project(tmp_path, {"models/a.sql": "select 1", "models/b.sql": "select 1"})
    dbt_command(root, "parse")
    created = "{{ graph.nodes['model.shop.NAME'].created_at }}"
    saved = root / "target/partial_parse.msgpack"
    before, written_at = saved.read_bytes(), saved.stat().st_mtime
    write_files(root, {"models/b.sql": "select 2"})
    with dbtmagic.Session(root) as dbt:
        assert float(dbt.compile(created.replace("NAME", "a"))) < written_at
        assert float(dbt.compile(created.replace("NAME", "b"))) > written_at
    assert saved.read_bytes() == before


SEMANTICS = """
    models:
      - name: days
        time_spine: {standard_granularity_column: day}
        columns: [{name: day, granularity: day}]
"""
SEMANTIC_MODEL = """
    semantic_models:
      - name: NAME
        model: ref('good')
        defaults: {agg_time_dimension: TIME}
        entities: [{name: NAME_id, type: primary, expr: n}]
        dimensions: [{name: sold_on, type: time, type_params: {time_granularity: day}}]
        measures: [{name: NAME_total, agg: sum, expr: n, create_metric: true}]
"""
SOUND = {
    "models/good.sql": "select 1 n",
    "models/days.sql": "select current_date as day",
    "models/days.yml": SEMANTICS,
    "models/sales.yml": SEMANTIC_MODEL.replace("NAME", "sales").replace("TIME", "sold_on"),
}


def test_an_error_about_the_whole_project_sets_aside_only_the_file_behind_it(project, open_notebook):
    faults = [
        ("models/good copy.sql", "select 2", "cannot contain spaces"),
        ("seeds/my rows.csv", "n\n1\n", "cannot contain spaces"),
        ("models/bad.yml", SEMANTIC_MODEL.replace("NAME", "bad").replace("TIME", "never"), "never"),
        ("models/open.sql", "{{ config(materialized='ephemeral', access='public') }} select 1", "access"),
        (
            "models/batch.sql",
            "{{ config(materialized='incremental', incremental_strategy='microbatch') }} select 1",
            "event_time",
        ),
    ]
    nb = project(SOUND)
    root = nb.root
    nb.query("select 1")
    for number, (path, text, reason) in enumerate(faults):
        write_files(root, {path: text, "models/good.sql": f"select {number} n"})
        nb("%dbt run -s good")
        assert f"{path} cannot be parsed" in nb.printed
        assert reason in nb.printed
        assert "Also set aside" not in nb.printed
        assert nb.value("from {{ ref('good') }}") == number
        write_files(root, {path: None})

    write_files(root, {path: text for path, text, _ in faults})
    shutil.rmtree(Path(os.environ["XDG_CACHE_HOME"], "dbtmagic/manifests"))
    nb = open_notebook(root)
    assert nb.compiled("{{ graph.metrics | list }}") == "['metric.shop.sales_total']"
    assert {problem.entry.path for problem in nb.session.workspace.project.problems} == {f[0] for f in faults}


def test_a_settings_file_in_another_encoding_is_named(project, open_notebook):
    nb = project(
        {"dbt_packages/kit/dbt_project.yml": "name: kit", "selectors.yml": "selectors: []", ".dbtignore": ""}
    )
    root = nb.root
    names = (
        "profiles.yml dbt_project.yml packages.yml selectors.yml .dbtignore dbt_packages/kit/dbt_project.yml"
    )
    for name in names.split():
        before = (root / name).read_bytes()
        write_files(root, {name: "\n# Zürich\n".encode("cp1252") + before})
        for message in (nb.fails("%%dbt\nselect 1"), (nb := open_notebook(root)).fails("%dbt build")):
            assert f"{name} is not UTF-8" in message
            assert f"{Path(name).name}:2" in message
        write_files(root, {name: before})
        assert nb.value("select 1") == 1


def test_a_cache_that_cannot_be_made_or_written_is_done_without(
    project, open_notebook, tmp_path, monkeypatch
):
    write_files(tmp_path, {"file": ""})
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file/cache"))
    scratch = open_notebook()
    scratch("%%dbt seed s\nn\n1")
    assert scratch.value("from {{ ref('s') }}") == 1
    folder = scratch.session.workspace.project.services.folder
    nb = project({"models/m.sql": "select 1 n"})
    assert nb("%dbt build").status.tolist() == ["success"]
    assert not folder.exists()

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    open_notebook(nb.root).query("select 1")
    (cached,) = tmp_path.glob("cache/dbtmagic/manifests/*")
    cached.unlink()
    cached.mkdir()
    nb = open_notebook(nb.root)
    nb.session.workspace.project.artifacts.write_text("A file, where a folder should be.")
    for command in ("build", "compile"):
        assert nb(f"%dbt {command}").status.tolist() == ["success"]

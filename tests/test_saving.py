"""A save can be tried and undone, keeps each file's form, and never writes what dbt would fail on."""

import stat
from pathlib import Path

import pytest

from tests.harness import write_files
from tests.test_definitions import files

pytestmark = pytest.mark.core

FILES = {"models/marts/a.sql": "select 1 n\n", "models/b.sql": "select 2 n\n"}


def define(nb, name, sql, id=None):
    nb(f"%%dbt model {name} --preview -q\n{sql}", id=id)


def test_a_dry_run_shows_the_diff_and_undo_restores_everything(project, open_notebook):
    nb = project(FILES)
    (nb.root / "models/marts/a.sql").chmod(0o640)
    before = files(nb.root)
    define(nb, "staging/a", "select 11 n")
    define(nb, "b", "select 22 n")
    nb("%dbt save --dry-run")
    assert "+select 22 n" in nb.text
    assert "Saved" not in nb.text
    assert files(nb.root) == before
    nb("%dbt save")
    assert stat.S_IMODE((nb.root / "models/staging/a.sql").stat().st_mode) == 0o640
    after = files(nb.root)
    nb("%dbt save --undo")
    assert files(nb.root) == before
    nb("%dbt save")
    assert files(nb.root) == after

    later = open_notebook(nb.root)
    write_files(nb.root, {"models/b.sql": "select 'edited since'"})
    assert "models/b.sql changed on disk since the save" in later.fails("%dbt save --undo")
    write_files(nb.root, after)
    later("%dbt save --undo")
    assert files(nb.root) == before
    assert not (nb.root / "models/staging").exists()
    assert stat.S_IMODE((nb.root / "models/marts/a.sql").stat().st_mode) == 0o640
    assert "no save to undo" in later.fails("%dbt save --undo")


def test_undo_works_without_a_cache_and_the_cache_holds_no_secret(project, monkeypatch, tmp_path):
    monkeypatch.setenv("DBT_ENV_SECRET_KEY", "hunter2hunter2")
    (tmp_path / "no folder").touch()
    nb = project({"models/a.sql": "select 'hunter2hunter2' n\n"})
    for number, cache in enumerate(("cache", "no folder")):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / cache))
        define(nb, "a", f"select {number} n")
        nb("%dbt save")
        (record,) = files(tmp_path / "cache/dbtmagic/saves").values()
        assert number or b'"contents": {}' in record
        nb("%dbt save --undo")
        assert "hunter2" in (nb.root / "models/a.sql").read_text()


def test_an_old_notebook_does_not_overwrite_a_newer_file(project, open_notebook):
    nb = project(FILES)
    for sql in ("select 'old'", "select 'other'", "select 'old'"):  # A session may go back to its own text.
        define(nb, "b", sql)
        nb("%dbt save")
    write_files(nb.root, {"models/b.sql": "select 'newer'"})
    later = open_notebook(nb.root)
    later("%dbt edit b")
    define(later, "b", "select 'old'")
    assert "saved before, and models/b.sql has changed" in later.fails("%dbt save")
    (nb.root / "models/b.sql").chmod(0o444)
    assert "read-only" in later.fails("%dbt save --force")
    assert (nb.root / "models/b.sql").read_text() == "select 'newer'"


def test_editing_again_takes_the_changed_file(project):
    nb = project(FILES)
    nb("%dbt edit b")
    write_files(nb.root, {"models/b.sql": "select 3 n\n"})
    nb(nb.session.edit("b") + " -- mine")
    nb("%dbt save")
    assert (nb.root / "models/b.sql").read_text() == "select 3 n -- mine\n"


def test_a_saved_cell_runs_again_without_consent(project, open_notebook):
    nb = project()
    cell = "%%dbt model log\n{{ config(materialized='incremental') }} select 1 n"
    config = "config(unique_key='n', strategy='check', check_cols='all')"
    snapshot = f"%%dbt\n{{% snapshot kept %}}{{{{ {config} }}}} select 1 n{{% endsnapshot %}}"
    for notebook in (lambda: nb, lambda: nb, lambda: open_notebook(nb.root)):
        run = notebook()
        for text in (cell, snapshot, "%dbt snapshot", "%dbt save"):
            run(text)
    assert run.value("select count(*) from {{ ref('log') }}") == 3
    assert "--in-place" in run.fails(cell.replace("1 n", "2 n"))


def test_edit_and_save_keep_line_ends_marks_names_and_values(project):
    originals = {
        "models/crlf.sql": b"select 1 n\r\nfrom range(1)\r\n",
        "models/marked.sql": "\ufeffselect 1 n\n".encode(),
        "models/loud.SQL": b"select 1 n\n",
        "models/my marts/spaced.sql": b"select 1 n\n",
        "seeds/s.csv": '\ufeffn,note\r\n1,"a\nb"\r\n2,ends \r\n'.encode(),
    }
    nb = project(originals | {"models/ragged.sql": b"\nselect 2 n\r\n\n  "})
    before = files(nb.root)
    cells = [nb.session.edit(Path(path).stem) for path in originals]
    for cell in [*cells, nb.session.edit("ragged")]:
        nb(cell)
    assert nb.session.save().changes == []
    for cell in cells:
        nb(cell.replace("1", "7"))
    nb("%dbt save")
    assert files(nb.root) == before | {path: text.replace(b"1", b"7") for path, text in originals.items()}


def test_save_refuses_what_refers_to_something_renamed(project):
    nb = project(FILES)
    described = "%%dbt yaml y\nmodels: [{{name: b, {}}}]".format
    macro = "%%dbt\n{{% macro {}() %}}1{{% endmacro %}}".format
    nb(macro("old"), id="macro")
    define(nb, "m", "select {{ old() }}", id="cell")
    nb(macro("new"), id="macro")
    assert "model m calls old(), which is not defined" in nb.fails("%dbt save")
    related = "{relationships: {arguments: {to: ref('gone'), field: n}}}"
    refused = {
        "%%dbt yaml y\nmodels: [{name: gone, description: x}]": "describes gone",
        described("columns: [{name: n, data_tests: [gone]}]"): "the test gone",
        described(f"columns: [{{name: n, data_tests: [{related}]}}]"): "the model gone",
        described("config: {materialized: gone}"): "the materialization gone",
        described("config: {post_hook: '{{ gone() }}'}"): "calls gone()",
        "%%dbt\n{% macro m() %}{{ shop.gone() }}{% endmacro %}": "calls shop.gone()",
    }
    for cell, reason in refused.items():
        nb(cell, id="cell")
        assert reason in nb.fails("%dbt save")
    define(
        nb,
        "m",
        "select {{ new() }} {% if target.type == 'snowflake' %}{{ theirs.x() }}{% endif %}",
        id="cell",
    )
    nb("%%dbt yaml y\nmodels: [{name: m, description: x}]")
    assert "needs model m" in nb.fails("%dbt save yaml:y")
    nb("%dbt use --vars '{day: 1}'")
    define(nb, "v", "select {{ var('day') }}")
    nb("%dbt save")
    assert "reads day from the session's --vars" in nb.printed


def test_save_to_keeps_its_folder_in_step_and_names_what_it_leaves_behind(nb, open_notebook):
    def models():
        return sorted(path.name for path in Path("out/models").iterdir())

    nb.query("create table made as select 1 n")
    for name in ("forgotten", "renamed", "edited"):
        define(nb, name, "from made", id=name)
    nb("%dbt save --to out")
    assert "Left behind in the session's database: made." in nb.printed
    write_files("out", {"models/edited.sql": "select 'mine'", "models/own.sql": "select 1"})
    nb("%dbt forget forgotten edited")
    define(nb, "new", "select 1", id="renamed")
    nb("%dbt save --to out")
    assert "so kept: models/edited.sql" in nb.printed
    assert models() == ["edited.sql", "new.sql", "own.sql"]

    later = open_notebook()
    later("%dbt save --undo")
    assert models() == ["edited.sql", "forgotten.sql", "own.sql", "renamed.sql"]
    define(later, "last", "select 1")
    later("%dbt save --to out")
    assert models() == ["edited.sql", "last.sql", "own.sql"]
    define(later, "named", "select 1 -- {{ ref('scratch', 'last') }}")
    assert "saved as 'out'" in later.fails("%dbt save --to out")

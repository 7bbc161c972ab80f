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


def test_a_cell_that_was_saved_does_not_overwrite_a_later_edit_of_its_file(project):
    nb = project(FILES)
    for number in (3, 4):
        define(nb, "b", f"select {number} n", id="cell")
        nb("%dbt save")
    write_files(nb.root, {"models/b.sql": "select 'editor'"})
    define(nb, "b", "select 5 n", id="cell")
    assert "models/b.sql changed on disk" in nb.fails("%dbt save")
    nb("%dbt forget b")
    nb(nb.session.edit("b") + " n")
    nb("%dbt save")
    assert (nb.root / "models/b.sql").read_text() == "select 'editor' n\n"


def test_a_file_that_moved_or_appeared_after_the_cell_first_ran_is_not_overwritten(project):
    nb = project(FILES | {"models/old.yml": "models: [{name: a}]"})
    entry = nb.session.edit("yaml:a").replace("name: a", "name: a, meta: {x: 1}")

    def run_all():
        define(nb, "b", "select 'mine'", id="b")
        define(nb, "new", "select 'mine'", id="new")
        nb(entry, id="entry")

    run_all()
    theirs = {"models/sub/b.sql": "select 'theirs'", "models/sub/new.sql": "select 'theirs'"}
    theirs["models/sub/moved.yml"] = "models: [{name: a, description: Theirs.}]"
    write_files(nb.root, theirs | {"models/b.sql": None, "models/old.yml": None})
    for _ in range(2):
        for name, path in zip(("b", "new", "yaml:a"), theirs, strict=True):
            assert f"{path} changed on disk" in nb.fails(f"%dbt save {name}")
        run_all()


def test_undo_brings_back_what_a_save_without_changes_had_saved(project):
    nb = project(FILES | {"models/schema.yml": "models: [{name: b, description: Old.}]"})
    nb("%%dbt yaml checks\nmodels: [{name: b, columns: [{name: n, data_tests: [not_null]}]}]")
    nb(nb.session.edit("yaml:b").replace("Old", "New"))
    nb("%dbt save yaml:b")
    assert nb.session.save().changes == []
    nb("%dbt save --undo")
    assert nb.session.status()["definitions"] == "yaml checks, yaml b"


def test_undo_restores_a_link(project):
    nb = project({"shared/b.sql": "select 1 n", "models/a.sql": "select 1 n"})
    link = nb.root / "models/b.sql"
    link.symlink_to("../shared/b.sql")
    define(nb, "marts/b", "select 2 n")
    nb("%dbt save")
    assert not link.is_symlink()
    nb("%dbt save --undo")
    assert (link.readlink(), link.read_text()) == (Path("../shared/b.sql"), "select 1 n")


def test_the_comment_above_a_macro_goes_with_it(project):
    text = "{# Licence. #}\n\n{# Old. #}\n{% macro a() %}1{% endmacro %}\n{# Kept. #}\n{% macro b() %}1{% endmacro %}\n"
    new = "{# About\n   c. #}\n{% macro c() %}1{% endmacro %}\n"
    nb = project({"macros/all.sql": text})
    nb(nb.session.edit("a").replace("Old", "Newer"))
    nb.query("{% macro b() %}2{% endmacro %}\n" + new)
    nb("%dbt save")
    assert (nb.root / "macros/all.sql").read_text() == text.replace("Old", "Newer").replace(
        "b() %}1", "b() %}2"
    )
    assert (nb.root / "macros/c.sql").read_text() == new


def test_save_to_removes_nothing_by_name_or_without_definitions(nb, open_notebook):
    for name in "ab":
        define(nb, name, "select 1")
    nb("%dbt save --to out")
    later = open_notebook()
    assert "no definitions" in later.fails("%dbt save --to out")
    define(later, "marts/a", "select 2")
    later("%dbt save a --to out")
    assert files("out/models").keys() == {"marts/a.sql", "b.sql"}
    later("%dbt save --to out")
    assert "No longer defined, so removed: models/b.sql." in later.printed


def test_save_to_breaks_no_file_that_is_in_the_folder(nb):
    define(nb, "sub/a", "select 1", id="a")
    define(nb, "b", "select 1", id="b")
    nb("%dbt save --to out")
    settings = Path("out/dbt_project.yml").read_text() + "vars: {mine: 1}\n"
    own = {"models/mine.sql": "from {{ ref('b') }}", "models/own.sql": "from {{ ref('out', 'a') }}"}
    write_files("out", own | {"dbt_project.yml": settings})
    define(nb, "c", "select 1", id="b")
    assert "mine.sql" in nb.fails("%dbt save --to out")
    write_files("out", {"models/sub/a.sql": "select 'edited'"})
    before = files("out")
    define(nb, "b", "select 2", id="b")
    define(nb, "other/a", "select 1", id="a")
    assert "two models" in nb.fails("%dbt save --to out")
    assert files("out") == before
    nb("%dbt save b --to out")
    assert files("out") == before | {"models/b.sql": b"select 2\n"}

"""No password reaches an output, a traceback, a log or a file of the session's."""

import logging
import os
import traceback
from pathlib import Path

import pytest

import dbtmagic
from dbtmagic.base.secrets import Scrubber
from tests.harness import DUCKDB_FILE, write_files, write_project
from tests.servers import POSTGRES_PASSWORD

SECRET = "c0rrect-horse-battery"


@pytest.fixture
def leaks(caplog, capfd):
    """Runs cells, whether or not they fail, and gives the places where a secret showed."""
    caplog.set_level(logging.DEBUG)

    def run(nb, secret, *cells):
        shown = {}
        for cell in cells:
            try:
                nb(cell)
            except dbtmagic.DbtMagicError as error:
                frames = traceback.TracebackException.from_exception(error).format()
                shown[f"the error of {cell}"] = "".join(frames) + repr(error.statement)
            shown[cell] = nb.text + repr(nb.bundles)
        shown |= {"the log": caplog.text, "the streams": "".join(capfd.readouterr())}
        folders = [Path(os.environ["XDG_CACHE_HOME"]), Path.cwd(), nb.session.workspace.project.artifacts]
        for file in (file for folder in folders for file in folder.rglob("*") if file.is_file()):
            if file.name != "profiles.yml":
                shown[str(file)] = file.read_bytes().decode("latin-1")
        return [place for place, text in shown.items() if secret[:8] in text or secret[-8:] in text]

    return run


LOOKS = ("%dbt", "%dbt debug", "%%dbt\nselect 1", "%%dbt\n{{ log(target, info=true) }}", "%dbt build")
MODEL = {"models/one.sql": "select 1 as n"}


def test_a_failed_login_shows_no_password(project, postgres_target, leaks):
    nb = project(MODEL, targets={"dev": postgres_target | {"password": SECRET, "retries": 0}})
    assert "password authentication failed" in nb.fails("%%dbt\nselect 1")
    assert leaks(nb, SECRET, *LOOKS) == []


def test_a_password_that_a_cell_handles_is_masked_everywhere_but_in_values(
    project, postgres_target, monkeypatch, leaks
):
    monkeypatch.setenv("PG_LOGIN", POSTGRES_PASSWORD)
    word = "{{ env_var('PG_LOGIN') }}"
    reads_it = {"models/on.sql": "{% set _ = env_var('PG_LOGIN') %}select 1"}
    nb = project(reads_it, targets={"dev": postgres_target | {"password": word}})
    padding = "x" * 45
    cells = [
        f"%%dbt\nselect '{word}'::int",
        f"%%dbt\nselect nowhere, '{padding}{word}{padding}'",
        f"%%dbt --autocommit\ncreate table t as select length('{padding}{word}') as n; select nowhere",
        f"%%dbt compile\nselect '{word}'",
        f"%%dbt trace\nselect length('{word}')",
        f"%%dbt -o kept\nselect length('{word}')",
        "%%dbt\n{{ log(env_var('PG_LOGIN'), info=true) }}{{ print(env_var('PG_LOGIN')) }}",
        "%%dbt\n{{ exceptions.raise_compiler_error(env_var('PG_LOGIN')) }}",
    ]
    assert leaks(nb, POSTGRES_PASSWORD, *cells, *LOOKS) == []
    models = [
        f"%%dbt model sized\nselect length('{word}') as n",
        "%dbt compile -s sized",
        f"%%dbt model broken\nselect '{word}'::int as n",
        "%dbt results",
    ]
    assert leaks(nb, POSTGRES_PASSWORD, *models) == []
    assert nb.session.query(f"select '{word}' as v").v[0] == POSTGRES_PASSWORD


@pytest.mark.core
@pytest.mark.parametrize("written", [SECRET, "{{ env_var('PROD_LOGIN') }}"], ids=["plain", "env_var"])
def test_the_password_of_another_target_is_in_no_output_and_nowhere_in_the_cache(
    project, monkeypatch, leaks, written
):
    monkeypatch.setenv("PROD_LOGIN", SECRET)
    word = "{{ env_var('PROD_LOGIN') }}"
    files = {
        "models/m.sql": f"{{{{ config(meta={{'login': env_var('PROD_LOGIN')}}) }}}} select '{word}' as v",
        "tests/fails.sql": "from {{ ref('m') }}",
        "macros/m.sql": f"""
            {{% macro text(given=none) %}}create user u password '{word}'{{% endmacro %}}
            {{% macro nested() %}}{{{{ return({{'sql': [text()]}}) }}}}{{% endmacro %}}
            {{% macro table() %}}{{{{ return(run_query("from " ~ ref('m'))) }}}}{{% endmacro %}}
        """,
    }
    prod = {"type": "postgres", "host": "{{ env_var('NOT_SET') }}", "password": written}
    nb = project(files, targets={"dev": {"type": "duckdb", "path": ":memory:"}, "prod": prod})
    commands = ["parse", "run", "compile -s m", "show -s m", "ls --output json", "test", "retry"]
    commands += [f"run-operation {macro}" for macro in ("text", "nested", "table")]
    commands += [f"run-operation text --args '{{given: {SECRET}}}'", f"run --vars '{{v: {SECRET}}}'", "retry"]
    cells = [f"%%dbt\nselect '{word}' as v", f"%%dbt model n\nselect '{word}' as v"]
    for cell in [*(f"%dbt {command}" for command in commands), *cells]:
        assert leaks(nb, SECRET, cell) == []
    assert SECRET in nb("%dbt run-operation text")
    assert SECRET in nb("%dbt compile -s m --exclude fails").sql[0]
    assert nb.value("from m") == SECRET


@pytest.mark.core
def test_a_manifest_is_cached_unless_it_holds_a_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    model = {"models/m.sql": f"select '{SECRET}'"}
    for password, is_cached in (("relation", True), (SECRET, False)):
        root = write_project(
            tmp_path / "shop", model, targets={"dev": DUCKDB_FILE, "ci": {"password": password}}
        )
        dbtmagic.Session(root).close()
        assert any(tmp_path.glob("cache/dbtmagic/manifests/*")) == is_cached


@pytest.mark.core
@pytest.mark.parametrize(
    "settings",
    [
        {"path": "{{ env_var('DBT_ENV_SECRET_WORD') }}/shop.duckdb"},
        {"settings": {"threads": "{{ env_var('DBT_ENV_SECRET_WORD') }}"}},
        {"secrets": [{"type": "http", "bearer_token": SECRET, "no_such_option": 1}]},
        {"attach": [{"path": f"nowhere/dbname=x password={SECRET}", "alias": "other"}]},
        {"attach": [{"path": "other.duckdb", "options": {"encryption_key": SECRET, "no such": "option"}}]},
    ],
    ids=["path", "settings", "secrets", "attach", "options"],
)
def test_a_duckdb_profile_that_cannot_connect_shows_no_secret(project, monkeypatch, leaks, settings):
    if "DBT_ENV_SECRET_WORD" in str(settings):
        monkeypatch.setenv("DBT_ENV_SECRET_WORD", SECRET)
    nb = project(MODEL, targets={"dev": {"type": "duckdb", "path": ":memory:", **settings}})
    nb.fails("%%dbt\nselect 1")
    assert leaks(nb, SECRET, *LOOKS) == []


@pytest.mark.core
@pytest.mark.parametrize(
    "line",
    [
        f"password: {SECRET}\n   bad: [",
        f"password: '{SECRET}",
        f"password: >\n        {SECRET}\n   bad: [",
        f"password: [{SECRET}]",
        f"password: *{SECRET}",
        f"password: '{SECRET}{{{{'",
        f"password: {SECRET}\n      threads: many",
    ],
    ids=["beside", "unclosed", "folded", "list", "alias", "jinja", "invalid"],
)
def test_a_broken_profile_is_reported_without_its_password(tmp_path, open_notebook, leaks, line):
    root = write_project(tmp_path / "shop")
    login = "".join(f"      {key}\n" for key in ("type: postgres", "host: 127.0.0.1", "user: u", "dbname: d"))
    profile = f"shop:\n  target: dev\n  outputs:\n    dev:\n{login}      schema: s\n      {line}\n"
    write_files(root, {"profiles.yml": profile})  # With no port, it could never connect.
    nb = open_notebook(root)
    assert SECRET not in nb.greeting + nb.fails("%dbt")
    assert leaks(nb, SECRET, "%dbt", "%dbt debug", "%%dbt\nselect 1") == []


def test_secrets_are_found_inside_urls_and_in_their_escaped_forms():
    scrub = Scrubber()
    scrub.learn({"attach": [{"path": "postgresql://ann:s%40lt@db/shop"}], "password": "it's", "user": "ann"})
    scrub.learn({"path": "md:shop?motherduck_token=abc123&x=1", "private_key_path": "/keys/a.p8"})
    assert scrub("ann s%40lt s@lt 'it''s' abc123 /keys/a.p8") == "ann ***** ***** '*****' ***** /keys/a.p8"


def test_a_short_password_is_masked_only_as_a_word():
    scrub = Scrubber()
    scrub.learn({"password": "dbt"})
    assert (
        scrub("password 'dbt': run %dbt debug on x__dbt_tmp")
        == "password '*****': run %dbt debug on x__dbt_tmp"
    )

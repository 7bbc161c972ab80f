"""A fault in dbtmagic says that it is ours. A Python error of the user's stays the user's."""

import traceback

import platformdirs
import pytest

from dbtmagic.base.faults import reporting_faults
from dbtmagic.errors import BuildError, InternalError
from dbtmagic.wording import listing
from tests.harness import write_files

pytestmark = pytest.mark.core

SECRET = "hunter2-hunter2"


def broken(*_, **__):
    kept_in_a_variable = "only-a-local"
    raise KeyError(f"no {SECRET}" if kept_in_a_variable else "")


def assert_ours(nb, cell, module):
    text = nb.fails(cell)
    assert type(nb.error) is InternalError, text
    assert "This is a fault in dbtmagic, not in your code: KeyError: 'no *****'" in text
    assert f"  dbtmagic.{module}, line " in nb.error.traceback
    assert nb.error.traceback in text
    everything = "".join(traceback.format_exception(nb.error)) + repr(vars(nb.error)) + nb.text
    assert SECRET not in everything
    assert "only-a-local" not in everything
    assert nb.error.__context__ is None


@pytest.fixture
def nb(project, monkeypatch):
    monkeypatch.setenv("DBT_ENV_SECRET_KEY", SECRET)
    asks = "{% macro asks() %}{{ return(run_query('select 1')[0][0]) }}{% endmacro %}"
    nb = project({"models/m.sql": "select 1 as n", "seeds/s.csv": "n\n1\n", "macros/asks.sql": asks})
    assert nb.value("select 1") == 1
    return nb


def test_a_fault_of_ours_is_an_internal_error_wherever_it_arises(nb, monkeypatch):
    cases = [
        ("engine.ephemerals.Ephemerals.ctes_for", "%%dbt\nselect 1", "core.querying"),
        ("engine.additions.Result", "%%dbt\nselect {{ asks() }}", "engine.additions"),
        ("engine.additions.Result", "%dbt run-operation asks", "engine.additions"),
        ("engine.additions.Result", "%dbt run -s m", "engine.additions"),
        ("engine.additions.Result", "%%dbt model fresh\nselect 2 as n", "engine.additions"),
        ("engine.seeds.read_rows", "%dbt seed", "engine.seeds"),
        ("warehouses.managers.Gated.past_the_gate", "%%dbt\nselect 1", "warehouses.gate"),
        ("engine.graph._names_of", "%dbt profile m", "engine.graph"),
        ("engine.failures._translate", "%%dbt\n{{ 1 / 0 }}", "engine.failures"),
    ]
    for target, cell, module in cases:
        with monkeypatch.context() as patch:
            patch.setattr(f"dbtmagic.{target}", broken)
            assert_ours(nb, cell, module)
    assert nb.value("select {{ asks() }}") == 1


def test_a_fault_of_ours_rolls_the_cell_back_and_says_so(nb, monkeypatch):
    nb.query("create table t as select 1 as n")
    with monkeypatch.context() as patch:
        patch.setattr("dbtmagic.engine.ephemerals.Ephemerals.ctes_for", broken)
        assert_ours(nb, "%%dbt\n{% do run_query('delete from t') %} select 1", "core.querying")
    assert "Rolled back" in str(nb.error)
    assert nb.value("select count(*) from t") == 1


def test_no_file_is_set_aside_for_a_fault_of_ours(nb, monkeypatch):
    write_files(nb.root, {"models/m.sql": "select 2 as n"})
    with monkeypatch.context() as patch:
        patch.setattr("dbtmagic.engine.patches.extend_context", broken)
        assert_ours(nb, "%%dbt\nselect 1", "engine.patches")
    nb("%dbt run -s m")
    assert "cannot be parsed" not in nb.text
    assert nb.value("from {{ ref('m') }}") == 2


def test_a_fault_while_the_project_opens_is_ours(project, monkeypatch):
    monkeypatch.setenv("DBT_ENV_SECRET_KEY", SECRET)
    monkeypatch.setattr("dbtmagic.engine.project.Gate", broken)
    assert_ours(project({}), "%%dbt\nselect 1", "engine.project")


USERS_MISTAKES = [
    "1 / 0",
    "1 + 'a'",
    "'a' * 'b'",
    "'%(a)s' % {}",
    "'{a}'.format()",
    "'a'.center('b')",
    "', '.join(1)",
    "5 | join",
    "5 | indent",
    "{}.pop('a')",
    "graph.pop('nope')",
    "mine()",
    "unprintable",
    "unprintable ~ 'a'",
    "load_result([])",
    "load_result()",
    "store_result('a')",
    "store_raw_result([], 'ok')",
    "statement()",
    "log()",
    "var()",
    "debug(1)",
    "adapter.begin(1)",
    "adapter.commit(1)",
    "adapter.execute(none)",
    "adapter.execute('select 1', fetch=true, limit='a')",
    "adapter.execute('select 1', nope=1)",
    "adapter.add_query('select ?', bindings=5)",
    "run_query('select 1 as n').select('nope')",
    "run_query('select 1 as n').columns.values(1)",
    "run_query('select 1 as n').rows[0].values()[0].nope()",
    "store_result('a', 'ok', 5) ~ load_result('a').df",
    "frame.drop(columns='nope')",
    "unprintable | literal",
    "'a' | literal(1)",
]


def test_a_python_error_from_the_users_jinja_is_the_users(nb):
    nb("""
        import pandas as pd
        frame = pd.DataFrame({"n": [1]})
        def mine():
            return {}["a"]
        class Unprintable:
            def __str__(self):
                raise KeyError("a")
        unprintable = Unprintable()
    """)
    blamed_on_us = {}
    for expression in USERS_MISTAKES:
        text = nb.fails(f"%%dbt\nselect {{{{ {expression} }}}}")
        if isinstance(nb.error, InternalError):
            blamed_on_us[expression] = text
    assert not blamed_on_us
    with pytest.raises(Exception, match="takes not more than 0 argument") as raised:
        nb.session.macros.asks(1)
    assert not isinstance(raised.value, InternalError)


def test_a_python_error_in_a_model_or_a_file_is_the_users(nb):
    model = "def model(dbt, session):\n    return {}['nope']"
    assert "KeyError" in nb.fails(f"%%dbt model py --language python\n{model}")
    assert type(nb.error) is BuildError
    files = {
        "models/sum.sql": "select {{ 1 + 'a' }}",
        "models/list.yml": "- a\n- b",
        "models/number.yml": "models: 5",
        "models/entry.yml": "models: [5]",
        "models/sources.yml": "sources: [{name: a, tables: 5}]",
    }
    write_files(nb.root, files)
    assert nb.value("select 1") == 1
    assert {problem.entry.path for problem in nb.session.workspace.project.problems} == set(files)


def test_the_front_ends_report_their_own_faults_and_pass_other_errors_on():
    with pytest.raises(InternalError, match="in listing") as raised, reporting_faults(str):
        listing(None)
    assert raised.value.__context__ is None
    with pytest.raises(OSError, match="disk"), reporting_faults(str):
        raise OSError("disk")


def test_ordinary_mistakes_are_never_called_ours(project):
    nb = project(
        {"models/odd.sql": "{{ config(unique_key=1) }} select 1", "models/fine.sql": "select 1 as n"}
    )
    nb("import dbtmagic, pathlib, pandas; dbt = dbtmagic.current(); d = pandas.DataFrame({'n': [1]})")
    assert nb.value("select 1", "--limit 99999999999999999999999") == 1
    assert "odd" in nb.fails("%%dbt\nfrom {{ ref('odd') }}")  # From dbt 1.12 on, the file parses.
    assert not isinstance(nb.error, InternalError)
    mistakes = {
        "dbt.query(pathlib.Path('a.sql'))": "The `sql` of query()",
        "dbt.seed('s', d)": "The `csv` of seed() cannot be this DataFrame",
        "dbt.save(['m'])": "The `names` of save()",
        "dbt.preview('m', 'select 1', limit='5')": "The `limit` of preview()",
        "dbt.diff(d, d, key=[1])": "The `key` of diff()",
        "dbt.use(vars='{day: 2026-02-30}')": "--vars takes",
        "%dbt use ~nobody_at_all/shop": "~nobody_at_all",
        "%%dbt\n{% snapshot %}{% endsnapshot %}": "A snapshot needs a name",
        "%%dbt\n{{ exceptions.raise_compiler_error(3) }}": "3",
        "%%dbt\n{{ d['nn'] }}": "This DataFrame has no 'nn'",
        "%%dbt model m\n{{ config(persist_docs=true) }} select 1": "persist_docs",
        "%%dbt yaml y\nmodels: [{name: fine, deprecation_date: 2020-13-45}]": "YAML syntax",
    }
    for cell, expected in mistakes.items():
        assert expected in nb.fails(cell), cell
        assert not isinstance(nb.error, InternalError), cell
    (nb.root / "packages.yml").write_text("packages: [a]")
    assert "packages.yml" in nb.fails("%%dbt\nselect 1")


def test_a_fault_in_converting_a_table_is_ours(nb, monkeypatch):
    nb("import dbtmagic, pandas; dbt = dbtmagic.current(); d = pandas.DataFrame({'n': [1]})")
    for name, cell in {
        "frames.origins.remember": "dbt.query('select 1')",
        "tables.origins.unchanged": "%%dbt\nfrom {{ d }}",
    }.items():
        with monkeypatch.context() as patch:
            patch.setattr(f"dbtmagic.results.{name}", lambda *_: {}["boom"])
            assert "KeyError: 'boom'" in nb.fails(cell)
            assert isinstance(nb.error, InternalError)


def test_a_cells_copy_of_one_of_dbts_macros_stays_out_of_the_cache(nb):
    nb("%%dbt --package dbt\n{% macro type_string() %}private_text{% endmacro %}")
    assert nb.compiled("{{ dbt.type_string() }}") == "private_text"
    cached = platformdirs.user_cache_path("dbtmagic").glob("macros/*")
    assert [file for file in cached if b"private_text" in file.read_bytes()] == []

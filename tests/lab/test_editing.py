"""Live compilation and formatting, as the kernel answers them."""

import pytest

import dbtmagic
from dbtmagic.errors import NeedsWarehouseError
from dbtmagic.notebook.extension import current_notebook
from dbtmagic.notebook.lab import editing


def preview(cell):
    return editing.preview(current_notebook(), cell)


def test_a_preview_compiles_with_the_cells_options_and_draft_macros(nb):
    nb("n = 3")
    cell = "%%dbt --vars '{k: 4}'\n{% macro twice(x) %}2 * {{ x }}{% endmacro %}select {{ twice(n) }}, {{ var('k') }}"
    assert preview(cell)["sql"] == "select 2 * 3, 4"
    assert "twice" in nb.fails("%%dbt\nselect {{ twice(1) }}")


def test_a_preview_sends_nothing_and_changes_nothing(nb):
    nb.query("{% set seen = {'ids': [1]} %}{% set ns = namespace(n=0) %} create table hits (n int)")
    nb("items = [1, 2]\ncalls = []\ndef record(): calls.append(1)")
    changing = "{% do seen.ids.append(2) %}{% set ns.n = 5 %}{% set fresh = 1 %}{{ items.pop() }} {{ py.items.pop() }}"
    assert preview(f"%%dbt\n{changing}")["state"] == "compiled"
    for body in ("{% do run_query('insert into hits values (1)') %}", "{{ record() }}", "{{ py.record() }}"):
        assert preview(f"%%dbt\n{body}")["state"] == "needs-run"
    assert (nb.variables["items"], nb.variables["calls"]) == ([1, 2], [])
    assert nb.compiled("{{ seen.ids }} {{ ns.n }} {{ fresh is defined }}") == "[1] 0 False"
    assert nb.value("select count(*) from hits") == 0


IMPURE = [
    "polars.drop_in_place('b')",
    "frame.to_csv('x.csv')",
    "frame.agg('to_csv', 0, 'x.csv')",
    "frame.dropna(inplace=True)",
    "frame.a.values.fill(0)",
    "frame.pop('a')",
    "load_result('r').table.to_csv('x.csv')",
    "load_result('r').df.to_csv('x.csv')",
    "export(frame)",
    "try_or_compiler_error('no', frame.to_csv, 'x.csv')",
    "modules.re.sub('a', record, 'a')",
    "modules.itertools.starmap(record, [[]]) | list",
    "([frame] | map(attribute='to_csv') | first)('x.csv')",
    "render('{{ write(1) }}')",
    "path.write_text('x')",
    "numbers | list",
    "lazy | list",
    "kept.x",
    "objects.a | join",
    "missing['new']",
    "adapter.drop_schema(api.Relation.create(schema='main'))",
]
PURE = {
    "{% set l = [] %}{% for c in frame.columns %}{% do l.append(c | upper) %}{% endfor %}{{ l }}": "['A']",
    "{{ frame.a.dropna().astype('int').tolist() }} {{ polars['b'].to_list() }} {{ frame.a.max() }}": "[1] [2] 1.0",
    "{{ load_result('r').table.columns[0].values() }} {{ load_result('r').get('data') }}": "(5,) [(5,)]",
    "{% do load_result('r').data.append(1) %}{{ load_result('r').data | length }}": "2",
    "{{ modules.datetime.date(2026, 1, 2).strftime('%d') }} {{ modules.re.sub('a', 'b', 'a') }}": "02 b",
    "{{ dbt.concat(['a', 'b']) }} {{ dbt.type_int() }} {{ adapter.quote('a') }}": 'a || b integer "a"',
    "{{ '{}-{}'.format(1, 2).replace('-', '+') }} {{ ','.join(zip('a', 'b') | first) }}": "1+2 a,b",
    "{{ api.Relation.create(schema='s', identifier='t').include(schema=false) }}": '"t"',
    "{{ env_var('ABSENT', 'x') }}{{ log('x') }}{{ tojson(fromyaml('a: 1')) }}{{ [7, 7] | random }}": 'x{"a": 1}7',
}


@pytest.mark.core
def test_a_preview_calls_only_what_is_known_to_be_pure(nb):
    nb("""
        import collections, pathlib, random, pandas as pd, polars as pl
        frame, polars, calls = pd.DataFrame({'a': [1, None]}), pl.DataFrame({'b': [2]}), []
        def record(*_): calls.append(1)
        class Loud:
            x = property(record)
            __str__ = record
        loud, objects, path = Loud(), pd.DataFrame({'a': [Loud()]}), pathlib.Path('x.csv')
        numbers, missing = iter([1]), collections.defaultdict(list)
    """)
    nb.query("{% macro export(table) %}{% do table.to_csv('x.csv') %}{% endmacro %}")
    nb.query("{% set lazy = [1] | map('string') %}{% set kept = loud %}")
    nb.query("{% call statement('r', fetch_result=true) %}select 5{% endcall %}")
    nb("state = random.getstate()")
    for expression in IMPURE:
        answer = preview(f"%%dbt\n{{% do {expression} %}}")
        assert answer["state"] == "needs-run", (expression, answer)
        assert answer["message"].endswith("Run the cell to see it.")
    for body, sql in PURE.items():
        answer = preview(f"%%dbt\n{body}")
        assert answer.get("sql") == sql, answer
    assert nb("calls, list(numbers), missing, path.exists(), state == random.getstate()") == (
        [],
        [1],
        {},
        False,
        True,
    )
    left = "{{ load_result('r').data }} {{ lazy | list }} {{ polars.columns }} {{ frame.a.tolist() }}"
    assert nb.compiled(left) == "[(5,)] ['1'] ['b'] [1.0, nan]"


def test_a_model_previews_as_a_first_build_without_the_notebooks_variables(nb):
    nb("n = 3")
    incremental = (
        "{{ config(materialized='incremental') }}select 1{% if is_incremental() %} from {{ this }}{% endif %}"
    )
    answer = preview(f"%%dbt model m\n{incremental}")
    assert (answer["sql"], answer["note"]) == ("select 1", "as for a first build")
    assert preview("%%dbt model m\nselect '{{ this }}'")["state"] == "needs-run"
    assert preview("%%dbt model m\nselect {{ n }}")["state"] == "error"


@pytest.mark.parametrize(
    ("cell", "line", "name"),
    [
        ("%%dbt\nselect\n{{ nope }}", 3, "nope"),
        ("\n%%dbt\nselect {{ 1 + }}", 3, None),
        ("%%dbt\n\nfrom {{ ref('gone') }}", 3, "gone"),
        ("%%dbt --limt 1\nselect {{ 1 }}", 1, None),
    ],
)
def test_an_error_gives_the_editors_line(nb, cell, line, name):
    answer = preview(cell)
    assert (answer["state"], answer["line"], answer["name"]) == ("error", line, name)


def test_formatting_keeps_the_magic_line_and_follows_the_projects_settings(tmp_path):
    cell = "%%dbt  -o  X\nSELECT Alpha,beta FROM {{ref('T')}} WHERE x='A'"
    assert editing.formatted(cell, tmp_path).startswith("%%dbt  -o  X\nselect alpha, beta from {{ ref(")
    (tmp_path / "pyproject.toml").write_text("[tool.sqlfmt]\nline_length = 20")
    assert editing.formatted(cell, tmp_path).endswith("\nwhere x = 'A'")


@pytest.mark.parametrize("cell", ["%%dbt\nselect 1)", "%%dbt seed s\nA,B", "print(1)"])
def test_what_cannot_be_formatted_is_refused(tmp_path, cell):
    with pytest.raises(dbtmagic.DbtMagicError):
        editing.formatted(cell, tmp_path)


def test_a_preview_cannot_reach_the_connection(nb):
    """It is how BigQuery's `adapter.drop_relation` gets to its client, with no statement to refuse."""
    nb.query("select 1")
    link = nb.session.workspace.project.connection
    link.gate.dry = True
    with pytest.raises(NeedsWarehouseError):
        link.adapter.connections.get_thread_connection()
    link.gate.dry = False

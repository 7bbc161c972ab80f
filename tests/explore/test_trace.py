import json
import random

import pandas as pd
import pytest
from dbt_common.clients.jinja import BaseMacroGenerator

import dbtmagic

MACROS = """
    {# The file starts with a comment. #}
    {% macro outer(names, suffix='') %}
        {%- for name in names %}{{ inner(name) }}{{ suffix }} {% endfor -%}
    {% endmacro %}

    {% macro inner(name) %}{{ return(adapter.dispatch('pick')(name)) }}{% endmacro %}
    {% macro default__pick(name) %}default{% endmacro %}
    {% macro duckdb__pick(name) %}{{ name | upper }}{% endmacro %}
    {% macro top() %}{{ return(run_query('select 7').rows[0][0]) }}{% endmacro %}
    {% macro grow(list) %}{% do list.append(list | length) %}{{ list | length }}{% endmacro %}
    {% macro wrap() %}({{ caller() }}){% endmacro %}
    {% macro down(n) %}{{ n }}{{ down(n - 1) if n }}{% endmacro %}
    {% macro divide(top) %}
        {% set twice = top * 2 %}
        {% for bottom in [1, 0] %}{{ twice / bottom }}{% endfor %}
    {% endmacro %}
"""


@pytest.fixture
def nb(project):
    ephemeral = "{{ config(materialized='ephemeral') }}\nselect\n1 as n"
    return project({"macros/all.sql": MACROS.lstrip("\n"), "models/base.sql": ephemeral})


@pytest.mark.core
def test_calls_have_arguments_values_places_and_the_choice_of_dispatch(nb):
    trace = nb.session.trace("select\n'{{ outer(['a'], suffix='!') }}' as v")
    assert trace.df.v[0] == "A! "
    outer, inner, picked = trace.calls
    assert (outer.arguments, outer.returned) == ({"names": "['a']", "suffix": "'!'"}, "'A!'")
    assert (outer.steps, inner.steps) == ([inner], [picked])
    assert (picked.name, picked.dispatched, inner.dispatched) == ("duckdb__pick", "pick", None)
    assert [(call.place.label, call.place.line) for call in trace.calls] == [
        ("macros/all.sql", n) for n in (2, 6, 8)
    ]
    assert [call.called_at.line for call in trace.calls] == [2, 3, 6]
    assert outer.seconds >= inner.seconds >= picked.seconds > 0


def test_each_statement_is_under_the_macro_that_sent_it_and_dbts_macros_are_folded(nb):
    assert nb.value("select {{ top() }}", "trace -o seven") == 7
    assert nb.variables["seven"].shape == (1, 1)
    assert '<details open=""><summary><code><span' in nb.html.partition(">top<")[0][-120:]
    assert "<details open" not in nb.html.partition(">top<")[2]
    trace = nb.session.trace("select {{ top() }}")
    assert [call.name for call in trace.calls] == ["top", "run_query", "statement"]
    assert trace.calls[2].steps[-1].sql.strip() == "select 7"
    assert trace.steps[1].sql == "select 7"


def test_each_compiled_line_is_tied_to_the_line_that_made_it(nb):
    cell = "with\nx as (from {{ ref('base') }})\nselect 0\n{% for n in [1, 2] %}\n, {{ n }}\n{% endfor %}\nfrom x"
    trace = nb.session.trace(cell)
    tied = [
        (n, line.strip()) for n, line in zip(trace.lines, trace.sql.split("\n"), strict=True) if line.strip()
    ]
    assert tied[-5:] == [(2, tied[-5][1]), (3, "select 0"), (5, ", 1"), (5, ", 2"), (7, "from x")]
    assert (None, "1 as n") in tied
    nb.query(cell, "trace")
    assert "6  , 2" in nb.text


@pytest.mark.core
def test_a_failing_cell_shows_all_up_to_the_failure_with_its_variables(nb):
    error = nb.fails("%%dbt trace\n{% set n = top() %}\nselect 'so far',\n{{ divide(n) }}")
    assert "division by zero" in error
    trace = nb.error.trace
    assert [(call.name, call.failed) for call in trace.steps] == [("top", False), ("divide", True)]
    assert [(place.line, found) for place, found in trace.variables] == [
        (3, {"n": "7"}),
        (15, {"top": "7", "twice": "14", "bottom": "0"}),
    ]
    assert "twice = 14" in nb.text
    assert "select 'so far'," in nb.text
    with pytest.raises(dbtmagic.DbtMagicError) as raised:
        nb.session.trace("select {{ inner('oops') }}")
    assert raised.value.trace.statements[-1].failed


def test_arguments_are_kept_as_they_were_and_defining_a_macro_adds_no_calls(nb):
    trace = nb.session.trace(
        "{% macro fresh() %}1{% endmacro %}{% set l = [] %}select {{ grow(l) }}, {{ grow(l) }}"
    )
    assert [call.arguments["list"] for call in trace.calls] == ["[]", "[0]"]


def test_a_dataframe_argument_is_described_without_being_sent(nb):
    df = pd.DataFrame({"n": [1, 2]})
    trace = nb.session.trace("{% macro size(t) %}{{ t | length }}{% endmacro %}select {{ size(df) }}", df=df)
    assert trace.calls[0].arguments == {"t": "<table of 2 rows: ['n']>"}
    assert [statement.sql for statement in trace.statements] == ["select 2"]


def random_jinja(rng, depth=0):
    inside = "".join(random_jinja(rng, depth + 1) for _ in range(rng.randrange(3))) if depth < 3 else "x"
    return rng.choice(
        [
            f"text\n{inside}",
            f"{{%- for i in range(2) | map('int') %}}{inside}{{{{ inner(loop) | length }}}}{{% endfor -%}}",
            f"{{% call wrap() %}}{inside}{{% endcall %}}",
            f"{{% set kept %}}{inside}{{% endset %}}{{{{ inner(kept) }}}}",
            "{{ outer(['a', 'b'] | select, suffix=undefined_name | default('')) }}",
            "{{ grow(shared) }} {{ down(3) }} {{ top() }}",
            "{{ dbt.concat(['a', 'b']) }} {{ inner(ref('base')) }}",
        ]
    )


def test_tracing_never_changes_the_compiled_sql_and_leaves_nothing_behind(nb):
    rng, untraced = random.Random(6), BaseMacroGenerator.call_macro
    for _ in range(40):
        cell = "{% set shared = [] %}select $$" + "".join(random_jinja(rng) for _ in range(3)) + "$$"
        assert nb.session.trace(cell).sql == nb.session.compile(cell)
    nb.fails("%%dbt trace\n{{ divide(1) }}")
    assert BaseMacroGenerator.call_macro is untraced


def test_a_huge_trace_is_kept_whole_and_its_view_stays_small(nb):
    cell = "select 1\n{% for n in range(500) %}\n-- {{ outer(['<b>' * 300]) }}\n{% endfor %}\n{{ down(500) }}"
    nb.fails(f"%%dbt trace\n{cell}")
    assert len(nb.error.trace.calls) > 1500
    assert len(json.dumps(nb.bundles)) < 100_000
    assert "more calls" in nb.text
    assert "<b>" not in nb.html.lower()


def test_secrets_are_in_no_part_of_a_trace(nb, monkeypatch):
    monkeypatch.setenv("DBT_ENV_SECRET_WORD", "hunter\\2")
    nb.variables["word"] = "hunter\\2"
    nb.fails("%%dbt trace\n{% set kept = {'k': [word]} %}{{ grow([word]) }} {{ word }} {{ divide(1) }}")
    assert "*****" in nb.text
    assert "hunter" not in nb.text + nb.html

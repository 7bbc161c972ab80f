"""Jinja that writes without end is stopped at `max_sql_length`, before it takes the memory."""

import pytest

from dbtmagic.errors import LimitError

pytestmark = pytest.mark.core

LOOP = "{% for i in range(99999) %}{% for j in range(99999) %}{{ 'x' * 999 }}{% endfor %}{% endfor %}"
DOUBLING = "{%% set ns = namespace(s='x', l=[1]) %%}{%% for i in range(99) %%}%s{%% endfor %%}"
RUNAWAYS = [
    LOOP,
    f"{{% set q %}}{LOOP}{{% endset %}}",
    f"{{% filter upper %}}{LOOP}{{% endfilter %}}",
    "{% set q = 'x' * 10**12 %}",
    "{% set q = 10**12 * [1] %}",
    "{% set q = (['x' * 99999] * 99999) | string %}",
    "{% set q = 9 ** (10**12) %}",
    "{% set q = range(99999) | join('x' * 999999) %}",
    "{% set q = ('x' * 999999).join(range(99999) | map('string')) %}",
    "{% set q = 'x'.ljust(10**12) %}",
    "{% set q = 'x' | center(10**12) %}",
    "{% set q = '%999999999999d' % 1 %}",
    "{% set q = '{:>999999999999}'.format(1) %}",
    "{% set q = ('x' * 999999) | replace('x', 'x' * 999999) %}",
    DOUBLING % "{% set ns.s = ns.s ~ ns.s %}",
    DOUBLING % "{% set ns.s = ns.s + ns.s %}",
    DOUBLING % "{% set ns.s = '%s%s' % (ns.s, ns.s) %}",
    DOUBLING % "{% set ns.s = '%s%s' | format(ns.s, ns.s) %}",
    DOUBLING % "{% set ns.s = '{0}{0}'.format(ns.s) %}",
    DOUBLING % "{% set ns.s = ns.s.replace('x', 'xx') %}",
    DOUBLING % "{% do ns.l.extend(ns.l) %}",
]


def test_runaway_text_is_stopped_in_cells_macros_and_models(project):
    macros = "".join(f"{{% macro m{n}() %}}{body}{{% endmacro %}}" for n, body in enumerate(RUNAWAYS))
    nb = project({"macros/runaways.sql": macros})
    nb("%config DbtMagics.max_sql_length = 1_000_000")
    for number, body in enumerate(RUNAWAYS):
        for cell in (body, f"{{% do m{number}() %}}"):
            assert "limit of 1,000,000" in nb.fails(f"%%dbt\n{cell}"), body
            assert isinstance(nb.error, LimitError), body
    assert "limit of 1,000,000" in nb.fails(f"%%dbt model parsed\n{LOOP}")
    assert isinstance(nb.error, LimitError)
    assert "limit of 1,000,000" in nb.fails(f"%%dbt model run\n{{% if execute %}}{LOOP}{{% endif %}}")


def test_text_within_the_limit_is_as_jinja_writes_it(nb):
    body = (
        "{% set q %}a{{ '\\r\\n' }}{{ 1 }}{% endset %}{{ q | tojson }} {{ [{'a': 1}, {'a': 2}] | join('-', 'a') }} "
        "{{ 'a'.rjust(2, '.') ~ 2 * 3 ~ 'b' * 2 ~ 7 % 4 ~ '%02d' % 1 ~ '{:>2}'.format(2 ** -1) }} "
        "{{ 'aa' | replace('a', 'bc', 1) }} {{ 11 | replace(1, 2) }} {{ '-'.join(['a', 'b']) }}"
    )
    written = '"a\\r\\n1" 1-2 .a6bb3010.5 bca 22 a-b'
    assert nb.compiled(body) == written
    assert nb.compiled(f"{{% macro m() %}}{body}{{% endmacro %}}{{{{ m() }}}}") == written

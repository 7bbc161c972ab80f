"""It is dbt: the same SQL and the same tables as the dbt command gives."""

import json
import shlex
import subprocess
import sys

import duckdb
import pytest
from dbt.tests.adapter.basic import files as basic
from dbt.tests.adapter.incremental import fixtures as schema_change

from tests.harness import dbt_command, write_project

pytestmark = pytest.mark.core

PROJECT = {
    "dbt_packages/kit/dbt_project.yml": "name: kit\nvars: {size: 3}",
    "dbt_packages/kit/models/shared.sql": "select {{ var('size') }} as n",
    "dbt_packages/kit/macros/m.sql": """
        {% macro greet(who) %}{{ return(adapter.dispatch('greet', 'kit')(who)) }}{% endmacro %}
        {% macro default__greet(who) %}'hello {{ who }}'{% endmacro %}
        {% macro columns(relation) %}{{ adapter.get_columns_in_relation(relation) | map(attribute='name') | join(', ') }}{% endmacro %}
    """,
    "macros/m.sql": """
        {% macro duckdb__greet(who) %}'quack {{ who }}'{% endmacro %}
        {% macro repeat(n) %}{% for i in range(n) %}{{ caller(i) }}{% endfor %}{% endmacro %}
    """,
    "models/plain.sql": "select 1 as id, 'x' as tag",
    "models/moved.sql": "{{ config(schema='marts', alias='Other Name') }} select 1 as id",
    "models/inner.sql": "{{ config(materialized='ephemeral') }}\nselect * from {{ ref('plain') }}",
    "models/outer.sql": "{{ config(materialized='ephemeral') }}\nwith a as (select * from {{ ref('inner') }}) from a",
    "models/dim_v1.sql": "select 1 as id",
    "models/dim_v2.sql": "select 2 as id",
    "seeds/codes.csv": "code\n1\n",
    "models/schema.yml": """
        models:
          - name: dim
            latest_version: 1
            versions: [{v: 1}, {v: 2}]
        sources:
          - name: raw
            schema: landing
            quoting: {identifier: false}
            tables: [{name: events, identifier: event_log}]
    """,
}
QUERIES = [
    "select * from {{ ref('plain') }}, {{ ref('moved') }}, {{ ref('codes') }}",
    "select * from {{ ref('dim') }}, {{ ref('dim', v=2) }}, {{ ref('shop', 'dim', version=1) }}",
    "select * from {{ ref('kit', 'shared') }}, {{ ref('shared') }}, {{ source('raw', 'events') }}",
    "select * from {{ ref('outer') }}",
    "-- A comment first.\nselect * from {{ ref('outer') }} join {{ ref('inner') }} using (id)",
    "/* c */ WITH x as (select * from {{ ref('inner') }})\nselect * from x",
    "with recursive r as (select 1) select * from r, {{ ref('inner') }}",
    "(select * from {{ ref('inner') }})",
    "{% do ref('inner') %}select 1",
    "select {{ var('limit') }}, {{ var('missing', 7) }}, '{{ env_var('PARITY') }}', {{ var('nested').a }}, {{ var('jinja') }}",
    "select '{{ target.name }} {{ target.schema }} {{ target.type }} {{ target.path }} {{ target.threads }}'",
    "select '{{ project_name }} {{ dbt_version }} {{ execute }} {{ schema }} {{ database }}'",
    "select {{ kit.greet('you') }}, {{ kit.columns(ref('plain')) }}",
    "select {% call(i) repeat(3) %}{{ i }},{% endcall %} 0",
    "select '{{ graph.nodes.values() | selectattr('resource_type', 'eq', 'model') | map(attribute='name') | sort | join(' ') }}'",
    "select {{ graph.sources.values() | list | tojson | length > 100 }}, {{ graph | length }}",
    "select {{ dbt.dateadd('day', 1, 'd') }}, {{ dbt.datediff('a', 'b', 'month') }}, {{ dbt.hash('x') }}, {{ dbt.type_int() }}",
    "select {{ dbt.concat(['a', 'b']) }}, {{ dbt.safe_cast('x', api.Column.translate_type('string')) }}, {{ dbt.listagg('x') }}",
    "select * from {{ api.Relation.create(schema='s', identifier='t') }}, {{ ref('plain').include(database=false) }}",
    "select '{{ modules.datetime.date(2026, 1, 2) }} {{ modules.re.sub('a', 'b', 'aa') }} {{ modules.pytz.utc }}'",
    "select {{ adapter.quote('a b') }}, '{{ tojson({'a': [1]}) }} {{ fromyaml('a: 1').a }} {{ local_md5('x') }} {{ zip([1], [2]) | list }}'",
    "{% set rows = run_query('select id, tag, 1.50 as d from ' ~ ref('plain')) %}select '{{ (rows.rows[0].values(), rows.column_names) if execute }}'",
    "{% call statement('s', fetch_result=true) %}select 1 as n{% endcall %}select '{{ load_result('s').data if execute }}'",
    "select\n{%- for n in [1, 2, 3] if n != 2 %}\n  {{ n }}{{ ',' if not loop.last }}\n{%- endfor %}\n{# gone #}{% raw %}{{ kept }}{% endraw %}",
    "{% set ns = namespace(n=0) %}{% for i in range(9) %}{% if i == 3 %}{% break %}{% endif %}{% set ns.n = ns.n + i %}{% endfor %}select {{ ns.n }}, {{ none }}, {{ '1' | as_number }}",
    "{% filter upper %}select {{ 'a' ~ 1 ~ none }}{% endfilter %}{% set block %} b {% endset %}{{ block | trim }}",
]
COMPILE_EACH = """
import json, sys
from dbt.cli.main import dbtRunner
compiled = []
for query in json.load(sys.stdin):
    outcome = dbtRunner().invoke(["compile", "-q", "--no-write-json", "--inline", query])
    compiled.append(outcome.result[0].node.compiled_code if outcome.success else repr(outcome.exception))
json.dump(compiled, open("compiled.json", "w"))
"""


def test_inline_queries_compile_as_under_dbt(project, monkeypatch):
    monkeypatch.setenv("PARITY", "yes")
    variables = {"limit": 5, "nested": {"a": 1}, "jinja": "{{ target.name }}"}
    nb = project(
        PROJECT, vars=variables, dispatch=[{"macro_namespace": "kit", "search_order": ["shop", "kit"]}]
    )
    nb("%dbt run -s plain")
    ours = [nb.session.compile(query) for query in QUERIES]
    nb("%dbt disconnect")
    # dbt's own entry point, in a process that has never imported dbtmagic.
    subprocess.run([sys.executable, "-c", COMPILE_EACH], input=json.dumps(QUERIES), text=True, check=True)
    assert ours == json.loads((nb.root / "compiled.json").read_text())


def tables(database):
    """Types and rows of every relation, without what depends on the clock."""
    with duckdb.connect(database, read_only=True) as connection:
        found = {}
        for (name,) in connection.sql("select table_name from information_schema.tables").fetchall():
            columns = "columns(lambda c: c not in ('dbt_scd_id', 'dbt_updated_at', 'dbt_valid_from', 'dbt_valid_to'))"
            is_current = ", dbt_valid_to is null" if "snapshot" in name else ""
            rows = connection.sql(f"select {columns}{is_current} from {name} order by all")
            found[name] = (rows.columns, [str(kind) for kind in rows.types], rows.fetchall())
        return found


def test_dbts_adapter_test_material_gives_the_same_tables_through_cells(nb, tmp_path):
    seeds = {
        "base": basic.seeds_base_csv,
        "added": basic.seeds_added_csv,
        "newcolumns": basic.seeds_newcolumns_csv,
    }
    models = {
        "view_model": basic.base_view_sql,
        "table_model": basic.base_table_sql,
        "swappable": basic.base_materialized_var_sql,
        "ephemeral": basic.base_ephemeral_sql,
        "ephemeral_view": basic.ephemeral_view_sql,
        "ephemeral_table": basic.ephemeral_table_sql,
        "incremental": basic.incremental_sql,
        "model_a": schema_change._MODELS__A,
        "ignoring": schema_change._MODELS__INCREMENTAL_IGNORE,
        "appending": schema_change._MODELS__INCREMENTAL_APPEND_NEW_COLUMNS,
        "syncing": schema_change._MODELS__INCREMENTAL_SYNC_ALL_COLUMNS,
    }
    snapshots = [
        basic.cc_all_snapshot_sql,
        basic.cc_name_snapshot_sql,
        basic.cc_date_snapshot_sql,
        basic.ts_snapshot_sql,
    ]
    later = ["{seed_name: added, materialized_var: view}", "{seed_name: newcolumns}"]
    commands = [
        ["run", "--vars", later[0]],
        ["snapshot", "--vars", later[0]],
        ["snapshot", "--vars", later[1]],
    ]

    files = {f"seeds/{name}.csv": text for name, text in seeds.items()}
    files |= {f"models/{name}.sql": text for name, text in models.items()}
    files |= {"snapshots/all.sql": "\n".join(snapshots), "models/schema.yml": basic.schema_base_yml}
    theirs = write_project(tmp_path / "theirs", files)
    for command in (["seed"], ["run"], ["snapshot"], *commands):
        dbt_command(theirs, *command)

    nb(f"%dbt use {write_project(tmp_path / 'ours')}")
    for name, text in seeds.items():
        nb.session.seed(name, text)
    nb(f"%%dbt yaml schema\n{basic.schema_base_yml}")
    for name, text in models.items():
        nb(f"%%dbt model {name}\n{text}")
    nb.query("\n".join(snapshots))
    for command in (["snapshot"], *commands):
        nb(f"%dbt {shlex.join(command)}")
    nb("%dbt disconnect")

    built = tables(tmp_path / "ours/shop.duckdb")
    assert len(built) == len(seeds) + len(models) - 1 + len(snapshots)
    assert built == tables(theirs / "shop.duckdb")

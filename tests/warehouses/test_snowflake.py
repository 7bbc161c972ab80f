"""What is sent to Snowflake. The statements that fakesnow cannot run pass unexecuted."""

import re
import sys

import pyarrow as pa
import pytest

from tests.harness import write_files

pytestmark = pytest.mark.on("snowflake")
PROCEDURE = """
{% materialization procedure, adapter='snowflake', supported_languages=['python'] %}
  {% call statement('main') -%}
    create or replace procedure {{ this }}({{ config.get('meta').arguments | join(', ') }})
    returns string language python runtime_version = '3.11'
    packages = ('{{ config.get('packages') | join("', '") }}')
    handler = '{{ config.get('meta').handler }}'
    as $$
{{ compiled_code }}
$$
  {%- endcall %}
  {{ return({'relations': []}) }}
{% endmaterialization %}
"""


@pytest.fixture
def received(monkeypatch, snowflake_login):
    """The statements that reach the server, without dbt's comment."""
    from fakesnow.cursor import FakeSnowflakeCursor

    server = sys.modules["fakesnow.server"]
    unsupported = re.compile(r"create or replace procedure|^\s*declare|system\$cancel")
    statements, execute, parse = [], FakeSnowflakeCursor.execute, server.parse_one

    def record(cursor, sql, *arguments, **options):
        statements.append(re.sub(r'/\* \{"app": "dbt".*?\*/', "", sql).strip())
        return execute(
            cursor, "select 'OK' as status" if unsupported.search(sql) else sql, *arguments, **options
        )

    monkeypatch.setattr(FakeSnowflakeCursor, "execute", record)
    monkeypatch.setattr(
        server, "parse_one", lambda sql: parse("select 1" if unsupported.search(sql) else sql)
    )
    return statements


def test_a_custom_materialization_makes_a_procedure_of_a_python_model(received, wh, target):
    write_files(wh.root, {"models/orders.sql": "select 1 as id"})
    wh.query(PROCEDURE)
    wh("""
        %%dbt model score --language python
        def main(session, day, top):
            return f"{day}; {top}"

        def model(dbt, session):
            dbt.config(
                materialized="procedure",
                packages=["snowflake-snowpark-python", "numpy==2.1"],
                meta={"arguments": ["day date", "top int"], "handler": "main"},
            )
            return dbt.ref("orders")
    """)
    (sql,) = [sql for sql in received if "procedure" in sql.lower() and "$$" in sql]
    assert sql.startswith(f"create or replace procedure SHOP.{target['schema']}.score(day date, top int)")
    assert "packages = ('snowflake-snowpark-python', 'numpy==2.1')" in sql
    assert "handler = 'main'" in sql
    assert '\ndef main(session, day, top):\n    return f"{day}; {top}"\n' in sql
    assert f'"orders": "SHOP.{target["schema"]}.orders"' in sql


def test_a_block_is_sent_whole_and_the_query_id_shows(received, wh):
    block = "declare n int; begin n := 1; return n; end"
    wh.query(f"{block}; select 1")
    assert received[-2:] == [block, "select 1"]
    assert re.search(r"query id:? [0-9a-f-]{36}", wh.text)


def test_ddl_commits_what_came_before_it_and_the_error_says_so(received, wh):
    wh.query("create table t (n int)")
    message = wh.fails("""
        %%dbt
        insert into t values (1); create table u (n int); insert into t values (2); select * from nowhere
    """)
    assert "Rolled back: 1 statement." in message
    assert "These stayed in effect:\n  insert into t values (1)\n  create table u" in message
    assert wh.rows("select n from t") == [(1,)]


def test_cancelling_names_the_session(received, wh):
    link = wh.session.workspace.project.connection
    connection = link.adapter.connections.get_thread_connection()
    connection.handle._session_id = 42  # fakesnow gives none.
    link.warehouse.cancel(link.adapter.connections, connection)
    assert "select system$cancel_all_queries(42)" in received


def test_batches_of_different_types_join_without_loss(kind):
    from types import SimpleNamespace

    from dbtmagic.warehouses.snowflake import _in_one_type

    def joined(*parts):
        columns = [pa.chunked_array([[value]], kind) for value, kind in parts]
        return _in_one_type(columns, SimpleNamespace(scale=0)).cast(pa.string()).to_pylist()

    assert joined((1, pa.int8()), (10**30, pa.decimal128(38, 0))) == ["1", str(10**30)]
    year_9999, nanosecond = (253402214400 * 10**6, pa.timestamp("us")), (1, pa.timestamp("ns"))
    assert joined((0, pa.timestamp("ns")), year_9999)[1] == "9999-12-31 00:00:00.000000"
    assert joined(nanosecond, year_9999) == ["1970-01-01 00:00:00.000000001", "9999-12-31 00:00:00.000000"]

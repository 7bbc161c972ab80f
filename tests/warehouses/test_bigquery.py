"""What is sent to BigQuery, seen by a mock of its client. Nothing here runs any SQL."""

import re
import threading
from decimal import Decimal
from importlib.util import find_spec
from unittest import mock

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from tests.servers import bigquery_profile, require


@pytest.fixture
def client(monkeypatch):
    require(find_spec("dbt.adapters.bigquery"), "dbt-bigquery")
    from dbt.adapters.bigquery import connections
    from google.cloud import bigquery

    client = mock.create_autospec(bigquery.Client, instance=True)
    schema = [bigquery.SchemaField("day", "DATE"), bigquery.SchemaField("n", "INT64")]
    answer = pa.RecordBatch.from_pydict({"day": pa.nulls(1, pa.date32()), "n": [1]})
    job = client.query.return_value
    job.configure_mock(
        statement_type="SCRIPT", total_bytes_processed=1234567, total_bytes_billed=0, slot_millis=0
    )
    job.configure_mock(location="EU", project="shop", job_id="job")
    job.result.return_value.configure_mock(schema=schema, total_rows=1, to_arrow_iterable=lambda: [answer])
    client.list_datasets.return_value = client.list_tables.return_value = (
        client.list_routines.return_value
    ) = []
    client.get_table.side_effect = lambda reference: _partitioned(bigquery.Table(reference, schema))
    monkeypatch.setattr(connections, "create_bigquery_client", lambda credentials: client)
    return client


def _partitioned(table):
    from google.cloud import bigquery

    table.time_partitioning = bigquery.TimePartitioning("DAY", "day")
    table._properties["type"] = "TABLE"
    return table


@pytest.fixture
def bq(client, project):
    return project(
        targets={"dev": bigquery_profile("http://127.0.0.1:0") | {"dataset": "d", "location": "EU"}}
    )


def sent(client):
    texts = (call.kwargs["query"] for call in client.query.call_args_list)
    return [" ".join(re.sub(r"/\*.*?\*/|--.*", "", text).split()) for text in texts]


def test_insert_overwrite_goes_through_a_temporary_table(client, bq):
    from google.cloud import bigquery

    client.list_tables.return_value = [_partitioned(bigquery.Table("shop.d.daily"))]
    bq("""
        %%dbt model daily --in-place
        {{ config(materialized='incremental', incremental_strategy='insert_overwrite',
                  partition_by={'field': 'day', 'data_type': 'date'}) }}
        select current_date() as day, 1 as n {% if is_incremental() %} from unnest([7]) {% endif %}
    """)
    (script,) = [sql for sql in sent(client) if "merge into" in sql]
    temporary = r"`shop`.`d`.`daily__dbt_tmp\w*`"
    steps = [
        "declare dbt_partitions_for_replacement array<date>;",
        rf"create or replace table {temporary} partition by day OPTIONS\( ?.*expiration_timestamp.* from unnest\(\[7\]\)",
        rf"set \(dbt_partitions_for_replacement\) = .* from {temporary}",
        rf"merge into `shop`.`d`.`daily` as DBT_INTERNAL_DEST using \( select \* from {temporary}",
        r"in unnest\(dbt_partitions_for_replacement\) then delete",
        rf"drop table if exists {temporary}",
    ]
    assert re.search(".*".join(steps), script), script


def test_a_script_is_one_job_and_its_bytes_show(client, bq):
    script = "create temp table t as select 1 as n; select n from t"
    assert bq.rows(script, "--limit 5") == [(None, 1)]
    assert sent(client) == [script]
    assert client.query.return_value.result.call_args.kwargs["max_results"] == 6
    assert re.search("bytes processed:? 1,234,567", bq.text)


def test_a_frame_is_loaded_into_a_table_that_expires_and_is_deleted(client, bq):
    bq.variables["df"] = pd.DataFrame({"n": [1], "money": [Decimal("0.1234567891")], "at": [pd.Timestamp(0)]})
    bq.query("select * from {{ df }}")
    (table,) = client.create_table.call_args.args
    assert table.expires
    assert [field.field_type for field in table.schema] == ["INT64", "BIGNUMERIC", "DATETIME"]
    file, reference = client.load_table_from_file.call_args.args
    assert parquet.read_table(file)["money"].to_pylist() == [Decimal("0.1234567891")]
    assert sent(client) == [f"select * from `shop`.`d`.`{reference.table_id}`"]
    client.delete_table.assert_called_once_with(reference, not_found_ok=True)


def test_an_interrupt_cancels_the_job(client, bq, interrupting):
    is_cancelled = threading.Event()
    client.cancel_job.side_effect = lambda *_, **__: is_cancelled.set()

    def wait(**_):
        is_cancelled.wait()
        raise RuntimeError("Job execution was cancelled")

    client.query.return_value.result.side_effect = wait
    with interrupting(lambda: client.query.called):
        bq.query("select 1")
    client.cancel_job.assert_called_with(client.query.call_args.kwargs["job_id"], location="EU", retry=None)

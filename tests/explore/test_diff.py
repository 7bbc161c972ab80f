import json
import random
from collections import Counter

import pandas as pd
import pytest

from tests.harness import DUCKDB_FILE, write_files

UNIQUE_ID = "models: [{name: orders, columns: [{name: id, data_tests: [unique]}]}]"


def counts(diff):
    return diff.counts.added, diff.counts.removed, diff.counts.changed, diff.counts.unchanged


def records(frame):
    frame = frame.astype(object)
    return list(frame.where(frame.notna(), None).itertuples(index=False, name=None))


def compare(nb, before, after, options="--key id"):
    return nb(f'%dbt diff "table:({before})" "table:({after})" {options}')


def test_null_equals_null_and_nan_equals_nan_in_keys_and_values(on_warehouse):
    double = "{{ 'double' if target.type == 'spark' else 'float8' }}"
    model = f"select id, part, cast(x as {double}) as x, note from (values %s) as t(id, part, x, note)"
    before = "(1, 'a', 'NaN', null), (null, 'a', null, ''), (null, null, '1', 'k'), (2, null, 'NaN', 'k'), (3, 'a', '1', 'k')"
    after = "(1, 'a', 'NaN', null), (null, 'a', null, null), (null, null, '1', 'k'), (2, null, null, 'k'), (4, null, '1', 'k')"
    ephemeral = "{{ config(materialized='ephemeral') }}"
    nb = on_warehouse({"models/a.sql": ephemeral + model % before, "models/b.sql": ephemeral + model % after})
    diff = nb("%dbt diff a b --key id part")
    assert counts(diff) == (1, 1, 2, 2)
    assert records(diff.added) == [(4, None, 1.0, "k")]
    assert records(diff.removed) == [(3, "a", 1.0, "k")]
    assert records(diff.changed[["id", "part", "note_before", "note_after"]]) == [
        (2, None, "k", "k"),
        (None, "a", "", None),
    ]
    assert records(diff.columns[["name", "changed"]]) == [("id", None), ("part", None), ("x", 1), ("note", 1)]
    assert "NaN → NULL".lower() in nb.text.lower()
    assert counts(nb("%dbt diff a b")) == (3, 3, 0, 2)
    assert "id = NULL: 2 rows" in nb.fails("%dbt diff a b --key id")


def test_nested_and_json_columns_are_compared(on_warehouse):
    nb = on_warehouse()
    row = {
        "duckdb": "select {0} as id, [1, {1}] as xs, map {{{2}}} as m, '[{1}]'::json as j",
        "postgres": "select {0} as id, array[1, {1}] as xs, '{{{2}}}'::jsonb as m, '[{1}]'::json as j",
        "spark": "select {0} as id, array(1, {1}) as xs, map({2}) as m, named_struct('k', map(1, {1})) as j",
    }[nb.warehouse]
    pair = {"duckdb": "'{}': {}", "postgres": '"{}": {}', "spark": "'{}', {}"}[nb.warehouse]
    one, two = pair.format("a", 1), pair.format("b", 2)
    before = f"table:({row.format(1, 2, f'{one}, {two}')} union all {row.format(2, 2, one)})"
    after = f"table:({row.format(1, 2, f'{two}, {one}')} union all {row.format(2, 3, two)})"
    diff = nb.session.diff(before, after, key="id")
    assert counts(diff) == (0, 0, 1, 1)
    assert diff.changes == {"xs": 1, "m": 1, "j": 1}
    assert list(diff.changed.xs_after[0]) == [1, 3]
    assert counts(nb.session.diff(before, after)) == (1, 1, 0, 1)


def random_frame(rng, *, unique):
    keys = [(a, b) for a in (None, 1, 2, 3) for b in (None, "", "x")]
    keys = rng.sample(keys, rng.randrange(12)) if unique else rng.choices(keys[:3], k=rng.randrange(20))
    rows = [(*key, rng.choice([None, 2**53, 2**53 + 1]), rng.choice([None, "null", "a'b"])) for key in keys]
    dtypes = {"a": "Int64", "b": "string", "n": "Int64", 'odd "name"': "string"}
    return pd.DataFrame(rows, columns=list(dtypes), dtype=object).astype(dtypes)


@pytest.mark.parametrize("warehouse", ["duckdb", "postgres"])
def test_random_frames_differ_as_pandas_says(warehouse, project, request):
    target = DUCKDB_FILE if warehouse == "duckdb" else request.getfixturevalue("postgres_target")
    session, rng = project(targets={"dev": target}).session, random.Random(6)
    for _ in range(25):
        before, after = random_frame(rng, unique=True), random_frame(rng, unique=True)
        merged = before.merge(after, "outer", on=["a", "b"], indicator=True)
        both = merged[merged._merge == "both"]
        differs = pd.DataFrame(
            {
                name: (both[f"{name}_x"] != both[f"{name}_y"]).fillna(False)
                | (both[f"{name}_x"].isna() != both[f"{name}_y"].isna())
                for name in before.columns[2:]
            }
        )
        expected = {
            "added": merged[merged._merge == "right_only"],
            "removed": merged[merged._merge == "left_only"],
            "changed": both[differs.any(axis=1)],
        }
        diff = session.diff(before, after, key=["a", "b"])
        for kind, rows in expected.items():
            assert diff.counts[kind] == len(rows)
            assert set(records(getattr(diff, kind)[["a", "b"]])) == set(records(rows[["a", "b"]]))
        assert diff.changes == differs.sum().to_dict()
        assert (diff.counts.before, diff.counts.after) == (len(before), len(after))

        before, after = random_frame(rng, unique=False), random_frame(rng, unique=False)
        old, new = Counter(records(before)), Counter(records(after))
        diff = session.diff(before, after)
        assert (Counter(records(diff.added)), Counter(records(diff.removed))) == (new - old, old - new)
        assert counts(diff) == ((new - old).total(), (old - new).total(), 0, (old & new).total())


@pytest.mark.parametrize("options", ["--key id", ""])
def test_columns_whose_types_differ_are_compared_by_value(nb, options):
    for before, after, is_same in [
        ("1::tinyint", "1::hugeint", True),
        ("1.50", "1.5::double", True),
        ("1.04", "1.0", False),
        ("9007199254740993::hugeint", "9007199254740992.01::decimal(38, 2)", False),
        ("9007199254740993::uhugeint", "9007199254740992::hugeint", False),
        ("1e30::decimal(38, 0)", "1.5::decimal(38, 20)", False),
        ("1::decimal(38, 0)", "1.04::decimal(38, 20)", False),
        ("-0.5::decimal(30, 1)", "-0.50::decimal(2, 2)", True),
        ("7::hugeint", "7.0", True),
        ("'A' collate nocase", "'a'", False),
        ("9007199254740993", "9007199254740992::double", False),
        ("9007199254740992", "9007199254740992::double", True),
        ("1", "1.2::double", False),
        ("1", "'nan'::double", False),
        ("'007'", "7", False),
        ("'pear'", "7", False),
        ("'7'", "7", True),
        ("date '2026-01-01'", "timestamp '2026-01-01'", True),
        ("date '2026-01-01'", "timestamp '2026-01-01 00:00:01'", False),
        ("'a'::enum('a')", "'a'", True),
        ("[1]::int[]", "[1]::bigint[]", True),
        ("null::int", "null::text", True),
    ]:
        diff = compare(nb, f"select 1 id, {before} v", f"select 1 id, {after} v", options)
        assert diff.counts.unchanged == is_same, (before, after)
    diff = compare(nb, "select 1 id, 9007199254740993 v", "select 2 id, 0.5::double v", options)
    assert (records(diff.removed), records(diff.added)) == ([(1, 9007199254740993)], [(2, 0.5)])


def test_keys_and_wide_decimals_of_different_types_are_compared_exactly(on_warehouse):
    nb = on_warehouse()
    row = "table:(select cast(1 as {}) as id, cast('2026-01-01' as {}) as day, cast({} as decimal(38, {})) as v)"
    before, after = row.format("int", "date", 1, 0), row.format("bigint", "timestamp", 1.04, 2)
    assert counts(nb.session.diff(before, after, key=["id", "day"])) == (0, 0, 1, 0)
    assert records(nb.session.diff(before, after).added[["id", "v"]]) == [(1, 1.04)]


def test_schema_changes_are_listed_and_names_match_in_any_case(nb):
    diff = compare(nb, "select 1 id, 1 gone, 1.5 Price", "select 1.50 price, 1 ID, 'x' fresh")
    assert records(diff.columns) == [
        ("price", "retyped", "DECIMAL(2,1)", "DECIMAL(3,2)", 0),
        ("ID", "kept", "INTEGER", "INTEGER", None),
        ("fresh", "added", None, "VARCHAR", None),
        ("gone", "removed", "INTEGER", None, None),
    ]
    assert list(diff.removed.columns) == ["id", "gone", "Price"]
    assert "no column in common" in nb.fails('%dbt diff "table:(select 1 a)" "table:(select 1 b)"')


def test_counts_are_exact_where_examples_are_limited(nb):
    before = "select range id, 0.10 v from range(1000)"
    after = "select range id, 0.20 v from range(300, 1500)"
    diff = compare(nb, before, after)
    assert counts(diff) == (500, 300, 700, 0)
    assert list(diff.added.id) == list(range(1000, 1100))
    assert records(diff.changed)[0] == (300, 0.1, 0.2)
    assert "5 of 700 shown, 100 in .changed" in nb.text
    nothing = compare(nb, before, after, "--key id --limit 0")
    assert (counts(nothing), len(nothing.added)) == ((500, 300, 700, 0), 0)
    copies = compare(nb, "select 1 v", "select 1 v from range(1000)", "--limit 3")
    assert (counts(copies), records(copies.added)) == ((999, 0, 0, 1), [(1,)] * 3)


@pytest.mark.parametrize("options", ["--key id", ""])
def test_empty_tables(nb, options):
    empty = "select 1 id where false"
    assert compare(nb, empty, empty, options).identical
    assert counts(compare(nb, empty, "select 1 id", options)) == (1, 0, 0, 0)
    assert counts(compare(nb, "select 1 id", empty, options)) == (0, 1, 0, 0)


def test_a_key_that_would_explode_the_join_is_refused_with_its_values(nb):
    nb.query("create table t as select range % 2 as id from range(2000001)")
    error = nb.fails("%dbt diff table:t table:t --key id")
    assert "id = 0: 1,000,001 rows" in error
    assert "--no-key" in error
    assert "Did you mean 'id'" in nb.fails("%dbt diff table:t table:t --key idd")
    for repeated in (0, 1):  # A key that is on both sides, and one that is new.
        twice = f"table:(select {repeated} id from range(2))"
        assert f"id = {repeated}: 2 rows" in nb.fails(f'%dbt diff "table:(select 0 id)" "{twice}" --key id')


@pytest.mark.parametrize(("warehouse", "width"), [("duckdb", 2000), ("postgres", 900)])
def test_very_wide_tables(warehouse, width, project, request):
    target = DUCKDB_FILE if warehouse == "duckdb" else request.getfixturevalue("postgres_target")
    nb = project(targets={"dev": target})
    before = pd.DataFrame({f"c{n}": [1, 2, 3] for n in range(width)}, dtype="int32")
    after = before.copy()
    after.iloc[1, 1:] = 9
    nb.variables.update(before=before, after=after)
    diff = nb("%dbt diff before after --key c0")
    assert counts(diff) == (0, 0, 1, 2)
    assert records(diff.changed) == [(2, *[2, 9] * (width - 1))]
    assert len(json.dumps(nb.bundles)) < 100_000
    assert counts(nb("%dbt diff before after")) == (1, 1, 0, 2)


@pytest.mark.core
def test_one_model_is_compared_with_what_is_built_and_nothing_is_built(project):
    nb = project({"models/orders.sql": "select range id, 1 v from range(3)", "models/orders.yml": UNIQUE_ID})
    assert "%dbt build -s +orders" in nb.fails("%dbt diff orders")
    nb("%dbt run")
    assert nb("%dbt diff orders").identical
    write_files(nb.root, {"models/orders.sql": "select range id, range v from range(1, 4); -- end"})
    diff = nb("%dbt diff orders")
    assert (diff.key, counts(diff)) == (["id"], (1, 1, 1, 1))
    assert counts(nb("%dbt diff orders --no-key")) == (2, 2, 0, 1)
    assert nb.value("select sum(v) from {{ ref('orders') }}") == 3


def test_an_incremental_model_is_compared_whole_by_its_unique_key(project):
    model = """
        {{ config(materialized='incremental', unique_key=['a', 'b'], full_refresh=false) }}
        select range // 2 a, range % 2 b from range(4) {% if is_incremental() %} where false {% endif %}
    """
    nb = project({"models/events.sql": model})
    nb("%dbt run")
    diff = nb("%dbt diff events")
    assert (diff.key, counts(diff)) == (["a", "b"], (0, 0, 0, 4))
    assert "where false" in nb("%dbt compile -s events --full-refresh").sql[0]


@pytest.mark.core
def test_state_compares_with_production_and_reads_unbuilt_parents_there(project):
    files = {
        "models/parent.sql": "select range id from range(3)",
        "models/orders.sql": "select id, 1 v from {{ ref('parent') }}",
        "models/orders.yml": UNIQUE_ID,
    }
    nb = project(files, targets={"dev": DUCKDB_FILE, "shared": DUCKDB_FILE | {"schema": "live"}})
    nb("%dbt run --target shared --target-path state")
    write_files(nb.root, {"models/orders.sql": "select id, id v from {{ ref('parent') }}"})
    assert counts(nb("%dbt diff orders --state state")) == (0, 0, 2, 1)
    assert "no manifest.json" in nb.fails("%dbt diff orders --state models")
    assert "--state needs" in nb.fails("%dbt diff orders --state")
    nb("%dbt use --defer --state state")
    assert counts(nb("%dbt diff orders --state")) == (0, 0, 2, 1)
    assert nb("%dbt profile parent").rows[0] == 3


def test_values_and_names_stay_text_in_the_view(nb):
    nb.variables["a"] = pd.DataFrame({"id": ["<b>"], "<i>": ["<u>"]})
    nb.variables["b"] = pd.DataFrame({"id": ["<b>"], "<i>": ["<s>"]})
    nb("%dbt diff a b --key id")
    assert "<u> → <s>" in nb.text
    assert not any(tag in nb.html for tag in ("<b>", "<i>", "<u>", "<s>"))


def test_an_unchanged_model_that_reads_the_full_refresh_flag_has_no_differences(project):
    nb = project({"models/flagged.sql": "select '{{ flags.FULL_REFRESH }}' as f"})
    nb("%dbt run")
    assert nb("%dbt diff flagged").identical


@pytest.mark.xdist_group("spark")
def test_a_collation_hides_no_change_on_spark(project, spark_target):
    nb = project(targets={"dev": spark_target})
    sides = [f"select 1 as id, collate('{text}', 'UTF8_LCASE') as v" for text in "aA"]
    assert counts(compare(nb, *sides)) == (0, 0, 1, 0)

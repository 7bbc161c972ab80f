import datetime as dt
import json
import math
import random
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest


def profile_of(nb, sql):
    return nb.session.profile(f"table:({sql})").set_index("name")


def test_each_kind_of_column_is_summarised_in_the_warehouse(on_warehouse):
    model = """
        {{ config(materialized='ephemeral') }}
        select n, n * 2 as twice, cast(x as {{ 'double' if target.type == 'spark' else 'float8' }}) as x,
            cast(price as decimal(20, 2)) as price, word, cast(day as date) as day, n > 1 as big
        from (values
            (1, '0.5', 1234567890123456.78, 'b', '2026-01-01'), (1, 'NaN', 0.10, '', '2026-01-11'),
            (11, '1.5', 0.10, 'b', null), (null, null, null, null, '2026-01-11')
        ) as t(n, x, price, word, day)
    """
    nb = on_warehouse({"models/things.sql": model})
    found = nb("%dbt profile things").set_index("name")
    assert list(found.index) == ["n", "twice", "x", "price", "word", "day", "big"]
    assert (set(found.rows), set(found.nulls)) == ({4}, {1})
    assert list(found.distinct) == [2, 2, 3, 2, 2, 2, 2]
    assert list(found.nans) == [0, 0, 1, 0, 0, 0, 0]
    assert list(found["min"]) == [1, 2, 0.5, Decimal("0.10"), "", dt.date(2026, 1, 1), False]
    assert list(found["max"]) == [
        11,
        22,
        1.5,
        Decimal("1234567890123456.78"),
        "b",
        dt.date(2026, 1, 11),
        True,
    ]
    assert list(found["mean"][:3]) == [13 / 3, 26 / 3, 1]
    assert found.most_common["word"] == [("b", 2), ("", 1)]
    assert found.histogram["n"] == [2, 0, 0, 0, 0, 0, 0, 0, 0, 1]
    assert found.histogram["day"] == [1, 0, 0, 0, 0, 0, 0, 0, 0, 2]
    assert "things · 4 rows × 7 columns" in nb.text


def test_nested_and_other_unordered_columns_are_counted(on_warehouse):
    nb = on_warehouse()
    columns = {
        "duckdb": "[n] a, {'k': n} b, map {n: 1} c, to_json(n) d, uuid() e, interval (n) day f, n::text::blob g",
        "postgres": "array[n] a, to_jsonb(n) b, point(n, 1) c, to_json(n) d, gen_random_uuid() e, "
        "n * interval '1 day' f, n::text::bytea g",
        "spark": "array(n) a, map(n, 1) c",
    }[nb.warehouse]
    found = profile_of(nb, f"select {columns} from (values (1), (1), (2)) as t(n)")
    assert found.distinct.to_dict() == {name: 3 if name == "e" else 2 for name in found.index}
    assert found.most_common["a"] == [([1], 2), ([2], 1)]


def test_random_frames_are_summarised_as_pandas_and_numpy_do(nb):
    rng = random.Random(6)
    for _ in range(10):
        size = rng.randrange(30, 200)
        pools = [[None, *(rng.uniform(-9, 9) for _ in range(rng.randrange(3, 40)))] for _ in range(3)]
        frame = pd.DataFrame({f"c {n}": rng.choices(pool, k=size) for n, pool in enumerate(pools)})
        for found, (_, column) in zip(nb.session.profile(frame).itertuples(), frame.items(), strict=True):
            assert (found.nulls, found.distinct) == (column.isna().sum(), column.nunique())
            assert (found.min, found.max) == (column.min(), column.max())
            assert found.mean == pytest.approx(column.mean())
            assert found.histogram == list(np.histogram(column.dropna())[0])
            common = sorted(column.value_counts().items(), key=lambda item: (-item[1], item[0]))
            assert found.most_common == [item for item in common[:5] if item[1] > 1 or len(common) <= 5]


@pytest.mark.parametrize("warehouse", ["nb", "on_postgres"])
def test_extreme_values(warehouse, request):
    nb = request.getfixturevalue(warehouse)
    found = profile_of(
        nb if warehouse == "nb" else nb(),
        """select a::float8 as endless, b::float8 as huge, c as whole, d::date as day, 7 as same, null::int as void
        from (values
            ('Infinity', 1.7e308, 9223372036854775807, 'infinity'),
            ('1', 1.7e308, 9223372036854775806, '0001-01-01'),
            ('2', -1.7e308, 9223372036854775805, '9999-12-31')
        ) as t(a, b, c, d)""",
    )
    assert (found["max"]["endless"], found["mean"]["endless"]) == (math.inf, math.inf)
    assert found["mean"]["huge"] == pytest.approx(1.7e308 / 3)
    assert (found["min"]["whole"], found["max"]["whole"]) == (2**63 - 3, 2**63 - 1)
    assert [sum(found.histogram[name]) for name in ("endless", "huge", "whole", "day")] == [2, 3, 3, 2]
    assert found.histogram["same"] == [3]
    assert (found.nulls["void"], found.distinct["void"], found["min"]["void"]) == (3, 0, None)


@pytest.mark.parametrize(
    ("warehouse", "collations"), [("nb", ["nocase", "noaccent"]), ("on_postgres", ["C", "POSIX"])]
)
def test_the_collation_of_one_column_does_not_reach_another(warehouse, collations, request):
    nb = request.getfixturevalue(warehouse)
    nb = nb if warehouse == "nb" else nb()
    nb.query(
        'create table t(a text collate "{}", b text, c text collate "{}");'.format(*collations)
        + "insert into t values ('a', 'a', 'a'), ('b', 'A', 'A')"
    )
    assert list(nb("%dbt profile table:t").distinct) == [2, 2, 2]


def test_an_empty_table_has_its_columns(nb):
    found = nb("%dbt profile \"table:(select 1 val, 2 col, 'x' n where false)\"")
    assert found[["name", "type", "rows"]].values.tolist() == [
        ["val", "INTEGER", 0],
        ["col", "INTEGER", 0],
        ["n", "VARCHAR", 0],
    ]


def test_two_thousand_columns_are_all_returned_and_the_view_stays_small(nb):
    nb.variables["wide"] = pd.DataFrame({f"<b>{n}": [n, n + 1, n + 1] for n in range(2000)})
    found = nb("%dbt profile wide")
    assert list(found["min"]) == list(range(2000))
    assert len(json.dumps(nb.bundles)) < 100_000
    assert "columns shown" in nb.text
    assert "<b>" not in nb.html

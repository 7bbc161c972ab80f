"""DataFrames are for pandas: everyday work on them succeeds, and they go back to SQL with their types."""

import datetime as dt
import gc
import itertools
import operator
import pickle
import random
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure

import dbtmagic

pytestmark = pytest.mark.core

# Each kind of column, as SQL over n. Every kind also comes with a NULL.
NUMBERS = {
    "integer": "n",
    "huge": "n::hugeint",
    "double": "n * 1.5::double",
    "money": "(n * 1.5)::decimal(38, 2)",
    "fine": "(n * 1.5)::decimal(38, 18)",
    "with_nan": "if(n = 4, 'nan'::double, n)",
}
EXACT = {"long": "(n * 1.5)::decimal(38, 18) + 0.000000000000000001"}
TIMES = {
    "day": "date '2026-01-01' + n::int",
    "moment": "timestamp '2026-01-01' + to_days(n::int)",
    "zoned": "timestamptz '2026-01-01 00:00+00' + to_days(n::int)",
    "span": "to_hours(n)",
}
OTHERS = {
    "text": "'t' || n",
    "flag": "n > 2",
    "clock": "time '10:00' + to_hours(n)",
    "label": "('t' || n)::enum('t1', 't2', 't3', 't4', 't5')",
    "id": "('00000000-0000-0000-0000-00000000000' || n)::uuid",
    "raw": "('b' || n)::blob",
}
KINDS = NUMBERS | EXACT | TIMES | OTHERS

ON_ANY = [
    "s.isna()", "s.dropna()", "s.ffill()", "s.fillna(s[0])", "s.nunique()", "s.value_counts()", "s.shift()",
    "s.sort_values()", "s.drop_duplicates()", "s.isin([s[0]])", "s.astype(str)", "s.map(str)", "s.describe()",
    "d[s == s[0]]", "s.where(d.n > 1)", "d.groupby(s).n.sum()", "s.groupby(d.k).first()", "pd.concat([s, s])",
    "d.merge(d, on=s.name)", "d.set_index(s.name).sort_index()", "s.to_csv()", "s.to_frame().to_dict('records')",
    "s.to_frame().to_html()", "pickle.loads(pickle.dumps(s))", "s.value_counts().plot.bar(ax=axes())",
]  # fmt: skip
ON_ORDERED = ["s.min()", "s.max()", "s.diff()", "s.rank()", "s.cummax()", "s.between(s[0], s[2])", "s - s[0]"]
ON_NUMBERS = [
    "s * 2", "s * 1.5", "s + s", "s * s", "s * d.n", "d.n * s", "1 - s", "-s", "s / s.sum()", "1 / s", "s ** 2",
    "s % 2", "s // 2", "s.abs()", "s.round(1)", "s.cumsum()", "s.pct_change(fill_method=None)", "s.mean()",
    "s.median()", "s.std()", "s.quantile(0.25)", "s.clip(2, 3)", "s.fillna(0)", "s.rolling(2).mean()",
    "s.groupby(d.k).sum()", "s.groupby(d.k).mean()", "d.pivot_table(s.name, 'k', aggfunc='sum')", "s.corr(d.n)",
    "s.describe()", "d.sum()", "d.mean()",
]  # fmt: skip
ON_MACHINE_NUMBERS = [
    "s.nlargest(2)", "s.groupby(d.k).cumsum()", "s.plot(ax=axes())", "s.plot.hist(ax=axes())",
    "d.plot.scatter('n', s.name, ax=axes())",
]  # fmt: skip


@pytest.fixture(scope="module")
def frame():
    plain = [f"{sql} as {name}" for name, sql in KINDS.items()]
    nullable = [f"if(n = 2, null, {sql}) as {name}_null" for name, sql in KINDS.items()]
    with dbtmagic.Session(scratch=True) as session:
        return session.query(f"select n, n % 2 as k, {', '.join(plain + nullable)} from range(1, 6) t(n)")


def evaluate(code, d, s):
    return eval(code, {"d": d, "s": s, "pd": pd, "pickle": pickle, "axes": lambda: Figure().subplots()})


@pytest.mark.filterwarnings("ignore:Specifying null_placement")
@pytest.mark.parametrize("kind", KINDS)
def test_everyday_operations_work(frame, kind):
    operations = list(ON_ANY)
    if kind not in OTHERS:
        operations += ON_ORDERED
    if kind in NUMBERS | EXACT:
        operations += ON_NUMBERS + (
            ON_MACHINE_NUMBERS if kind in NUMBERS else ["s.astype(float).plot(ax=axes())"]
        )
    if kind in TIMES:
        operations += ["d.dropna().plot(x=s.name, y='n', ax=axes())", "s + pd.Timedelta(days=1)"]
    failures = {}
    for name, code in itertools.product((kind, f"{kind}_null"), operations):
        try:
            evaluate(code, frame[["n", "k", name]], frame[name])
        except Exception as error:
            failures[name, code] = repr(error)
    assert failures == {}


@pytest.mark.parametrize("name", ["money", "fine_null", "long", "long_null"])
def test_arithmetic_on_decimals_gives_what_it_gives_on_floats(frame, name):
    frame = frame[["n", "k", name]]
    floats = frame.assign(**{name: frame[name].astype(float)})
    for code in ON_NUMBERS + ON_ORDERED:
        ours, theirs = (pd.DataFrame({"v": [evaluate(code, d, d[name])]}).v[0] for d in (frame, floats))
        if isinstance(ours, pd.Series | pd.DataFrame):
            ours, theirs = (
                [None if pd.isna(v) else float(v) for v in each.squeeze()] for each in (ours, theirs)
            )
        elif isinstance(ours, Decimal):
            ours = float(ours)
        if "between" not in code:  # A mask of floats has no NULL.
            assert ours == pytest.approx(theirs), code


def test_masks_of_every_pair_of_kinds_combine(frame):
    masks = {name: frame[name] == frame[name][2] for name in frame}
    masks |= {
        "is_flag": frame.flag_null,
        "year": frame.day_null.dt.year > 0,
        "has": frame.text_null.str.contains("3"),
    }
    masks["own"] = frame.n.astype("Int64").where(frame.n > 1) > 0
    regrouped = frame.groupby("day_null", dropna=False, sort=False).n.sum().reset_index()
    masks["regrouped"] = regrouped.day_null > dt.date(2026, 1, 1)
    masks["joined"] = pd.concat([frame[:2], frame[2:]]).merge(frame[["n"]]).day_null > "2026-01-01"
    kept = {name: set(frame.n[mask]) for name, mask in masks.items()}
    assert all(3 in rows for rows in kept.values())
    for (first, one), (second, other) in itertools.product(masks.items(), repeat=2):
        for combine in (operator.and_, operator.or_):
            assert set(frame.n[combine(one, other)]) == combine(kept[first], kept[second]), (first, second)


def test_a_date_compares_with_text_and_timestamps(frame):
    for day in ("2026-01-04", dt.date(2026, 1, 4), dt.datetime(2026, 1, 4), pd.Timestamp("2026-01-04")):
        assert frame.n[frame.day_null == day].tolist() == [3]
        assert frame.n[frame.day_null < day].tolist() == [1]
    assert (frame.day == frame.moment).all()
    assert frame.n[frame.clock > "14:00"].tolist() == [5]


def test_sums_and_products_of_long_decimals_keep_every_digit(nb):
    long = Decimal("123456789012345678901234567890123456.78")
    s = nb.query(f"select {long} as x from range(2)").x
    assert "kept exact, as too long for floats: x" in nb.text
    doubled = Decimal("246913578024691357802469135780246913.56")
    assert [(s * 2)[0], (s + s)[0], s.cumsum()[1], s.sum()] == [doubled] * 4
    assert (s * s)[0] == Decimal(f"{12345678901234567890123456789012345678**2}E-4")
    assert s.mean() == long
    assert nb.query(f"select {'9' * 38}::decimal(38) as x from range(4)").x.sum() == 4 * (10**38 - 1)
    assert b"dbtmagic" not in pickle.dumps(s)


def test_a_decimal_is_a_float_just_when_it_reads_back(nb):
    frame = nb.query("""
        select 9999999999999.99 a, 99999999999999.99 b, 1.5::decimal(38, 30) c, 1e25::decimal(38, 2) * 0 + 1 d,
            0.000000000000000000000000000123 e, null::decimal(9, 2) f, 7::decimal(9) g, (10 ** 20)::hugeint h
    """)
    assert [name for name in frame if frame[name].dtype == "float64"] == ["a", "c", "d", "e", "f"]
    assert frame.g.dtype == "int64"
    assert "too long for floats: b, h" in nb.text
    nb("%config DbtMagics.decimals = 'exact'")
    assert nb.value("select 0.10") == Decimal("0.10")
    assert "floats" not in nb.text
    assert dbtmagic.to_dataframe(nb.session.run_query("select 0.10 x")).x[0] == Decimal("0.10")


def test_floats_of_random_decimals_read_back_digit_for_digit():
    chance = random.Random(1)
    for _ in range(500):
        scale, most = chance.randint(1, 37), chance.randint(1, 17)
        digits = [chance.randrange(-(10**most), 10**most) for _ in range(3)]
        values = [Decimal(f"{each}E{chance.choice([0, 0, 0, 3, 20]) - scale}") for each in digits]
        column = pa.array(
            [1, None, *values], chance.choice([pa.decimal128(38, scale), pa.decimal256(60, scale)])
        )
        series = dbtmagic.to_dataframe(pa.table({"x": column[1:]}), "auto").x
        fits = all(len(str(abs(each)).rstrip("0")) <= 15 for each in digits)
        assert (series.dtype == "float64") == fits
        assert [Decimal(str(value)) for value in series[1:]] == values
        assert pd.isna(series[0])


TYPED = """
    select 0.1::decimal(18, 2) * range as money, 1::hugeint as huge, 2::tinyint as tiny, interval 1 month as span,
        'infinity'::date as day, {'a': 1.5} as nested, map {1: 'x'} as pairs, 'nan'::double as nan, [1.5] as list,
        'a'::enum('b', 'a') as label, '{"a": 1}'::json as doc, '00000000-0000-0000-0000-000000000001'::uuid as id,
        '101'::bit as bits, timetz '12:00:00+05' as zoned, '10000000000000000000000000000000000000000'::bignum as big,
        340282366920938463463374607431768211455::uhugeint as most, interval 36 hours as hours
    from range(4)
"""


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_result_goes_back_exact_with_the_warehouses_types(nb, library):
    nb(f"%config DbtMagics.frames = '{library}'")
    nb.query(f"create table t as {TYPED}")
    nb.query("from t", "-o x")
    assert type(nb.variables["x"]).__module__.startswith(library)

    def text(sql):
        return [list(map(str, row)) for row in nb.session.run_query(sql, x=nb.variables["x"])]

    assert text("select typeof(columns(*)) from {{ x }}") == text("select typeof(columns(*)) from t")
    assert text("select sum(money) from {{ x }}") == [["0.60"]]
    assert nb("%dbt diff x table:t").identical
    assert nb("%dbt profile x").type[0].startswith("DECIMAL")


def test_a_changed_frame_goes_as_it_now_is(nb):
    x = nb.query("select range * 0.1 as a, range * 0.1 as b, [range] as l, 't' as s from range(3)", "-o x")
    x.loc[1, "a"] = 0.125
    x.l[0].append(9)
    x["c"] = 1
    assert nb.rows("select sum(a), max(len(l)), sum(c), typeof(max(b))[:7] from {{ x }}") == [
        (0.325, 2, 3, "DECIMAL")
    ]
    assert "more than one thing" in nb.fails("%dbt profile x")
    x.sort_values("b", ascending=False, inplace=True)
    assert nb.rows("select a, b from {{ x }} limit 1") == [(0.2, 0.2)]
    x.drop(index=2, inplace=True)
    assert nb.value("select max(b) from {{ x }}") == 0.1


def test_a_frame_lets_go_of_its_result_when_it_ends(nb):
    nb.session.query("select 1")
    before = pa.total_allocated_bytes()
    frame = dbtmagic.to_dataframe(pa.table({"x": pa.array(range(100_000)).cast(pa.decimal128(38, 2))}))
    assert pa.total_allocated_bytes() > before + 1_000_000
    del frame
    gc.collect()
    assert pa.total_allocated_bytes() < before + 1_000_000


def test_query_cells_can_return_polars(nb):
    nb("%config DbtMagics.frames = 'polars'")
    frame = nb.query(
        "select 1.50 a, 1234567890123456.78 b, interval 1 year c, 'infinity'::date d, null::int e", "-o x"
    )
    assert isinstance(frame, pl.DataFrame)
    assert frame.row(0) == (1.5, Decimal("1234567890123456.78"), "1 year", "infinity", None)
    assert "too long for floats: b" in nb.text
    assert "Compiled SQL" in nb.html
    frame[0, "a"] = 2.25
    assert nb.query("select a from {{ x }}").item() == 2.25
    assert nb("%dbt results x")["a"].item() == 1.5
    assert nb.query("select 1 a, 1.5 b where false").shape == (0, 2)


def test_dates_work_beside_timestamps_and_a_groups_mean_keeps_its_digits(nb):
    d = nb.query("""
        set timezone = 'Asia/Kolkata';
        select * from (values
            (1, date '2026-03-01', timestamp '2026-03-01 10:00', timestamptz '2026-03-01 00:00', 0.10),
            (1, date '2026-03-02', timestamp '2026-03-02', timestamptz '2026-03-01 00:00', 0.25),
            (null, null, null, null, 12345678901234567.89), (null, null, null, null, null)
        ) v(n, day, ts, tz, big)
    """)
    assert list((d.day == d.tz)[:2]) == list((d.day <= d.tz)[:2]) == [True, False]
    if not pd.__version__.startswith("2."):  # There, a zoned column refuses before ours is asked.
        assert list((d.tz >= d.day)[:2]) == [True, False]
    assert list((d.day - d.ts)[:2]) == [pd.Timedelta(hours=-10), pd.Timedelta(0)]
    assert len(d[(d.n > 0) & d.day.dt.is_month_start]) == 1
    assert str(d.day.fillna("2026-01-01").iloc[2]) == "2026-01-01"
    assert "2026-03-02" in d[["day"]].to_json(date_format="iso")
    assert list(d.groupby("n").big.mean()) == [0.175]
    assert str(d.big.fillna(0.5).iloc[3]) == "0.50"


def test_small_integers_do_not_wrap_around_and_go_back_with_their_type(nb):
    d = nb.query("select 2000000000::int as cents, 100::utinyint as few", "-o d")
    assert ((d.cents * 2)[0], (d.few - 200)[0]) == (4_000_000_000, -100)
    assert nb.rows("select typeof(cents), typeof(few) from {{ d }}") == [("INTEGER", "UTINYINT")]

"""The kernel's side of the grid, on results that DuckDB gave."""

import csv
import io
import json

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dbtmagic
from dbtmagic.core.querying import Query
from dbtmagic.notebook.grid import rows as grid_module
from dbtmagic.notebook.grid.cache import GridCache
from dbtmagic.notebook.grid.columns import columns_of
from dbtmagic.notebook.grid.payload import GridResult
from dbtmagic.notebook.grid.rows import Grid
from dbtmagic.results.texts import texts
from dbtmagic.settings import Settings
from tests.harness import soak_size

PEOPLE = """
    select * from (values
        (9007199254740993, 'Ann and Bo', 10.50, date '2026-01-02', timestamptz '2026-01-02 00:00Z', true),
        (9007199254740992, 'łucja', 9.25, date '2025-12-31', timestamptz '2026-03-01 00:00Z', false),
        (10, 'it''s', null, null, null, null),
        (9, null, -1, date '2026-01-02', timestamptz '2020-01-01 00:00Z', true)
    ) t(id, name, "Net pay", day, seen, ok)
"""
EVERY_TYPE = """
    select n, n::hugeint * 10 huge, 340282366920938463463374607431768211455::uhugeint - n::uhugeint vast,
        n / 3 ratio, (n / 4)::float small, n::decimal(30, 10) exact, ('1' || repeat('0', 50))::bignum bignum,
        date '2026-01-01' + n::int as day, if(n = 1, 'infinity', '2026-01-01')::date far,
        timestamp '2026-01-01' + to_hours(n) as moment, timestamptz '2026-01-01 00:00Z' + to_days(n) zoned,
        time '01:00' + to_hours(n) clock, to_months(n) span, uuid() uid, [n, null] list, {'a': n} struct,
        map {'x': n} map, encode(n::text) bytes, 'a'::enum('a', 'b') tag, null nought, n > 1 flag,
        union_value(num := n) either, [n, n]::int[2] pair, '{"a": 1}'::json doc, '101'::bit bits
    from (select range n from range(3) union all select null)
"""


@pytest.fixture(scope="module")
def run():
    with dbtmagic.Session(scratch=True) as session:
        yield lambda sql: session.run_cell(Query(sql))


@pytest.fixture
def grid(run):
    return lambda sql: Grid(run(sql).result.arrow)


def first_column(grid, condition="", *sort):
    grid.select(condition, [{"column": abs(key) - 1, "descending": key < 0} for key in sort])
    return [row[0] for row in grid.page([0, 100], [0, 1])["rows"]]


BIG, LESS = "9007199254740993", "9007199254740992"


@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        (f"id = {BIG}", [BIG]),
        ("ID > 9.5 and id<11", ["10"]),
        ('"Net pay" <= 9.25', [LESS, "9"]),
        ("ŁUC", [LESS]),
        ("'ann and bo'", [BIG]),
        ("name = 'Ann and Bo' and ok = true", [BIG]),
        ("name = 'it''s'", ["10"]),
        ("it's", ["10"]),
        ("name ~ ANN", [BIG]),
        ("name is null", ["9"]),
        ("day is not null and day != 2026-01-02", [LESS]),
        ("seen > 2026-02-01", [LESS]),
        ("2025-12", [LESS]),
        (".*", []),
    ],
)
def test_a_filter_keeps_the_rows_that_it_names(grid, condition, ids):
    assert first_column(grid(PEOPLE), condition) == ids


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("nmae = 1", "Did you mean 'name'"),
        ("day > soon", "Write it like 2026-01-02"),
        ("id >", "cannot be compared"),
    ],
)
def test_a_bad_filter_says_why(grid, condition, message):
    with pytest.raises(dbtmagic.DbtMagicError, match=message):
        first_column(grid(PEOPLE), condition)


def test_sorting_is_by_value_with_null_last(grid):
    people = grid(PEOPLE)
    assert first_column(people, "", 1) == ["9", "10", LESS, BIG]
    assert first_column(people, "", -3) == [BIG, LESS, "9", "10"]
    assert first_column(people, "", -4, 1) == ["9", BIG, LESS, "10"]
    assert first_column(people, "ok = true", 1) == ["9", BIG]
    assert first_column(grid("select unnest([100, 20, -3])::bignum"), "", 1) == ["-3", "20", "100"]
    with pytest.raises(dbtmagic.DbtMagicError, match="76 digits"):
        first_column(grid("select repeat('9', 77)::bignum"), "", 1)


def test_every_type_can_be_sorted_searched_exported_and_charted(grid):
    every = grid(EVERY_TYPE)
    for index, column in enumerate(every.columns):
        assert len(first_column(every, "", -index - 1)) == 4, column.name
        assert every.chart(index, None, "sum")["points"], column.name
        value = column.texts[0].as_py()
        if value and "'" not in value:
            assert "0" in first_column(every, f"{column.name} = '{value}'"), column.name
        if column.kind == "number":
            for aggregate in ("sum", "mean", "min"):
                json.dumps(every.chart(0, index, aggregate), allow_nan=False)
    assert first_column(every, "infinity") == ["1"]
    assert len(list(csv.reader(io.StringIO(every.csv(0)["text"])))) == 2


MOMENTS = st.datetimes() | st.datetimes().map(lambda moment: moment.replace(microsecond=0))
QUICK_TYPES = {
    pa.date32(): st.dates(),
    pa.timestamp("us"): MOMENTS,
    pa.timestamp("us", "UTC"): MOMENTS,
    pa.decimal128(38, 9): st.decimals(-99, 99, places=9),
    pa.float64(): st.floats() | st.floats(-1e17, 1e17) | st.floats(-0.01, 0.01),
    pa.int64(): st.integers(-(2**63), 2**63 - 1),
    pa.bool_(): st.booleans(),
}


@pytest.mark.parametrize("kind", QUICK_TYPES, ids=str)
@pytest.mark.soak
@settings(max_examples=soak_size(50, 2000), deadline=None, derandomize=True, database=None)
@given(st.data())
def test_the_quick_text_of_a_column_is_the_text_that_is_shown(kind, data):
    values = data.draw(st.lists(st.none() | QUICK_TYPES[kind]))
    (column,) = columns_of(pa.table({"a": pa.array(values, kind)}))
    assert column.texts.to_pylist() == texts(column.values, column.field)


def test_csv_keeps_text_as_text_and_numbers_as_numbers(grid):
    values = ["=1+1", " @x", "-5", "007", "1E5", "1234567890123456", "42", 'a,"b"\nc', ""]
    listed = ", ".join(f"'{value}'" for value in values)
    text = grid(f"""select unnest([{listed}, null]) as "=h", -{BIG} n""").csv(0)["text"]
    header, *rows = csv.reader(io.StringIO(text, newline=""))
    assert header == ["'=h", "n"]
    assert [row[0] for row in rows] == [f"'{value}" for value in values[:6]] + [*values[6:], ""]
    assert text.endswith(f'"",-{BIG}\r\n,-{BIG}\r\n')


def test_csv_comes_in_pieces_that_add_up_to_the_selection(grid, monkeypatch):
    monkeypatch.setattr(grid_module, "CSV_PIECE_BYTES", 100)
    numbers = grid("select range n from range(100)")
    first_column(numbers, "n >= 10", -1)
    text, start = "", 0
    while start is not None:
        piece = numbers.csv(start)
        text, start = text + piece["text"], piece["next"]
    assert text.split() == ['"n"', *map(str, range(99, 9, -1))]


def test_a_long_value_is_cut_only_where_it_is_shown(grid):
    long = grid("select repeat('ab', 5000) v")
    assert first_column(long) == ["ab" * 100 + "…"]
    assert long.value(0, 0) == "ab" * 5000


def test_a_chart_sums_exactly_and_says_what_it_leaves_out(grid):
    largest = grid("select 'k' || range % 25 k, 9223372036854775807 n from range(50)").chart(0, 1, "sum")
    assert largest["points"][0]["text"] == str(2 * 9223372036854775807)
    assert largest["note"] == "The largest 20 of 25 groups"
    line = grid("select nullif(range, 5) x from range(10000)").chart(0, None, "sum")
    assert len(line["points"]) == 400
    assert sum(point["value"] for point in line["points"]) == 9999
    assert line["note"].startswith("Without 1 row where x is NULL")
    assert grid("select 1 x where false").chart(0, None, "sum")["points"] == []


@pytest.mark.parametrize(
    "sql",
    [
        "select range from range(2000000)",
        "select {% for n in range(2000) %} repeat('😀', 300) as \"{{ 'é' * 300 }}{{ n }}\", {% endfor %} from range(50)",
        "select repeat('x', 10000000)",
        "{% for n in range(300) %} select '{{ '東' * 500 }}'; {% endfor %}",
    ],
    ids=["rows", "columns", "value", "statements"],
)
def test_the_saved_payload_is_small_whatever_the_result(run, sql):
    assert (
        len(json.dumps(GridResult.of(run(sql)).payload(1000), indent=1, ensure_ascii=False).encode()) < 40_000
    )


def test_the_cache_lets_go_of_rerun_cells_and_of_the_oldest_past_its_limit():
    cache = GridCache(Settings(max_result_bytes=2 * 2500))
    first, twin, rerun, *later = shown = [GridResult(pa.table({"n": range(100)})) for _ in range(6)]
    cache.keep(first, "cell", 1)
    cache.keep(twin, "cell", 1)
    assert cache.find(first.id) is first
    cache.keep(rerun, "cell", 2)
    assert [each for each in shown if cache.find(each.id)] == [rerun]
    for each in later:
        cache.keep(each)
    assert [each.id for each in shown if cache.find(each.id)] == [each.id for each in later]

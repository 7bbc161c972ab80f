"""PostgreSQL's own types, on their way into a DataFrame and back."""

from decimal import Decimal

import pytest


@pytest.fixture
def pg(project, postgres_target):
    return project(targets={"dev": postgres_target})


def test_boxes_stay_whole_in_an_array(pg):
    boxes = "array[box '(1,1),(0,0)', null, box '(3.5,3),(-2,2)']"
    expected = ["(1,1),(0,0)", None, "(3.5,3),(-2,2)"]
    assert pg.rows(f"select {boxes}, array[{boxes}, {boxes}], '{{}}'::box[]") == [
        (expected, [expected] * 2, [])
    ]


def test_numerics_of_any_length_are_floats_only_if_they_read_back(pg):
    frame = pg.query(
        "select avg(n) a, sum(n) / 7.0 b, 'NaN'::numeric c, 1e-400 d from generate_series(1, 2) n"
    )
    assert (frame.a[0], frame.b[0], frame.d[0]) == (1.5, Decimal("0.42857142857142857143"), Decimal("1e-400"))
    assert (frame.a.dtype.kind, frame.c.dtype.kind) == ("f", "f")
    assert "too long for floats: b, d" in pg.text


def test_a_result_goes_back_with_its_types(pg):
    columns = (
        "0.10::numeric(9, 2) a, inet '10.0.0.1' b, 'ab'::char(4) c, '{}'::jsonb d, array[inet '10.0.0.1'] e"
    )
    pg.query(f"select {columns}, gen_random_uuid() f", "-o x")
    types = ", ".join(f"pg_typeof({name})::text as {name}" for name in "abcdef")
    assert pg.rows(f"select {types} from {{{{ x }}}}") == [
        ("numeric", "inet", "character", "jsonb", "inet[]", "uuid")
    ]


def test_a_plan_keeps_its_indentation_and_all_its_lines(pg):
    pg.query("explain " + " union all ".join(["select * from pg_class"] * 12))
    assert pg.text.count("\n  ->  Seq Scan on pg_class") == 12

"""What a cell keeps and what it rolls back, and that its output says which."""

import random
import re

import pytest

from tests.harness import DUCKDB_FILE, soak_size

CELLS = soak_size(120, 5000)
LOCAL = pytest.mark.on("duckdb", "postgres")


@pytest.fixture
def t(wh):
    """The rows of a table `t`, which starts with 1, 2 and 3."""
    wh.query("create table {{ s }}.t (n integer); insert into {{ s }}.t values (1), (2), (3)")
    wh.query("{% set t = s ~ '.t' %}")
    return lambda: [n for (n,) in wh.rows("select n from {{ t }} order by n")]


@pytest.mark.on("duckdb", "postgres", "snowflake")
def test_a_cell_that_ends_in_rollback_is_a_dry_run(wh, t):
    assert wh.value("delete from {{ t }}; select count(*) from {{ t }}; rollback") == 0
    assert "Rolled back: 1 statement." in wh.text
    wh.query(
        "{% do run_query('delete from ' ~ t ~ '; rollback') %}{% do run_query('delete from ' ~ t) %}rollback"
    )
    wh.query("rollback")
    assert t() == [1, 2, 3]
    wh.fails("%%dbt\ndelete from {{ t }} where n = 1; commit; delete from {{ t }}; select nowhere")
    assert t() == [2, 3]


@pytest.mark.on("duckdb", "default", "spark")
def test_a_rollback_with_no_transaction_to_end_is_refused_unsent(wh, t, kind):
    options = "--autocommit" if kind == "duckdb" else ""
    message = wh.fails(f"%%dbt {options}\ninsert into {{{{ t }}}} values (4); select 1; rollback")
    assert "`rollback` needs a transaction" in message
    assert t() == [1, 2, 3]


@pytest.mark.on("duckdb", "postgres", "snowflake")
def test_what_would_end_the_transaction_early_loses_no_rows(wh, t, kind):
    ending = {"duckdb": "checkpoint", "postgres": "vacuum {{ t }}", "snowflake": "create table u (n int)"}[
        kind
    ]
    assert "would not undo" in wh.fails(f"%%dbt\nupdate {{{{ t }}}} set n = 0; {ending}; rollback")
    assert "put `commit;` before" in wh.fails(
        f"%%dbt\ndelete from {{{{ t }}}}; {ending}; insert into nowhere values (1)"
    )
    wh.fails(f"%%dbt\ndelete from {{{{ t }}}}; insert into nowhere values (1); {ending}")
    assert t() == [1, 2, 3]
    wh.query(f"delete from {{{{ t }}}} where n = 1; {'commit;' if kind == 'snowflake' else ''} {ending}")
    assert t() == [2, 3]


@LOCAL
def test_a_begin_that_comes_too_late_keeps_no_delete(wh, t):
    for rest in ("begin; select 1; rollback", "begin; insert into t values ('pear'); commit"):
        assert "Move `begin` above" in wh.fails(f"%%dbt\ndelete from t; {rest}")
    assert t() == [1, 2, 3]
    wh.query("{% do run_query('delete from t where n = 1; commit') %}rollback")
    assert "These stayed in effect:\n  delete from t" in wh.printed


@pytest.mark.on("postgres")
def test_the_body_of_a_block_decides_nothing(wh, t):
    message = wh.fails("%%dbt\ndelete from t; do $$ begin raise exception 'empty, rollback'; end $$")
    assert "Rolled back: 1 statement" in message
    assert "Rolled back: 1 statement" in wh.fails("%%dbt\ndelete from t; do $$ begin commit; end $$")
    assert t() == [1, 2, 3]
    wh.query("do $$ begin delete from t where n = 1; commit; end $$")
    assert t() == [2, 3]


@pytest.mark.core
def test_reading_an_attached_database_keeps_the_transaction(project):
    nb = project(targets={"dev": DUCKDB_FILE | {"attach": [{"path": "raw.duckdb"}]}})
    nb.query(
        "create table t as select 1 as n; create table raw.src as select 'pear' as n; create temp table q (n int)"
    )
    for refill in (
        "insert into t from raw.main.src",
        "insert into q values (1); insert into main.t from raw.src",
        "use raw; insert into shop.t from src",
        "use shop; insert into raw.src values ('a'); insert into t values ('a')",
        "attach ':memory:' as m; insert into t values ('a')",
    ):
        assert "Rolled back" in nb.fails(f"%%dbt\ndelete from shop.t; {refill}")
        assert nb.value("from shop.t") == 1
    nb.query("insert into raw.src from t; delete from t")
    nb.query("attach 'copy.duckdb' as c; copy from database raw to c; insert into t values (8); detach c")
    nb.query("comment on table t is 'a'; insert into raw.src select * from raw.src limit 0")
    nb.query("insert into t values (9); commit", "--autocommit")
    assert nb.value("attach 'copy.duckdb' as c; select count(*) from c.src") == 2


@LOCAL
def test_a_limit_never_cuts_a_write_short(wh, t, kind):
    wh.query("create sequence q; insert into t select n from generate_series(4, 5000) g(n)")
    assert len(wh.query("select nextval('q') from t, generate_series(1, 200)", "--limit 1")) == 1
    assert wh.value("select nextval('q')") == 1_000_001
    assert (
        len(wh.query("with d as (delete from t where n > 5 returning n) select * from d", "--limit 1")) == 1
    )
    assert t() == [1, 2, 3, 4, 5]
    if kind == "postgres":
        wh.query("""
            create function deletes_row(i int) returns int language sql as 'delete from t where n = i returning n';
            create view late as select case when i > 3 then deletes_row(i) end from generate_series(1, 5) i
        """)
        assert len(wh.query("table late", "--limit 1")) == 1
        assert t() == [1, 2, 3]
        assert wh.value("select deletes_row(i) from generate_series(1, 5) i; select 1", "--limit 1") == 1
        assert t() == []


@LOCAL
def test_comments_of_any_form_hide_no_query(wh):
    for lead in ("/* a /* b */ delete */", "-- delete\r", "/* it's */ -- insert into\n"):
        assert wh.session.query(f"{lead} select 5").iloc[0, 0] == 5


class Grammar:
    """Writes a cell, and works out by the manual's rules which of its inserts stay."""

    NOISE = ("", "", "-- rollback; it's\n", "/* commit; /* begin */ delete */ ", "\n\n", "/* ' */")
    TEXTS = ("'a'", "'; rollback; --'", "$$;commit$$", "'it''s /*'", r"e'\';begin'", "$x$ $$ end $x$")
    FAILURES = ("select nowhere", "select 'pear'::int", "selct 1", "insert into t values (null, 'x')")

    def __init__(self, chance, kind, numbers):
        self.chance, self.is_postgres, self.numbers = chance, kind == "postgres", numbers
        self.statements, self.kept, self.pending, self.undone, self.savepoints = [], [], [], 0, []
        self.has_begun = self.has_failed = False
        steps = [self.insert] * 6 + [self.read, self.read, self.commit, self.rollback, self.begin]
        steps += [
            self.fail,
            self.maintain,
            *[self.savepoint, self.to_savepoint, self.release] * self.is_postgres,
        ]
        for step in chance.choices(steps, k=chance.randint(1, 9)):
            step()
        if self.has_begun and chance.random() < 0.8:
            chance.choice([self.commit, self.rollback])()
        self.has_failed |= self.has_begun
        self.end(keep=not self.has_failed)

    def add(self, sql):
        """Whether it will run."""
        sql = sql.upper() if self.chance.random() < 0.2 and "'" not in sql else sql
        self.statements.append(self.chance.choice(self.NOISE) + sql + " " + self.chance.choice(self.NOISE))
        return not self.has_failed

    def end(self, keep):
        self.kept += self.pending if keep else []
        self.undone += 0 if keep else len(self.pending)
        self.pending, self.savepoints, self.has_begun = [], [], False

    def insert(self):
        n = next(self.numbers)
        insert = f"insert into t values ({n}, {self.chance.choice(self.TEXTS)})"
        forms = [insert, f"{insert} returning n", f"with w as ({insert} returning n) select * from w"]
        forms += [f"do $b$ begin {insert}; /* rollback; */ end $b$"] * self.is_postgres
        if self.add(self.chance.choice(forms)):
            self.pending.append(n)

    def read(self):
        self.add(f'select {self.chance.choice(self.TEXTS)} as "commit;", count(*) as rollback from t')

    def begin(self):
        if not self.has_begun and self.add(self.chance.choice(["begin", "start transaction"])):
            self.end(keep=True)
            self.has_begun = True

    def commit(self):
        if self.add(self.chance.choice(["commit", "end", "commit /* to */ work"])):
            self.end(keep=True)

    def rollback(self):
        if self.add(self.chance.choice(["rollback", "abort", "rollback -- to a\n"])):
            self.end(keep=False)

    def savepoint(self):
        if self.add(f"savepoint {(name := self.chance.choice('ab'))}"):
            self.savepoints.append((name, len(self.pending)))

    def unwind(self, verb):
        name = self.chance.choice(self.savepoints)[0] if self.savepoints else None
        if name and self.add(f"{verb} {self.chance.choice(['', 'savepoint'])} {name}"):
            while self.savepoints[-1][0] != name:
                self.savepoints.pop()
            return True
        return False

    def to_savepoint(self):
        if self.unwind("rollback to"):
            self.undone += len(self.pending[self.savepoints[-1][1] :])
            del self.pending[self.savepoints[-1][1] :]

    def release(self):
        if self.unwind("release"):
            self.savepoints.pop()

    def maintain(self):
        """It runs outside a transaction, so what came before is committed first."""
        if not self.has_begun:
            self.commit()
            self.add("vacuum t" if self.is_postgres else "checkpoint")
            self.commit()

    def fail(self):
        self.add(self.chance.choice(self.FAILURES))
        self.has_failed = True

    def cell(self):
        """Its first statements may be sent by Jinja, one at a time or as a script."""
        by_jinja = self.chance.choice([0, 0, self.chance.randint(0, len(self.statements))])
        first, rest = self.statements[:by_jinja], self.statements[by_jinja:]
        scripts = [";".join(first)] if first and self.chance.random() < 0.5 else first
        calls = "".join(f"{{% call statement() %}}{script}{{% endcall %}}" for script in scripts)
        return f"%%dbt {self.chance.choice(['', '--limit 1'])}\n{calls}{';'.join(rest)} -- the end"


@LOCAL
@pytest.mark.soak
def test_any_cell_leaves_what_its_output_says(wh, kind):
    wh.query("create table t (n integer not null, note text)")
    numbers = iter(range(1000, 10**9))
    for seed in range(CELLS):
        grammar = Grammar(random.Random(seed), kind, numbers)
        cell = grammar.cell()
        said = wh.fails(cell) if grammar.has_failed else (wh(cell), wh.printed)[1]
        assert sorted(n for (n,) in wh.rows("delete from t returning n")) == grammar.kept, cell
        undone = re.search(r"Rolled back: (\d+)", said)
        assert int(undone[1] if undone else 0) == grammar.undone, cell
        if grammar.has_failed or grammar.undone:
            stayed = said.partition("These stayed in effect:")[2]
            listed = [int(n) for n in re.findall(r"values \((\d+)", stayed.lower())]
            assert listed == grammar.kept[: len(listed) if "more" in stayed else None], cell

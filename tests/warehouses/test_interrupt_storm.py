"""Another process interrupts a kernel at random moments of short cells."""

import os
import random
import signal
import time

import pytest
from jupyter_client.manager import start_new_kernel

from tests.harness import soak_size, write_project

INTERRUPTS = soak_size(30, 1000)
# The loop is the kernel's own, so that nearly all of its time is spent in dbtmagic.
SETUP = """
%load_ext dbtmagic
import dbtmagic, itertools, pandas
dbt, numbers, df = dbtmagic.current(), itertools.count(), pandas.DataFrame({"one": [1]})
dbt.query("{% do adapter.create_schema(api.Relation.create(target.database, target.schema)) %}")
dbt.query("create table a (n int); create table b (n int); create temp table mine as select 7 as n")
CELLS = [
    "insert into a values (#); insert into b values (#)",
    "{% do run_query('insert into a values (#)') %}insert into b select # * one from {{ df }}; select * from a limit 3",
    "begin; insert into a values (#); insert into b values (#); commit",
    "insert into a values (-1); select count(*) from a; rollback",
]
def work():
    for n in numbers:
        get_ipython().run_cell_magic("dbt", "-q", CELLS[n % len(CELLS)].replace("#", str(n)))
"""
CHECK = """
unpaired = "select count(*) from a full join b on a.n = b.n where a.n is null or b.n is null"
assert dbt.query(f"select ({unpaired}), n from mine").values.tolist() == [[0, 7]]
dbt.query("delete from a; delete from b")
"""


@pytest.mark.on("duckdb", "postgres")
@pytest.mark.soak
def test_an_interrupt_at_any_moment_ends_the_cell_whole(tmp_path, target):
    manager, client = start_new_kernel(cwd=str(write_project(tmp_path / "shop", targets={"dev": target})))
    chance = random.Random(1)

    def run(code):
        reply = client.execute_interactive(code, output_hook=id, timeout=120)["content"]
        assert reply["status"] == "ok", reply["traceback"]

    try:
        run(SETUP)
        for _ in range(INTERRUPTS):
            sent = client.execute("print('started', flush=True); work()", stop_on_error=False)
            while "started" not in client.get_iopub_msg(timeout=60)["content"].get("text", ""):
                pass
            time.sleep(chance.uniform(0.005, 0.04))
            os.kill(manager.provisioner.pid, signal.SIGINT)
            while (reply := client.get_shell_msg(timeout=60))["parent_header"]["msg_id"] != sent:
                pass
            assert reply["content"]["ename"] == "KeyboardInterrupt", reply["content"]["traceback"]
            run(CHECK)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)

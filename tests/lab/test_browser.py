"""The extension in real JupyterLab and Notebook. One server, browser and kernel serve all the tests."""

import json
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect

from dbtmagic.notebook.grid.payload import MIME_TYPE
from tests.harness import eventually, write_project
from tests.lab.browser import CHROMIUM, Lab, chromium, column, jupyter, write_notebook
from tests.servers import require

pytestmark = pytest.mark.xdist_group("lab")

FILES = {
    "models/orders.sql": "select range as id, ['tea', 'jam'][range % 2 + 1] as item from range(5)",
    "models/customers.sql": "select 1 as id",
    "models/properties.yml": """
        models:
          - name: orders
            description: <b>Costs</b> from $3 to $8
            columns: [{name: item}]
        sources:
          - {name: raw, tables: [{name: events}]}
    """,
    "macros/odd one.sql": "{% macro fine() %}1{% endmacro %}\n\n{% macro broken() %}\n{{ 1 / 0 }}\n{% endmacro %}",
}
MILLION = "%%dbt\nselect range as n, 'row ' || range as label from range(1000000)"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    require(CHROMIUM, "Chromium")
    root = tmp_path_factory.mktemp("served")
    write_project(root / "shop", FILES, targets={"dev": {"type": "duckdb", "path": ":memory:"}})
    with jupyter(root, tmp_path_factory.mktemp("home")) as url, chromium() as context:
        context.root, context.url_of = root, url
        yield context


@pytest.fixture(scope="module")
def started(site):
    write_notebook(site.root / "shop" / "main.ipynb", "")
    lab = Lab(site, site.url_of("lab/tree/shop/main.ipynb"))
    lab.run("%load_ext dbtmagic")
    lab.run("%dbt run")
    return lab


@pytest.fixture
def lab(started):
    started.page.bring_to_front()
    started.command("docmanager:open", path="shop/main.ipynb")
    started.clear()
    started.problems.clear()
    yield started
    assert started.problems == []


def tab(view, name):
    view.get_by_role("tab", name=name).click()
    return view.get_by_role("tabpanel")


def colour_of(cell, text):
    script = """(cell, text) => {
        const walker = document.createTreeWalker(cell.querySelector('.cm-content'), NodeFilter.SHOW_TEXT);
        while (walker.nextNode())
            if (walker.currentNode.data.includes(text)) return getComputedStyle(walker.currentNode.parentElement).color;
    }"""
    return cell.evaluate(script, text)


def expect_colour(cell, text, colour):
    eventually(lambda: colour_of(cell, text) == colour)


def test_the_verb_chooses_the_highlighting_and_other_cells_keep_theirs(lab):
    python = lab.add("while select: 'text'")
    words = ("while", "select", "text")
    eventually(lambda: len({colour_of(python, word) for word in words}) == 3)
    keyword, plain, string = (colour_of(python, word) for word in words)
    expect(python.locator(".dbt-Editor")).to_have_count(0)

    sql = lab.add("%%dbt trace --vars it's\nselect while {% if x %}{{ ref('name') }}{% endif %}")
    for word, colour in {"select": keyword, "while": plain, "endif": keyword, "name": string}.items():
        expect_colour(sql, word, colour)
    expect_colour(lab.add("%%dbt model m --language python\nwhile select: pass"), "while", keyword)
    expect_colour(lab.add("%%dbt seed s\nselect,while"), "select", plain)
    expect_colour(lab.add("%%dbt yaml y\nselect: 'text'"), "text", string)

    typed = lab.add("\n%%db\nselect")
    lab.page.keyboard.press("ArrowUp")
    lab.page.keyboard.type("t")
    expect_colour(typed, "select", keyword)
    lab.page.keyboard.press("Backspace")
    expect_colour(typed, "select", plain)


def test_values_show_exactly_and_as_text(lab):
    cell = lab.run(
        """
        %%dbt
        select unnest(['<b>hi</b> & co', 'from $3 to $8', '', 'NULL', null]) as "<i>h</i>",
            9007199254740993 as big, 1234567890123456.78 as exact
        """
    )
    expect(column(cell, 1)).to_have_text(["<b>hi</b> & co", "from $3 to $8", "''", "'NULL'", ""])
    expect(cell.locator("td.dbt-mod-null")).to_have_count(1)
    expect(cell.locator("tbody tr").first.locator("td")).to_contain_text(
        ["hi", "9007199254740993", "3456.78"]
    )
    expect(cell.locator("thead")).to_contain_text("<i>h</i>")
    expect(tab(cell, "Chart")).to_contain_text("from $3 to $8")
    expect(tab(cell, "Compiled SQL")).to_contain_text("'<b>hi</b> & co', 'from $3 to $8'")
    expect(cell.locator(".dbt-Result").locator("b, i, mjx-container")).to_have_count(0)


def test_the_tabs_show_sql_statements_and_a_chart(lab):
    cell = lab.run(
        "%%dbt\n{% do run_query('select 41') %} select * from {{ ref('orders') }} -- {{ 'x' * 5000 }}!"
    )
    expect(tab(cell, "Compiled SQL")).to_contain_text(re.compile(r'"main"\."orders" -- x{5000}!'))
    lab.page.keyboard.press("ArrowRight")
    expect(cell.locator(".dbt-Statements li")).to_contain_text(["BEGIN", "select 41", "orders", "COMMIT"])
    chart = tab(cell, "Chart")
    expect(chart.locator(".dbt-Chart-bars span")).to_have_text(["tea", "3", "jam", "2"])
    chart.get_by_label("Measure").select_option(label="id")
    expect(chart.locator(".dbt-Chart-bars span")).to_have_text(["tea", "6", "jam", "4"])
    chart.get_by_label("Group by").select_option(label="id")
    cell.get_by_label("Filter rows").fill("tea")
    expect(chart.locator("circle")).to_have_text(["0: 0", "2: 2", "4: 4"])


def test_a_million_rows_scroll_sort_and_filter(lab):
    cell = lab.run(MILLION)
    expect(cell.locator(".dbt-Result")).to_have_attribute("data-state", "live")
    cell.locator("regular-table").evaluate("table => { table.scrollTop = table.scrollHeight }")
    expect(column(cell, 2).last).to_have_text("row 999999")
    for _ in range(2):
        cell.locator("thead").get_by_text("label").click()
    expect(column(cell, 1).nth(1)).to_have_text("999998")
    cell.get_by_label("Filter rows").press_sequentially("n < 100 and label ~ 7")
    expect(cell.get_by_role("status")).to_contain_text("Filtered to 19 rows")
    expect(column(cell, 1).first).to_have_text("97")
    cell.get_by_label("Filter rows").fill("lable = 1")
    expect(cell.get_by_role("status")).to_contain_text("Did you mean 'label'?")


def test_the_keyboard_moves_sorts_and_copies_in_a_wide_long_grid(lab):
    columns = "{% for n in range(60) %} range * 100 + {{ n }} as c{{ n }}, {% endfor %}"
    cell = lab.run(
        f"%%dbt\nselect {columns} if(range = 499999, repeat('z', 999), '') as long from range(500000)"
    )
    expect(cell.locator(".dbt-Result")).to_have_attribute("data-state", "live")
    column(cell, 1).first.click()
    cursor = cell.locator(".dbt-mod-cursor")
    for key, value in [
        ("ArrowRight", "1"),
        ("PageDown", "1001"),
        ("End", "49999901"),
        ("PageUp", "49998901"),
    ]:
        lab.page.keyboard.press(key)
        expect(cursor).to_have_text(value)
        expect(cursor).to_be_in_viewport(ratio=0.8)
    for _ in range(2):
        lab.page.keyboard.press("Enter")
    expect(cell.locator("th[aria-sort=descending]").first).to_have_text("c1")
    expect(cursor).to_have_text("49999901")
    for _ in range(59):
        lab.page.keyboard.press("ArrowRight")
    expect(cursor).to_have_text("z" * 200 + "…")
    lab.page.keyboard.press("Control+c")
    eventually(lambda: lab.clipboard() == "z" * 999)


def test_csv_is_copied_and_downloaded_as_filtered(lab):
    cell = lab.run("%%dbt\nselect range as n, '=Łódź()' as t from range(600000)")

    def copying_is_refused():
        cell.get_by_label("Copy as CSV").click()
        return "1,000,000 values at most" in cell.get_by_role("status").inner_text()

    eventually(copying_is_refused)  # The grid's first reply may come after a click, and clear its message.
    with lab.page.expect_download() as download:
        cell.get_by_label("Download as CSV").click()
    lines = Path(download.value.path()).read_text("utf-8").splitlines()
    assert (lines[0], lines[-1], len(lines)) == ('\ufeff"n","t"', '599999,"\'=Łódź()"', 600_001)
    cell.get_by_label("Filter rows").fill("n = 7")
    expect(column(cell, 1)).to_have_text(["7"])
    cell.get_by_label("Copy as CSV").click()
    expect(cell.get_by_label("Copy as CSV")).to_be_enabled()
    eventually(lambda: lab.clipboard().split() == ['"n","t"', '7,"\'=Łódź()"'])


def test_a_reply_that_comes_just_after_a_result_is_drawn_is_not_missed(lab):
    # React queues its work on a message port, where a busy browser lets a reply overtake it.
    lab.on_notebook(
        """
        const { kernel } = panel.sessionContext.session, port = MessagePort.prototype;
        const send = kernel.sendControlMessage, post = port.postMessage;
        const drawn = new Promise(resolve => {
            const look = () => (panel.node.querySelector('.dbt-Result') ? resolve() : setTimeout(look));
            look();
        });
        port.postMessage = function (...message) { setTimeout(() => post.apply(this, message), 300) };
        kernel.sendControlMessage = (...request) => {
            const { done } = send.apply(kernel, request);
            return { done: drawn.then(() => done) };
        };
        drawn.then(() => setTimeout(() => { port.postMessage = post; delete kernel.sendControlMessage }));
        """
    )
    expect(lab.run("%%dbt\nselect 1").locator(".dbt-Result")).to_have_attribute("data-state", "live")


def test_a_filter_typed_before_the_kernel_has_answered_is_kept(lab):
    lab.on_notebook(
        """
        const { kernel } = panel.sessionContext.session, send = kernel.sendControlMessage;
        let release;
        const filtered = new Promise(resolve => (release = resolve));
        kernel.sendControlMessage = (message, ...rest) => {
            const { done } = send.call(kernel, message, ...rest);
            if (message.content.params.filter) release(delete kernel.sendControlMessage);
            return { done: filtered.then(() => done) };
        };
        """
    )
    cell = lab.run("%%dbt\nselect range as n from range(1000)")
    cell.get_by_label("Filter rows").fill("n > 998")
    expect(column(cell, 1)).to_have_text(["999"])


@contextmanager
def running(lab, site, source):
    """Spans a cell that has printed "started", and waits for a file named "go"."""
    go = site.root / "shop" / "go"
    go.unlink(missing_ok=True)
    output = lab.add(source).locator(".jp-OutputArea")
    lab.page.keyboard.press("Control+Enter")
    try:
        expect(output).to_contain_text("started")
        yield output
    finally:
        go.touch()


def test_a_grid_answers_while_another_cell_runs_and_leaves_that_cell_alone(lab, site):
    cell = lab.run("%%dbt\nselect range as n from range(1000)")
    threaded = """
        import concurrent.futures, os, time
        print("started")
        while not os.path.exists("go"): time.sleep(0.02)
        concurrent.futures.ThreadPoolExecutor().submit(print, "from a thread").result()
    """
    with running(lab, site, threaded) as output:
        cell.get_by_label("Filter rows").fill("n > 998")
        expect(column(cell, 1)).to_have_text(["999"])
        # A server culls kernels that it takes for idle.
        kernels = site.request.get(site.url_of("api/kernels")).json()
        assert "busy" in [kernel["execution_state"] for kernel in kernels]
        assert lab.on_notebook("return panel.sessionContext.kernelDisplayStatus") == "busy"
    expect(output).to_contain_text("from a thread")


def test_requests_are_answered_around_a_cell_that_awaits(lab, site):
    expect(lab.panel().locator("[data-name=orders]")).to_be_visible()
    cell = lab.run("%%dbt\nselect range as n from range(1000)")
    awaiting = """
        import asyncio, os
        print("started")
        while not os.path.exists("go"): await asyncio.sleep(0.02)
    """
    with running(lab, site, awaiting):
        unformatted = lab.add("%%dbt\nSELECT a,b FROM t")
        lab.page.keyboard.press("Alt+Shift+F")
        cell.get_by_label("Filter rows").fill("n > 998")
        expect(column(cell, 1)).to_have_text(["999"])
    expect(unformatted.locator(".cm-line")).to_have_text(["%%dbt", "select a, b from t"])


def test_compiled_sql_follows_typing_and_sends_nothing(lab):
    lab.run("%%dbt\ncreate table hits (n int)")
    cell = lab.add("%%dbt\nselect count(*) as n from hits,")
    preview = cell.locator(".dbt-Preview")
    lab.page.keyboard.type(" {{ ref('order') }}")
    expect(cell.locator(".dbt-Editor-error")).to_have_text("order")
    expect(preview).to_contain_text("Did you mean 'orders'?")
    for _ in "') }}":
        lab.page.keyboard.press("ArrowLeft")
    lab.page.keyboard.type("s")
    expect(preview).to_contain_text('from hits, "memory"."main"."orders"')
    expect(cell.locator(".dbt-Editor-error")).to_have_count(0)
    lab.page.keyboard.press("Control+Enter")
    expect(preview).to_have_count(0)

    cell = lab.add("%%dbt\n{% do run_query('insert into hits values (1)') %}")
    lab.page.keyboard.type(" ")
    expect(cell.locator(".dbt-Preview")).to_contain_text("Needs a run")
    lab.command("dbtmagic:toggle-preview")
    expect(cell.locator(".dbt-Preview")).to_have_count(0)
    lab.command("dbtmagic:toggle-preview")
    expect(column(lab.run("%%dbt\nselect count(*) from hits"), 1)).to_have_text("0")


def test_tab_completes_and_shift_tab_explains(lab):
    cell = lab.add("%%dbt\nselect * from {{ ref('cus")
    lab.page.keyboard.press("Tab")
    lab.page.locator(".jp-Completer-item:visible", has_text="customers").click()
    expect(cell.locator(".cm-content")).to_contain_text("ref('customers")
    lab.add("%%dbt\nselect * from {{ ref('orders') }} o where o.")
    lab.page.keyboard.press("Tab")
    expect(lab.page.locator(".jp-Completer-match:visible")).to_have_text(["id", "item"])
    lab.page.keyboard.press("Escape")
    lab.add("%%dbt\nselect * from {{ ref('orders') }}")
    lab.page.keyboard.press("Shift+Tab")
    expect(lab.page.locator(".jp-Tooltip")).to_contain_text("<b>Costs</b> from $3 to $8")
    lab.page.keyboard.press("Escape")


def test_a_cell_is_formatted_and_that_can_be_undone(lab):
    cell = lab.add("%%dbt -q\nSELECT a,b FROM t")
    lab.on_notebook("shared.clearUndoHistory(); panel.content.activeCell.editor.clearHistory()")
    lab.page.keyboard.press("Alt+Shift+F")
    expect(cell.locator(".cm-line")).to_have_text(["%%dbt -q", "select a, b from t"])
    lab.page.keyboard.press("Control+z")
    expect(cell.locator(".cm-line")).to_have_text(["%%dbt -q", "SELECT a,b FROM t"])


def test_a_place_in_an_error_opens_its_file_at_its_line(lab, site):
    python = lab.run("raise ValueError('\\n  macros/odd one.sql:4')")
    expect(python.locator(".jp-OutputArea")).to_contain_text("Traceback")
    cell = lab.run("%%dbt\nselect '<b>', {{ broken() }}")
    expect(cell.locator(".dbt-Error")).to_contain_text("select '<b>'")
    cell.get_by_role("button", name="macros/odd one.sql:4").click()
    expect(lab.page.locator(".jp-FileEditor")).to_be_visible()
    lab.page.wait_for_function(
        "jupyterapp.shell.currentWidget.content.editor?.getCursorPosition().line === 3"
    )
    lab.page.evaluate("jupyterapp.shell.currentWidget.context.createCheckpoint()")
    lab.command("application:close")
    assert list(site.root.glob("shop/macros/.ipynb_checkpoints/*.sql"))
    lab.command("docmanager:open", path="shop/main.ipynb")
    cell = lab.run("%%dbt\nselect {{ fine() }}")
    expect(column(cell, 1)).to_have_text("1")
    expect(cell).to_contain_text("Cells skip it, but the dbt command would not")


def test_the_panel_previews_inserts_and_drops_results(lab):
    panel = lab.panel()
    expect(panel.locator(".dbt-Panel-header")).to_have_text("shopdev · duckdb", use_inner_text=False)
    lab.run("%%dbt -q -o top\nselect '<b>$1 $2</b>' as v")
    entry = panel.locator("[data-name=top]")
    entry.get_by_role("button", name="top").click()
    expect(column(entry, 1)).to_have_text(["<b>$1 $2</b>"])
    lab.run("%%dbt -q -o top\nselect unnest([1, 2])")
    expect(column(entry, 1)).to_have_text(["1", "2"])

    lab.add("%%dbt\nselect * from ")
    entry.locator(".dbt-Entry-row").hover()
    entry.get_by_label("Insert load_result").click()
    assert lab.source() == "%%dbt\nselect * from {{ load_result('top') }}"
    entry.get_by_label("Drop").click()
    expect(entry).to_have_count(0)
    expect(
        lab.run("import dbtmagic; list(dbtmagic.current().results)").locator(".jp-OutputArea")
    ).to_contain_text("[]")


def test_the_panel_searches_the_project_and_follows_cells(lab):
    panel = lab.panel()
    names = panel.locator(".dbt-Entry-name")
    expect(names).to_have_text(["customers", "orders", "raw.events", "broken", "fine"])
    lab.run("%%dbt model extra\nselect 1 as id")
    expect(panel.locator("[data-name=extra]")).to_be_visible()
    panel.get_by_label("Search the project").fill("ITEM")
    expect(names).to_have_text(["orders"])
    names.click()
    expect(panel.locator(".dbt-Columns li")).to_have_text(["idBIGINT", "itemVARCHAR"])
    expect(panel).to_contain_text("<b>Costs</b> from $3 to $8")
    panel.get_by_text("Query in a new cell").click()
    assert lab.source() == "%%dbt\nselect * from {{ ref('orders') }}"
    panel.get_by_text("Open file").click()
    expect(lab.page.locator(".jp-FileEditor")).to_contain_text("from range(5)")
    lab.command("application:close")
    panel.get_by_label("Search the project").fill("")


def test_the_panel_follows_the_active_notebook(lab, site):
    panel = lab.panel()
    write_notebook(site.root / "plain.ipynb", "")
    lab.command("docmanager:open", path="plain.ipynb")
    expect(panel).to_contain_text("Run %load_ext dbtmagic")
    lab.command("docmanager:open", path="shop/main.ipynb")
    expect(panel.locator("h2")).to_have_text("shop")


def test_reloading_the_extension_keeps_the_link(lab):
    lab.run("%reload_ext dbtmagic")
    expect(lab.run("%%dbt\nselect 1").locator(".dbt-Result")).to_have_attribute("data-state", "live")


def test_unloading_the_extension_ends_the_link_and_loading_restores_it(lab):
    lab.run("%unload_ext dbtmagic")
    expect(lab.panel()).to_contain_text("Run %load_ext dbtmagic")
    lab.run("%load_ext dbtmagic")
    expect(lab.run("%%dbt\nselect 1").locator(".dbt-Result")).to_have_attribute("data-state", "live")


def test_the_views_take_the_dark_theme(lab):
    cell, panel = lab.run("%%dbt\nselect 1 as n"), lab.panel()
    lab.command("apputils:change-theme", theme="JupyterLab Dark")
    expect(column(cell, 1)).to_have_css("color", "rgba(255, 255, 255, 0.87)")
    expect(panel).to_have_css("background-color", "rgb(33, 33, 33)")
    lab.command("apputils:change-theme", theme="JupyterLab Light")
    expect(column(cell, 1)).to_have_css("color", "rgba(0, 0, 0, 0.87)")
    expect(lab.page.locator("#jupyterlab-splash")).to_have_count(0)


def defined(lab):
    """The macros `m_…` in force, as a new cell of the current notebook sees them."""
    names = "[d.name for d in __import__('dbtmagic').current().workspace.definitions]"
    printing = f"print('In force:', *sorted(n[2:] for n in {names} if n[:2] == 'm_'), 'and no more')"
    output = lab.run(printing).locator(".jp-OutputArea")
    expect(output).to_contain_text("and no more")  # A line can arrive in pieces.
    return output.inner_text().partition("In force:")[2].partition("and no more")[0].split()


def define(lab, *names):
    for name in names:
        expect(lab.run(f"%%dbt\n{{% macro m_{name}() %}}{{% endmacro %}}")).to_contain_text("Defined")


def on_cell(lab, text, *commands):
    select = "panel.content.activeCellIndex = shared.cells.findIndex(c => c.getSource().includes(argument))"
    lab.on_notebook(select, text)
    lab.on_notebook("shared.undoManager.stopCapturing()")  # Or one undo takes back all quick edits.
    for command in commands:
        lab.command(f"notebook:{command}")


def test_a_definition_ends_when_its_cell_is_deleted_and_not_when_it_is_moved(lab):
    define(lab, "deleted", "moved", "pasted", "undeleted", "markdown", "copied")
    on_cell(lab, "m_moved", "move-cell-down", "move-cell-down")
    on_cell(lab, "m_pasted", "cut-cell", "paste-cell-below")
    on_cell(lab, "m_undeleted", "delete-cell", "undo-cell-action")
    on_cell(lab, "m_copied", "duplicate-below")
    on_cell(lab, "m_copied", "delete-cell")
    on_cell(lab, "m_markdown", "change-cell-to-markdown")
    on_cell(lab, "m_deleted", "delete-cell")
    expect(lab.run("1")).to_contain_text(re.compile("Forgot .*macro m_deleted.*, whose cell is gone"))
    assert defined(lab) == ["copied", "moved", "pasted", "undeleted"]


def test_definitions_follow_their_cells_over_a_reload_and_on_a_shared_kernel(lab, site):
    define(lab, "kept", "deleted")
    lab.command("docmanager:save")
    define(lab, "unsaved")
    kernel = lab.on_notebook("return panel.sessionContext.session.kernel.id")
    lab.page.goto(site.url_of("lab/tree/shop/main.ipynb"))
    lab.wait_for_kernel()
    assert defined(lab) == ["deleted", "kept"]

    # A copy of a notebook has the same cell ids.
    shutil.copy(site.root / "shop/main.ipynb", site.root / "shop/copy.ipynb")
    lab.command("docmanager:open", path="shop/copy.ipynb", kernel={"id": kernel})
    lab.wait_for_kernel()
    on_cell(lab, "m_kept", "delete-cell")
    define(lab, "other")
    assert defined(lab) == ["deleted", "kept", "other"]
    lab.command("docmanager:open", path="shop/main.ipynb")
    on_cell(lab, "m_deleted", "delete-cell")
    assert defined(lab) == ["kept", "other"]
    lab.command("docmanager:open", path="shop/copy.ipynb")
    lab.clear()
    assert defined(lab) == ["kept"]
    lab.on_notebook("await panel.context.save(); panel.close()")
    lab.command("docmanager:open", path="shop/main.ipynb")
    lab.clear()
    assert defined(lab) == []


def test_rows_are_live_after_a_reload_and_saved_after_a_restart(lab, site):
    cell = lab.run(MILLION)
    expect(column(cell, 1).first).to_have_text("0")
    lab.command("docmanager:save")
    file = site.root / "shop" / "main.ipynb"
    *before, output = nbformat.read(file, 4).cells[-1].outputs
    ended_progress = {"text/plain": "", "text/html": ""}  # Only a slow run shows any.
    assert [each.get("data") for each in before] in ([], [ended_progress]), before
    assert set(output.data) == {MIME_TYPE, "text/html", "text/plain"}
    assert len(json.dumps(output)) < 10_000

    lab.page.goto(site.url_of("lab/tree/shop/main.ipynb"))
    cell.get_by_label("Filter rows").fill("n = 777777")
    expect(column(cell, 2)).to_have_text(["row 777777"])

    panel = lab.panel()
    lab.on_notebook("await panel.sessionContext.restartKernel()")
    expect(cell.get_by_role("status")).to_contain_text("25 rows × 2 columns saved")
    expect(column(cell, 2).first).to_have_text("row 0")
    expect(panel).to_contain_text("Run %load_ext dbtmagic")
    lab.wait_for_kernel()
    lab.run("%load_ext dbtmagic")
    expect(panel.locator("[data-name=orders]")).to_be_visible()
    expect(lab.run("%%dbt\nselect 1").locator(".dbt-Result")).to_have_attribute("data-state", "live")


def test_notebook_7_shows_saved_rows_and_has_the_rest(site):
    saved = {
        "id": "gone",
        "rowCount": 1,
        "columnCount": 1,
        "visibleRows": 10,
        "summary": "1 row × 1 column",
        "columns": [{"name": "v", "type": "VARCHAR", "kind": "text"}],
        "rows": [["<img src=x>"]],
        "compiled": "select 1",
        "statements": [],
        "earlierStatements": 0,
    }
    output = nbformat.v4.new_output("display_data", {MIME_TYPE: saved, "text/plain": "static"})
    write_notebook(
        site.root / "shop" / "seven.ipynb", nbformat.v4.new_code_cell("%%dbt\nselect 1", outputs=[output])
    )
    seven = Lab(site, site.url_of("notebooks/shop/seven.ipynb"))
    expect(column(seven.page, 1)).to_have_text("<img src=x>")
    expect(seven.page.locator(".dbt-Result")).to_contain_text("saved rows")
    seven.run("%load_ext dbtmagic")
    cell = seven.run("%%dbt\nselect range as n from range(1000)")
    cell.get_by_label("Filter rows").fill("n > 998")
    expect(column(cell, 1)).to_have_text(["999"])
    expect(seven.panel().locator("[data-name=orders]")).to_be_visible()
    cell = seven.add("%%dbt\nselect {{ fine() }}")
    seven.page.keyboard.type(" as n")
    expect(cell.locator(".dbt-Preview")).to_contain_text("select 1 as n")
    with site.expect_page() as opened:
        seven.run("%%dbt\n{{ broken() }}").get_by_role("button", name="odd one.sql:4").click()
    expect(opened.value.locator(".jp-FileEditor")).to_contain_text("macro broken")
    # Notebook logs errors of its own as it starts, with or without the extension.
    assert [problem for problem in seven.problems if "extensions/dbtmagic" in problem] == []

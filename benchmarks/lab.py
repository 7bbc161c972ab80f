"""From a key press or a click to drawn rows, in real JupyterLab in Chromium.

python -m benchmarks.lab
"""

import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import expect

from tests.lab.browser import Lab, chromium, jupyter, write_notebook

RUNS = 9
ROWS = """%%dbt
select range as id, 'customer ' || hash(range) % 100000 as name, (range % 9973 / 7)::decimal(12, 2) as amount,
    random() as share, timestamp '2026-01-01' + to_seconds(range) as seen_at
from range({})"""
CELLS = {
    "Python's 1 + 1, for scale": ("1 + 1", ".jp-RenderedText"),
    "5 rows": (ROWS.format(5), "td"),
    "1,000 rows": (ROWS.format(1000), "td"),
    "1,000,000 rows": (ROWS.format(1_000_000), "td"),
}

# Timed in the page, from the action to the frame after the rows have changed.
WATCH = """([cell, selector, action]) => {
    const text = () => [...cell.querySelectorAll(selector)].map(node => node.textContent).join();
    const before = text();
    let start = performance.now();
    addEventListener('keydown', event => { start = event.timeStamp }, true);
    if (action) new Function('cell', action)(cell);
    window.elapsed = new Promise(resolve => {
        const check = () => text() && text() !== before
            ? setTimeout(() => resolve(performance.now() - start)) : requestAnimationFrame(check);
        requestAnimationFrame(check);
    });
}"""


def timed(lab, cell, selector="td", *, key=None, script=None):
    lab.page.wait_for_timeout(300)
    lab.page.evaluate(WATCH, [cell.element_handle(), selector, script])
    if key:
        lab.page.keyboard.press(key)
    return lab.page.evaluate("window.elapsed")


def report(name, times):
    print(f"{name:<44}{times[0]:8.0f}{statistics.median(times):8.0f}")


def run_cells(lab):
    for name, (source, selector) in CELLS.items():
        times = []
        for _ in range(RUNS):
            lab.clear()
            cell = lab.add(source)
            times.append(timed(lab, cell, selector, key="Shift+Enter"))
        report(f"Shift-Enter: {name}", times)
    return cell


def use_grid(lab, cell):
    scroll = "const t = cell.querySelector('regular-table'); t.scrollTop = t.scrollHeight * {}"
    report(
        "Scroll to a far page", [timed(lab, cell, script=scroll.format(n / 10)) for n in range(1, RUNS + 1)]
    )
    for index, name in ((3, "decimals"), (2, "text")):
        click = f"cell.querySelectorAll('thead th')[{index}].click()"
        report(f"Sort by {name}", [timed(lab, cell, script=click) for _ in range(3)][:2])
    box = cell.get_by_label("Filter rows")
    for name, condition in (
        ("one column", "amount > {}00"),
        ("any column, a word", "mer {}"),
        ("any column, digits", "{}23"),
    ):
        times = []
        for n in range(2, 2 + RUNS - 1):
            # The box waits for a pause in typing. Enter applies it at once.
            box.focus()
            times.append(timed(lab, cell, "footer", script=FILTER.format(condition.format(n))))
        report(f"Filter on {name}", times)
    box.fill("")
    expect(cell.locator("footer")).not_to_contain_text("Filtered")
    start = time.perf_counter()
    with lab.page.expect_download() as download:
        cell.get_by_label("Download as CSV").click()
    size = Path(download.value.path()).stat().st_size
    report(f"Download as CSV, {size / 1e6:.0f} MB", [(time.perf_counter() - start) * 1000])


FILTER = """const box = cell.querySelector('input');
    Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, 'value').set.call(box, {!r});
    box.dispatchEvent(new Event('input', {{bubbles: true}}));
    setTimeout(() => box.dispatchEvent(new KeyboardEvent('keydown', {{key: 'Enter', bubbles: true}})));"""


def main():
    with tempfile.TemporaryDirectory() as root, tempfile.TemporaryDirectory() as home:
        write_notebook(Path(root, "bench.ipynb"), "")
        with jupyter(root, home) as url, chromium() as context:
            lab = Lab(context, url("lab/tree/bench.ipynb"))
            lab.run("%load_ext dbtmagic")
            lab.run("%%dbt\nselect 1")
            print(f"{'ms':<44}{'first':>8}{'median':>8}")
            use_grid(lab, run_cells(lab))


if __name__ == "__main__":
    main()

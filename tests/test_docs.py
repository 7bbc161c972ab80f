"""The manual's examples, run in order on the example project.

An `ipython` block is a cell. Each line of a `text` block right after it must be in its output, and each line
of an `error` block in the error that it raises.
"""

import re

import pytest

from dbtmagic.base.command_line import COMMANDS
from dbtmagic.notebook.magics.dispatch import CELL_VERBS, LINE_VERBS
from dbtmagic.settings import Settings
from tests.harness import REPOSITORY, copy_example_project

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```ipython\n(.*?)^```\n(?:\n```(text|error)\n(.*?)^```)?", re.S | re.M)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)")


@pytest.mark.parametrize("page", [p for p in PAGES if EXAMPLE.search(p.read_text())], ids=lambda p: p.name)
def test_examples_give_what_the_page_says(page, tmp_path, open_notebook):
    nb = open_notebook(copy_example_project(tmp_path))
    nb("%dbt build")
    for cell, kind, expected in EXAMPLE.findall(page.read_text()):
        shown = nb.fails(cell) if kind == "error" else (nb(cell), nb.text)[1]
        for line in expected.splitlines():
            assert line in shown, cell


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in LINK.findall(page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]


def test_the_manual_names_every_verb_option_and_setting():
    manual = "".join(page.read_text() for page in PAGES)
    verbs = [*CELL_VERBS.values(), *LINE_VERBS.values()]
    options = [each.names[0] for verb in verbs for each in verb.arguments if each.names[0].startswith("-")]
    settings = Settings.class_own_traits(config=True)
    wanted = [*(f"{verb.magic} {verb.name}".strip() for verb in verbs), *COMMANDS, *options, *settings]
    assert [name for name in wanted if name not in manual] == []

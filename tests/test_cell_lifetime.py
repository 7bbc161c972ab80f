"""A definition lives as long as its cell. The extension's part is in tests/lab/test_browser.py."""

import random
import shutil

import pytest
from jupyter_client.manager import start_new_kernel

from tests.harness import soak_size, write_project
from tests.test_definitions import files

pytestmark = pytest.mark.core

ORDERS = {"models/orders.sql": "select 'real' n\n"}


def macro(value, name="a"):
    return f"%%dbt\n{{% macro {name}() %}}{value}{{% endmacro %}}"


def test_a_deleted_experiment_is_not_saved(project):
    nb = project(ORDERS)
    nb("%%dbt model orders --preview\nselect 'bad' n", id="experiment")
    nb("%%dbt model other --preview\nselect 1", id="other", deleted=["experiment"])
    assert "Forgot model orders, whose cell is gone." in nb.printed
    nb("%dbt save")
    assert (nb.root / "models/orders.sql").read_text() == ORDERS["models/orders.sql"]
    assert (nb.root / "models/other.sql").exists()


def test_a_duplicated_and_renamed_cell_leaves_the_first_model(nb):
    nb("%%dbt model first --preview\nselect 1", id="one")
    nb("%%dbt model first --preview\nselect 2", id="copy")
    nb("%%dbt model second --preview\nselect 2", id="copy")
    assert "Back in force, from another cell: model first." in nb.printed
    saved = {change.path: change.after for change in nb.session.save(to="out").changes}
    assert (saved["models/first.sql"], saved["models/second.sql"]) == (b"select 1\n", b"select 2\n")


def test_the_later_run_wins_and_the_other_is_back_when_it_lets_go(nb):
    for cell in ("one", "two", "three", "one"):
        nb(macro(cell), id=cell)
    assert nb.compiled("{{ a() }}") == "one"
    nb("1 + 1", id="one")
    assert "no longer defines macro a" in nb.printed
    assert nb.compiled("{{ a() }}") == "three"
    nb("1 + 1", deleted=["three"])
    assert nb.compiled("{{ a() }}") == "two"
    nb(macro("four"), id="four")
    nb("%dbt forget a")
    assert nb.compiled("{{ a is defined }}") == "False"


def test_a_cell_turned_into_save_does_not_save_what_it_held(project):
    nb = project(ORDERS)
    nb("%%dbt model orders --preview\nselect 'bad' n", id="cell")
    assert "no definitions" in nb.fails("%dbt save", id="cell")


def test_what_python_or_another_magic_defines_belongs_to_its_cell(nb):
    def defined():
        return nb.session.status().get("definitions")

    loop = "import dbtmagic\nfor name in {}:\n    dbtmagic.current().preview(name, 'select 1')"
    nb(loop.format(["a", "b"]), id="loop")
    nb(loop.format(["b", "c"]), id="loop")
    assert defined() == "model b, model c"
    nb(f"%%capture\n{macro(1)}", id="captured", deleted=["loop"])
    assert defined() == "macro a"
    nb("pass", deleted=["captured"])
    assert defined() is None


def test_without_the_extension_a_pasted_cell_survives_run_all(tmp_path):
    manager, client = start_new_kernel(cwd=str(tmp_path))

    def send(code, cell, deleted=()):
        content = {"code": code, "silent": False, "user_expressions": {"defined": defined}}
        metadata = {"cellId": cell, "deletedCells": list(deleted)}
        client.shell_channel.send(client.session.msg("execute_request", content, metadata=metadata))

    def reply():
        while (message := client.get_shell_msg(timeout=90))["msg_type"] != "execute_reply":
            pass
        return message["content"]["user_expressions"]["defined"]["data"]["text/plain"]

    defined = "__import__('dbtmagic').current().status().get('definitions')"
    try:
        send("%load_ext dbtmagic", "load")
        assert reply() == "None"
        # JupyterLab repeats its list of deletions until the first request has a reply.
        send(macro(1), "pasted", ["pasted"])
        send("pass", "next", ["pasted"])
        assert [reply(), reply()] == ["'macro a'"] * 2
        send("pass", "next", ["pasted"])
        assert reply() == "None"
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


START = {
    "models/m0.sql": b"select 'project' n\r\n",
    "models/marts/m1.sql": "select 'project' n\n",
    "models/schema.yml": "models:\n  # Kept.\n  - name: m0\n    columns: [{name: n, data_tests: [unique]}]\n",
    "models/sources.yml": "sources:\n  - name: raw\n    schema: landing\n    tables:\n      - name: t0\n",
    "macros/kit.sql": "{% macro k0() %}0{% endmacro %}\n{% macro k1() %}1{% endmacro %}\n",
}


class Editor:
    """Edits a notebook at random. Each cell is a kind, a number for its name, and one for its body."""

    def __init__(self, nb, chance, save):
        self.nb, self.chance, self.save_line = nb, chance, save
        self.cells, self.run_order, self.deleted, self.log = {}, [], [], []
        self.before_save = None

    @staticmethod
    def text(kind, name, body):
        entry = f"{{name: raw, tables: [{{name: t{name}, description: d{body}}}]}}"
        return {
            "model": f"%%dbt model m{name} --preview -q\nselect {body} n",
            "macro": macro(body, f"k{name}"),
            "yaml": f"%%dbt yaml y{name}\nsources: [{entry}]",
        }[kind]

    def send(self, text, cell=None):
        self.log.append((cell, text, self.deleted))
        deleted, self.deleted = self.deleted, []
        self.nb(text, id=cell, deleted=deleted)

    def run(self, cell):
        self.run_order = [*(each for each in self.run_order if each != cell), cell]
        self.send(self.text(*self.cells[cell]), cell)

    def add(self, content):
        cell = f"cell{len(self.log)}"
        self.cells[cell] = content
        self.run(cell)

    def write(self, _):
        self.add((self.chance.choice(["model", "macro", "yaml"]), self.chance.randrange(3), len(self.log)))

    def rerun(self, cell):
        kind, name, body = self.cells[cell]
        self.cells[cell] = kind, name, self.chance.choice([body, len(self.log)])
        self.run(cell)

    def duplicate(self, cell):
        self.add(self.cells[cell])

    def rename(self, cell):
        kind, _, body = self.cells[cell]
        self.cells[cell] = kind, self.chance.randrange(3), body
        self.run(cell)

    def move(self, cell):
        """Cut, paste and run it, as JupyterLab reports that without the extension."""
        self.deleted.append(cell)
        self.run(cell)

    def delete(self, cell):
        del self.cells[cell]
        self.run_order.remove(cell)
        self.deleted.append(cell)

    def forget(self, cell):
        """A forgotten name is gone from every cell, so those cells are emptied too."""
        kind, name, _ = self.cells[cell]
        self.run(cell)
        self.send(f"%dbt forget {kind}:{ {'model': 'm', 'macro': 'k', 'yaml': 'y'}[kind] }{name}")
        for each in [each for each, content in self.cells.items() if content[:2] == (kind, name)]:
            del self.cells[each]
            self.run_order.remove(each)

    def save(self, cell):
        self.run(cell)
        before = files(self.nb.folder)
        self.send(self.save_line)
        if files(self.nb.folder) != before:
            self.before_save = before

    def undo(self, _):
        if self.before_save is not None:
            self.send("%dbt save --undo")
            assert files(self.nb.folder) == self.before_save, self.log
            self.before_save = None

    def edit(self, steps):
        edits = [self.write] * 3 + [self.rerun, self.duplicate, self.rename, self.move, self.delete] * 2
        edits += [self.forget, self.save, self.save, self.undo, self.undo]
        for _ in range(steps):
            edit = self.chance.choice(edits) if self.cells else self.write
            edit(self.chance.choice([*self.cells] or [None]))
        self.write(None)


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(soak_size(1, 25)))
@pytest.mark.parametrize("where", ["scratch", "project"])
def test_random_edits_save_what_a_new_kernel_saves_after_run_all(open_notebook, tmp_path, where, seed):
    edited, fresh = tmp_path / "edited/shop", tmp_path / "fresh/shop"

    def start(folder):
        nb = open_notebook(folder if where == "project" else None)
        nb.folder = folder
        return nb, "%dbt save" if where == "project" else f"%dbt save --to {folder}"

    if where == "project":
        write_project(edited, START)
    nb, save = start(edited)
    editor = Editor(nb, random.Random(f"{where} {seed}"), save)
    editor.edit(30)
    if where == "project":  # What was saved into a project stays there when its cell goes.
        shutil.copytree(edited, fresh, ignore=shutil.ignore_patterns("*.duckdb*"))
    editor.send(save)

    nb, save = start(fresh)
    # Of two cells with one name the later run wins, so the survivors stand in the order of their runs.
    for cell in editor.run_order:
        nb(editor.text(*editor.cells[cell]), id=cell)
    nb(save)
    assert files(edited) == files(fresh), editor.log

import pytest
from jupyter_client.manager import start_new_kernel

MACRO = (
    "{% macro scaled(n) %}\n{% for factor in [10] %}{{ debug() }}{{ n * factor }}{% endfor %}{% endmacro %}"
)


@pytest.fixture
def typing(monkeypatch):
    def type_lines(*lines):
        waiting = list(lines)
        monkeypatch.setattr("builtins.input", lambda prompt: waiting.pop(0))
        return waiting

    return type_lines


@pytest.mark.core
def test_expressions_are_evaluated_in_the_place_of_the_call(project, typing):
    nb = project({"macros/scaled.sql": MACRO})
    nb.variables["python"] = 100
    typing("n * factor + 1", "v", "w", "run_query('select 42').rows[0][0]", "c", "{{ own + python }}", "c")
    assert nb.value("{% set own = 3 %}\nselect {{ scaled(own) }} {{ debug() }}") == 30
    assert "Stopped at macros/scaled.sql:2, in scaled" in nb.printed
    assert "\n31\nn = 3\nfactor = 10\ncell, line 3\n" in nb.printed
    assert "\n42\n" in nb.printed
    assert "\n103\n" in nb.printed


def test_a_bad_expression_leaves_the_prompt_open_and_quitting_rolls_back(nb, typing):
    left = typing("1 +", "absent", "1 / 0", "q", "unread")
    assert "Quit at debug()" in nb.fails("%%dbt\n{% do run_query('create table t(n int)') %}{{ debug() }}")
    assert left == ["unread"]
    assert all(word in nb.printed for word in ("Jinja syntax", "'absent' is undefined", "division by zero"))
    assert nb.rows("show tables") == []


def test_parsing_and_previews_never_stop_and_a_bare_debug_is_undefined(project, typing):
    from dbtmagic.core.querying import Query

    typing()
    nb = project({"macros/scaled.sql": MACRO, "models/m.sql": "select {{ scaled(1) }}"})
    assert nb.session.dry_compile(Query("{{ scaled(1) }}")).strip() == "10"
    assert nb.compiled("{{ debug is defined }} {{ 'on' if debug else 'off' }}") == "False off"


def test_a_macro_named_debug_wins(nb):
    assert nb.value("{% macro debug() %}5{% endmacro %}select {{ debug() }}") == 5


def test_a_real_kernel_prompts_in_a_cell_and_in_a_build_stops_at_one_interrupt_or_goes_on_without_input(
    tmp_path,
):
    manager, client = start_new_kernel(cwd=tmp_path)

    def run(cell, *typed):
        printed, waiting = [], list(typed)
        reply = client.execute_interactive(
            cell,
            allow_stdin=bool(typed),
            stdin_hook=lambda _: client.input(waiting.pop(0)),
            output_hook=lambda message: printed.append(message["content"].get("text", "")),
            timeout=120,
        )
        assert (reply["content"]["status"], waiting) == ("ok", [])
        return "".join(printed)

    try:
        run("%load_ext dbtmagic\nimport dbtmagic")
        assert "\n42\n" in run("%%dbt\n{% set n = 6 %}select 1 {{ debug() }}", "n * 7", "c")
        assert "\n'built'\n" in run("%%dbt model built\nselect 1 as n {{ debug() }}", "this.name", "c")
        for cell in ("%%dbt", "%%dbt model stopped"):
            reply = client.execute_interactive(
                f"{cell}\nselect 1 as n {{{{ debug() }}}}",
                allow_stdin=True,
                stop_on_error=False,
                stdin_hook=lambda _: manager.interrupt_kernel(),
                output_hook=lambda _: None,
                timeout=60,
            )
            assert reply["content"]["ename"] == "KeyboardInterrupt"
        assert "\n2\n" in run("%%dbt model again\nselect 1 as n {{ debug() }}", "1 + 1", "c")
        run("assert list(dbtmagic.current().query('show tables').name) == ['again', 'built']")
        assert "Nothing can be typed here" in run("%%dbt\nselect 1 {{ debug() }}")
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)

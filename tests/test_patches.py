"""The patches that exist only for speed change no answer. The others are tested by what they make possible."""

import os
import subprocess
import sys

import pytest
from dbt import flags as dbt_flags
from dbt.contracts.graph.nodes import ModelNode
from dbt.contracts.project import Project
from dbt_common.behavior_flags import Behavior
from mashumaro.jsonschema import build_json_schema

import dbtmagic
from dbtmagic.engine import patches
from dbtmagic.errors import ProjectError
from tests.harness import REPOSITORY

pytestmark = pytest.mark.core


def test_schemas_and_behaviour_flags_are_the_same_inside_a_session():
    def observed():
        flags = Behavior([{"name": "new_way", "default": False, "description": "A flag."}], {"new_way": True})
        return [build_json_schema(kind).to_dict() for kind in (Project, ModelNode)], bool(flags.new_way)

    with dbtmagic.Session(scratch=True) as dbt, dbt.workspace.working(None):
        inside = observed()
    assert inside == observed()


def run_without(target, code, folder):
    """Run `code` in a new IPython, whose dbt lacks `target`."""
    module, _, path = target.partition(":")
    owner, _, name = path.rpartition(".")
    script = (
        f"import pkgutil; delattr(pkgutil.resolve_name('{module}:{owner}'), '{name}')\n"
        f"from tests.harness import Notebook; nb = Notebook()\n{code}"
    )
    environment = os.environ | {"PYTHONPATH": str(REPOSITORY)}
    done = subprocess.run([sys.executable, "-c", script], cwd=folder, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def test_a_speed_patch_is_skipped_where_its_target_is_missing():
    for target in ("dbt.no_such_module:function", "dbt.flags:NoSuchClass.method", "dbt.flags:no_such_name"):
        patches._patch(target, for_speed=True)(print)
        with pytest.raises(ProjectError, match="it has no dbt"):
            patches._patch(target)(print)
    assert not hasattr(dbt_flags, "no_such_name")


def test_cells_run_on_a_dbt_that_lacks_the_target_of_a_speed_patch(tmp_path):
    # dbt's own use of the name must go on working, as it would after a rename.
    keep_working = """
import dbt_common.behavior_flags as flags
kind = flags.BehaviorFlagRendered
kind.__getattr__ = lambda self, name: str if name == "_default_source" else object.__getattribute__(self, name)
"""
    target = "dbt_common.behavior_flags:BehaviorFlagRendered._default_source"
    assert run_without(target, f"{keep_working}print(nb.value('select 6 * 7'))", tmp_path).endswith("42\n")


def test_a_dbt_that_lacks_the_target_of_a_needed_patch_is_named(tmp_path):
    code = "print(nb.fails('%%dbt\\nselect 1')); print(type(nb.error).__name__)"
    printed = run_without("dbt.clients.jinja:MacroStack.push", code, tmp_path)
    assert "dbtmagic cannot work with the installed dbt (dbt-core 1." in printed
    assert "it has no dbt.clients.jinja.MacroStack.push." in printed
    assert printed.endswith("ProjectError\n")

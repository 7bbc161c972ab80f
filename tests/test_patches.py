"""The patches that exist only for speed change no answer. The others are tested by what they make possible."""

import pytest
from dbt.contracts.graph.nodes import ModelNode
from dbt.contracts.project import Project
from dbt_common.behavior_flags import Behavior
from mashumaro.jsonschema import build_json_schema

import dbtmagic

pytestmark = pytest.mark.core


def test_schemas_and_behaviour_flags_are_the_same_inside_a_session():
    def observed():
        flags = Behavior([{"name": "new_way", "default": False, "description": "A flag."}], {"new_way": True})
        return [build_json_schema(kind).to_dict() for kind in (Project, ModelNode)], bool(flags.new_way)

    with dbtmagic.Session(scratch=True) as dbt, dbt.workspace.working(None):
        inside = observed()
    assert inside == observed()

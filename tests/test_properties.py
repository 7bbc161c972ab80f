"""An entry of a YAML file is replaced, or one is added, and nothing else changes."""

import pytest
import yaml

from dbtmagic.definitions.properties import add_property, find_properties, replace_property

HOSTS = [
    "models:\n  - name: a\n    x: 1\n  - name: b\n",
    "version: 2\nmodels:\n- name: b\n- name: a\n  x: >\n    folded\n    text\n\n\nseeds:\n- name: a\n",
    "models: [{name: a}, {name: b}]  # brackets",
    "anchors:\n  - &shared {y: 2}\nmodels:\n  -\n    name: a\n    config: *shared\n  - {name: b, config: *shared}\n",
    "---\nmodels:\n    -   name: 'a'\n        columns:\n            - name: b\n    -   name: b # é東\n",
]
NEW = "models:\n  - name: a\n    description: |\n      Two\n\n        lines.\n    columns: [{name: c}]\n"


@pytest.mark.parametrize("host", HOSTS)
def test_replacing_an_entry(host):
    (new,) = find_properties(NEW)
    old = next(filter(new.is_same_as, find_properties(host)))
    expected = yaml.safe_load(host)
    expected["models"] = [new.value if model["name"] == "a" else model for model in expected["models"]]
    assert yaml.safe_load(replace_property(host, old, new)) == expected


@pytest.mark.parametrize(
    "host", [*HOSTS, "", "models:\n", "models: []\nseeds:\n  - name: s", "# Only a comment"]
)
def test_adding_an_entry(host):
    (new,) = find_properties(NEW.replace("name: a", "name: z"))
    expected = yaml.safe_load(host) or {}
    expected["models"] = [*(expected.get("models") or []), new.value]
    assert yaml.safe_load(add_property(host, new)) == expected


def test_a_source_is_shadowed_only_where_it_shares_a_table():
    first, second, third = find_properties(
        "sources: [{name: s, tables: [{name: a}]}, {name: s, tables: [{name: b}]}, {name: s, tables: [{name: a}]}]"
    )
    assert first.is_same_as(third)
    assert not first.is_same_as(second)

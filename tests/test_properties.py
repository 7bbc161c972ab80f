"""A yaml cell adds to an entry of a file, or replaces it, and nothing else in the file changes."""

import random

import pytest
import yaml

from dbtmagic.core.definitions.merging import dropped, merged
from dbtmagic.core.definitions.properties import find_properties
from dbtmagic.core.definitions.yaml_editing import Placement, entries_text, write_entries

FILES = [
    "models:\n  - name: a\n    x: 1\n  - name: b\n",
    "version: 2\nmodels:\n- name: b\n- name: a\n  x: >\n    folded\n    text\n\n\nseeds:\n- name: a\n",
    "models: [{name: a}, {name: b}]  # brackets",
    "{models: [{name: a, columns: [{name: c, tests: [unique]}]}]}",
    "anchors:\n  - &shared {y: 2}\nmodels:\n  -\n    name: a\n    config: *shared\n  - {name: b, config: *shared}\n",
    "models:\n  - name: a\n    config: &shared\n      y: 2 # two\n    columns: &all [{name: c}]\n"
    "  - {name: b, config: *shared, columns: *all}\n",
    "models:\n  - &base {name: b, config: {y: 2}, columns: [{name: c}]}\n  - <<: *base\n    name: a\n",
    "---\nmodels:\n    -   name: 'a'\n        columns:\n            - name: b\n    -   name: b # é東\n",
    "\ufeffmodels:\r\n  - name: a # first\r\n    description: Old # old\r\n    columns:\r\n    config: {}\r\n",
]
WITHOUT_THE_ENTRY = ["", "models:\n", "models: []\nseeds:\n  - name: s", "# Only a comment", "version: 2"]
CELLS = [
    "models:\n  - name: a\n    description: |\n      Two\n\n        lines.\n    columns: [{name: c}]\n",
    "models: [{name: a, config: {y: 3, z: [1]}, columns: [{name: c, data_tests: [not_null]}, {name: d}]}]\n",
    "# Top.\nanchors:\n  - &shared {z: 1} # mine\n  - &key\n    name: id\n    data_tests: [unique]\n"
    "models:\n- name: a # entry\n  # Above.\n  config: *shared\n  columns:\n  - *key\n  # Second.\n"
    "  - <<: *key\n    name: c\n# End.\n",
    '{"models": [{"name":"a","description":"x: y\\n# z","meta":{"on":true}}]}\n',
]


def written(text, cell, replaces=False):
    present = {entry.identity: entry.index for entry in find_properties(text)}
    placements = (Placement(e.section, e.index, present.get(e.identity)) for e in find_properties(cell))
    return write_entries(text, cell, tuple(placements), replaces)


def comments_of(text):
    return [
        line[line.index("# ") :].strip() for line in text.splitlines() if "# " in line and '"' not in line
    ]


@pytest.mark.parametrize("replaces", [False, True])
@pytest.mark.parametrize("text", FILES + WITHOUT_THE_ENTRY)
def test_only_the_entry_changes_and_comments_stay(text, replaces):
    for cell in CELLS:
        (new,) = yaml.safe_load(cell)["models"]
        before = yaml.safe_load(text) or {}
        models = [
            m if m["name"] != "a" else new if replaces else merged(m, new) for m in before.get("models") or []
        ]
        models += [] if any(model["name"] == "a" for model in models) else [new]
        result = written(text, cell, replaces)
        after = yaml.safe_load(result)
        assert after | {"anchors": None} == before | {"models": models, "anchors": None}, result
        for comment in comments_of(cell) + ([] if replaces else comments_of(text)):
            assert comment in result
        assert written(result, cell, replaces) == result
        assert result.count("\r\n") == result.count("\n") * ("\r" in text)
        assert result.startswith("\ufeff") == text.startswith("\ufeff")


def test_additions_are_written_as_the_cell_has_them():
    text = """\
anchors:
  - &table {materialized: table}

models:
  - name: a
    config: *table
    columns:
      - name: id  # The key.
        tests: [unique]
"""
    cell = """\
anchors:
  - &required [not_null]
models:
- name: a
  config: {tags: [daily]}
  columns:
  - name: id
    data_tests: [not_null]
  # Added later.
  - name: city
    data_tests: *required
"""
    assert (
        written(text, cell)
        == """\
anchors:
  - &table {materialized: table}
  - &required [not_null]

models:
  - name: a
    config: {<<: *table, tags: [daily]}
    columns:
      - name: id  # The key.
        tests: [unique, not_null]
      # Added later.
      - name: city
        data_tests: *required
"""
    )


@pytest.mark.parametrize("text", FILES)
def test_an_entry_put_in_a_cell_and_back_changes_nothing(text):
    for entry in find_properties(text):
        cell = entries_text([(text, entry.section, entry.index)])
        assert yaml.safe_load(cell) == {entry.section: [entry.value]}
        assert written(text, cell, replaces=True) == text


def test_tests_are_united_and_one_that_differs_only_in_config_is_the_same_test():
    one, two = ({"accepted_values": {"arguments": {"values": [n]}}} for n in (1, 2))
    warning = {"unique": {"config": {"severity": "warn"}}}
    assert merged({"tests": ["unique", one]}, {"data_tests": [two, warning, one]}) == {
        "tests": [warning, one, two]
    }
    assert merged({"tests": [warning]}, {"tests": ["unique"]}) == {"tests": [warning]}
    assert merged({"unique_key": ["a", "b"], "tags": "x"}, {"unique_key": ["c"], "tags": ["y"]}) == {
        "unique_key": ["c"],
        "tags": ["x", "y"],
    }


def random_entry(chance, name):
    def some(**choices):
        return {key: value for key, value in choices.items() if chance.random() < 0.6}

    def column(name):
        tests = chance.sample(["unique", "not_null", {"relationships": {"to": "x"}}], chance.randint(0, 2))
        return {"name": name, **some(description=chance.choice(texts), data_tests=tests)}

    texts = ["plain", "a: b", "two\nlines\n", "# no comment", "it's", "é東", "long " * 30 + "end", ""]
    config = some(materialized=chance.choice(["table", "view"]), meta=some(owner=chance.choice(texts), n=1))
    columns = [column(each) for each in chance.sample("cde", chance.randint(0, 3))]
    return {"name": name, **some(description=chance.choice(texts), config=config, columns=columns)}


def test_random_entries_in_random_styles_lose_nothing():
    chance = random.Random(1)
    for _ in range(100):
        old, other, new = (random_entry(chance, name) for name in "aba")
        other["config"] = old.get("config", {})  # Dumped as an anchor and its alias.
        text, cell = (
            yaml.safe_dump(
                {"models": entries},
                default_flow_style=chance.choice([False, None, True]),
                indent=chance.choice([2, 4]),
                sort_keys=chance.random() < 0.5,
            )
            for entries in ([old, other], [new])
        )
        result = yaml.safe_load(written(text, cell))["models"]
        assert result == [merged(old, new), other], (text, cell)
        assert not [*dropped(old, result[0]), *dropped(new, result[0])]

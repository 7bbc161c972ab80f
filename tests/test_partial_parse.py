"""After any edits, the session's manifest is the one that a full parse gives."""

import random

import pytest

import dbtmagic
from tests.harness import soak_size, write_files, write_project

pytestmark = pytest.mark.core

SNAPSHOT = (
    'snapshots: [{name: snap, relation: "%s", config: {strategy: check, unique_key: %s, check_cols: all}}]'
)
UNIT_TEST = """
    unit_tests:
      - {name: u, model: b, given: [{input: ref('a'), %s}], expect: {rows: [{n: %d}]}}
"""
# The texts that each file can have. The first is the one it starts with.
VERSIONS = {
    "models/a.sql": [
        "select 1 n",
        "{{ config(alias='aa') }} select 2 n",
        "select * from {{ source('s', 't') }}",
        "{{ config(enabled=false) }} select 1 n",
        None,
    ],
    "models/b.sql": ["select * from {{ ref('a') }}", "{{ settings() }} from {{ ref('a') }}, {{ ref('p') }}"],
    "models/c.sql": [None, "select 1 n", "{{ config(enabled=false) }} select 1", "from {{ ref('snap') }}"],
    "models/d.sql": ["{{ settings() }} from {{ ref('p') }}"],
    "models/p.sql": [None, "{{ config(alias='own_p') }} select 1 n"],
    "models/v_v1.sql": ["select 1 n", "select 11 n"],
    "models/v_v2.sql": ["select 2 n", "select 22 n"],
    "models/w.sql": ["from {{ ref('v') }}", "from {{ ref('v', v=1) }}"],
    "models/versions.yml": [
        "models: [{name: v, latest_version: 1, versions: [{v: 1}, {v: 2}]}]",
        "models: [{name: v, latest_version: 2, versions: [{v: 1}, {v: 2}], columns: [{name: n, data_tests: [unique]}]}]",
    ],
    "models/a.yml": [
        "models: [{name: a, columns: [{name: n, data_tests: [unique]}]}]",
        "models: [{name: a, description: \"{{ doc('about') }}\", config: {materialized: table}}]",
        "models: [{name: a, config: {group: g, access: private}}]",
        "models: [{name: a, config: {enabled: false}}]",
        "models: [{name: a, columns: [{name: n, data_tests: [odd, {relationships: {arguments: {to: ref('c'), field: n}}}]}]}]",
        None,
    ],
    "models/c.yml": [
        "models: [{name: c, config: {materialized: incremental}, columns: [{name: n, data_tests: [not_null]}]}]",
        "models: [{name: c, config: {enabled: true}}]",
        None,
    ],
    "models/sources.yml": [
        "sources: [{name: s, tables: [{name: t}]}]",
        "sources: [{name: s, schema: moved, tables: [{name: t, columns: [{name: n, data_tests: [odd]}]}]}]",
        "sources: [{name: s, description: \"{{ doc('about') }}\", tables: [{name: t}, {name: more}]}]",
        "sources: [{name: s, config: {enabled: false}, tables: [{name: t}]}]",
    ],
    "models/others.yml": [
        "groups: [{name: g, owner: {name: o}}]",
        "groups: [{name: g, owner: {name: p}}]\nexposures: [{name: e, type: ml, owner: {name: o}, depends_on: [ref('b')]}]",
        "groups: [{name: g, owner: {name: o}}]\nmacros: [{name: settings, description: Sets tags}]",
    ],
    "models/unit.yml": [
        None,
        UNIT_TEST % ("rows: []", 1),
        UNIT_TEST % ("format: csv, fixture: given", 2),
    ],
    "tests/fixtures/given.csv": ["n\n1\n", "n\n2\n"],
    "models/about.md": ["{% docs about %}One{% enddocs %}", "{% docs about %}Two{% enddocs %}"],
    "snapshots/snap.yml": [
        SNAPSHOT % ("source('s', 't')", "n"),
        SNAPSHOT % ("source('s', 't')", "id"),
        SNAPSHOT % ("ref('z')", "n"),
        None,
    ],
    "seeds/z.csv": ["n\n1\n", "n\n2\n"],
    "seeds/z.yml": [None, "seeds: [{name: z, config: {alias: zz}, columns: [{name: n, data_tests: [odd]}]}]"],
    "tests/single.sql": ["from {{ ref('c') }}", "from {{ source('s', 'more') }}", None],
    "tests/generic/odd.sql": [
        "{% test odd(model, column_name) %}select 1{% endtest %}",
        "{% test odd(model, column_name) %}{{ config(severity='warn') }}select 2{% endtest %}",
    ],
    "tests/generic/unique.sql": [
        None,
        "{% test unique(model, column_name) %}{{ config(severity='warn') }}select 2{% endtest %}",
    ],
    "macros/settings.sql": [
        "{% macro settings() %}{{ config(tags=[inner()]) }}{% endmacro %}",
        "{% macro settings() %}{{ config(tags=['y']) }}{% endmacro %}",
    ],
    "macros/inner.sql": ["{% macro inner() %}i{% endmacro %}", "{% macro inner() %}j{% endmacro %}"],
    "macros/names.sql": [
        "{% macro prefix() %}one{% endmacro %}",
        "{% macro prefix() %}two{% endmacro %}",
    ],
    "macros/schema.sql": ["{% macro generate_schema_name(name, node) %}{{ prefix() }}{% endmacro %}", None],
}
PACKAGE = {"dbt_packages/kit/dbt_project.yml": "name: kit", "dbt_packages/kit/models/p.sql": "select 1 n"}
GROUPS = ("nodes", "sources", "exposures", "unit_tests", "groups")


def parsed(dbt, *, anew):
    with dbt.workspace.working(None) as project:
        if anew:
            project.parse(anew=True)
        manifest = project.manifest
        found = {key: each for group in GROUPS for key, each in getattr(manifest, group).items()}
        found |= {key: each for key, each in manifest.macros.items() if each.package_name == "shop"}
        # A test of a missing model is disabled, and a partial parse files it elsewhere than a full one.
        found = {
            key: each
            for key, each in found.items()
            if getattr(getattr(each, "config", None), "enabled", True)
        }
        facts = {
            (key, name): value
            for key, each in found.items()
            for name, value in each.to_dict().items()
            if name != "created_at"
        }
        facts["set aside"] = {problem.entry.path for problem in project.problems}
        return facts


def differences(edited, reference):
    partial, full = parsed(edited, anew=False), parsed(reference, anew=True)
    return {
        key: (partial.get(key), full.get(key)) for key in partial | full if partial.get(key) != full.get(key)
    }


@pytest.fixture
def root(tmp_path):
    return write_project(tmp_path, PACKAGE | {path: texts[0] for path, texts in VERSIONS.items() if texts[0]})


def edit(root, versions):
    texts = {path: VERSIONS[path][number] for path, number in versions.items()}
    write_files(root, {path: text for path, text in texts.items() if text or (root / path).exists()})


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(soak_size(1, 10)))
def test_random_edits(root, seed):
    choose = random.Random(seed)
    with dbtmagic.Session(root) as edited, dbtmagic.Session(root) as reference:
        for _ in range(soak_size(4, 40)):
            paths = choose.sample(sorted(VERSIONS), choose.randint(1, 4))
            versions = {path: choose.randrange(len(VERSIONS[path])) for path in paths}
            edit(root, versions)
            assert differences(edited, reference) == {}, versions


def test_edits_that_dbts_partial_parse_gets_wrong(root):
    edits = [
        {"snapshots/snap.yml": 1, "models/sources.yml": 1},
        {"models/c.sql": 1, "models/sources.yml": 0},  # Its YAML and its tests were there before it.
        {"models/p.sql": 1},
        {"tests/generic/unique.sql": 1},
        {"macros/names.sql": 1},
        {"models/others.yml": 2},
        {"models/others.yml": 0, "macros/settings.sql": 1},
        {"models/a.yml": 2},
    ]
    with dbtmagic.Session(root) as edited, dbtmagic.Session(root) as reference:
        for versions in edits:
            edit(root, versions)
            assert differences(edited, reference) == {}, versions

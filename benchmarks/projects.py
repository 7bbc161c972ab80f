"""Synthetic dbt projects on DuckDB."""

import random
from pathlib import Path

ROOTS = 10
PER_FOLDER = 50
HUNDRED_ROWS = "select range as id, range * 10 as amount, 'k' || (range % 5) as kind from range(100)"
_JOIN = """\
{{{{ config(materialized='table', tags=['t{tag}']) }}}}
select a.id, {{{{ shift_{macro}('a.amount') }}}} as amount, a.kind
{{% for k in range(5) %}}, a.kind = 'k{{{{ k }}}}' as is_k{{{{ k }}}}{{% endfor %}}
from {{{{ ref('m{left}') }}}} a join {{{{ ref('m{right}') }}}} b using (id)
where a.amount >= {{{{ var('floor') }}}}
"""


def write_project(root: Path, models: int) -> Path:
    """Models m0, m1… with two tests each. The first ten read nothing; half of the rest use Jinja heavily."""
    chance = random.Random(1)
    macros = max(1, models // 10)
    files = {
        "dbt_project.yml": "name: big\nprofile: big\nvars: {floor: 0}\n",
        "profiles.yml": "big: {target: dev, outputs: {dev: {type: duckdb, path: big.duckdb, threads: 2}}}\n",
    }
    for n in range(macros):
        files[f"macros/shift_{n}.sql"] = f"{{% macro shift_{n}(x) %}}({{{{ x }}}} + {n}){{% endmacro %}}\n"
    for n in range(models):
        folder = f"models/area_{n // PER_FOLDER}"
        if n < ROOTS:
            sql = HUNDRED_ROWS
        elif n % 2:
            sql = f"select id, amount, kind from {{{{ ref('m{chance.randrange(n)}') }}}}"
        else:
            left, right, macro = chance.randrange(n), chance.randrange(n), chance.randrange(macros)
            sql = _JOIN.format(tag=n % 7, macro=macro, left=left, right=right)
        files[f"{folder}/m{n}.sql"] = sql
        entry = f"  - name: m{n}\n    description: Model {n}.\n    columns:\n"
        entry += "      - name: id\n        data_tests: [unique, not_null]\n"
        files[f"{folder}/schema.yml"] = files.get(f"{folder}/schema.yml", "models:\n") + entry
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    return root

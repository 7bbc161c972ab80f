"""All use of dbt-core. The rest of dbtmagic passes plain values in and gets plain values back."""

from importlib.util import find_spec

from dbtmagic.errors import ProjectError

if find_spec("dbt") is None or find_spec("dbt.parser") is None:
    raise ProjectError(
        "dbtmagic needs dbt-core 1.x, and this environment has another dbt or none.",
        "dbt 2 cannot share an environment with it: install dbtmagic in an environment of its own.",
    )

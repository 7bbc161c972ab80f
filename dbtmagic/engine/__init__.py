"""All use of dbt-core. The rest of dbtmagic passes plain values in and gets plain values back."""

from importlib.util import find_spec

from dbtmagic.base.versions import installed_version
from dbtmagic.errors import ProjectError


def unsupported_dbt(problem: str) -> ProjectError:
    """The error for a version of dbt, or of a library of dbt's, that lacks something we need."""
    names = ("dbt-core", "dbt-common", "dbt-adapters", "Jinja2")
    versions = ", ".join(f"{name} {installed_version(name)}" for name in names)
    return ProjectError(
        f"dbtmagic cannot work with the installed dbt ({versions}): {problem}",
        "Upgrade dbtmagic, or install a version of dbt-core that it supports.",
    )


def _refuse_other_dbt() -> None:
    version = installed_version("dbt-core")
    if version and not version.startswith("1."):
        raise ProjectError(
            f"dbtmagic needs dbt-core 1.x, and this environment has dbt-core {version}.",
            "dbt 2 cannot share an environment with it: install dbtmagic in an environment of its own.",
        )
    if find_spec("dbt") is None or find_spec("dbt.parser") is None:
        raise ProjectError(
            "dbtmagic needs dbt-core 1.x, which is missing here or was overwritten by dbt 2.",
            "Install dbtmagic in an environment of its own.",
        )


_refuse_other_dbt()

"""The versions of installed packages."""

from __future__ import annotations

from functools import cache


@cache
def installed_version(name: str) -> str | None:
    """As it was when first asked, like the code that this process has imported."""
    from importlib import metadata  # It would add a quarter to `%load_ext`.

    return next((found.version for found in metadata.distributions(name=name)), None)

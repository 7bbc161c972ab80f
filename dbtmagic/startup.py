"""Imports dbt and pandas as fast as they allow."""

from __future__ import annotations

import importlib
import importlib.util
import sys
import types
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from dbtmagic.base.garbage import collector_paused

if TYPE_CHECKING:
    from dbtmagic.session import Session

_URL_GRAMMAR = "rfc3987_syntax"


def import_session() -> type[Session]:
    with collector_paused():
        # By their top-level names first, so that a cell importing them meanwhile waits and cannot deadlock.
        for library in ("numpy", "pyarrow", "pandas"):
            importlib.import_module(library)
        with _url_grammar_deferred():
            importlib.import_module("jsonschema")
        from dbtmagic.engine import unsupported_dbt

        try:
            from dbtmagic.session import Session
        except ImportError as error:
            if not (error.name or "").startswith(("dbt.", "dbt_")):
                raise
            raise unsupported_dbt(str(error)) from None
    return Session


@contextmanager
def _url_grammar_deferred() -> Iterator[None]:
    """jsonschema, which dbt imports, spends a second on an IRI grammar wherever Jupyter installed one."""
    if _URL_GRAMMAR in sys.modules or importlib.util.find_spec(_URL_GRAMMAR) is None:
        yield
        return

    def is_valid_syntax(*args: object) -> object:
        return importlib.import_module(_URL_GRAMMAR).is_valid_syntax(*args)

    stand_in = sys.modules[_URL_GRAMMAR] = types.ModuleType(_URL_GRAMMAR)
    stand_in.__dict__["is_valid_syntax"] = is_valid_syntax
    try:
        yield
    finally:
        del sys.modules[_URL_GRAMMAR]

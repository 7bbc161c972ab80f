"""Pauses Python's garbage collector."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Loading makes millions of objects that all stay alive, so collecting meanwhile only costs time."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        # This pair moves the new objects to the oldest generation without walking them.
        gc.freeze()
        gc.unfreeze()
        gc.enable()

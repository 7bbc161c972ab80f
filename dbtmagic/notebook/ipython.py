"""The parts of IPython and ipykernel that several front ends use."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from IPython.core.interactiveshell import InteractiveShell

if TYPE_CHECKING:
    from ipykernel.kernelbase import Kernel

Bundle = dict[str, object]
"""One output, by MIME type."""


def kernel_of(shell: InteractiveShell) -> Kernel | None:
    """`None` in a terminal."""
    return getattr(shell, "kernel", None)


def current_request(shell: InteractiveShell) -> dict[str, Any]:
    """The message that asked for the running cell. It is empty where there is no kernel to tell."""
    get_parent = getattr(kernel_of(shell), "get_parent", None)
    return get_parent() if get_parent else {}


class Printers:
    """The functions that dbtmagic gives IPython to show types with, so that unloading can remove them."""

    def __init__(self, shell: InteractiveShell) -> None:
        assert shell.display_formatter is not None
        self._bundles = shell.display_formatter.mimebundle_formatter
        self._plain_text = shell.display_formatter.formatters["text/plain"]
        self._added: set[Callable[[object], Bundle | None]] = set()

    def add(self, kind: type | str, printer: Callable[[object], Bundle | None]) -> None:
        """`kind` is a type, or the dotted name of one that is not imported yet. A user's printer stays."""
        if kind not in self._bundles.type_printers:
            self._bundles.for_type(kind, printer)
            self._added.add(printer)

    @contextmanager
    def without_plain_text(self, kind: type) -> Iterator[None]:
        """For text, lists and dicts, IPython prefers its own printer to a bundle. This sets that aside."""
        printers = self._plain_text.type_printers
        printer = printers.pop(kind, None)
        try:
            yield
        finally:
            if printer:
                printers.setdefault(kind, printer)

    def remove_all(self) -> None:
        for printers in (self._bundles.type_printers, self._bundles.deferred_printers):
            for kind, printer in list(printers.items()):
                if any(printer == added for added in self._added):
                    del printers[kind]

"""Lets a value show itself, without this package knowing how it looks."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar


class Displayable:
    """A value whose `repr`, and whose output in IPython, is the view that `display/` has for its type."""

    render: ClassVar[Callable[[Displayable], dict[str, str]] | None] = None
    """Gives a value's view by MIME type. Importing the session sets it."""

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        render = Displayable.render
        return render(self) if render else {"text/plain": object.__repr__(self)}

    def __repr__(self) -> str:
        return self._repr_mimebundle_()["text/plain"]

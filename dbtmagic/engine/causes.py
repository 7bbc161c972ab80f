"""Finds what dbt's errors leave unsaid: an interrupt behind one, or the file that it was reading."""

from __future__ import annotations

import traceback
from collections.abc import Iterator
from pathlib import Path

from dbtmagic.errors import Place, ProjectError

_SETTINGS_ENDINGS = (".yml", ".yaml", ".dbtignore")


def raise_interrupt_behind(error: BaseException, since: BaseException | None) -> None:
    """An interrupt can make the cleanup after it fail. That failure is not the user's to mend.

    `since` is the exception that was being handled when the work began, which says nothing of the work.
    """
    for link in _contexts(error):
        if link is since:
            return
        if isinstance(link, KeyboardInterrupt):
            raise link from None


def undecodable_settings(error: BaseException) -> ProjectError | None:
    """The error to show if dbt failed on a settings file that is not UTF-8. dbt does not name the file."""
    for link in _contexts(error):
        if not isinstance(link, UnicodeDecodeError):
            continue
        for frame, _ in reversed(list(traceback.walk_tb(link.__traceback__))):
            path = str(frame.f_locals.get("path") or frame.f_locals.get("ignore_file_path"))
            if frame.f_globals["__name__"].startswith(("dbt.", "dbt_")) and path.endswith(_SETTINGS_ENDINGS):
                # The line's text is left out, since it may hold a password.
                line = link.object.count(b"\n", 0, link.start) + 1
                return ProjectError(
                    f"{path} is not UTF-8, the only encoding that dbt reads.",
                    "Save the file as UTF-8.",
                    places=[Place(Path(path).name, line, file=Path(path))],
                )
    return None


def _contexts(error: BaseException | None) -> Iterator[BaseException]:
    """An error and those that it was raised over, even where `from None` hides them."""
    seen: set[int] = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__context__ or error.__cause__

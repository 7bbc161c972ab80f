"""Changes to a project's files: shown as a diff, and written all together or not at all."""

from __future__ import annotations

import difflib
import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from dbtmagic.base.folders import write_atomically
from dbtmagic.core.definitions.store import content_of
from dbtmagic.errors import ProjectError, UsageError
from dbtmagic.wording import listing


@dataclass(frozen=True)
class Change:
    """One file's content before and after. `None` where there is no file."""

    path: str
    before: bytes | None
    after: bytes | None
    mode: int | None = None
    """The permissions of a file that goes, or of one that arrives from another path."""
    link: str | None = None
    """Where the file points, if it is a symbolic link."""

    def diff(self) -> str:
        before, after = (
            (side or b"").decode(errors="replace").splitlines() for side in (self.before, self.after)
        )
        old, new = ("/dev/null" if side is None else self.path for side in (self.before, self.after))
        return "\n".join(difflib.unified_diff(before, after, old, new, lineterm=""))


@dataclass(frozen=True)
class Saved:
    """What a save or its undo has changed, or in a dry run would change."""

    root: Path
    changes: list[Change]

    def __repr__(self) -> str:
        return "\n".join(change.diff() for change in self.changes)


def changes_for(root: Path, texts: Mapping[str, str | None], moved_from: Mapping[str, str]) -> list[Change]:
    changes = []
    for path, text in texts.items():
        before, after = content_of(root / path), None if text is None else text.encode()
        if before != after:
            original = root / moved_from.get(path, path)
            mode = stat.S_IMODE(original.stat().st_mode) if original.is_file() else None
            link = str((root / path).readlink()) if (root / path).is_symlink() else None
            changes.append(Change(path, before, after, mode, link))
    return changes


def refuse_read_only(root: Path, changes: list[Change], outcome: str) -> None:
    """A file is replaced by renaming, which its own permissions would not stop."""
    existing = [change.path for change in changes if change.before is not None]
    if locked := [path for path in existing if not _is_writable(root / path)]:
        raise UsageError(f"{outcome}: {listing(locked)} is read-only.", "Make it writable first.")


def write(root: Path, changes: list[Change], outcome: str) -> None:
    """`outcome` starts the message of a failure."""
    done: list[Change] = []
    try:
        for change in changes:
            _put(root, change, change.after)
            done.append(change)
    except BaseException as error:  # An interrupt too must not leave half a save.
        for change in done:
            _put(root, change, change.before)
        if isinstance(error, OSError):
            raise ProjectError(f"{outcome}: {error}") from None
        raise


def _is_writable(file: Path) -> bool:
    # The mode too, since root may write anything.
    return os.access(file, os.W_OK) and bool(file.stat().st_mode & 0o222)


def _put(root: Path, change: Change, content: bytes | None) -> None:
    file, mode = root / change.path, change.mode
    if content is None:
        file.unlink()
        return
    is_new = not file.exists()
    if is_new and change.link and not file.is_symlink():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.symlink_to(change.link)
        if file.exists():
            return
    write_atomically(file, content, mode)
    if is_new and mode is not None:
        file.chmod(mode)

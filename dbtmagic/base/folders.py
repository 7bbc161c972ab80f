"""The private folders of dbtmagic. All that they hold can be deleted at any time between sessions."""

from __future__ import annotations

import os
import shutil
import tempfile
import time
from pathlib import Path

import platformdirs
import psutil

_ABANDONED_AFTER_SECONDS = 24 * 3600


def cache_folder(name: str) -> Path:
    """A folder that only the user can read, since manifests hold `env_var` values.

    The cache is optional: callers go on without it after an `OSError`.
    """
    root = platformdirs.user_cache_path("dbtmagic", appauthor=False)
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    root.chmod(0o700)
    (root / name).mkdir(mode=0o700, exist_ok=True)
    return root / name


def new_session_folder() -> Path:
    """A folder for one session's artifacts: in the cache if that can be written, or else a temporary one."""
    try:
        return _new_cached_session_folder()
    except OSError:
        return Path(tempfile.mkdtemp(prefix="dbtmagic-"))


def _new_cached_session_folder() -> Path:
    sessions = cache_folder("sessions")
    # Those that killed kernels left behind go now.
    for other in sessions.glob("[0-9]*-*"):
        if not psutil.pid_exists(int(other.name.partition("-")[0])) and _is_old(other):
            shutil.rmtree(other, ignore_errors=True)
    # A full disk may still take a folder, and refuse only what is written in it.
    with tempfile.TemporaryFile(dir=sessions, buffering=0) as probe:
        probe.write(bytes(4096))
    return Path(tempfile.mkdtemp(prefix=f"{os.getpid()}-", dir=sessions))


def _is_old(folder: Path) -> bool:
    # Age too, since a kernel in another container may share this home and not its process ids.
    try:
        return time.time() - folder.stat().st_mtime > _ABANDONED_AFTER_SECONDS
    except FileNotFoundError:
        return False


def write_atomically(path: Path, content: bytes, mode: int | None = None) -> None:
    """Readers see the old file or the new one, never a part. An existing file keeps its permissions."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode or 0o666), "wb") as file:
            file.write(content)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

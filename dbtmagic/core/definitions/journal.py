"""What earlier saves wrote into a folder. It is kept in the cache, so that a later kernel knows it too."""

from __future__ import annotations

import hashlib
import json
from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from dbtmagic.base.folders import cache_folder, write_atomically
from dbtmagic.core.definitions.definition import Definition, Key

Digests = dict[str, str | None]
"""By a file's path. `None` where there is no file."""


def digest(content: bytes | None) -> str | None:
    return None if content is None else hashlib.sha256(content).hexdigest()


def fingerprint(definition: Definition) -> str:
    return hashlib.sha256(repr((definition.key, definition.text.strip())).encode()).hexdigest()


@dataclass
class LastSave:
    """What undoing a save needs."""

    id: str
    before: Digests
    after: Digests
    modes: dict[str, int | None]
    links: dict[str, str | None]
    new_folders: list[str]
    copied_packages: bool
    generated_before: Digests
    texts_before: dict[str, Digests]


@dataclass
class Record:
    """What is known of the saves into one folder."""

    generated: Digests = field(default_factory=dict)
    """The files that `save --to` wrote."""
    texts: dict[str, Digests] = field(default_factory=dict)
    """By the fingerprint of each definition ever saved, its files as that save left them."""
    last: LastSave | None = None
    contents: dict[str, str] = field(default_factory=dict)
    """What the last save overwrote, in base 64, by digest. A file that may hold a secret is left out."""


class Journal:
    """Reads and writes each folder's `Record`, in memory if the cache cannot be written."""

    def __init__(self, scrub: Callable[[str], str]) -> None:
        self.own_files: dict[tuple[Path, Key], Digests] = {}
        """The files of each definition as this session last saved them."""
        self.own_files_before: dict[str, dict[tuple[Path, Key], Digests]] = {}
        """The same before each of this session's saves that can be undone, by the save's id."""
        self._scrub = scrub
        self._uncached: dict[str, str] = {}
        self._withheld: dict[str, bytes] = {}

    def read(self, root: Path) -> Record:
        try:
            record = Record(**(fields := json.loads(self._load(str(root)) or "{}")))
            record.last = LastSave(**fields["last"]) if record.last else None
        except (ValueError, TypeError):  # Another version wrote it.
            return Record()
        return record

    def write(self, root: Path, record: Record) -> None:
        self._store(str(root), json.dumps(asdict(record)))

    def keep_content(self, record: Record, content: bytes, *, is_secret: bool) -> None:
        text, key = content.decode(errors="replace"), str(digest(content))
        if is_secret or self._scrub(text) != text:
            self._withheld[key] = content
        else:
            record.contents[key] = b64encode(content).decode()

    def content(self, record: Record, key: str) -> bytes | None:
        return b64decode(record.contents[key]) if key in record.contents else self._withheld.get(key)

    def last_destination(self) -> Path | None:
        """Where `save --to` last wrote from the working folder."""
        path = self._load(f"from {Path.cwd()}")
        return Path(path) if path else None

    def note_destination(self, root: Path) -> None:
        self._store(f"from {Path.cwd()}", str(root))

    def _load(self, name: str) -> str | None:
        if name not in self._uncached:
            with suppress(OSError, UnicodeDecodeError):
                return _file(name).read_bytes().decode()
        return self._uncached.get(name)

    def _store(self, name: str, text: str) -> None:
        try:
            write_atomically(_file(name), text.encode(), 0o600)
            self._uncached.pop(name, None)
        except OSError:
            self._uncached[name] = text


def _file(name: str) -> Path:
    return cache_folder("saves") / hashlib.sha256(name.encode()).hexdigest()

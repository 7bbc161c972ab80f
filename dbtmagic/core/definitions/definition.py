"""One model, seed, test, YAML file or Jinja block of the session."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from dbtmagic.errors import UsageError

Key = tuple[str, str, str, str]
"""Kind, name, folder or adapter, and package. Of definitions with one key, only one is in force."""
_NAME = re.compile(r"\w[\w.+&@$()-]*")
_FOLDER = re.compile(r'(?!\.+$)[^/:*?"<>|\x00-\x1f]+')


@dataclass(frozen=True)
class Kind:
    """Where dbt keeps one kind of definition."""

    files: tuple[str, ...]
    """The kinds of dbt file that can hold one. A new one goes into the first."""
    suffix: str
    tag: str | None = None
    """The Jinja tag, for a block that shares its file with others."""


KINDS = {
    "model": Kind(("model",), ".sql"),
    "seed": Kind(("seed",), ".csv"),
    "test": Kind(("singular_test",), ".sql"),
    "yaml": Kind(("model",), ".yml"),
    "macro": Kind(("macro", "generic_test"), ".sql", "macro"),
    "materialization": Kind(("macro",), ".sql", "materialization"),
    "generic test": Kind(("generic_test", "macro"), ".sql", "test"),
    "snapshot": Kind(("snapshot",), ".sql", "snapshot"),
    "docs": Kind(("docs",), ".md", "docs"),
}


@dataclass(frozen=True)
class Definition:
    """What a cell defines, or the same thing as a file of the project has it."""

    kind: str
    name: str
    text: str
    folder: str = ""
    """Under the project's folder for the kind: `marts` for the model `marts/orders`."""
    suffix: str = ""
    adapter: str = ""
    """What a materialization is for."""
    line: int = 1
    """Where it starts in its cell."""
    package: str = ""
    """The package whose model or block it shadows. Empty for the root project."""
    replaces: bool = False
    """Whether YAML takes the place of the project's entries, instead of adding to them."""
    comment: str = ""
    """The Jinja comment right above a block, with the line end after it."""

    @classmethod
    def of_file(cls, kind: str, path: str, text: str, suffix: str = "") -> Definition:
        *folders, name = PurePosixPath(path.replace("\\", "/")).parts or ("",)
        suffix = suffix or KINDS[kind].suffix
        if name.lower().endswith(suffix):
            name = name[: -len(suffix)]
        if not _NAME.fullmatch(name) or not all(map(_FOLDER.fullmatch, folders)):
            raise UsageError(
                f"{path!r} cannot name a {kind}.",
                "Use letters, digits and underscores, with folders as in marts/orders.",
            )
        text = text.removeprefix("\ufeff")
        if not text.strip():
            raise UsageError(f"The {kind} {name} is empty. Write it under the first line of the cell.")
        return cls(kind, name, text if text.endswith("\n") else text + "\n", "/".join(folders), suffix)

    @property
    def key(self) -> Key:
        # YAML files of one name sit in many folders; a model's name is its own wherever it is.
        return self.kind, self.name, self.folder if self.kind == "yaml" else self.adapter, self.package

    @property
    def full_name(self) -> str:
        if self.package:
            return f"{self.package}.{self.name}"
        return f"{self.folder}/{self.name}" if self.folder else self.name

    def __str__(self) -> str:
        adapter = f" for {self.adapter}" if self.adapter not in ("", "default") else ""
        return f"{self.kind} {self.full_name}{adapter}"

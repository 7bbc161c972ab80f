"""What Python models and adapter plugins import from a project stays out of the kernel's own modules."""

from __future__ import annotations

import importlib
import os
import site
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

# A virtual environment can lie inside a project, and its libraries cannot be imported twice.
_LIBRARIES = tuple(
    os.path.join(os.path.abspath(folder), "")
    for folder in (
        os.path.dirname(os.__file__),
        *site.getsitepackages(),
        site.getusersitepackages(),
        str(Path(__file__).parent.parent),
    )
)


@contextmanager
def module_paths_added(folders: list[str]) -> Iterator[None]:
    """Put a profile's `module_paths` on `sys.path` for a while. dbt-duckdb would leave them there."""
    added = [folder for folder in folders if folder not in sys.path]
    if not added:
        yield
        return
    sys.path += added
    known = sys.modules.copy()
    try:
        yield
    finally:
        sys.path[:] = [folder for folder in sys.path if folder not in added]
        if len(sys.modules) != len(known):
            _take_out([name for name in _modules_from(added) if name not in known])


@contextmanager
def imported_afresh(folders: list[str]) -> Iterator[None]:
    """Spans a build, which reads the modules in `folders` from disk as a new dbt process would."""
    path, writes_no_bytecode = list(sys.path), sys.dont_write_bytecode
    kernels_own = _take_out({*_modules_from(folders), *_namesakes_in(folders)})
    known = set(sys.modules)
    # Python trusts bytecode by the file's size and the second of its last change, which an edit can keep.
    sys.dont_write_bytecode = True
    importlib.invalidate_caches()
    try:
        yield
    finally:
        added = [str(folder) for folder in sys.path if folder not in path and not _is_library(str(folder))]
        sys.path[:] = [folder for folder in sys.path if str(folder) not in added]
        _take_out([name for name in _modules_from([*folders, *added]) if name not in known])
        sys.modules.update(kernels_own)
        sys.dont_write_bytecode = writes_no_bytecode


def _take_out(names: list[str] | set[str]) -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in names}


def _modules_from(folders: list[str]) -> list[str]:
    prefixes = tuple(os.path.join(os.path.abspath(folder), "") for folder in folders)
    return [name for name, source in _user_modules() if source.startswith(prefixes)]


def _namesakes_in(folders: list[str]) -> list[str]:
    """Modules that the kernel has from elsewhere, and that would hide one in `folders`."""
    files = (file for folder in folders for file in Path(folder).glob("*"))
    names = {file.stem for file in files if file.suffix == ".py" or os.path.exists(file / "__init__.py")}
    return [name for name, _ in _user_modules() if name.partition(".")[0] in names]


def _user_modules() -> Iterator[tuple[str, str]]:
    """The name and path of each imported module that is written in Python and is no installed library."""
    for name, module in sys.modules.copy().items():
        # Not `getattr`, which makes a lazy module load, nor `isinstance`, which cffi's libraries pass.
        attributes = (
            object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}
        )
        if source := attributes.get("__file__"):
            if not source.endswith(".py"):
                continue
        else:  # A folder with no `__init__.py`. Iterating its path would search `sys.path` again.
            source = next(iter(getattr(attributes.get("__path__"), "_path", ())), None)
        if source and name != "__main__" and not _is_library(source):
            yield name, os.path.abspath(source)


def _is_library(path: str) -> bool:
    return os.path.join(path, "").startswith(_LIBRARIES)

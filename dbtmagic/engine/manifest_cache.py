"""The last manifest that parsed, to go back to after a failed parse and to start the next kernel from."""

from __future__ import annotations

import hashlib
import pickle
import sys
from contextlib import suppress
from pathlib import Path

from dbt.adapters.factory import get_adapter_package_names
from dbt.config.runtime import RuntimeConfig
from dbt.contracts.graph.manifest import Manifest

from dbtmagic.base.folders import cache_folder, write_atomically
from dbtmagic.base.secrets import Scrubber
from dbtmagic.base.versions import installed_version
from dbtmagic.engine.manifests import KEPT_FIELDS, assemble


class ManifestCache:
    """A pickled manifest in memory and, unless it holds a secret, in the user's cache folder."""

    def __init__(self, config: RuntimeConfig, is_scratch: bool, scrubber: Scrubber) -> None:
        identity = ("scratch" if is_scratch else config.project_root, config.target_name, config.profile_name)
        self._file_name = f"{digest(identity).hex()[:32]}.pickle"
        # dbt checks the rest itself. It misses the target's name and threads, and other packages' versions.
        target = config.to_target_dict()
        roots = [Path(package.project_root) for package in config.load_dependencies().values()][1:]
        names = ("dbtmagic", "dbt-core", "dbt-common", "dbt-adapters", f"dbt-{config.credentials.type}")
        versions = (sys.version, *map(installed_version, names))
        self.key = digest((versions, KEPT_FIELDS, target, sorted(roots), config.args.WHICH))
        self._scrubber = scrubber
        self._adapter_type = config.credentials.type
        self._pickled: bytes | None = None

    @property
    def has_manifest(self) -> bool:
        return self._pickled is not None

    def restore(self) -> Manifest | None:
        """A manifest of its own for the caller, or `None`. Any mismatch is a miss."""
        try:
            stored = self._pickled or self._path().read_bytes()
            manifest = (
                assemble(pickle.loads(stored[len(self.key) :])) if stored.startswith(self.key) else None
            )
        except Exception:  # Unpickling a damaged file can raise anything.
            return None
        if manifest and not self._pickled and self._holds_secret(manifest, stored):
            with suppress(OSError):  # It became a secret after it was written.
                self._path().unlink()
        self._pickled = stored if manifest else None
        return manifest

    def keep(self, manifest: Manifest, *, on_disk: bool) -> None:
        fields = {name: getattr(manifest, name) for name in KEPT_FIELDS}
        self._pickled = self.key + pickle.dumps(fields, pickle.HIGHEST_PROTOCOL)
        if not on_disk:
            return
        with suppress(OSError):  # Without the file, the next kernel only starts more slowly.
            if self._holds_secret(manifest, self._pickled):
                self._path().unlink(missing_ok=True)
            else:
                write_atomically(self._path(), self._pickled, 0o600)

    def _path(self) -> Path:
        return cache_folder("manifests") / self._file_name

    def _holds_secret(self, manifest: Manifest, pickled: bytes) -> bool:
        if any(self._scrubber(value) != value for value in manifest.env_vars.values()):
            return True
        # A password such as "postgres" is in every manifest, as a word of dbt's own macros.
        internal = get_adapter_package_names(self._adapter_type)
        own = [macro.macro_sql for macro in manifest.macros.values() if macro.package_name in internal]
        return any(all(secret not in sql for sql in own) for secret in self._scrubber.found_in(pickled))


def digest(value: object) -> bytes:
    """A key for a value whose `repr` is the same in every process."""
    return hashlib.sha256(repr(value).encode()).digest()

"""Reads `dbt_project.yml`, the profile and the packages, and makes adapters from them."""

from __future__ import annotations

import copy
import pkgutil
import re
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import dbt.include
from dbt.adapters.base.impl import BaseAdapter
from dbt.adapters.factory import get_adapter_class_by_name
from dbt.artifacts.resources.v1.catalog import CatalogWriteIntegrationConfig
from dbt.cli.flags import Flags
from dbt.config.catalogs import get_active_write_integration, load_catalogs
from dbt.config.profile import read_profile
from dbt.config.renderer import ProfileRenderer
from dbt.config.runtime import RuntimeConfig, load_profile, load_project
from dbt.context.providers import generate_runtime_macro_context
from dbt.context.query_header import generate_query_header_context
from dbt.contracts.graph.manifest import Manifest
from dbt.exceptions import UninstalledPackagesFoundError
from dbt_common.exceptions import DbtBaseException

from dbtmagic.base.faults import own_fault
from dbtmagic.base.location import PROJECT_FILE, Location
from dbtmagic.base.secrets import Scrubber
from dbtmagic.engine.flags import profiles_folder
from dbtmagic.errors import MissingPackagesError, ProjectError

_MISSING_ADAPTER = re.compile(r"Could not find adapter type (\w+)")
_SETTINGS_FILES = (
    PROJECT_FILE,
    "profiles.yml",
    "packages.yml",
    "dependencies.yml",
    "selectors.yml",
    "catalogs.yml",
    "vars.yml",
    ".dbtignore",
)


@dataclass
class Configuration:
    """What a project's settings files and flags say."""

    config: RuntimeConfig
    """dbt's `RuntimeConfig`, with its artifacts pointed at the session's folder."""
    own_target: Path
    """Where the dbt command puts this project's artifacts."""
    integrations: list[CatalogWriteIntegrationConfig]

    @classmethod
    def load(cls, flags: Flags, artifacts: Path, scrubber: Scrubber) -> Configuration:
        root = flags.PROJECT_DIR
        try:
            profile = load_profile(root, flags.VARS, flags.PROFILE, flags.TARGET, None)
            scrubber.learn(profile.credentials.to_dict())
            targets = read_profile(flags.PROFILES_DIR)[profile.profile_name]["outputs"]
            scrubber.learn_unrendered(list(targets.values()), ProfileRenderer(flags.VARS).render_value)
            project = load_project(root, flags.VERSION_CHECK, profile, flags.VARS, validate=True)
            config = RuntimeConfig.from_parts(project, profile, flags)
            config.load_dependencies()
            catalogs = load_catalogs(root, project.project_name, flags.VARS)
        except UninstalledPackagesFoundError as error:
            raise MissingPackagesError(
                f"{error.packages_specified_path} lists packages that are not installed.",
                "Install them with: %dbt deps",
            ) from None
        except DbtBaseException as error:
            scrubber.learn_profiles(flags.PROFILES_DIR)
            raise _unreadable(root, error) from None
        except (TypeError, AttributeError, LookupError, ValueError) as error:
            if isinstance(error, UnicodeError) or own_fault(error):
                raise
            scrubber.learn_profiles(flags.PROFILES_DIR)  # dbt fails so on a file of the wrong shape.
            raise ProjectError(
                f"The project in {root} cannot be opened: dbt failed with {type(error).__name__}: {error}",
                "Look for a list or a value where a mapping belongs, in dbt_project.yml, profiles.yml or "
                "packages.yml.",
            ) from None
        own_target = Path(config.project_target_path)
        config.target_path = str(artifacts)
        return cls(config, own_target, list(filter(None, map(get_active_write_integration, catalogs))))

    def other_inputs(self) -> list[str]:
        """The paths beside `settings_files` whose change calls for loading again."""
        root, flags = Path(self.config.project_root), self.config.args
        packages = root / self.config.packages_install_path
        paths = [packages]
        for package in packages.glob("*/"):
            paths += [package / PROJECT_FILE, package / ".dbtignore"]
        if flags.DEFER and (state := flags.DEFER_STATE or flags.STATE):
            paths.append(root / state / "manifest.json")
        return list(map(str, paths))

    def variant(self, **changes: object) -> RuntimeConfig:
        """A copy of the config, with these attributes changed."""
        config = copy.copy(self.config)
        config.__dict__.update(changes)
        return config

    def new_adapter(self, config: RuntimeConfig) -> BaseAdapter:
        # dbt's locks come from `multiprocessing`, but its work runs on threads.
        adapter_class = cast(type[BaseAdapter], get_adapter_class_by_name(config.credentials.type))
        adapter = adapter_class(config, threading)  # type: ignore[arg-type]
        adapter.set_macro_context_generator(generate_runtime_macro_context)  # type: ignore[arg-type]
        for integration in self.integrations:
            adapter.add_catalog_integration(integration)
        return adapter


def settings_files(root: Path, location: Location) -> list[str]:
    profiles = profiles_folder(root, location) / "profiles.yml"
    return [str(profiles), *(str(root / name) for name in _SETTINGS_FILES)]


def give_macros(adapter: BaseAdapter, manifest: Manifest) -> None:
    """Let the adapter call the manifest's macros, and render the query comment with them."""
    adapter.set_macro_resolver(manifest)
    adapter.connections.set_query_header(generate_query_header_context(adapter.config, manifest))


def _unreadable(root: str, error: BaseException) -> ProjectError:
    message = str(error)
    if missing := _MISSING_ADAPTER.search(message):
        included = {module.name for module in pkgutil.iter_modules(dbt.include.__path__)}
        installed = sorted(included - {"global_project", "starter_project"})
        return ProjectError(
            f"The profile needs the {missing[1]} adapter, which is not installed. "
            f"Installed: {', '.join(installed)}.",
            f"Install it with: %pip install dbt-{missing[1]}",
        )
    lines = [line for line in message.splitlines() if not re.fullmatch(r"\s*\w+ Error", line)]
    # dbt quotes the lines around a YAML error, and in a profile those can hold a password.
    if "profiles.yml" in message:
        lines = [re.sub(r"^(\s*\d+\s*\|[^:]*:).*", r"\1 …", line) for line in lines]
    return ProjectError(f"The project in {root} cannot be opened.\n" + "\n".join(lines).rstrip())

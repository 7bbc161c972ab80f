"""Finds the files behind an error that dbt raises about the whole project."""

from __future__ import annotations

import re
import traceback

from dbt.contracts.graph import semantic_manifest
from dbt.contracts.graph.manifest import Manifest
from dbt.exceptions import ParsingError

_LOOP_VARIABLES = ("node", "unit_test", "metric", "semantic_model", "saved_query", "exposure", "source")


def files_named_by(error: Exception) -> list[str]:
    nodes = (getattr(error, attribute, None) for attribute in ("node", "node_2", "node_1"))
    return [file_id for node in nodes if (file_id := getattr(node, "file_id", None))]


def failures_behind(error: Exception, manifest: Manifest) -> dict[str, Exception]:
    """An error for each file at fault, by its id, where `error` names no node."""
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        if frame.f_code.co_name == "check_for_spaces_in_resource_names":
            return _names_with_spaces(error, manifest)
        if frame.f_globals is vars(semantic_manifest):  # It lacks a time spine, for one.
            return dict.fromkeys((model.file_id for model in manifest.semantic_models.values()), error)
        # dbt's checks loop over the resources, so the one at fault is still in their frames.
        for name in _LOOP_VARIABLES:
            if file_id := getattr(frame.f_locals.get(name), "file_id", None):
                return {file_id: error}
    return _invalid_semantics(manifest) if "Semantic Manifest validation failed" in str(error) else {}


def _names_with_spaces(error: Exception, manifest: Manifest) -> dict[str, Exception]:
    groups = (manifest.nodes, manifest.sources, manifest.semantic_models)
    return {
        each.file_id: ParsingError(f"Resource names cannot contain spaces. Rename {unique_id!r}.")
        for group in groups
        for unique_id, each in group.items()
        if " " in unique_id and unique_id in str(error)
    }


def _invalid_semantics(manifest: Manifest) -> dict[str, Exception]:
    """dbt only logs its reasons, and they name no file."""
    described = semantic_manifest.SemanticManifest(manifest)._get_pydantic_semantic_manifest()
    # From this module, since versions of dbt take it from different packages.
    validator = semantic_manifest.SemanticManifestValidator  # type: ignore[attr-defined]
    issues = validator().validate_semantic_manifest(described).errors
    groups = (manifest.semantic_models, manifest.metrics, manifest.saved_queries)
    resources = [each for group in groups for each in group.values()]
    reasons: dict[str, list[str]] = {}
    for issue in issues:
        in_context = set(re.findall(r"'(\w+)'", issue.context.context_str() if issue.context else ""))
        in_message = set(re.findall(r"\w+", issue.message))
        at_fault = (
            [each for each in resources if each.name in in_context]
            or [each for each in resources if each.name in in_message]
            or resources
        )
        for file_id in {each.file_id for each in at_fault}:
            reasons.setdefault(file_id, []).append(issue.message)
    if not reasons:  # The one check that dbt makes itself.
        nested = "`window` and `grain_to_date` belong under `type_params.cumulative_type_params`."
        old = (
            each
            for each in manifest.metrics.values()
            if each.type_params.window or each.type_params.grain_to_date
        )
        reasons = {metric.file_id: [nested] for metric in old}
    return {file_id: ParsingError("\n".join(lines)) for file_id, lines in reasons.items()}

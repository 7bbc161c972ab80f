"""Seeing inside: traces, CTEs, profiles, diffs and lineage."""

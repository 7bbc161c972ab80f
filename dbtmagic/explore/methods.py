"""The session's methods for seeing inside."""

from __future__ import annotations

from dbtmagic.workspace import Workspace


class Exploring:
    workspace: Workspace

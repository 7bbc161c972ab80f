"""dbt's classes of nodes, for annotations. The layers above the engine take them from here."""

from dbt.contracts.graph.nodes import (
    GraphMemberNode,
    Macro,
    ManifestNode,
    ModelNode,
    ResultNode,
    SeedNode,
    SnapshotNode,
    SourceDefinition,
)

RefableNode = ModelNode | SeedNode | SnapshotNode
"""What `ref` can name."""
RelationNode = RefableNode | SourceDefinition
"""What `ref` or `source` can name."""
SelectedNode = GraphMemberNode | Macro
"""What a command can run: a member of the graph, or the macro of `run-operation`."""

__all__ = [
    "GraphMemberNode",
    "Macro",
    "ManifestNode",
    "ModelNode",
    "RefableNode",
    "RelationNode",
    "ResultNode",
    "SeedNode",
    "SelectedNode",
    "SnapshotNode",
    "SourceDefinition",
]

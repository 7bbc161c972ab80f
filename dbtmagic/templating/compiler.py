"""Jinja's code generator, changed so that a cell says which line each piece of its output came from."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from jinja2 import nodes
from jinja2.compiler import CodeGenerator, Frame

if TYPE_CHECKING:
    from dbtmagic.templating.renderer import CellEnvironment


class CellCodeGenerator(CodeGenerator):
    """Between pieces of text, the template yields a line: positive for plain text, negative for Jinja."""

    environment: CellEnvironment
    _qualified: nodes.Node | None = None

    def visit_Output(self, node: nodes.Output, frame: Frame) -> None:
        if frame.buffer is not None:
            super().visit_Output(node, frame)
            return
        for child in node.nodes:
            self.writeline(
                f"yield {child.lineno if isinstance(child, nodes.TemplateData) else -child.lineno}"
            )
            super().visit_Output(nodes.Output([child], lineno=child.lineno), frame)

    def start_write(self, frame: Frame, node: nodes.Node | None = None) -> None:
        if frame.buffer is None and node is not None:
            self.writeline(f"yield {-node.lineno}")
        super().start_write(frame, node)

    def visit_Call(self, node: nodes.Call, frame: Frame, forward_caller: bool = False) -> None:
        self._qualified = node.node
        super().visit_Call(node, frame, forward_caller=forward_caller)

    def visit_Getattr(self, node: nodes.Getattr, frame: Frame) -> None:
        self._qualified = node.node
        super().visit_Getattr(node, frame)

    def visit_Name(self, node: nodes.Name, frame: Frame) -> None:
        if node.ctx != "load" or not self.environment.scope.clashes(node.name):
            super().visit_Name(node, frame)
            return
        self.write("environment.settle(")
        super().visit_Name(node, frame)
        self.write(f", {node is self._qualified})")

    def visit_Concat(self, node: Any, frame: Frame) -> None:
        self.write("str_join(map(environment.finalize, (")
        for part in node.nodes:
            self.visit(part, frame)
            self.write(", ")
        self.write(")))")

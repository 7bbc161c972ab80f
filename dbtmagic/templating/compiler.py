"""Jinja's code generator, changed for cells: output says which line wrote it, and names can clash."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from jinja2 import nodes
from jinja2.compiler import CodeGenerator, Frame

if TYPE_CHECKING:
    from dbtmagic.templating.renderer import CellEnvironment

DEFINED = "dbtmagic_defined"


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

    def visit_Template(self, node: nodes.Template, frame: Frame | None = None) -> None:
        for output in node.find_all(nodes.Output):
            _check_filtered_values(output)
        self._text_numbers = {id(text): n for n, text in enumerate(node.find_all(nodes.TemplateData))}
        super().visit_Template(node, frame)

    def _output_child_to_const(self, node: nodes.Expr, frame: Frame, finalize: Any) -> str:
        raise nodes.Impossible

    def visit_TemplateData(self, node: nodes.TemplateData, frame: Frame) -> None:
        """Plain text stays out of the code, so that editing only the SQL needs no new compile."""
        self.write(f"context.texts[{self._text_numbers[id(node)]}]")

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


def _check_filtered_values(printed: nodes.Node) -> None:
    """`{{ typo | length }}` would print 0. Conditions and `default` still take what is undefined."""
    if isinstance(printed, nodes.Test):
        return
    for child in printed.iter_child_nodes(exclude=("test",)):
        _check_filtered_values(child)
    if isinstance(printed, nodes.Filter) and printed.node and printed.name not in ("default", "d"):
        printed.node = nodes.Filter(printed.node, DEFINED, [], [], None, None, lineno=printed.lineno)

"""Jinja's code generator, changed for cells: output says which line wrote it, and names can clash."""

from __future__ import annotations

from collections.abc import Hashable

from dbt_common.clients.jinja import MacroFuzzEnvironment
from jinja2 import nodes
from jinja2.compiler import Frame

from dbtmagic.engine.templating.scope import Clash, Scope
from dbtmagic.engine.text_limits import LimitedCodeGenerator

DEFINED = "dbtmagic_defined"
_CONSTANTS = (nodes.TemplateData, nodes.Const)


class ScopedEnvironment(MacroFuzzEnvironment):
    """dbt's Jinja environment, with the names that the cell in hand sees."""

    scope: Scope

    def resolve_clash(self, value: object, is_called_or_dotted: bool) -> object:
        """The generated code calls this for each name that has two meanings."""
        return value.resolve(is_called_or_dotted) if isinstance(value, Clash) else value


class CellCodeGenerator(LimitedCodeGenerator):
    """Between pieces of text, the template yields a line: positive for plain text, negative for Jinja."""

    environment: ScopedEnvironment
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
        kept_apart = node.find_all(_CONSTANTS) if hasattr(node, "is_cell") else ()  # Not those of `debug()`.
        self._numbers = {id(constant): n for n, constant in enumerate(kept_apart)}
        super().visit_Template(node, frame)

    def _output_child_to_const(self, node: nodes.Expr, frame: Frame, finalize: object) -> str:
        raise nodes.Impossible

    def visit_Const(self, node: nodes.Literal, frame: Frame) -> None:
        """Constants stay out of the code, so that cells that differ only in them share one compile."""
        if id(node) in self._numbers:
            self.write(f"context.constants[{self._numbers[id(node)]}]")
        else:
            super().visit_Const(node, frame)  # type: ignore[arg-type]

    visit_TemplateData = visit_Const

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
        self.write("environment.resolve_clash(")
        super().visit_Name(node, frame)
        self.write(f", {node is self._qualified})")


def shape_of(part: object, scope: Scope, constants: list[object]) -> Hashable:
    """All that the code for a part of a template depends on. Its constants are added to `constants`."""
    if isinstance(part, list):
        return tuple([shape_of(each, scope, constants) for each in part])
    if not isinstance(part, nodes.Node):
        return part
    if isinstance(part, _CONSTANTS):
        constants.append(part.value if isinstance(part, nodes.Const) else part.data)
        return type(part), part.lineno
    fields = [shape_of(getattr(part, name), scope, constants) for name in part.fields]
    return type(part), part.lineno, isinstance(part, nodes.Name) and scope.clashes(part.name), *fields


def _check_filtered_values(printed: nodes.Node) -> None:
    """`{{ typo | length }}` would print 0. Conditions and `default` still take what is undefined."""
    if isinstance(printed, nodes.Test):
        return
    for child in printed.iter_child_nodes(exclude=("test",)):
        _check_filtered_values(child)
    if isinstance(printed, nodes.Filter) and printed.node and printed.name not in ("default", "d"):
        printed.node = nodes.Filter(printed.node, DEFINED, [], [], None, None, lineno=printed.lineno)

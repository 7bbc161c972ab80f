"""Stops Jinja before a text passes `max_sql_length`, whether in a block, macro or expression."""

from __future__ import annotations

import io
import operator
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sized
from functools import partial, wraps
from typing import TypeVar

from jinja2 import filters, nodes, pass_eval_context
from jinja2.compiler import CodeGenerator, Frame
from jinja2.nativetypes import NativeCodeGenerator
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import soft_str

from dbtmagic.engine.runtime import active
from dbtmagic.warehouses.gate import sql_too_long

Piece = TypeVar("Piece")
Text = TypeVar("Text", bound=Sized)

_SEQUENCES = (str, bytes, list, tuple)
_PERCENT_WIDTH = re.compile(r"%(?:\([^)]*\))?[-+ #0]*(\d*)\.?(\d*)")
_BRACE_WIDTH = re.compile(r"{[^{}:]*:[^{}\d]*(\d*)\D?\.?(\d*)[^{}]?}")


def _longest() -> int:
    runtime = active()  # dbt keeps compiled macros for the whole process, so they outlive a session's work.
    return runtime.project.settings.max_sql_length if runtime else sys.maxsize


def _check(length: int) -> None:
    if length > (longest := _longest()):
        raise sql_too_long(longest)


def limited(pieces: Iterable[Piece], separator_length: int = 0) -> Iterator[Piece]:
    """The pieces of a text, for as long as they fit."""
    length, longest = -separator_length, _longest()
    for piece in pieces:
        length += separator_length + (len(piece) if isinstance(piece, str) else 1)
        if length > longest:
            raise sql_too_long(longest)
        yield piece


class TextBuffer:
    """Takes the place of the list in which Jinja collects the output of a macro or a block."""

    def __init__(self) -> None:
        self._text = io.StringIO(newline="")
        self._room = _longest()

    def append(self, piece: str) -> None:
        self._room -= len(piece)
        if self._room < 0:
            raise sql_too_long(_longest())
        self._text.write(piece)

    def extend(self, pieces: Iterable[str]) -> None:
        for piece in pieces:
            self.append(piece)

    def __iter__(self) -> Iterator[str]:
        yield self._text.getvalue()


def join_pieces(pieces: Iterable[str]) -> str:
    if not isinstance(pieces, TextBuffer):
        buffer = TextBuffer()
        buffer.extend(pieces)
        pieces = buffer
    return "".join(pieces)


class LimitedCodeGenerator(CodeGenerator):
    """Generates code that counts the text of blocks and of `~` as it grows."""

    def buffer(self, frame: Frame) -> None:
        frame.buffer = self.temporary_identifier()
        self.writeline(f"{frame.buffer} = environment.text_buffer()")

    def visit_Concat(self, node: nodes.Concat, frame: Frame) -> None:
        join = "markup_join" if frame.eval_ctx.autoescape else "str_join"
        self.write(f"{join}(environment.limited(map(environment.operand_text, (")
        for part in node.nodes:
            self.visit(part, frame)
            self.write(", ")
        self.write("))))")


class _LimitedNativeCodeGenerator(LimitedCodeGenerator, NativeCodeGenerator):
    pass


_GENERATORS = {CodeGenerator: LimitedCodeGenerator, NativeCodeGenerator: _LimitedNativeCodeGenerator}


def limit_environment(environment: SandboxedEnvironment) -> None:
    generator = environment.code_generator_class
    environment.code_generator_class = _GENERATORS.get(generator, generator)
    environment.extend(
        text_buffer=TextBuffer, limited=limited, operand_text=soft_str
    )  # For the generated code.
    environment.intercepted_binops = frozenset(_OPERATORS)
    environment.binop_table.update(_OPERATORS)
    environment.filters.update(_FILTERS)


def limit_method(owner: object, name: str, method: Callable[..., str]) -> Callable[..., str] | None:
    """A stand-in for a method of a text that can give far more than it is given, else `None`."""
    if isinstance(owner, str):
        if name == "join":
            return wraps(method)(lambda pieces: method(limited(pieces, len(owner))))
        if name in ("format", "format_map"):
            return _checked(method, lambda *_, **__: _padded_length(_BRACE_WIDTH, owner))
        if name in _TEXT_METHODS:
            return _checked(method, partial(_TEXT_METHODS[name], owner))
    elif isinstance(owner, list) and name == "extend":
        _check(len(owner))
    return None


def _checked(function: Callable[..., Text], length_of: Callable[..., int]) -> Callable[..., Text]:
    """`length_of` takes the arguments of `function`, and tells how long its result will be."""

    @wraps(function)
    def call(*args: object, **kwargs: object) -> Text:
        try:
            length = length_of(*args, **kwargs)
        except (TypeError, AttributeError):  # The function's own error says more.
            length = 0
        _check(length)
        result = function(*args, **kwargs)
        _check(len(result))
        return result

    return call


def _add(left: object, right: object) -> object:
    if isinstance(left, _SEQUENCES) and isinstance(right, _SEQUENCES):
        _check(len(left) + len(right))
    return operator.add(left, right)


def _multiply(left: object, right: object) -> object:
    for sequence, times in ((left, right), (right, left)):
        if isinstance(sequence, _SEQUENCES) and hasattr(times, "__index__"):
            _check(_text_length(sequence) * times.__index__())
    return operator.mul(left, right)


def _power(base: object, exponent: object) -> object:
    if isinstance(base, int) and isinstance(exponent, int):
        _check((base.bit_length() - 1) * exponent // 4)
    return operator.pow(base, exponent)


def _modulo(left: object, right: object) -> object:
    if isinstance(left, str):
        _check(_padded_length(_PERCENT_WIDTH, left))
    result = operator.mod(left, right)
    if isinstance(result, str):
        _check(len(result))
    return result


def _text_length(value: object) -> int:
    if isinstance(value, list | tuple):
        return sum(max(_text_length(item), 1) for item in value)
    return len(value) if isinstance(value, str | bytes) else 1


def _padded_length(widths: re.Pattern[str], template: str) -> int:
    return sum(int(width or 0) + int(precision or 0) for width, precision in widths.findall(template))


def _width(text: object, width: int = 0, fill: str = " ") -> int:
    return int(width)


def _replaced_length(text: str, old: str, new: str, count: int | None = None) -> int:
    times = text.count(old) if count is None or count < 0 else min(count, text.count(old))
    return len(text) + times * (len(new) - len(old)) if len(new) > len(old) else 0


def _indented_length(text: str, width: int | str = 4, *_: object, **__: object) -> int:
    return len(text) + text.count("\n") * (len(width) if isinstance(width, str) else width)


@pass_eval_context
def _join_filter(
    context: nodes.EvalContext, value: Iterable[object], d: str = "", attribute: str | int | None = None
) -> str:
    if attribute is not None:
        value = map(filters.make_attrgetter(context.environment, attribute), value)
    return filters.sync_do_join(context, limited(map(soft_str, value), len(str(d))), d)


_OPERATORS = {"+": _add, "*": _multiply, "**": _power, "%": _modulo}
_TEXT_METHODS: dict[str, Callable[..., int]] = {
    **dict.fromkeys(("center", "ljust", "rjust", "zfill"), _width),
    "replace": _replaced_length,
    "expandtabs": lambda text, tabsize=8: text.count("\t") * tabsize,
}
_FILTERS = {
    "join": _join_filter,
    "center": _checked(filters.do_center, _width),
    "indent": _checked(filters.do_indent, _indented_length),
    "replace": _checked(filters.do_replace, lambda _, *args, **kwargs: _replaced_length(*args, **kwargs)),
    "format": _checked(filters.do_format, lambda text, *_, **__: _padded_length(_PERCENT_WIDTH, text)),
}

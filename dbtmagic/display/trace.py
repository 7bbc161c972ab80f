"""The view of a trace: the tree of calls, the variables at a failure, and the Jinja beside its SQL."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Sequence
from dataclasses import replace

from markupsafe import Markup

from dbtmagic.display.html import element, style_sheet
from dbtmagic.display.line_numbers import in_editor
from dbtmagic.display.statements import statement_text
from dbtmagic.display.view import (
    BLUE,
    CODE,
    GREEN,
    MUTED,
    NO_HTML,
    RED,
    View,
    ViewOptions,
    caption,
    code,
    duration,
    text,
    within_size_limit,
)
from dbtmagic.engine.tracing import Call
from dbtmagic.errors import Place
from dbtmagic.explore.trace import Trace, walk
from dbtmagic.results.outcomes import Statement
from dbtmagic.wording import count, cut, gist

Step = Call | Statement
_MOST_STEPS = 120
_MOST_LINES = 250
_LONGEST_TEXT = 1500
_FIRST_SIBLINGS = 12
_MOST_FRAMES = 6
_MOST_VARIABLES = 30
_GIST = 70
_STYLE = (
    ".dbtmagic-trace summary{cursor:pointer}"
    ".dbtmagic-trace code{background:none!important;padding:0!important}"
    ".dbtmagic-trace pre>span{display:inline-block;box-sizing:border-box;width:100%;padding-left:4ch;"
    "text-indent:-4ch;word-break:normal;overflow-wrap:anywhere}"
    ".dbtmagic-trace pre i{opacity:.5;font-style:normal;user-select:none}"
)
_INSIDE = "margin-left:.3em;padding-left:1em;border-left:1px solid #999"


def trace_view(trace: Trace, options: ViewOptions) -> View:
    totals = (count(len(trace.calls), "macro call"), count(len(trace.statements), "statement"))
    head = caption("Trace" if trace.outcome else "Trace up to the failure", *totals, duration(trace.seconds))

    def draw(scale: float) -> View:
        views = _TraceViews(trace, options.line_offset, scale)
        whole = View.joined(head, views.tree(trace.steps), views.variables(), views.side_by_side())
        return View(whole.text, element("div", whole.html, class_="dbtmagic-trace"))

    return within_size_limit(draw)


class _TraceViews:
    def __init__(self, trace: Trace, line_offset: int, scale: float) -> None:
        self._trace, self._line_offset, self._scale = trace, line_offset, scale
        self._longest = max(int(_LONGEST_TEXT * scale * scale), _GIST)
        self._shown = _steps_to_show(trace.steps, int(_MOST_STEPS * scale) or 1)

    def tree(self, steps: list[Step], depth: int = 0, *, is_open: bool = True) -> View:
        """In a terminal, a call that is not open shows only its statements."""
        views = []
        for is_shown, run in itertools.groupby(steps, lambda step: id(step) in self._shown):
            if is_shown:
                views += [self._step(step, depth, is_open) for step in run]
                continue
            hidden = list(walk(list(run)))
            sent = sum(isinstance(step, Statement) for step in hidden)
            calls = f"… {count(len(hidden) - sent, 'more call')}"
            more = caption(f"{calls}, {count(sent, 'statement')}" if sent else calls)
            views.append(View("  " * depth + more.text if is_open else "", more.html))
        return View.joined(*views)

    def _step(self, step: Step, depth: int, is_visible: bool) -> View:
        if isinstance(step, Statement):
            return self._statement(step, depth)
        inside = list(walk(step.steps))
        is_open = step.failed or not all(isinstance(s, Statement) or s.is_built_in for s in (step, *inside))
        arguments = ", ".join(f"{name}={_gist(value, 40)}" for name, value in step.arguments.items())
        returned = "" if step.returned in (None, "''") else f" → {_gist(step.returned or '', _GIST)}"
        chosen = [s.name for s in step.steps if isinstance(s, Call) and s.dispatched == step.name]
        sent = sum(isinstance(each, Statement) for each in inside)
        facts = [
            "failed" if step.failed else "",
            f"chosen by dispatch for {step.dispatched}" if step.dispatched else "",
            f"dispatch chose {chosen[0]}" if chosen and not is_open else "",
            count(sent, "statement") if sent and not is_open else "",
            duration(step.seconds),
            self._where(step.called_at) if step.called_at else "",
        ]
        colour = f"color:{RED if step.failed else BLUE}"
        name = text(step.name, colour if step.is_built_in else f"{colour};font-weight:bold")
        summary = _summary(name, f"({cut(arguments, 100)}){returned}", facts)
        values = [f"{name} = {cut(value, self._longest)}" for name, value in step.arguments.items()]
        values += [f"returned {cut(step.returned, self._longest)}"] if step.returned is not None else []
        about = code("\n".join(values), self._longest * 2).html if values else NO_HTML
        about += caption(f"{step.package}.{step.name} is at {self._where(step.place)}").html
        inner = self.tree(step.steps, depth + is_visible, is_open=is_open)
        plain = "\n".join(filter(None, ["  " * depth + summary.text if is_visible else "", inner.text]))
        if not step.steps:
            return View(plain, _details(summary.html, about, is_open=False))
        if is_open:
            about = _details(text("values", MUTED).html, about, is_open=False)
        return View(plain, _details(summary.html, about + inner.html, is_open=is_open))

    def _statement(self, statement: Statement, depth: int) -> View:
        sql = statement_text(statement)
        label = text("SQL", f"color:{RED if statement.failed else GREEN};font-weight:bold")
        facts = ["failed" if statement.failed else cut(statement.response, 60), duration(statement.seconds)]
        summary = _summary(label, f" {_gist(sql, 100)}", facts)
        body = code(sql, self._longest * 2).html
        return View("  " * depth + summary.text, _details(summary.html, body, is_open=False))

    def _where(self, place: Place) -> str:
        return str(replace(in_editor(place, self._line_offset), text="", macro=None))

    def variables(self) -> View:
        views = []
        for place, variables in self._trace.variables[-_MOST_FRAMES:]:
            named = [f"{name} = {cut(value, self._longest // 3)}" for name, value in variables.items()]
            if named:
                where = self._where(place) + (f", in {place.macro}" if place.macro else "")
                if len(named) > _MOST_VARIABLES:
                    named[_MOST_VARIABLES:] = [f"… {len(named) - _MOST_VARIABLES:,} more"]
                lines = "\n".join(f"  {each}" for each in named)
                views += [caption(f"Variables at {where}"), code(lines, len(lines))]
        return View.joined(*views)

    def side_by_side(self) -> View:
        trace, most = self._trace, int(_MOST_LINES * self._scale) or 1
        source = list(enumerate(trace.source.rstrip().split("\n"), 1))
        compiled = [
            (n, line) for n, line in zip(trace.lines, trace.sql.split("\n"), strict=False) if line.strip()
        ]
        left, right = (
            self._pane("Jinja", source, most),
            self._pane("Compiled SQL, with the line that wrote it", compiled, most),
        )
        hovered = ",".join(f".dbtmagic-trace:has(.l{n}:hover) .l{n}" for n, _ in source[:most])
        half = "display:inline-block;vertical-align:top;width:49%;margin-right:1%"
        panes = (element("div", pane.html, style=half) for pane in (left, right))
        styles = style_sheet(f"{_STYLE}{hovered}{{background:{BLUE}33}}")
        return View(right.text if compiled else "", element("div", styles, *panes, style="margin-top:.5em"))

    def _pane(self, title: str, lines: Sequence[tuple[int | None, str]], most: int) -> View:
        width = len(str(self._trace.source.count("\n") + 1 + self._line_offset))
        rows = [
            (
                number,
                str(number + self._line_offset if number else "").rjust(width),
                cut(line.rstrip(), self._longest),
            )
            for number, line in lines[:most]
        ]
        html = Markup("\n").join(
            element("span", element("i", label), "  ", line, class_=f"l{number or 0}")
            for number, label, line in rows
        )
        return View.joined(
            caption(title),
            View("\n".join(f"{label}  {line}" for _, label, line in rows), element("pre", html, style=CODE)),
            caption(f"… {count(len(lines) - most, 'more line')}") if lines[most:] else View(),
        )


def _steps_to_show(steps: list[Step], most: int) -> set[int]:
    """The steps to show: the way to a failure, then the first and the last of each list, outermost first."""
    shown: set[int] = set()
    waiting: list[tuple[tuple[bool, bool, int, int], Step]] = []
    order = itertools.count()

    def enqueue(siblings: list[Step], depth: int) -> None:
        for index, step in enumerate(siblings):
            is_in_middle = _FIRST_SIBLINGS <= index < len(siblings) - 2
            heapq.heappush(waiting, ((not step.failed, is_in_middle, depth, next(order)), step))

    enqueue(steps, 0)
    while waiting and len(shown) < most:
        (_, _, depth, _), step = heapq.heappop(waiting)
        shown.add(id(step))
        if isinstance(step, Call):
            enqueue(step.steps, depth + 1)
    return shown


def _gist(value: str, length: int) -> str:
    return gist(value.replace("\\n", " "), length)


def _summary(name: View, rest: str, facts: list[str]) -> View:
    noted = " · ".join(filter(None, facts))
    return View(
        f"{name.text}{rest}  [{noted}]",
        element("code", name.html, rest) + " " + text(noted, MUTED).html,
    )


def _details(summary: Markup, body: Markup, *, is_open: bool) -> Markup:
    inside = element("div", body, style=_INSIDE)
    return element("details", element("summary", summary), inside, open="" if is_open else None)

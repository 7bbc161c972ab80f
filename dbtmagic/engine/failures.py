"""Turns what dbt, Jinja and drivers raise into one error with a message, places and hints."""

from __future__ import annotations

import itertools
import re
import textwrap
import traceback
from pathlib import Path

import jinja2
from dbt.adapters.exceptions.connection import FailedToConnectError
from dbt.contracts.graph.nodes import Macro, ManifestNode, ResultNode, SourceDefinition
from dbt.exceptions import TargetNotFoundError
from dbt_common.exceptions import DbtDatabaseError, DbtRuntimeError, MacroReturn

from dbtmagic.base.faults import Frames, causes_of, own_fault
from dbtmagic.engine import places
from dbtmagic.engine.files import Entry
from dbtmagic.engine.state import ProjectState
from dbtmagic.errors import (
    CELL,
    CompilationError,
    DatabaseError,
    DbtMagicError,
    InternalError,
    LimitError,
    Place,
    UsageError,
)
from dbtmagic.results.outcomes import Statement
from dbtmagic.warehouses.gate import failed_statement
from dbtmagic.wording import did_you_mean

_HEADING = re.compile(r"^\s*(?:Runtime|Compilation|Database|Parsing|Validation) Error(?: in [^\n]*)?\n")
_UNDEFINED = re.compile(r"'(\w+)' is undefined|has no attribute '(\w+)'")
_LINE_IN_MESSAGE = re.compile(r"near line (\d+)|\((\d+):\d+\)|at (\d+):\d+")
_MOST_PLACES = 24


def explain(error: BaseException, project: ProjectState, node: ResultNode | None = None) -> DbtMagicError:
    """The error to show for `error`, which arose in a cell or while dbt ran `node`."""
    chain = _chain(error)
    if isinstance(node, SourceDefinition):  # It has no code to point at.
        node = None
    if fault := own_fault(error):
        fault.hints += _take_notes(chain)
        return fault
    frames = frames_of(error)
    own = next((link for link in chain if isinstance(link, DbtMagicError)), None)
    explained = own or _translate(chain, project)
    is_login = any(isinstance(link, FailedToConnectError) for link in chain)  # No line is to blame.
    if (own is not error or not own.places) and not is_login:
        found = _worth_showing(list(places.along(project, frames)))
        if isinstance(own, UsageError):  # The fault is in what the user gave, not in the way there.
            found = [place for place in found if not place.label.startswith(("dbt/", "dbt_"))]
        explained.places = [*found, *_syntax_place(chain, frames, project), *explained.places]
    if statement := next(filter(None, map(failed_statement, chain)), None):
        explained.statement = statement
        _point_at_failing_sql(explained, statement, frames, project, node)
    elif node and getattr(node, "language", None) == "python":
        explained.places = _python_places(frames, node, project) or explained.places
    explained.hints += _take_notes(chain)
    return explained


def _take_notes(chain: list[BaseException]) -> list[str]:
    """What was added on the way up, such as which writes were rolled back."""
    return [note for link in chain for note in link.__dict__.pop("__notes__", ())]


def explain_file(error: Exception, entry: Entry, project: ProjectState) -> DbtMagicError:
    """The error to show for a file that could not be parsed. A fault of ours is raised: the file is sound."""
    explained = explain(error, project)
    if isinstance(explained, InternalError):
        raise explained from None
    text = project.text(entry)
    line, fragment = None, text.strip()
    chain = _chain(error)
    if syntax := next((link for link in chain if isinstance(link, jinja2.TemplateSyntaxError)), None):
        if syntax.source and syntax.source in text:
            line, fragment = syntax.lineno, syntax.source
    elif python := next((link for link in chain if isinstance(link, SyntaxError)), None):
        line = python.lineno
    elif isinstance(error, TargetNotFoundError):
        mention = re.search(rf"""["']{re.escape(error.target_name.rpartition(".")[2])}["']""", fragment)
        line = fragment.count("\n", 0, mention.start()) + 1 if mention else None
    elif stated := _LINE_IN_MESSAGE.search(explained.message):
        line = int(next(filter(None, stated.groups())))
    if line:
        explained.places = [places.in_file(project, entry.package, entry.path, fragment, line)]
    elif not explained.places and entry.path not in project.overlay:
        explained.places = [Place(entry.path, file=Path(entry.root, entry.path))]
    if explained.message.startswith("'None' has no"):
        explained.hints.append(
            "While dbt parses a file, `execute` is false and queries give none. "
            "Put what reads a result inside {% if execute %}."
        )
    explained.scrub(project.scrubber)
    return explained


def _chain(error: BaseException) -> list[BaseException]:
    # dbt's `return` is an exception, and no cause of what is raised while it is handled.
    return list(itertools.takewhile(lambda link: not isinstance(link, MacroReturn), causes_of(error)))


def frames_of(error: BaseException) -> Frames:
    """The frames that `error` and its causes passed through, outermost first, each with its line."""
    steps = itertools.chain.from_iterable(traceback.walk_tb(link.__traceback__) for link in _chain(error))
    return list(dict(steps).items())


def _translate(chain: list[BaseException], project: ProjectState) -> DbtMagicError:
    if statement := next(filter(None, map(failed_statement, chain)), None):
        return DatabaseError(_tidy(statement.response))
    for link in chain:
        if isinstance(link, RecursionError):
            return LimitError("Jinja went too deep. Look for a recursion that never ends.")
        if isinstance(link, TargetNotFoundError):
            return _unknown_target(link, project)
        if isinstance(link, jinja2.TemplateSyntaxError):
            return CompilationError(f"Jinja syntax: {link.message}")
        if isinstance(link, jinja2.UndefinedError):
            return _undefined(link, project)
        if isinstance(link, FailedToConnectError | DbtDatabaseError):
            return DatabaseError(_tidy(_message(link)))
        if isinstance(link, UnicodeDecodeError):
            return CompilationError(f"The text is not UTF-8: {link}", "Save the file as UTF-8.")
    # dbt wraps Python's errors in its own and drops their type, without which "'x'" says little.
    root = chain[-1]
    is_plain_python = type(root).__module__ == "builtins" and str(root) in _message(chain[0])
    return CompilationError(
        _tidy(f"{type(root).__name__}: {root}" if is_plain_python else _message(chain[0]))
    )


def _message(error: BaseException) -> str:
    """Jinja can give dbt's errors any value for a message, and some errors of configs have none."""
    message = getattr(error, "msg", None)
    return str(error if message is None and not isinstance(error, DbtRuntimeError) else message)


def _tidy(message: str) -> str:
    while heading := _HEADING.match(message):
        message = textwrap.dedent(message[heading.end() :])
    return message.strip()


def _unknown_target(error: TargetNotFoundError, project: ProjectState) -> CompilationError:
    name = error.target_name
    is_source = error.target_kind == "source"
    what = f"{'source' if is_source else 'model, seed or snapshot'} named {name!r}"
    what += f" with version {error.target_version!r}" if error.target_version is not None else ""
    what += f" in package {error.target_package!r}" if error.target_package else ""
    if error.disabled:
        return CompilationError(f"The {what} is disabled.")
    if not project.has_manifest:
        known = [Path(entry.relative).stem for entry in project.files.own("model", "seed") if not is_source]
        known += [Path(path).stem for path in project.overlay if not is_source]
    elif is_source:
        known = [f"{source.source_name}.{source.name}" for source in project.manifest.sources.values()]
    else:
        known = [node.name for node in project.manifest.nodes.values() if node.is_refable]
    broken = [f"It may be in a broken file. {problem.as_error()}" for problem in project.problems[:1]]
    return CompilationError(f"There is no {what}.", did_you_mean(name, set(known) - {name}), *broken)


def _undefined(error: jinja2.UndefinedError, project: ProjectState) -> CompilationError:
    message = str(error)
    named = _UNDEFINED.search(message)
    if not named or "Did you mean" in message or not project.has_manifest:
        return CompilationError(message)
    macros = {macro.name for macro in project.manifest.macros.values()}
    return CompilationError(f"{message}.".replace("..", "."), did_you_mean(named[1] or named[2], macros))


def _worth_showing(found: list[Place]) -> list[Place]:
    """Leave out dbt's `statement` and `run_query`, repeats, and the middle of a deep recursion."""
    wanted = [
        place for place in found if not (place.label.startswith("dbt/") and "statement.sql" in place.label)
    ]
    wanted = [place for place, _ in itertools.groupby(wanted)]
    if len(wanted) > _MOST_PLACES:
        half = _MOST_PLACES // 2
        wanted[half:-half] = [Place(f"… {len(wanted) - _MOST_PLACES} more")]
    return wanted


def _syntax_place(chain: list[BaseException], frames: Frames, project: ProjectState) -> list[Place]:
    """Text that does not compile has no frame of its own."""
    syntax = next((link for link in chain if isinstance(link, jinja2.TemplateSyntaxError)), None)
    if syntax is None:
        return []
    if (source := places.cell_source(syntax)) is not None:
        return [Place.within(CELL, source, syntax.lineno)]
    for frame, _ in reversed(frames):
        node = frame.f_locals.get("node") if frame.f_code.co_name == "get_template" else None
        if isinstance(node, Macro) and node.macro_sql == syntax.source:
            return [places.in_macro(project, node, syntax.lineno)]
        if node is not None and getattr(node, "raw_code", None) == syntax.source:
            return [places.in_node(project, node, syntax.lineno)]
    return []


def _python_places(frames: Frames, node: ManifestNode, project: ProjectState) -> list[Place]:
    """The lines of a Python model that ran in this process. dbt appends its own code, `dbtObj` among it."""
    length = node.raw_code.count("\n") + 1
    lines = (line for frame, line in frames if "dbtObj" in frame.f_globals and line <= length)
    return [places.in_node(project, node, line) for line in lines]


def _point_at_failing_sql(
    explained: DbtMagicError,
    statement: Statement,
    frames: Frames,
    project: ProjectState,
    node: ManifestNode | None,
) -> None:
    """Move from the line that sent a failing statement to the line that wrote its failing part."""
    if statement.error_line is None:
        return
    if node and (
        line := places.line_that_made(getattr(node, "raw_code", ""), statement.sql, statement.error_line)
    ):
        explained.places = [places.in_node(project, node, line)]
    elif explained.places and explained.places[-1].label == CELL:
        sources = (places.cell_source(places.template_of(frame)) for frame, _ in frames)
        source = next(filter(None, sources), "")
        if line := places.line_that_made(source, statement.sql, statement.error_line):
            explained.places[-1] = Place.within(CELL, source, line)

"""The verbs of `%dbt`."""

from __future__ import annotations

import argparse

from dbtmagic.base.location import friendly
from dbtmagic.errors import BuildError
from dbtmagic.notebook.magics.verbs import Value, argument, line_verb, switch
from dbtmagic.notebook.state import Notebook
from dbtmagic.wording import count, listing


def run_command(notebook: Notebook, words: list[str]) -> object:
    try:
        outcome = notebook.session.run_command(words)
    except BuildError as error:
        notebook.output.failed_command(error.outcome)
        raise
    return notebook.output.command(outcome)


@line_verb("", "Show the project, target, versions and what the session holds.")
def status(notebook: Notebook, options: argparse.Namespace) -> None:
    facts = notebook.session.status()
    notebook.output.status(facts)


@line_verb(
    "use",
    "Switch to a project folder, or to scratch on a .duckdb file. With no PATH, change only the flags.",
    argument("path", metavar="PATH", nargs="?", value=Value.PATH, help="a project folder or a .duckdb file"),
    argument("-t", "--target", value=Value.TARGET, help="a target of the profile"),
    argument("--profile", help="a profile other than the project's"),
    argument("--profiles-dir", metavar="DIR", value=Value.PATH, help="the folder of profiles.yml"),
    argument("--vars", metavar="YAML", help="values for var() in the whole session"),
    argument(
        "--defer", action=argparse.BooleanOptionalAction, help="read what is not built here from --state"
    ),
    argument("--state", metavar="DIR", value=Value.PATH, help="the folder of another run's manifest.json"),
    switch("--scratch", help="use an empty project on a private DuckDB database"),
    switch("--allow-writes", help="allow writes to a guarded target, such as prod"),
)
def use(notebook: Notebook, options: argparse.Namespace) -> None:
    notebook.session_to_switch(options.path is not None or options.scratch).use(**vars(options))


@line_verb(
    "results",
    "Return the registry, or one result's rows, as a DataFrame.",
    argument("name", metavar="NAME", nargs="?", value=Value.RESULT, help="a result"),
    argument("--drop", metavar="NAME", nargs="+", default=[], value=Value.RESULT, help="drop these results"),
    switch("--clear", help="drop all results"),
)
def results(notebook: Notebook, options: argparse.Namespace) -> object:
    session = notebook.session
    registry = session.results
    if not options.drop and not options.clear:
        return (
            notebook.output.result(registry[options.name])
            if options.name
            else notebook.output.listing(registry.summary())
        )
    dropped = {name: registry[name] for name in (registry if options.clear else options.drop)}
    for name in dropped:
        del registry[name]
    session.console.note(f"Dropped {listing(list(dropped))}." if dropped else "There were no results.")
    return None


@line_verb(
    "edit",
    "Put a model, macro or YAML entry into a new cell.",
    argument(
        "name",
        metavar="NAME",
        value=Value.MODEL | Value.MACRO,
        help="a model, macro, seed or test, or yaml:NAME",
    ),
)
def edit(notebook: Notebook, options: argparse.Namespace) -> None:
    notebook.shell.set_next_input(notebook.session.edit(options.name))


@line_verb(
    "save",
    "Write the session's definitions into the project.",
    argument(
        "names",
        metavar="NAME",
        nargs="*",
        value=Value.DEFINITION,
        help="the definitions to save; all by default",
    ),
    argument("--to", metavar="DIR", value=Value.PATH, help="from scratch, make a whole project in DIR"),
    switch("--force", help="overwrite files that changed since the session read them"),
    switch("--dry-run", help="show the diff and write nothing"),
    switch("--undo", help="restore what the last save changed"),
)
def save(notebook: Notebook, options: argparse.Namespace) -> None:
    session = notebook.session
    saved = session.save(
        *options.names, to=options.to, force=options.force, dry_run=options.dry_run, undo=options.undo
    )
    notebook.output.diff(repr(saved))
    # A file that a save removes is named in a warning, and a model that moved counts once.
    is_save = not (options.dry_run or options.undo)
    counted = [change for change in saved.changes if change.after is not None or not is_save]
    files = f"{count(len(counted), 'file')} in {friendly(saved.root)}"
    if options.dry_run:
        session.console.note(f"This would change {files}. Nothing was written.")
    else:
        session.console.note(f"{'Restored' if options.undo else 'Saved'} {files}.")


@line_verb(
    "forget",
    "Drop session definitions or set variables. What they shadowed is back.",
    argument(
        "names",
        metavar="NAME",
        nargs="+",
        value=Value.DEFINITION | Value.SET_VARIABLE,
        help="a name, or kind:name where it has two meanings",
    ),
)
def forget(notebook: Notebook, options: argparse.Namespace) -> None:
    notebook.session.forget(*options.names)


@line_verb("disconnect", "Let go of the database. The next cell connects again.")
def disconnect(notebook: Notebook, options: argparse.Namespace) -> None:
    notebook.session.disconnect()


@line_verb("reset", "Forget the session's definitions, variables and results.")
def reset(notebook: Notebook, options: argparse.Namespace) -> None:
    notebook.session.reset()

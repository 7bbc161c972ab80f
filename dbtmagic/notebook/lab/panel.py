"""What the side panel shows: the target, the registry, and the project's parts."""

import weakref
from pathlib import Path
from typing import Any

from dbtmagic.engine import catalog
from dbtmagic.engine.catalog import MacroInfo, RelationInfo
from dbtmagic.engine.places import in_file
from dbtmagic.errors import UsageError
from dbtmagic.notebook.assist.assistant import Assistant
from dbtmagic.notebook.assist.help import reference_to, signature
from dbtmagic.notebook.assist.knowledge import Knowledge
from dbtmagic.notebook.lab.payload import Shown
from dbtmagic.notebook.magics.notebook import Notebook
from dbtmagic.results.result import Result
from dbtmagic.wording import count, shorten

_PREVIEW_ROWS = 6


class Panel:
    def __init__(self, notebook: Notebook, assistant: Assistant) -> None:
        self._session = notebook.session
        self._shelf = notebook.output.shelf
        self._assistant = assistant
        self._previews: weakref.WeakKeyDictionary[Result, str] = weakref.WeakKeyDictionary()

    def overview(self) -> dict[str, Any]:
        session = self._session
        results = [
            {"name": name, "failed": result.status == "error", "summary": _size(result)}
            for name, result in session.results.items()
        ]
        with session.workspace.working(None) as project:
            about = {"project": project.name, "target": project.target, "adapter": project.adapter_type}
        return {**{key: session.scrub(value) for key, value in about.items()}, "results": results}

    def result(self, name: str) -> dict[str, Any]:
        result = self._session.results[name]
        shown = self._shelf.find(self._previews.get(result, ""))
        if shown is None:
            if not (shown := Shown.of(result)):
                raise UsageError(shorten(str(result.response or "No rows"), 1000))
            self._shelf.keep(shown)
            self._previews[result] = shown.id
            weakref.finalize(result, self._shelf.drop, shown.id)
        return shown.payload(_PREVIEW_ROWS)

    def drop(self, name: str) -> None:
        del self._session.results[name]

    def search(self, text: str, limit: int) -> list[dict[str, Any]]:
        """The parts whose names or described columns hold every word. Only a search shows dbt's macros."""
        words = text.lower().split()
        with self._assistant.consulting() as known:
            groups: dict[str, list[RelationInfo] | list[MacroInfo]] = {
                "Models": [relation for relation in known.relations if relation.kind != "source"],
                "Sources": [relation for relation in known.relations if relation.kind == "source"],
                "Macros": [m for m in known.macros if "__" not in m.name and (words or not m.is_builtin)],
            }
            sections = []
            for title, parts in groups.items():
                found = [part for part in parts if _holds(part, words)]
                found.sort(key=lambda part: not all(word in part.name.lower() for word in words))
                entries = [_entry(known, part) for part in found[:limit]]
                sections.append({"title": title, "total": len(found), "entries": entries})
            return sections

    def details(self, key: str, connect: bool) -> dict[str, Any]:
        """With `connect` false, a warehouse that the user let go of is not asked for columns."""
        with self._assistant.consulting(may_connect=connect) as known:
            parts: list[RelationInfo | MacroInfo] = [*known.relations, *known.macros]
            part = next((part for part in parts if part.unique_id == key), None)
            if part is None:
                raise UsageError("This is no longer in the project.")
            if isinstance(part, RelationInfo):
                fact, columns, query = (
                    part.relation,
                    known.columns(part),
                    f"select * from {reference_to(part)}",
                )
            else:
                fact, columns, query = signature(part), part.arguments, None
            place = in_file(known.project, part.package, part.path, part.source, 1)
        scrub = self._session.scrub
        return {
            "description": scrub(part.description),
            "facts": [scrub(fact)] if fact else [],
            "columns": [
                column._replace(description=scrub(column.description))._asdict() for column in columns
            ],
            "place": {"path": str(place.file), "line": place.line or 1} if place.file else None,
            "query": query,
        }

    def place(self, label: str) -> str:
        """The file that an error names by `label`: a path in the project, or a package's name and a path."""
        with self._session.workspace.working(None) as project:
            package, _, path = label.partition("/")
            root = catalog.package_roots(project).get(package)
            own = project.root / label
            return str(own if own.exists() or root is None else Path(root, path))


def _size(result: Result) -> str:
    return "failed" if result.status == "error" else count(len(result.table), "row")


def _holds(part: RelationInfo | MacroInfo, words: list[str]) -> bool:
    names = [column.name for column in part.columns] if isinstance(part, RelationInfo) else []
    searched = " ".join([part.name, *names]).lower()
    return all(word in searched for word in words)


def _entry(known: Knowledge, part: RelationInfo | MacroInfo) -> dict[str, str]:
    if isinstance(part, RelationInfo):
        name = f"{part.name} v{part.version}" if part.version else part.name
        detail, insert = part.materialized, reference_to(part)
    else:
        name = part.name
        detail = "" if part.package == known.project.name else known.namespace_of(part)
        insert = f"{{{{ {'.'.join(filter(None, (detail, name)))}() }}}}"
    return {"key": part.unique_id, "name": name, "detail": detail, "insert": insert}

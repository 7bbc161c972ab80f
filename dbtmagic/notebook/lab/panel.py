"""What the side panel shows: the target, the registry, and the project's parts."""

import weakref

from dbtmagic.errors import UsageError
from dbtmagic.explore.catalog import Catalog, MacroInfo, RelationInfo
from dbtmagic.notebook.assist.help import reference_to, signature
from dbtmagic.notebook.grid.payload import GridResult
from dbtmagic.notebook.state import Notebook
from dbtmagic.results.result import Result
from dbtmagic.wording import count, shorten

_PREVIEW_ROWS = 6


class Panel:
    """Answers the side panel's requests, each by the method of its name."""

    def __init__(self, notebook: Notebook) -> None:
        self._session = notebook.session
        self._grids = notebook.output.grids
        self._notebook = notebook
        self._previews: weakref.WeakKeyDictionary[Result, str] = weakref.WeakKeyDictionary()

    def overview(self) -> dict[str, object]:
        session = self._session
        results = [
            {"name": name, "failed": result.status == "error", "summary": _size(result)}
            for name, result in session.results.items()
        ]
        with self._notebook.catalog() as catalog:
            about = {
                "project": catalog.project_name,
                "target": catalog.target,
                "adapter": catalog.adapter_type,
            }
        return {**{key: session.scrub(value) for key, value in about.items()}, "results": results}

    def result(self, name: str) -> dict[str, object]:
        result = self._session.results[name]
        preview = self._grids.find(self._previews.get(result, ""))
        if preview is None:
            if not (preview := GridResult.of(result)):
                raise UsageError(shorten(str(result.response or "No rows"), 1000))
            self._grids.keep(preview)
            self._previews[result] = preview.id
            weakref.finalize(result, self._grids.drop, preview.id)
        return preview.payload(_PREVIEW_ROWS)

    def drop(self, name: str) -> None:
        del self._session.results[name]

    def search(self, text: str, limit: int) -> list[dict[str, object]]:
        """The parts whose names or described columns hold every word. Only a search shows dbt's macros."""
        words = text.lower().split()
        with self._notebook.catalog() as catalog:
            groups: dict[str, list[RelationInfo] | list[MacroInfo]] = {
                "Models": [relation for relation in catalog.relations if relation.kind != "source"],
                "Sources": [relation for relation in catalog.relations if relation.kind == "source"],
                "Macros": [m for m in catalog.macros if "__" not in m.name and (words or not m.is_builtin)],
            }
            sections = []
            for title, parts in groups.items():
                found = [part for part in parts if _has_words(part, words)]
                found.sort(key=lambda part: not all(word in part.name.lower() for word in words))
                entries = [_entry(catalog, part) for part in found[:limit]]
                sections.append({"title": title, "total": len(found), "entries": entries})
            return sections

    def details(self, key: str, connect: bool) -> dict[str, object]:
        """With `connect` false, a closed connection is not opened to ask for columns."""
        with self._notebook.catalog(may_connect=connect) as catalog:
            parts: list[RelationInfo | MacroInfo] = [*catalog.relations, *catalog.macros]
            part = next((part for part in parts if part.unique_id == key), None)
            if part is None:
                raise UsageError("This is no longer in the project.")
            if isinstance(part, RelationInfo):
                fact, columns, query = (
                    part.relation,
                    catalog.columns(part),
                    f"select * from {reference_to(part)}",
                )
            else:
                fact, columns, query = signature(part), part.arguments, None
            place = catalog.place_of(part)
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
        with self._notebook.catalog() as catalog:
            return str(catalog.file_named(label))


def _size(result: Result) -> str:
    return "failed" if result.status == "error" else count(len(result.table), "row")


def _has_words(part: RelationInfo | MacroInfo, words: list[str]) -> bool:
    names = [column.name for column in part.columns] if isinstance(part, RelationInfo) else []
    searched = " ".join([part.name, *names]).lower()
    return all(word in searched for word in words)


def _entry(catalog: Catalog, part: RelationInfo | MacroInfo) -> dict[str, str]:
    if isinstance(part, RelationInfo):
        name = f"{part.name} v{part.version}" if part.version else part.name
        detail, insert = part.materialized, reference_to(part)
    else:
        name = part.name
        detail = "" if part.package == catalog.project_name else catalog.namespace_of(part)
        insert = f"{{{{ {'.'.join(filter(None, (detail, name)))}() }}}}"
    return {"key": part.unique_id, "name": name, "detail": detail, "insert": insert}

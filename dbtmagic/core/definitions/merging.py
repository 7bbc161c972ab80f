"""What a YAML entry holds once a cell has added to it: keys override, and lists of named things merge."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

_TEST_KEYS = ("data_tests", "tests")
_NAMED_LISTS = ("columns", "tables", "arguments", "dimensions", "entities", "measures", "exports", "versions")
_UNITED_LISTS = (*_TEST_KEYS, *_NAMED_LISTS, "constraints", "tags", "anchors")
# What a test takes beside its arguments. dbt counts two tests that differ only in these as one.
_TEST_SETTINGS = frozenset(
    {"config", "description", "severity", "tags", "enabled", "where", "limit", "warn_if", "error_if", "meta"}
    | {"fail_calc", "store_failures", "store_failures_as", "database", "schema", "alias"}
)


def merged(old: Any, new: Any, key: Any = None) -> Any:
    """`key` is what the two values stand under."""
    if isinstance(old, dict) and isinstance(new, dict):
        result = dict(old)
        for name, value in new.items():
            own = spelling_in(old, name)
            result[own] = merged(old[own], value, own) if own in old else value
        return result
    if key == "tags" and old and new and old != new:
        old, new = ([tags] if isinstance(tags, str) else tags for tags in (old, new))
    if isinstance(old, list) and isinstance(new, list) and key in _UNITED_LISTS:
        items = list(old)
        for item, position in zip(new, positions_in(old, new, key), strict=True):
            if position is None:
                items.append(item)
            else:
                items[position] = merged(items[position], item)
        return items
    # A bare `columns:`, or `unique` beside `unique: {…}`, adds nothing.
    is_bare = new is None or (key is None and isinstance(new, str))
    return old if is_bare and isinstance(old, dict | list) else new


def spelling_in(mapping: dict[Any, Any], key: Any) -> Any:
    """`tests` and `data_tests` are one key, and dbt refuses an entry with both."""
    return next((name for name in _TEST_KEYS if name in mapping), key) if key in _TEST_KEYS else key


def is_united(key: Any) -> bool:
    return key in _UNITED_LISTS


def positions_in(old: list[Any], new: list[Any], key: str) -> list[int | None]:
    """For each item of `new`, where `old` has the same column, table or test."""
    known = {_identity(item, key): position for position, item in enumerate(old)}
    return [known.get(_identity(item, key)) for item in new]


def _identity(item: Any, key: str) -> str:
    if key in _TEST_KEYS:
        return _test_identity(item)
    name = item.get("v" if key == "versions" else "name") if isinstance(item, dict) else None
    return _canonical(item) if name is None or key == "anchors" else str(name)


def _test_identity(test: Any) -> str:
    if not isinstance(test, dict) or not test:
        return str(test)
    kind, options = (test["test_name"], test) if "test_name" in test else next(iter(test.items()))
    if not isinstance(options, dict):
        return str(kind)
    if "name" in options:
        return str(options["name"])
    given = {**options, **nested} if isinstance(nested := options.get("arguments"), dict) else options
    arguments = {k: v for k, v in given.items() if k not in {*_TEST_SETTINGS, "arguments", "test_name"}}
    return f"{kind} {_canonical(arguments)}" if arguments else str(kind)


def _canonical(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(sorted(f"{key}: {_canonical(each)}" for key, each in value.items())) + "}"
    return f"[{', '.join(map(_canonical, value))}]" if isinstance(value, list) else str(value)


def dropped(old: dict[Any, Any], new: dict[Any, Any], path: str = "") -> Iterator[str]:
    """What `old` has and `new` lacks, such as `columns.id.data_tests.unique`."""
    for key, value in old.items():
        kept = new.get(spelling_in(new, key))
        if isinstance(value, dict) and value:
            yield from dropped(value, kept if isinstance(kept, dict) else {}, f"{path}{key}.")
        elif isinstance(value, list) and key in _UNITED_LISTS:
            kept = kept if isinstance(kept, list) else [kept]
            for item, position in zip(value, positions_in(kept, value, key), strict=True):
                name = f"{path}{key}.{_identity(item, key)}"
                if position is None:
                    yield name
                elif isinstance(item, dict):
                    same = kept[position]
                    yield from dropped(item, same if isinstance(same, dict) else {}, f"{name}.")
        elif kept is None and value is not None:
            yield f"{path}{key}"

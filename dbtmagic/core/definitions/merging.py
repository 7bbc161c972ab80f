"""What a YAML entry holds once a cell has added to it: keys override, and lists of named things merge."""

from __future__ import annotations

from collections.abc import Iterator

YamlMapping = dict[object, object]
_TEST_KEYS = ("data_tests", "tests")
_NAMED_LISTS = ("columns", "tables", "arguments", "dimensions", "entities", "measures", "exports", "versions")
_UNITED_LISTS = (*_TEST_KEYS, *_NAMED_LISTS, "constraints", "tags", "anchors")
# These stand under `config:`, or in the older spelling beside it. dbt refuses most of them in both places.
_CONFIG_OR_TOP_LEVEL = frozenset(
    {"severity", "tags", "enabled", "where", "limit", "warn_if", "error_if", "meta", "fail_calc"}
    | {"store_failures", "store_failures_as", "database", "schema", "alias"}
)
# What a test takes beside its arguments. dbt counts two tests that differ only in these as one.
_TEST_SETTINGS = _CONFIG_OR_TOP_LEVEL | {"config", "description"}


def merged_mappings(old: YamlMapping, new: YamlMapping, key: object = None) -> YamlMapping:
    result = dict(old)
    for name, value in respelled(old, new, key).items():
        own = spelling_in(old, name)
        result[own] = merged(old[own], value, own) if own in old else value
    return result


def merged(old: object, new: object, key: object = None) -> object:
    """`key` is what the two values stand under. It is `None` for the items of a list."""
    if isinstance(old, dict) and isinstance(new, dict):
        return merged_mappings(old, new, key)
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


def respelled(old: YamlMapping, new: YamlMapping, key: object) -> YamlMapping:
    """`new` with the name and the settings that `old` has too written as `old` writes them."""
    result = dict(new)
    if key is None and "name" in new and str(new["name"]).lower() == str(old.get("name")).lower():
        result["name"] = old["name"]
    old_config, config = _mapping(old.get("config")), dict(_mapping(new.get("config")))
    for name in sorted(_CONFIG_OR_TOP_LEVEL):
        if name in config and name in old and name not in old_config:
            result[name] = config.pop(name)
        elif name in new and name in old_config and name not in old:
            config[name] = result.pop(name)
    if config:
        result["config"] = config
    elif _mapping(new.get("config")):
        del result["config"]
    return result


def _mapping(value: object) -> YamlMapping:
    return value if isinstance(value, dict) else {}


def spelling_in(mapping: YamlMapping, key: object) -> object:
    """`tests` and `data_tests` are one key, and dbt refuses an entry with both."""
    return next((name for name in _TEST_KEYS if name in mapping), key) if key in _TEST_KEYS else key


def is_united(key: object) -> bool:
    return key in _UNITED_LISTS


def positions_in(old: list[object], new: list[object], key: object) -> list[int | None]:
    """For each item of `new`, where `old` has the same column, table or test."""
    known = {_identity(item, key): position for position, item in enumerate(old)}
    positions = [known.get(_identity(item, key)) for item in new]
    if key != "columns":
        return positions
    # Unless they are quoted, `ID` and `id` are one column.
    unmatched = {
        name.lower(): position
        for name, position in known.items()
        if position not in positions and not _is_quoted(old[position])
    }
    return [
        unmatched.get(_identity(item, key).lower()) if position is None and not _is_quoted(item) else position
        for item, position in zip(new, positions, strict=True)
    ]


def _is_quoted(column: object) -> bool:
    return bool(_mapping(column).get("quote")) or '"' in str(_mapping(column).get("name"))


def _identity(item: object, key: object) -> str:
    if key in _TEST_KEYS:
        return _test_identity(item)
    name = item.get("v" if key == "versions" else "name") if isinstance(item, dict) else None
    return _canonical(item) if name is None or key == "anchors" else str(name)


def _test_identity(test: object) -> str:
    kind, options = _kind_and_options(test)
    if "name" in options:
        return str(options["name"])
    given = {**options, **nested} if isinstance(nested := options.get("arguments"), dict) else options
    arguments = {k: v for k, v in given.items() if k not in {*_TEST_SETTINGS, "arguments", "test_name"}}
    return f"{kind} {_canonical(arguments)}" if arguments else kind


def _kind_and_options(test: object) -> tuple[str, YamlMapping]:
    if not isinstance(test, dict) or not test:
        return str(test), {}
    kind, options = (test["test_name"], test) if "test_name" in test else next(iter(test.items()))
    return str(kind), _mapping(options)


def _canonical(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(sorted(f"{key}: {_canonical(each)}" for key, each in value.items())) + "}"
    return f"[{', '.join(map(_canonical, value))}]" if isinstance(value, list) else str(value)


def doubled_tests(old: YamlMapping, new: YamlMapping, path: str) -> Iterator[str]:
    """The tests that `new` adds beside one of their kind with other arguments, as `unique on orders.id`."""
    for key, items in new.items():
        present = old.get(spelling_in(old, key))
        if not (isinstance(items, list) and isinstance(present, list) and key in _UNITED_LISTS):
            continue
        positions = positions_in(present, items, key)
        for item, position in zip(items, positions, strict=True):
            if key in _TEST_KEYS:
                kind = _kind_and_options(item)[0]
                unlisted = (test for index, test in enumerate(present) if index not in positions)
                if position is None and any(_kind_and_options(test)[0] == kind for test in unlisted):
                    yield f"{kind} on {path}"
            elif position is not None:
                inner = f"{path}.{_identity(present[position], key)}"
                yield from doubled_tests(_mapping(present[position]), _mapping(item), inner)


def dropped(old: YamlMapping, new: YamlMapping, path: str = "") -> Iterator[str]:
    """What `old` has and `new` lacks, such as `columns.id.data_tests.unique`."""
    for key, value in old.items():
        kept = new.get(spelling_in(new, key))
        if isinstance(value, dict) and value:
            yield from dropped(value, _mapping(kept), f"{path}{key}.")
        elif isinstance(value, list) and key in _UNITED_LISTS:
            kept = kept if isinstance(kept, list) else [kept]
            for item, position in zip(value, positions_in(kept, value, key), strict=True):
                name = f"{path}{key}.{_identity(item, key)}"
                if position is None:
                    yield name
                elif isinstance(item, dict):
                    yield from dropped(item, _mapping(kept[position]), f"{name}.")
        elif kept is None and value is not None:
            yield f"{path}{key}"
        elif isinstance(value, list):
            remaining = kept if isinstance(kept, list) else [kept]
            yield from (f"{_canonical(item)!r} from {path}{key}" for item in value if item not in remaining)

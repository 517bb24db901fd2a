"""Configs as nested tables: laying flags and files over them, and checking the result."""

import ast
import json
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from glamor.config.schema import Config
from glamor.errors import BadInput, unknown
from glamor.runs.folder import read_text, read_toml
from glamor.settings import split_commas

Table: TypeAlias = dict[str, Any]

_ADAPTER = TypeAdapter(Config)
_NOT_A_TABLE = ("dataclass_type", "dict_type", "model_attributes_type", "union_tag_not_found")


def as_table(config: Config) -> Table:
    # pydantic's own JSON would turn an infinite keyword argument into null.
    table: Table = json.loads(json.dumps(asdict(config), default=str))
    return table


def flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Dotted keys with their values."""
    for key, value in table.items():
        if isinstance(value, dict) and value:
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def differences(old: Config, new: Config) -> dict[str, tuple[Any, Any]]:
    """The old and the new value under each dotted key where they differ."""
    before, after = dict(flatten(as_table(old))), dict(flatten(as_table(new)))
    pairs = {key: (before.get(key), after.get(key)) for key in before | after}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1] and {} not in pair}


def with_table(
    base: Config, changes: Table, place: Callable[[str], object] | None = None
) -> Config:
    """`base` with `changes` laid over it. An error starts with the `place` of its dotted key."""
    table = _merged(_without_replaced(base, changes), changes)
    try:
        return _ADAPTER.validate_python(table)
    except ValidationError as error:
        first = error.errors()[0]
        message = _explain(first, table, known=dict(flatten(as_table(base))))
        raise BadInput(f"{place(_key(first, table))}: {message}" if place else message) from None


def with_file(base: Config, path: Path) -> Config:
    """`base` with a TOML file laid over it."""

    def place(key: str) -> str:
        lines = read_text(path).split("\n")
        # tomllib keeps no positions, so this finds the shortest start of the file that has the key.
        for number in range(1, len(lines) + 1):
            with suppress(tomllib.TOMLDecodeError):
                keys = dict(flatten(tomllib.loads("\n".join(lines[:number]))))
                if any(f"{each}.".startswith(f"{key}.") for each in keys):
                    return f"{path}, line {number}"
        return str(path)

    return with_table(base, read_toml(path), place)


def with_flags(base: Config, flags: Mapping[str, str | None]) -> Config:
    """`base` with flags such as {"env.id": "pong"} laid over it."""
    current = dict(flatten(as_table(base)))
    return with_dotted(base, {key: _flag_value(x, current.get(key)) for key, x in flags.items()})


def with_dotted(base: Config, values: Mapping[str, Any]) -> Config:
    """`base` with values such as {"loop.batch_size": 64} laid over it."""
    changes: Table = {}
    for key, change in values.items():
        for part in reversed(key.split(".")):
            change = {part: change}
        changes = _merged(changes, change)
    return with_table(base, changes)


def _flag_value(text: str | None, current: Any) -> Any:
    if text is None:
        return True if isinstance(current, bool) else None
    if isinstance(current, list) and not text.startswith("["):
        return split_commas(text)
    if not isinstance(current, str):
        if text in ("True", "False"):  # as text, both would be true to an environment
            return text == "True"
        with suppress(ValueError):
            return tomllib.loads(f"value = {text}")["value"]  # reads 1e6 and 200_000 too
        if text.startswith(("[", "{")):  # as `wandb agent` spells lists and nested parameters
            with suppress(ValueError, SyntaxError, TypeError):
                return ast.literal_eval(text)
    return text


def _merged(base: Any, changes: Any) -> Any:
    if not isinstance(base, dict) or not isinstance(changes, dict):
        return changes
    return base | {key: _merged(base.get(key), each) for key, each in changes.items()}


def _without_replaced(base: Config, changes: Table) -> Table:
    """A table of `base`, less the environment and evaluators that `changes` give another kind."""
    table, changed = as_table(base), dict(flatten(changes))
    evaluators = table["evaluators"]
    places = [(table, "env", "env"), *((evaluators, n, f"evaluators.{n}") for n in evaluators)]
    for parent, name, key in places:
        if changed.get(f"{key}.kind", parent[name]["kind"]) != parent[name]["kind"]:
            del parent[name]
    return table


def _explain(error: ErrorDetails, table: Table, known: Table) -> str:
    key, value = _key(error, table), error["input"]
    if error["type"] == "unexpected_keyword_argument":
        key = next(flatten({key: value}))[0]
        return str(unknown("setting", key, known, otherwise="see --help for the list"))
    if error["type"] == "union_tag_invalid":
        return f"{key}.kind is {value['kind']!r}; choose from {error['ctx']['expected_tags']}"
    if error["type"] == "union_tag_not_found" and isinstance(value, dict):
        return f"there is no {key}; check the name, or set {key}.kind to add it"
    if error["type"] == "value_error":
        return f"{key}: {error['ctx']['error']}"
    if error["type"] in _NOT_A_TABLE:
        inner = [each for each in known if each.startswith(f"{key}.")]
        likely = [each for each in (f"{key}.id", f"{key}.kind") if each in inner]
        example = [*likely, *inner, f"{key}.NAME"][0]
        return f"{key} is a group of settings; set one of them, such as {example}"
    if value is None:
        return f"{key} needs a value"
    return f"{key} is {value!r}; {error['msg'].replace('Input', 'it', 1)}"


def _key(error: ErrorDetails, table: Any) -> str:
    """The error's place as a dotted key, less the kinds that pydantic puts in it."""
    parts = []
    for part in error["loc"]:
        if isinstance(table, dict) and part in table:
            parts.append(str(part))
            table = table[part]
    return ".".join(parts)

"""Configs as nested tables: comparing them, and applying flags and files to them."""

import ast
import json
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from glamor.config.schema import COMMON, Config
from glamor.config.validation import validated
from glamor.runs.config_file import dotted, storable
from glamor.runs.folder import read_text, read_toml
from glamor.settings import split_commas

Table: TypeAlias = dict[str, Any]


def as_table(config: Config) -> Table:
    """The config as plain values that TOML and JSON both hold. Any other value is refused."""
    table: Table = storable(config)
    return table


def normalised(config: Config) -> Config:
    """A config that was built in Python, checked, and with the types that a saved one has."""
    return validated(Config, vars(config))


def flatten(table: Mapping[str, Any], key: str = "") -> Iterator[tuple[str, Any]]:
    """Dotted keys with their values. An empty table counts as a value."""
    for name, value in table.items():
        if isinstance(value, dict) and value:
            yield from flatten(value, dotted(key, name))
        else:
            yield dotted(key, name), value


def keys_ending_in(name: str, keys: Iterable[str]) -> list[str]:
    """The dotted keys that a name without its group may mean, the common settings first."""
    return sorted((key for key in keys if key.endswith(f".{name}")), key=lambda x: x not in COMMON)


def is_same(one: Any, other: Any) -> bool:
    """Equality of saved values: nan equals nan, and 1, 1.0 and true all differ."""
    return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


def differences(old: Config, new: Config) -> dict[str, tuple[Any, Any]]:
    """The old and the new value under each dotted key where they differ; None if one lacks it."""
    return dict(_differences(as_table(normalised(old)), as_table(normalised(new)), ""))


def _differences(old: Any, new: Any, key: str) -> Iterator[tuple[str, tuple[Any, Any]]]:
    if is_same(old, new):
        return
    if (old or new) and all(each is None or isinstance(each, dict) for each in (old, new)):
        old, new = old or {}, new or {}
        for name in old | new:
            yield from _differences(old.get(name), new.get(name), dotted(key, name))
    else:
        yield key, (old, new)


def with_table(
    base: Config, changes: Table, place: Callable[[str], object] | None = None
) -> Config:
    """`base` with `changes` applied. An error starts with the `place` of its dotted key."""
    table = as_table(base)
    known = dict(flatten(table))
    _drop_replaced(table, changes)
    return validated(Config, _merged(table, changes), place=place, known=known)


def with_file(base: Config, path: Path) -> Config:
    """`base` with the settings of a TOML file applied."""

    def place(key: str) -> str:
        lines = read_text(path).split("\n") if path.exists() else []
        # tomllib keeps no positions, so this finds the shortest start of the file that has the key.
        for number in range(1, len(lines) + 1):
            with suppress(tomllib.TOMLDecodeError):
                keys = dict(flatten(tomllib.loads("\n".join(lines[:number]))))
                if any(f"{each}.".startswith(f"{key}.") for each in keys):
                    return f"{path}, line {number}"
        return str(path)

    return with_table(base, read_toml(path), place)


def with_flags(base: Config, flags: Mapping[str, str | None]) -> Config:
    """`base` with flags such as {"env.id": "pong"} applied."""
    current = dict(flatten(as_table(base)))
    return with_dotted(base, {key: _flag_value(x, current.get(key)) for key, x in flags.items()})


def with_dotted(base: Config, values: Mapping[str, Any]) -> Config:
    """`base` with values such as {"loop.batch_size": 64} applied."""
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
        with suppress(ValueError, RecursionError):
            # TOML reads 1e6 and 200_000 too. The braces keep it from taking a # for a comment.
            parsed = tomllib.loads(f"flag = {{value = {text.strip()}}}")
            if len(parsed) == len(parsed["flag"]) == 1:
                return parsed["flag"]["value"]
        if text.startswith(("[", "{")):  # as `wandb agent` spells lists and nested parameters
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return ast.literal_eval(text)
    return text


def _merged(base: Any, changes: Any) -> Any:
    if not isinstance(base, dict) or not isinstance(changes, dict):
        return changes
    return base | {key: _merged(base.get(key), each) for key, each in changes.items()}


def _drop_replaced(table: Table, changes: Table) -> None:
    """Remove the environment and the evaluators to which `changes` give another kind."""
    evaluators = table["evaluators"]
    places: list[tuple[Table, Any, str]] = [(table, changes, "env")]
    places += [(evaluators, changes.get("evaluators"), name) for name in evaluators]
    for old, new, name in places:
        changed = new.get(name) if isinstance(new, dict) else None
        if isinstance(changed, dict) and changed.get("kind") not in (None, old[name]["kind"]):
            del old[name]

"""Settings as TOML: which values can be saved, and whether a saved file is complete."""

import dataclasses
import datetime
import json
import numbers
import re
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

import tomli_w

from glamor.errors import BadInput

_MAX_DEPTH = 32
_MAX_BITS = 1024  # Python refuses to read or print very long integers
_SURROGATE = re.compile("[\ud800-\udfff]")  # how Python holds an argument that is not UTF-8


class Unstorable(BadInput):
    """A setting has a value that would not come back the same from a saved file."""

    def __init__(self, key: str, fault: str) -> None:
        super().__init__(key, fault)
        self.key = key

    def __str__(self) -> str:
        return " ".join(self.args)


def dotted(key: str, name: str) -> str:
    """The dotted key of `name` in the table `key`. As in TOML, an ambiguous name is quoted."""
    is_plain = name and name.isprintable() and "." not in name and '"' not in name
    return (f"{key}." if key else "") + (name if is_plain else json.dumps(name))


def storable(value: Any, key: str = "", depth: int = 0) -> Any:
    """`value` as a resume will read it back: tuples become lists, and dates and paths text."""
    if depth > _MAX_DEPTH:
        raise Unstorable(key, f"is nested more than {_MAX_DEPTH} deep")
    if type(value) in (bool, float):
        return value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    match value:
        case str() if _SURROGATE.search(value):
            raise Unstorable(key, f"has {value!a}, which is not valid UTF-8 text")
        case str():
            return str.__str__(value)  # of an enum, its value
        case dict() if all(isinstance(name, str) for name in value):
            return {
                storable(name, key): storable(each, dotted(key, name), depth + 1)
                for name, each in value.items()
            }
        case dict():
            raise Unstorable(key, "has a key that is not text; put the key in quotes")
        case numbers.Integral() if int(value).bit_length() > _MAX_BITS:
            raise Unstorable(key, f"has an integer of more than {_MAX_BITS} bits; give it as text")
        case numbers.Integral():
            return int(value)
        case numbers.Real():
            return float(value)
        case datetime.date() | datetime.time() | PurePath():
            return storable(str(value), key)
        case list() | tuple():
            return [storable(each, key, depth + 1) for each in value]
        case None:
            raise Unstorable(key, "needs a value; None cannot be saved, so leave it out instead")
    raise Unstorable(
        key,
        f"has a value of type {type(value).__name__}, which cannot be saved with the run; "
        "give numbers, text, booleans, or lists and tables of those",
    )


def to_toml(table: Mapping[str, Any]) -> bytes:
    # In a multi-line string, tomli_w would drop the carriage return of each "\r\n".
    has_returns = "\\r" in json.dumps(table, default=str)
    return tomli_w.dumps(table, multiline_strings=not has_returns).encode()


def sign_of_cut(path: Path, table: Mapping[str, Any], expected: Mapping[str, Any]) -> str | None:
    """What shows that the file at `path`, read as `table`, is cut short, if anything does.

    A complete file has every key of `expected`, a table of settings and of groups of settings.
    """
    for group, values in expected.items():
        if group not in table:
            return f"it lacks {group}"
        if isinstance(values, dict) and isinstance(table[group], dict):
            for name in values:
                if name not in table[group]:
                    return f"it lacks {group}.{name}"
    last_line = path.read_bytes().rpartition(b"\n")[2]
    if last_line[-1:].isdigit() and last_line not in to_toml(expected).split(b"\n"):
        return "its last line ends in a number with no line break after it"
    return None

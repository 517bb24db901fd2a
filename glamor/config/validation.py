"""Making a settings dataclass from a table, or saying in one line what is wrong with the table."""

import dataclasses
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from glamor.errors import BadInput, unknown
from glamor.runs.config_file import Unstorable, dotted, storable

T = TypeVar("T")
_NOT_A_TABLE = ("dataclass_type", "dict_type", "model_attributes_type", "union_tag_not_found")


def validated(
    kind: type[T],
    table: Mapping[str, Any],
    prefix: str = "",
    place: Callable[[str], object] | None = None,
    known: Collection[str] = (),
) -> T:
    """An instance of the dataclass `kind` with the values of `table`, or else BadInput.

    The error writes `prefix`, such as "options.", before each key, and starts with the `place`
    of the faulty key. A misspelt key is matched against `known`, by default the fields of `kind`.
    """
    try:
        table = storable(dict(table), prefix.removesuffix("."))
        made: T = _adapter(cast(Any, kind)).validate_python([table])[0]
        return made
    except Unstorable as error:
        key, message = error.key, str(error)
    except ValidationError as error:
        first = error.errors()[0]
        key = (prefix + _key(first, table)).removesuffix(".")
        message = _explain(first, key, known or list(_field_keys(kind, prefix)))
    except PydanticUserError:
        raise BadInput(
            f"{kind.__name__} has a field of a type that cannot be a setting; "
            "use numbers, text, booleans, and lists, dicts or dataclasses of those"
        ) from None
    raise BadInput(f"{place(key)}: {message}" if place else message)


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    # Only inside a list does a plain dataclass take on these rules.
    return TypeAdapter(list[kind], config=ConfigDict(extra="forbid", allow_inf_nan=False))


def _field_keys(kind: Any, prefix: str) -> Iterator[str]:
    for field in dataclasses.fields(kind):
        if dataclasses.is_dataclass(field.type):
            yield from _field_keys(field.type, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name


def _key(error: ErrorDetails, table: Any) -> str:
    """The error's location as a dotted key, without the union tags that pydantic puts in it."""
    key = ""
    for part in error["loc"][1:]:
        if isinstance(table, dict) and part in table:
            key, table = dotted(key, str(part)), table[part]
    return dotted(key, str(error["loc"][-1])) if error["type"] == "missing" else key


def _explain(error: ErrorDetails, key: str, known: Collection[str]) -> str:
    value = error["input"]
    if error["type"] == "unexpected_keyword_argument":
        while isinstance(value, dict) and value:
            name, value = next(iter(value.items()))
            key = dotted(key, name)
        return str(unknown("setting", key, known, otherwise="see --help for the list"))
    if error["type"] == "union_tag_invalid":
        return f"{key}.kind is {value['kind']!r}; choose from {error['ctx']['expected_tags']}"
    if error["type"] == "union_tag_not_found" and isinstance(value, dict):
        return f"there is no {key}; check the name, or set {key}.kind to add it"
    if error["type"] in ("value_error", "assertion_error"):
        return f"{key}: {error['ctx']['error']}".removeprefix(": ")
    if error["type"] in _NOT_A_TABLE:
        inner = [each for each in known if each.startswith(f"{key}.")]
        likely = [each for each in (f"{key}.id", f"{key}.kind") if each in inner]
        example = [*likely, *inner, f"{key}.NAME"][0]
        return f"{key} is a group of settings; set one of them, such as {example}"
    if error["type"] == "missing":
        return f"{key} needs a value"
    return f"{key} is {value!r}; {error['msg'].replace('Input', 'it', 1)}"

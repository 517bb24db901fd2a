"""What config classes are made of. A field is at once a flag, its help and a key in a file."""

import copy
from dataclasses import field
from typing import Any, ClassVar, TypeVar

T = TypeVar("T")


def split_commas(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return [item.strip() for item in value.split(",") if item.strip()]


class _CopiesArguments(type):
    """Gives each config its own containers, which `dataclasses.replace` would otherwise share."""

    def __call__(cls, /, *args: Any, **kwargs: Any) -> Any:
        return super().__call__(*_unshared(args), **_unshared(kwargs))


class Settings(metaclass=_CopiesArguments):
    """Base of the frozen config dataclasses. No two instances share a dict or a list."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {"extra": "forbid", "allow_inf_nan": False}


def setting(default: T, description: str, **rules: Any) -> T:
    """A documented dataclass field. `rules` are pydantic's, such as `ge=1`."""
    metadata = {"description": description, **rules}
    made: T = field(default_factory=lambda: _unshared(default), metadata=metadata)
    return made


def _unshared(value: Any) -> Any:
    """A copy of nested settings and containers. Any other object stays the same object."""
    if isinstance(value, Settings):
        value = copy.copy(value)
        vars(value).update(_unshared(vars(value)))
    elif type(value) is dict:
        return {key: _unshared(each) for key, each in value.items()}
    elif type(value) in (list, tuple):
        return type(value)(map(_unshared, value))
    return value

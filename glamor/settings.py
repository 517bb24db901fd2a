"""What config classes are made of. A field is at once a flag, its help and a key in a file."""

from dataclasses import field
from typing import Any, ClassVar, TypeVar

T = TypeVar("T")


def split_commas(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return [item.strip() for item in value.split(",") if item.strip()]


class Settings:
    """Base of the frozen config dataclasses; it tells pydantic how strictly to read them."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {"extra": "forbid", "allow_inf_nan": False}


def setting(default: T, description: str, **rules: Any) -> T:
    """A documented dataclass field. `rules` are pydantic's, such as `ge=1`."""
    return field(default_factory=lambda: default, metadata={"description": description, **rules})

"""The settings that a loop's parts hold, so that even a run with no config file can check them."""

import json
from collections import deque
from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from types import MethodType
from typing import Any

from glamor.data.spaces import Spaces
from glamor.errors import BadInput
from glamor.settings import Settings


class _Group(str):
    """The JSON of a group of settings, such as a planner's, to which a release may add more."""


def settings_in_use(*parts: Any) -> dict[str, str]:
    """The configs, episode shape and seeds in `parts` and in the parts that those hold.

    Values are JSON under `Class.field`. Of two objects of one class, the nearer one counts.
    """
    found: dict[str, str] = {}
    waiting, seen = deque(parts), set[int]()
    while waiting:
        if id(part := waiting.popleft()) in seen:
            continue
        seen.add(id(part))
        for name, value in _own_settings(part).items():
            text = json.dumps(value, default=lambda each: type(each).__name__, skipkeys=True)
            text = json.dumps(json.loads(text), sort_keys=True)
            is_group = isinstance(getattr(part, name), Settings)
            found.setdefault(f"{type(part).__name__}.{name}", _Group(text) if is_group else text)
        if not isinstance(part, Settings | Spaces):
            values = getattr(part, "__dict__", {}).values()
            owners = (each.__self__ if isinstance(each, MethodType) else each for each in values)
            waiting.extend(filter(_is_a_part, owners))
    return found


def check_same_settings(saved: Mapping[str, str], now: Mapping[str, str]) -> None:
    """Refuse changed settings. One that only one side has, as after an upgrade, is ignored."""
    changed = (key for key in now if key in saved and _differ(saved[key], now[key]))
    if changes := [f"{key} {saved[key]} -> {now[key]}" for key in changed]:
        raise BadInput(
            f"the checkpoint was saved under other settings ({', '.join(changes[:5])}); "
            "keep them as they were, or train in another folder"
        )


def _differ(saved: str, now: str) -> bool:
    if isinstance(now, _Group) and isinstance(old := json.loads(saved), dict):
        return any(old.get(name, value) != value for name, value in json.loads(now).items())
    return saved != now


def _own_settings(part: Any) -> dict[str, Any]:
    if isinstance(part, Settings) and is_dataclass(part):
        return asdict(part)
    names = ("horizon", "stack", "hold") if isinstance(part, Spaces) else ("seed",)
    return {name: x for name in names if isinstance(x := getattr(part, name, None), int)}


def _is_a_part(value: Any) -> bool:
    return any(each.__module__.startswith("glamor.") for each in type(value).__mro__)

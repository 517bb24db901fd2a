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
            found.setdefault(f"{type(part).__name__}.{name}", text)
        if not isinstance(part, Settings | Spaces):
            values = getattr(part, "__dict__", {}).values()
            owners = (each.__self__ if isinstance(each, MethodType) else each for each in values)
            waiting.extend(filter(_is_a_part, owners))
    return found


def check_same_settings(saved: Mapping[str, str], now: Mapping[str, str]) -> None:
    """Refuse changed settings. One that only one side has, as after an upgrade, is ignored."""
    shared = [(key, saved[key], value) for key, value in now.items() if key in saved]
    if changes := [f"{k} {a} -> {b}" for k, a, b in shared if _differ(*map(json.loads, (a, b)))]:
        raise BadInput(
            f"the checkpoint was saved under other settings ({', '.join(changes[:5])}); "
            "keep them as they were, or train in another folder"
        )


def _differ(old: Any, new: Any) -> bool:
    if isinstance(old, dict) and isinstance(new, dict):
        return any(_differ(old[key], new[key]) for key in old.keys() & new.keys())
    return json.dumps(old) != json.dumps(new)


def _own_settings(part: Any) -> dict[str, Any]:
    if isinstance(part, Settings) and is_dataclass(part):
        return asdict(part)
    names = ("horizon", "stack", "hold") if isinstance(part, Spaces) else ("seed",)
    return {name: x for name in names if isinstance(x := getattr(part, name, None), int)}


def _is_a_part(value: Any) -> bool:
    return any(each.__module__.startswith("glamor.") for each in type(value).__mro__)

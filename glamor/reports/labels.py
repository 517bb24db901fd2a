"""Naming groups by the fewest settings that tell them apart."""

import itertools
import json
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from glamor.algorithms.lookup import title_of
from glamor.reports.compared_runs import Settings, one_line
from glamor.runs.files import digest

REWARD_MARK = "†"
REWARD_NOTE = "Trained with a reward from the labels, or planning with a model of them."
_SUITES = {"grid": "Grid world", "atari": "Atari", "control": "DM Control"}
_LONGEST_VALUE = 32
_LARGEST_SEARCH = 3


def shared(many: Sequence[Settings]) -> dict[str, Any]:
    """The settings that have the same value in all of `many`."""
    varied = set(differing(many))
    return {key: value for key, value in many[0].items() if key not in varied}


def differing(many: Sequence[Settings]) -> list[str]:
    keys = dict.fromkeys(key for each in many for key in each)
    return [key for key in keys if len({_text(each.get(key)) for each in many}) > 1]


def _text(value: Any) -> str:
    """A form of a value to compare by, in which nan equals nan."""
    return json.dumps(value, sort_keys=True, default=repr)


def telling_keys(lists: Sequence[Sequence[Settings]], given: Sequence[str] = ()) -> list[str]:
    """`given`, and the fewest further keys that tell apart the settings within each list."""
    members = [(number, each) for number, settings in enumerate(lists) for each in settings]
    candidates = list(dict.fromkeys(key for settings in lists for key in differing(settings)))
    texts = {key: [_text(each.get(key)) for _, each in members] for key in (*given, *candidates)}

    def told_apart(keys: Iterable[str]) -> int:
        return len(set(zip([n for n, _ in members], *(texts[key] for key in keys), strict=True)))

    chosen, most = list(given), told_apart(texts)
    while True:
        for size in range(_LARGEST_SEARCH + 1):
            for more in itertools.combinations(candidates, size):
                if told_apart([*chosen, *more]) == most:
                    return [*chosen, *more]
        chosen.append(max(candidates, key=lambda key: told_apart([*chosen, key])))


def words(settings: Settings, keys: Collection[str], beside: Collection[str] = ()) -> list[str]:
    """A phrase such as "learning_rate = 0.01" for each key. `beside` are the legend's others."""
    visible = {*keys, *beside}
    values = {key: _cut(shown(settings.get(key))) for key in keys}
    return [
        title_of(str(settings.get(key))) if key == "algo" else f"{_short(key, visible)} = {value}"
        for key, value in values.items()
    ]


def marked(label: str, is_rewarded: bool) -> str:
    """The label, with the reward mark after the algorithm if that was trained with a reward."""
    first, comma, rest = label.partition(", ")
    return first + REWARD_MARK * is_rewarded + comma + rest


def shown(value: Any) -> str:
    if value is None:
        return "unset"
    return value if value and isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def env_name(settings: Settings) -> str:
    name, suite = one_line(shown(settings.get("env.id"))), _SUITES.get(settings.get("env.kind", ""))
    return f"{suite} ({name})" if suite else name


def _cut(text: str) -> str:
    """One short line. A hash keeps different texts different."""
    line = one_line(text)
    if line == text and len(text) <= _LONGEST_VALUE:
        return text
    return f"{line[: _LONGEST_VALUE - 8]}… {digest(text)[:4]}"


def _short(key: str, visible: Iterable[str]) -> str:
    """The key's last part, if that says enough and no other visible key ends in it."""
    name = key.rpartition(".")[2]
    is_clear = "_" in name and sum(each.endswith(f".{name}") for each in visible) == 1
    return one_line(name if is_clear else key)

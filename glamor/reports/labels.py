"""Naming groups by the fewest settings that tell them apart."""

import itertools
import json
from collections.abc import Iterable, Sequence
from typing import Any

from glamor.reports.compared_runs import Settings, one_line
from glamor.runs.files import digest

ALGORITHMS = {"glamor": "GLAMOR", "gcsl": "GCSL", "dqn-her": "DQN+HER", "ppo": "PPO"}
REWARD_KEY = "reward_from_labels"  # it follows from the algorithm, and stands among the settings
REWARD_MARK = "†"
REWARD_NOTE = "Trained with a reward from the labels, or planning with a model of them."
_SUITES = {"grid": "Grid world", "atari": "Atari", "control": "DM Control"}
_LONGEST_VALUE = 32
_LARGEST_SEARCH = 3


def shared(many: Sequence[Settings]) -> dict[str, Any]:
    first, *others = many
    return {key: x for key, x in first.items() if all(each.get(key) == x for each in others)}


def differing(many: Sequence[Settings]) -> list[str]:
    keys = dict.fromkeys(key for each in many for key in each)
    return [key for key in keys if len({repr(each.get(key)) for each in many}) > 1]


def telling_keys(crowds: Sequence[Sequence[Settings]], given: Sequence[str] = ()) -> list[str]:
    """`given`, and the fewest further keys that tell the members of each crowd apart."""
    members = [(number, each) for number, crowd in enumerate(crowds) for each in crowd]
    candidates = list(dict.fromkeys(key for crowd in crowds for key in differing(crowd)))
    texts = {key: [repr(each.get(key)) for _, each in members] for key in (*given, *candidates)}

    def told_apart(keys: Iterable[str]) -> int:
        return len(set(zip([n for n, _ in members], *(texts[key] for key in keys), strict=True)))

    chosen, most = list(given), told_apart(texts)
    while True:
        for size in range(_LARGEST_SEARCH + 1):
            for more in itertools.combinations(candidates, size):
                if told_apart([*chosen, *more]) == most:
                    return [*chosen, *more]
        chosen.append(max(candidates, key=lambda key: told_apart([*chosen, key])))


def words(settings: Settings, keys: Iterable[str]) -> list[str]:
    """Such as "learning_rate = 0.01"."""
    values = {key: _cut(shown(settings.get(key))) for key in keys}
    return [
        ALGORITHMS.get(value, value) if key == "algo" else f"{_short(key, settings)} = {value}"
        for key, value in values.items()
    ]


def marked(label: str, is_rewarded: bool) -> str:
    """With the mark after its first part, which is the algorithm."""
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
    """Texts that differ stay different."""
    line = one_line(text)
    if line == text and len(text) <= _LONGEST_VALUE:
        return text
    return f"{line[: _LONGEST_VALUE - 8]}… {digest(text)[:4]}"


def _short(key: str, known: Iterable[str]) -> str:
    """Without its groups, if its last word says enough and no other key ends in it."""
    name = key.rpartition(".")[2]
    is_clear = "_" in name and sum(each.endswith(f".{name}") for each in known) == 1
    return one_line(name if is_clear else key)

"""What a run was scored on, as its files tell it. Equal settings do not prove equal goals."""

import json
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from glamor.reports.compared_runs import Run
from glamor.runs.files import digest, read_arrays

_UNREADABLE = (OSError, ValueError, KeyError, TypeError, AttributeError)


class Scoring(NamedTuple):
    """A digest of each thing that decides a score; empty where the files do not tell."""

    goals: str
    tolerances: str
    episodes: str  # each one's goal and reset seed, and in a family its task


def scoring_of(run: Run, goal_sets: Iterable[str]) -> Scoring:
    parts = [_scoring(run, name) for name in sorted(goal_sets)]
    aspects = ([part[index] for part in parts] for index in range(len(Scoring._fields)))
    return Scoring(*(digest(each) if all(each) else "" for each in aspects))


def _scoring(run: Run, goal_set: str) -> tuple[Any, Any, Any]:
    """A set's goals, tolerances and episodes. Without goals/, all come from the records."""
    goals = tolerances = episodes = None
    with suppress(*_UNREADABLE):
        records = [json.loads(line) for line in run.records[goal_set].read_bytes().splitlines()]
        episodes = [(_labels(x["goal_labels"]), x["reset_seed"], x.get("task")) for x in records]
        goals = sorted({each[0] for each in episodes})
        tolerances = next((each.get("tolerances") for each in records), None)
    with suppress(*_UNREADABLE):
        _, notes = read_arrays(run.folder.goal_directory / f"{goal_set}.goals")
        goals = sorted(set(map(_labels, notes["goal_labels"])))
    with suppress(*_UNREADABLE):
        tolerances = dict(json.loads((run.folder.goal_directory / "tolerances.json").read_bytes()))
    return goals, tolerances and {name: _number(x) for name, x in tolerances.items()}, episodes


def _labels(labels: Mapping[str, float | None]) -> str:
    finite = {name: float(x) for name, x in labels.items() if x is not None and math.isfinite(x)}
    return json.dumps(finite, sort_keys=True)


def _number(value: Any) -> Any:
    return float(value) if isinstance(value, int) else value

"""Comparing labels: the ground-truth numbers that the agent never sees."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from glamor.data.trajectory import Array, Goal, Labels, Trajectory
from glamor.errors import BadInput, unknown

EXACT = 0.0  # the tolerance that only an equal value meets


@dataclass(frozen=True)
class Circular:
    """The tolerance of a label that comes round again after `period`, such as an angle."""

    within: float
    period: float


Tolerances: TypeAlias = Mapping[str, float | Circular]  # by scored label; none means not measured


def check_label_names(wanted: Iterable[str], known: Collection[str]) -> None:
    for name in wanted:
        if not known:
            raise BadInput(f"there is no label {name!r}, nor any other; env.labels says where from")
        if name not in known:
            raise unknown("label", name, known)


def label_matrix(goals: Sequence[Goal], names: Iterable[str]) -> Array:
    """[B, L] labels; NaN where one was not reported."""
    rows = [[goal.labels.get(name, math.nan) for goal in goals] for name in names]
    return np.array(rows, np.float64).reshape(-1, len(goals)).T


def label_range(values: Array, period: float = 0) -> float:
    """The shortest stretch of the line, or of the circle, that holds all finite values."""
    values = values[np.isfinite(values)]
    if len(values) == 0:
        return math.nan
    if not period:
        return float(np.ptp(values))
    around = np.sort(values % period)
    return period - float(np.diff(around, append=around[0] + period).max())


def tolerances_from_ranges(samples: Sequence[Goal], periods: Labels | None = None) -> Labels:
    """A tenth of each label's range; a range under 0.01 counts as 1."""
    names = list(dict.fromkeys(name for sample in samples for name in sample.labels))
    columns = zip(names, label_matrix(samples, names).T, strict=True)
    ranges = {name: label_range(values, (periods or {}).get(name, 0)) for name, values in columns}
    return {name: (1.0 if extent < 0.01 else extent) / 10 for name, extent in ranges.items()}


class Comparison:
    """An episode's scored labels against its goal's. A label that is NaN is missed."""

    def __init__(self, episode: Trajectory, tolerances: Tolerances) -> None:
        if episode.goal is None:
            raise ValueError("only an episode with a goal can be scored")
        if not tolerances:
            raise BadInput("there is no label to score, and every episode would achieve its goal")
        check_label_names(tolerances, episode.goal.labels)
        self.diffs: Labels = {}
        self.within: dict[str, bool] = {}
        all_within = np.ones(len(episode) + 1, bool)
        for name, tolerance in tolerances.items():
            values = episode.labels.get(name, np.full(len(all_within), math.nan))
            diffs = np.abs(values.astype(np.float64) - episode.goal.labels[name])
            if isinstance(tolerance, Circular):
                diffs %= tolerance.period
                diffs, tolerance = np.minimum(diffs, tolerance.period - diffs), tolerance.within
            within = (diffs < tolerance) | (diffs == 0)
            self.diffs[name], self.within[name] = float(diffs[-1]), bool(within[-1])
            all_within &= within
        self.achieved, self.ever_achieved = bool(all_within[-1]), bool(all_within.any())

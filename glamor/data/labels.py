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
    names = list(dict.fromkeys(name for sample in samples for name in sample.labels))
    columns = dict(zip(names, label_matrix(samples, names).T, strict=True))
    return tolerances_of_values(columns, periods or {})


def tolerances_of_values(values: Mapping[str, Array], periods: Labels) -> Labels:
    """A tenth of each label's range; a range under 0.01 counts as 1."""
    ranges = {name: label_range(each, periods.get(name, 0)) for name, each in values.items()}
    return {name: (1.0 if extent < 0.01 else extent) / 10 for name, extent in ranges.items()}


def with_periods(within: Labels, periods: Labels) -> Tolerances:
    return {
        name: Circular(x, periods[name]) if name in periods else x for name, x in within.items()
    }


class Gaps:
    """How far each of some moments is from a goal. A label that is NaN or missing is missed."""

    def __init__(
        self, labels: Mapping[str, Array], goal: Mapping[str, float | Array], tolerances: Tolerances
    ) -> None:
        if not tolerances:
            raise BadInput("there is no label to score, and every episode would achieve its goal")
        check_label_names(tolerances, goal)
        count = len(next(iter(labels.values()), [0]))
        self.errors: dict[str, Array] = {}
        self.inside: dict[str, Array] = {}
        squares = np.zeros(count)
        for name, tolerance in tolerances.items():
            values = labels[name] if name in labels else np.full(count, math.nan)
            errors = np.abs(values.astype(np.float64) - goal[name])
            if isinstance(tolerance, Circular):
                errors %= tolerance.period
                errors = np.minimum(errors, tolerance.period - errors)
                tolerance = tolerance.within
            self.errors[name], self.inside[name] = errors, (errors < tolerance) | (errors == 0)
            squares += np.square(errors / (tolerance or 1))
        self.arrived: Array = np.all(list(self.inside.values()), axis=0)
        # In tolerances; an exact label counts in its own units.
        self.distances: Array = np.where(np.isnan(squares), np.inf, np.sqrt(squares))


class Comparison(Gaps):
    """An episode's scored labels against its goal's, and the outcome at its last step."""

    def __init__(self, episode: Trajectory, tolerances: Tolerances) -> None:
        if episode.goal is None:
            raise ValueError("only an episode with a goal can be scored")
        super().__init__(episode.labels, episode.goal.labels, tolerances)
        self.diffs: Labels = {name: float(each[-1]) for name, each in self.errors.items()}
        self.within = {name: bool(each[-1]) for name, each in self.inside.items()}
        self.missed = [name for name, within in self.within.items() if not within]
        self.achieved, self.ever_achieved = bool(self.arrived[-1]), bool(self.arrived.any())

"""Comparing labels: the ground-truth numbers that the agent never sees."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from glamor.data.trajectory import Array, Goal, Labels, Trajectory
from glamor.errors import BadInput, unknown

EXACT = 0.0  # the tolerance that only an equal value meets
# A range this small, relative to the values, is rounding error: 8 and 64 times the precision.
FLOAT32_NOISE, FLOAT64_NOISE = 2.0**-20, 2.0**-46
NOISE_MARGIN = 2  # the tolerance of a noisy constant, in those ranges


@dataclass(frozen=True)
class Circular:
    """The tolerance of a label that wraps around after `period`, such as an angle."""

    within: float
    period: float


@dataclass(frozen=True)
class Ball:
    """The tolerance of the labels that are the coordinates of one `point`: a Euclidean distance."""

    within: float
    point: str


Tolerance: TypeAlias = float | Circular | Ball
Tolerances: TypeAlias = Mapping[str, Tolerance]  # by scored label


def width_of(tolerance: Tolerance) -> float:
    return tolerance.within if isinstance(tolerance, Circular | Ball) else tolerance


def tolerances_from(stored: Mapping[str, Any]) -> Tolerances:
    """Tolerances from JSON values, as `asdict` gives them."""
    return {
        name: (Ball if "point" in x else Circular)(**x) if isinstance(x, dict) else float(x)
        for name, x in stored.items()
    }


def check_label_names(wanted: Iterable[str], known: Collection[str]) -> None:
    for name in wanted:
        if not known:
            raise BadInput(f"there is no label {name!r}, nor any other; set env.labels")
        if name not in known:
            raise unknown("label", name, known)


def label_matrix(goals: Sequence[Goal], names: Iterable[str]) -> Array:
    """The goals' labels as an array [B, L], with NaN where one was not reported."""
    rows = [[goal.labels.get(name, math.nan) for goal in goals] for name in names]
    return np.array(rows, np.float64).reshape(-1, len(goals)).T


def label_range(values: Array, period: float = 0) -> float:
    """The length of the shortest interval, or arc, that holds all finite values."""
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
    """A tenth of each label's range, in any units; NaN for a label with no finite value.

    A constant label must be met exactly, or to within its rounding noise if it has any.
    """
    finite = {name: each[np.isfinite(each)].astype(np.float64) for name, each in values.items()}
    largest = max((np.abs(each).max(initial=0) for each in finite.values()), default=0)
    return {name: _tolerance(each, periods.get(name, 0), largest) for name, each in finite.items()}


def _tolerance(values: Array, period: float, largest_label: float) -> float:
    if len(values) == 0:
        return math.nan
    if np.ptp(values) == 0:
        return EXACT
    extent, size = label_range(values, period), float(np.abs(values).max())
    with np.errstate(over="ignore"):
        is_single = np.array_equal(values.astype(np.float32), values)
    rounding = max(size, period) * (FLOAT32_NOISE if is_single else FLOAT64_NOISE)
    if extent <= rounding and not np.array_equal(values.round(), values):
        return NOISE_MARGIN * rounding
    # Zero has no size of its own to judge noise by, but noise comes of numbers like the others.
    rounding = float(largest_label) * FLOAT64_NOISE
    if rounding / 1e6 < size < min(rounding, FLOAT64_NOISE * 1e3):
        return NOISE_MARGIN * rounding
    return extent / 10


def with_periods(within: Labels, periods: Labels) -> Tolerances:
    return {
        name: Circular(x, periods[name]) if name in periods else x for name, x in within.items()
    }


class Gaps:
    """Each step's label errors against a goal. A NaN or missing label counts as missed."""

    def __init__(
        self, labels: Mapping[str, Array], goal: Mapping[str, float | Array], tolerances: Tolerances
    ) -> None:
        if not tolerances:
            raise BadInput("there is no label to score, and every episode would achieve its goal")
        check_label_names(tolerances, goal)
        count = len(next(iter(labels.values()), [0]))
        self.errors: dict[str, Array] = {}
        self.inside: dict[str, Array] = {}
        squares, points = np.zeros(count), dict[Tolerance, Array]()
        for name, tolerance in tolerances.items():
            values = labels[name] if name in labels else np.full(count, math.nan)
            errors = np.abs(values.astype(np.float64) - goal[name])
            if isinstance(tolerance, Circular):
                errors %= tolerance.period
                errors = np.minimum(errors, tolerance.period - errors)
            elif isinstance(tolerance, Ball):
                points[tolerance] = points.get(tolerance, 0) + np.square(errors)
            tolerance = width_of(tolerance)
            self.errors[name], self.inside[name] = errors, (errors < tolerance) | (errors == 0)
            squares += np.square(errors / (tolerance or 1))
        for name, tolerance in tolerances.items():
            if isinstance(tolerance, Ball):
                self.inside[name] = np.sqrt(points[tolerance]) <= tolerance.within
        self.arrived: Array = np.all(list(self.inside.values()), axis=0)
        # In tolerances; an exact label counts in its own units.
        self.distances: Array = np.where(np.isnan(squares), np.inf, np.sqrt(squares))


class Comparison(Gaps):
    """An episode's scored labels against its goal's, and the outcome at its last step.

    Where the environment gave a verdict, that alone decides success, and labels only describe.
    """

    def __init__(self, episode: Trajectory, tolerances: Tolerances) -> None:
        if episode.goal is None:
            raise ValueError("only an episode with a goal can be scored")
        if tolerances or not episode.verdict:
            super().__init__(episode.labels, episode.goal.labels, tolerances)
        else:
            self.errors, self.inside, self.distances = {}, {}, np.zeros(len(episode) + 1)
        self.diffs: Labels = {name: float(each[-1]) for name, each in self.errors.items()}
        self.within = {name: bool(each[-1]) for name, each in self.inside.items()}
        self.missed = [name for name, within in self.within.items() if not within]
        if verdict := episode.verdict:
            self.arrived = verdict.hits
        self.achieved = verdict.achieved if verdict else bool(self.arrived[-1])
        self.ever_achieved = bool(self.arrived.any())
        self.missed = [] if self.achieved else self.missed


def compared(episode: Trajectory, tolerances: Tolerances) -> Comparison | None:
    """The episode's comparison with its goal, or None if its success cannot be measured."""
    return Comparison(episode, tolerances) if tolerances or episode.verdict else None

"""A group's mean curves: which runs they include, where they end, their points and intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glamor.data.trajectory import Array
from glamor.reports.compared_runs import STEPS, VALUE, Run
from glamor.reports.groups import Group

MOST_POINTS = 200
RESAMPLES = 10_000
ENOUGH_SEEDS = 5  # with fewer, no interval inside the seeds' range comes near 95%
_NEAR = 0.02  # of the steps
_OVERSHOOT = 1.1  # a run with no budget on record ends with its group if it is this near


@dataclass(frozen=True)
class GroupCurve:
    """The mean curves of a group of seeds. The same runs are in the mean at every point."""

    group: Group
    metrics: list[str]  # those that its runs logged
    end: int
    members: list[Run]  # the runs in the mean
    short: list[Run]  # the runs left out, which have no values at `end`

    @classmethod
    def of(cls, group: Group, metrics: Sequence[str], until: int | None = None) -> "GroupCurve":
        logged = [key for key in metrics if any(key in run.series for run in group.runs)]
        reaches = {run: reach(run, logged) for run in group.runs}
        end = _end(reaches) if until is None or until > max(reaches.values()) else until
        members = [run for run in group.runs if onset(run, logged) <= end <= reaches[run]]
        return cls(group, logged, end, members, [r for r in group.runs if r not in members])

    @property
    def unfinished(self) -> list[Run]:
        """Members that have not reached their budget."""
        return [run for run in self.members if run.settings and not is_finished(run, self.metrics)]

    def ends_here(self, run: Run) -> bool:
        """Whether the run ends with the curve, apart from the overshoot of its last round."""
        if is_finished(run, self.metrics):
            return bool(run.settings["steps"] <= self.end)
        return reach(run, self.metrics) <= (self.end if run.settings else self.end * _OVERSHOOT)

    def is_interpolated(self) -> bool:
        """Whether a member's last value lies between two of its rows, and near neither."""
        cut = (run for run in self.members if not self.ends_here(run))
        steps = (run.series[key][:, STEPS] for run in cut for key in self.metrics)
        return any(np.abs(each - self.end).min() > _NEAR * self.end for each in steps)

    def series(self, run: Run, metric: str) -> Array:
        """A member's series, cut at the group's end if the run went further."""
        full = run.series[metric]
        if self.ends_here(run):
            return full
        last = [np.interp(self.end, full[:, STEPS], column) for column in full.T]
        return np.vstack([full[full[:, STEPS] < self.end], last])

    def span(self, metric: str, x: int) -> Array:
        """The x values of the densest member's rows, within the range that all members cover."""
        lines = [self.series(run, metric) for run in self.members]
        start, stop = max(each[0, x] for each in lines), min(each[-1, x] for each in lines)
        places = np.unique([start, *max(lines, key=len)[1:-1, x], stop])
        return thinned(places[(start <= places) & (places <= stop)])

    def points(self, metric: str, x: int) -> Array:
        """The curve [points, 4]: x, the mean, and the two ends of its interval."""
        grid, lines = self.span(metric, x), [self.series(run, metric) for run in self.members]
        values = np.array([np.interp(grid, each[:, x], each[:, VALUE]) for each in lines])
        return np.column_stack([grid, mean_and_interval(values)])

    def final(self, metric: str) -> Array:
        """The mean of the members' last values, and its interval."""
        values = [self.series(run, metric)[-1:, VALUE] for run in self.members]
        estimate: Array = mean_and_interval(np.array(values))[0]
        return estimate


def reach(run: Run, metrics: Sequence[str]) -> int:
    """The last step with all of `metrics`, at most the run's budget; −1 if it lacks one."""
    last = min(int(run.series[key][-1, STEPS]) if key in run.series else -1 for key in metrics)
    return min(last, int(run.settings.get("steps", last)))


def onset(run: Run, metrics: Sequence[str]) -> int:
    """The first step at which the run has all of `metrics` that it logged."""
    firsts = (int(run.series[key][0, STEPS]) for key in metrics if key in run.series)
    return min(max(firsts), reach(run, metrics))


def is_finished(run: Run, metrics: Sequence[str]) -> bool:
    return reach(run, metrics) == run.settings.get("steps")


def _end(reaches: dict[Run, int]) -> int:
    """The step that keeps the most steps in the mean. A crash does not cut finished runs short."""
    budgets = [step for run, step in reaches.items() if step == run.settings.get("steps")]
    ends = {0, *budgets, *(step for step in reaches.values() if step > max(budgets, default=0))}
    return max(sorted(ends), key=lambda end: end * sum(step >= end for step in reaches.values()))


def thinned(points: Array) -> Array:
    chosen = np.linspace(0, len(points) - 1, min(len(points), MOST_POINTS)).round()
    kept: Array = points[chosen.astype(int)]
    return kept


def mean_and_interval(values: Array) -> Array:
    """The mean and 95% interval [points, 3] of values [seeds, points]; one seed gives NaN ends.

    Plain percentiles of the resampled means are too narrow for a few seeds, so they are moved
    outwards by as much as Student's t exceeds the normal (the expanded percentile interval).
    """
    from scipy.special import ndtr, stdtrit  # here, so that `--help` does not wait for it

    count, mean = len(values), values.mean(0)
    if count == 1:
        return np.column_stack([mean, np.full((len(mean), 2), math.nan)])
    tail = ndtr(math.sqrt(count / (count - 1)) * stdtrit(count - 1, 0.025))
    draws = np.random.default_rng(0).multinomial(count, [1 / count] * count, RESAMPLES)
    # Sorted, so that the order of the runs does not matter; centred, so that equal seeds are exact.
    means = np.sort((np.sort(values, 0) - mean).T @ draws.T / count)
    rank = int(tail * RESAMPLES)
    return np.column_stack([mean, mean + means[:, rank], mean + means[:, -1 - rank]])

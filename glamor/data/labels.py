"""Comparing labels: the ground-truth numbers that the agent never sees."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from glamor.data.trajectory import Array, Goal, Labels, Trajectory
from glamor.errors import BadInput, unknown


def check_label_names(wanted: Collection[str], known: Collection[str]) -> None:
    """Refuse to score a label that does not exist, or none: either would always be achieved."""
    if not wanted:
        raise BadInput("there is no label to score; the environment must fill info['labels']")
    for name in wanted:
        if name not in known:
            raise unknown("label", name, known)


def label_matrix(goals: Sequence[Goal], names: Iterable[str]) -> Array:
    """[B, L] labels."""
    return np.array([[goal.labels[name] for goal in goals] for name in names], np.float64).T


def tolerances_from_ranges(samples: Sequence[Goal]) -> Labels:
    """A tenth of each label's range; a range under 0.01 counts as 1."""
    names = list(samples[0].labels)
    ranges = np.ptp(label_matrix(samples, names), axis=0)
    return dict(zip(names, (np.where(ranges < 0.01, 1.0, ranges) / 10).tolist(), strict=True))


class Comparison:
    """An episode's scored labels against its goal's."""

    def __init__(self, episode: Trajectory, tolerances: Labels) -> None:
        if episode.goal is None:
            raise ValueError("only an episode with a goal can be scored")
        check_label_names(tolerances, episode.labels)
        self.goal = episode.goal
        labels = np.array([episode.labels[name] for name in tolerances], np.float64).T
        diffs = np.abs(labels - label_matrix([self.goal], tolerances))
        within = diffs < np.array(list(tolerances.values()))
        self.diffs: Labels = dict(zip(tolerances, diffs[-1].tolist(), strict=True))
        self.within: dict[str, bool] = dict(zip(tolerances, within[-1].tolist(), strict=True))
        self.achieved = bool(within[-1].all())
        self.ever_achieved = bool(within.all(axis=1).any())

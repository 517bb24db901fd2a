import numpy as np
import pytest

from glamor import Goal, Trajectory
from glamor.data.labels import Comparison, tolerances_from_ranges
from glamor.errors import BadInput


def episode(xs, goal_x):
    steps = len(xs) - 1
    labels = {"x": np.asarray(xs), "unscored": np.full(steps + 1, 99)}
    goal = Goal(np.zeros(1), {"x": goal_x, "unscored": 0})
    return Trajectory(np.zeros((steps + 1, 1)), np.zeros(steps), np.zeros(steps), labels, goal=goal)


@pytest.mark.parametrize(
    ("xs", "achieved", "ever"),
    [
        ([0, 6.9], True, True),
        ([0, 7], False, False),
        ([0, 5, 0], False, True),
        ([5], True, True),
        ([0, np.nan], False, False),
    ],
)
def test_achieved_means_strictly_within_tolerance_at_the_last_step(xs, achieved, ever):
    result = Comparison(episode(xs, goal_x=5), {"x": 2})
    assert (result.achieved, result.ever_achieved) == (achieved, ever)


def test_bytes_are_widened_before_subtracting():
    assert Comparison(episode(np.array([3], np.uint8), np.uint8(5)), {"x": 1}).diffs == {"x": 2}


@pytest.mark.parametrize("tolerances", [{"xx": 1}, {}])
def test_a_misspelt_label_or_none_is_refused_and_never_scores(tolerances):
    with pytest.raises(BadInput, match="label"):
        Comparison(episode([5], goal_x=5), tolerances)


def test_a_tolerance_is_a_tenth_of_the_range_and_a_tiny_range_counts_as_one():
    samples = [Goal(np.zeros(1), {"wide": x, "flat": x / 1e4}) for x in (10, 40, 25)]
    assert tolerances_from_ranges(samples) == pytest.approx({"wide": 3, "flat": 0.1})

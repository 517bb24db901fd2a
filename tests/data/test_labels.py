import numpy as np
import pytest

from glamor import Goal, Trajectory
from glamor.data.labels import EXACT, Circular, Comparison, tolerances_from_ranges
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


def tolerance_of(values, period=0):
    samples = [Goal(np.zeros(1), {"x": float(x), "other": 2.5}) for x in values]
    return tolerances_from_ranges(samples, {"x": period})["x"]


@pytest.mark.parametrize(
    ("offset", "unit"), [(0, 1), (0, 1e-4), (0, 1e-12), (0, 1e-30), (0, 1e30), (1e9, 1e-3)]
)
def test_a_tolerance_is_a_tenth_of_the_range_in_any_units(offset, unit):
    low, high, middle = (offset + unit * x for x in (10, 40, 25))
    tolerance = tolerance_of([low, high, middle])
    assert tolerance / unit == pytest.approx(3, rel=1e-4)
    assert not Comparison(episode([middle], goal_x=low), {"x": tolerance}).achieved


def test_whole_numbers_are_never_taken_for_rounding_noise():
    assert tolerance_of([1e7, 1e7 + 5]) == 0.5


@pytest.mark.parametrize(
    ("values", "period", "moved"),
    [
        ([0, 0], 0, 1e-9),
        ([0.1, 0.1], 0, 0.1001),
        ([0.1, 0.1], 6.2832, 0.1001),
        ([0.3, 0.1 + 0.2], 0, 0.3 + 1e-9),
        (np.float32([0.1, 0.10000001, 0.09999999]), 0, 0.1001),
        ([0, np.sin(np.pi), -3e-17], 0, 1e-9),
        ([1e-16, 2 * np.pi - 1e-15], 2 * np.pi, 1e-9),
    ],
)
def test_a_constant_label_is_met_through_its_noise_and_missed_once_it_moves(values, period, moved):
    tolerance = tolerance_of(values, period)
    tolerances, goal = {"x": Circular(tolerance, period) if period else tolerance}, float(values[0])
    assert all(Comparison(episode([x], goal), tolerances).achieved for x in values)
    assert not Comparison(episode([moved], goal), tolerances).achieved


@pytest.mark.parametrize(
    ("x", "tolerance", "diff", "achieved"),
    [
        (359, Circular(5, 360), 3, True),
        (-718, Circular(EXACT, 360), 0, True),
        (180, Circular(5, 360), 178, False),
        (2, EXACT, 0, True),
        (2.25, EXACT, 0.25, False),
    ],
)
def test_circular_and_exact_tolerances(x, tolerance, diff, achieved):
    result = Comparison(episode([x], goal_x=2), {"x": tolerance})
    assert (result.diffs["x"], result.achieved) == (diff, achieved)


def test_a_nan_label_is_missed_and_a_circular_range_crosses_zero():
    assert not Comparison(episode([np.nan], goal_x=2), {"x": 1e9}).ever_achieved
    samples = [Goal(np.zeros(1), {"x": x}) for x in (350, 5, np.nan, 20)]
    assert tolerances_from_ranges(samples, {"x": 360}) == {"x": 3}

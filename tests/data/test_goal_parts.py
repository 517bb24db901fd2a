"""Naming the parts of a goal, and giving only their values."""

from dataclasses import replace

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete

from glamor.data.own_goals import OwnGoals
from glamor.data.preprocessing import Preprocessing
from glamor.data.spaces import Spaces
from glamor.errors import BadInput

FLAT = Spaces((6,), "float32", 2, 5)
SPACE = Dict(
    {
        "achieved_goal": Box(0, 9, (2,)),
        "arm": Dict({"grip": Discrete(2), "joints": Box(0, 9, (2,))}),
        "camera": Box(0, 255, (2, 2), np.uint8),
        "observation": Box(0, 9, (3,)),
    }
)
RECIPE = Preprocessing.of(SPACE)
NESTED = Spaces(RECIPE.frame_shape, "float32", 2, 5, preprocessing=RECIPE)
SEEN = {
    "achieved_goal": np.array([1, 2]),
    "arm": {"grip": 1, "joints": np.array([3, 4])},
    "camera": np.array([[10, 11], [12, 13]], np.uint8),
    "observation": np.array([5, 6, 7]),
}


@pytest.mark.parametrize("text", ["1:4", ":2", "4:", "-2:", "1:-1", "3", "-1", "0", ":"])
def test_a_span_means_what_it_does_in_python(text):
    expected = np.atleast_1d(eval(f"np.arange(6)[{text}]"))
    assert np.array_equal(FLAT.positions([f"observation.{text}"]), expected)


@pytest.mark.parametrize(
    ("names", "values"),
    [
        ("achieved_goal", [1, 2]),
        ("observation.achieved_goal.1", [2]),
        ("observation", [5, 6, 7]),
        ("observation.1:,arm.joints.0", [6, 7, 3]),
        ("observation.observation.0", [5]),
        ("arm", [0, 1, 3, 4]),
        ("camera", [10, 11, 12, 13]),
    ],
)
def test_parts_of_a_dict_can_be_named_and_given_alone(names, values):
    spaces = replace(NESTED, goal_parts=tuple(names.split(",")))
    for goal in (SEEN, values, tuple(values), np.array(values)):
        assert spaces.goal_frame(goal)[spaces.goal_positions].tolist() == values


@pytest.mark.parametrize(
    ("name", "goal"),
    [("camera", SEEN["camera"]), ("arm.grip", 1), ("achieved_goal.1", SEEN["achieved_goal"])],
)
def test_the_array_that_holds_the_parts_is_read_as_in_an_observation(name, goal):
    spaces = replace(NESTED, goal_parts=(name,))
    at = spaces.goal_positions
    assert np.array_equal(spaces.goal_frame(goal)[at], spaces.frame(SEEN)[at])


@pytest.mark.parametrize(
    "names",
    [
        *("", "obs", "arm.", "arm.0", "camera.0:2", "arm.grip.0", "observation.a:b"),
        *("observation.3", "observation.0:4", "observation.2:2", "observation.-4"),
        *("observation.0:2:1", "observation,observation.1"),
    ],
)
def test_a_part_that_is_not_there_is_refused(names):
    with pytest.raises(BadInput, match=r"^goals\.parts [^\n]*$"):
        NESTED.positions(names.split(","))


@pytest.mark.parametrize("goal", [[1, 2, 3], None, "ab", [[1, 2]], [[1], [2, 3]]])
def test_values_that_do_not_fit_are_refused(goal):
    with pytest.raises(BadInput, match="give the 2 values of achieved_goal"):
        replace(NESTED, goal_parts=("achieved_goal",)).goal_frame(goal)


def test_a_robots_whole_observation_is_refused_while_it_holds_two_goals():
    own = OwnGoals("desired_goal", "is_success", "last")
    spaces = replace(NESTED, goal_parts=("achieved_goal",), own_goals=own)
    assert spaces.goal_frame(SEEN | {"desired_goal": [1, 2]}).any()
    with pytest.raises(BadInput, match="two goals"):
        spaces.goal_frame(SEEN | {"desired_goal": [1, 3]})

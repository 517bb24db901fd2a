import itertools
import json
from dataclasses import asdict
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple
from pydantic import TypeAdapter

from glamor.data.action_map import ActionMap
from glamor.data.pictures import frame_from, picture_of
from glamor.data.preprocessing import Preprocessing
from glamor.data.spaces import Spaces
from glamor.errors import BadInput
from glamor.models.normaliser import Normaliser


def image(*shape, dtype=np.uint8):
    return Box(0, 255 if dtype == np.uint8 else 1, shape, dtype)


OBSERVATIONS = [
    (image(64, 64), (64, 64), "uint8"),
    (image(1, 64, 64), (64, 64), "uint8"),
    (image(3, 50, 30), (52, 32, 3), "uint8"),
    (image(7, 7, 3), (7, 7, 3), "uint8"),
    (image(10, 10, 6), (10, 10, 6), "uint8"),
    (image(7, 7, 20), (7, 7, 20), "uint8"),
    (image(20, 7, 7), (7, 7, 20), "uint8"),
    (image(6, 40, 40), (40, 40, 6), "uint8"),
    (image(400, 600, 3), (60, 88, 3), "uint8"),
    (image(200, 200, 3, dtype=np.float64), (68, 68, 3), "float32"),
    (Box(0, 4000, (32, 32), np.uint16), (32, 32), "float32"),
    (Box(-1e6, 1e6, (5, 4), np.float64), (20,), "float32"),
    (Box(-1, 1, ()), (1,), "float32"),
    (Discrete(5, start=-2), (5,), "float32"),
    (MultiDiscrete([2, 3], start=[1, 1]), (5,), "float32"),
    (Tuple([Discrete(2), MultiBinary(3)]), (5,), "float32"),
    (Dict(left=image(32, 32), right=image(16, 16, 3)), (32, 32, 4), "uint8"),
    (Dict(eye=image(20, 20, 3), pose=Dict(x=Box(0, 9, (2,))), words=Text(9)), (1202,), "float32"),
]


@pytest.mark.parametrize(("space", "shape", "dtype"), OBSERVATIONS, ids=str)
def test_any_observation_becomes_one_frame_and_the_recipe_can_be_saved(space, shape, dtype):
    env = SimpleNamespace(observation_space=space, action_space=Box(-1, 1, (2,)))
    spaces = Spaces.of(env, 5, preprocessing=Preprocessing.of(space))
    loaded = TypeAdapter(Spaces).validate_python(json.loads(json.dumps(asdict(spaces))))
    assert loaded == spaces
    space.seed(0)
    observations = [space.sample() for _ in range(20)]
    frames = [spaces.frame(each) for each in observations]
    assert {(frame.shape, frame.dtype.name) for frame in frames} == {(shape, dtype)}
    assert len({frame.tobytes() for frame in frames}) == len(
        {str(each) if shape[0] < 6 else i for i, each in enumerate(observations)}
    )
    assert np.array_equal(loaded.frame(observations[0]), frames[0])


def test_channels_first_and_last_give_the_same_block_means():
    last = np.random.default_rng(0).random((64, 128, 3), np.float32)
    means = last.reshape(32, 2, 64, 2, 3).mean((1, 3))
    for pixels in (last, last.transpose(2, 0, 1)):
        frame = Preprocessing.of(Box(0, 1, pixels.shape)).frame(pixels)
        assert frame == pytest.approx(means, abs=1e-6)


def test_no_pixel_of_an_awkward_size_is_lost():
    reader = Preprocessing.of(image(21, 18))
    for y, x in np.ndindex(21, 18):
        pixels = np.zeros((21, 18), np.uint8)
        pixels[y, x] = 255
        assert reader.frame(pixels).max() == 255


def test_the_desired_goal_never_reaches_the_frame():
    point = Box(-9, 9, (1,))
    goal_style = Dict(observation=point, achieved_goal=point, desired_goal=point)
    reader = Preprocessing.of(Dict(robot=goal_style))
    robot = {"observation": [1], "achieved_goal": [2], "desired_goal": [3]}
    assert sorted(reader.frame({"robot": robot})) == [1, 2]
    with pytest.raises(BadInput, match="no usable key 'desired_goal'"):
        Preprocessing.of(goal_style, keys=("desired_goal",))


@pytest.mark.parametrize(
    ("space", "count"),
    [
        (Discrete(3, start=-1), 3),
        (MultiDiscrete([3, 2], start=[5, 0]), 6),
        (MultiDiscrete([[2, 2], [2, 2]]), 16),
        (MultiBinary(3), 8),
        (Tuple([Discrete(2), Discrete(3, start=1)]), 6),
        (Box(np.float32([-2, 0.1]), np.float32([2, 0.7])), 9),
        (Box(0, 1, (2,), np.int32), 4),
        (Box(-1, 1, (4,)), 81),
        (Box(-1, 1, (5,)), 11),
    ],
    ids=str,
)
def test_numbered_actions_are_distinct_members_of_the_space(space, count):
    actions = ActionMap.of(space)
    own = [actions.env_action(number) for number in range(actions.count)]
    assert all(space.contains(action) for action in own)
    assert len({str(action) for action in own}) == len(own) == count


def test_a_box_is_moved_together_or_one_dimension_at_a_time():
    def listed(combine):
        actions = ActionMap.of(Box(-1, 1, (2,)), combine=combine)
        return {tuple(actions.env_action(number)) for number in range(actions.count)}

    assert listed("all") == set(itertools.product([-1, 0, 1], repeat=2))
    assert listed("single") == {(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)}


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: ActionMap.of(Discrete(10**12)), "the limit is 4,096"),
        (lambda: ActionMap.of(MultiDiscrete([5] * 30)), "the limit is 4,096"),
        (lambda: ActionMap.of(Box(-1, 1, (20,)), combine="all"), "the limit is 4,096"),
        (lambda: ActionMap.of(Box(-np.inf, np.inf, (1,))), "no bounds"),
        (lambda: ActionMap.of(Text(3)), "not supported"),
        (lambda: Preprocessing.of(Discrete(10**9)), "the limit is 100,000"),
        (lambda: Preprocessing.of(image(9000, 8)), "at most 8192"),
        (lambda: Preprocessing.of(image(4, 9, 9, 3)), "env.stack"),
        (lambda: Preprocessing.of(Text(3)), "no array or number"),
    ],
)
def test_what_is_past_a_limit_is_refused(make, cause):
    with pytest.raises(BadInput, match=cause):
        make()


def spaces_of(space):
    env = SimpleNamespace(observation_space=space, action_space=Discrete(2))
    return Spaces.of(env, 5, preprocessing=Preprocessing.of(space))


def test_joined_images_are_each_scaled_by_their_own_spread_and_shown_in_their_own_range():
    space = Dict(colour=image(20, 20, 3), depth=image(20, 20, dtype=np.float32))
    spaces = spaces_of(space)
    frames = torch.tensor(np.array([spaces.frame(space.sample()) for _ in range(50)]))
    normaliser = Normaliser(spaces)
    normaliser.fit(frames)
    assert normaliser(frames).std((0, 1, 2)).tolist() == pytest.approx([1] * 4, abs=0.05)
    panels = np.asarray(picture_of(frames[0].numpy(), spaces)).reshape(20, 4, 20)
    assert panels.mean((0, 2)) == pytest.approx([128] * 4, abs=20)


def test_a_map_of_zeros_and_ones_is_black_and_white():
    spaces, frame = spaces_of(Box(0, 1, (8, 8), np.uint8)), np.eye(8, dtype=np.uint8)
    picture = picture_of(frame, spaces)
    assert np.array_equal(picture, 255 * frame)
    assert np.array_equal(frame_from(picture.resize((80, 80), 0), spaces), frame)

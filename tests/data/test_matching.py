"""Stored spaces are reused only where observations and actions keep their meaning."""

import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete

from glamor.data.action_map import ActionMap
from glamor.data.matching import Use, matched, new_task, reordered, same_run, with_actions_of
from glamor.data.preprocessing import Preprocessing
from glamor.data.spaces import Spaces
from glamor.errors import BadInput

POINT, FOUR = Box(-1, 1, (2,)), Discrete(4)
FEWER = Use("no fit", "train again", fewer_actions=True)


def spaces(observed=POINT, actions=FOUR, layout=None, rendered=False, **fields):
    env = SimpleNamespace(observation_space=observed, action_space=actions)
    recipe = replace(Preprocessing.of(observed, layout=layout), rendered=rendered)
    return replace(Spaces.of(env, 5, 1, recipe, ActionMap.of(actions)), **fields)


def picture(white=1, side=8):
    return Box(0, white, (side, side, 3))


@pytest.mark.parametrize("use", [same_run("it"), new_task("it")], ids=["same run", "new task"])
@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (spaces(Dict(a=POINT)), spaces(Dict(b=POINT)), "parts were 'a' and are now 'b'"),
        (
            spaces(Dict(a=POINT, b=Box(0, 1, (3,)))),
            spaces(Dict(a=Box(0, 1, (3,)), b=POINT)),
            "'a' was an array of shape (2,) and is now an array of shape (3,)",
        ),
        (spaces(Discrete(2)), spaces(), "was discrete (0 to 1) and is now an array"),
        (spaces(Discrete(2)), spaces(Discrete(2, start=1)), "is now discrete (1 to 2)"),
        (spaces(MultiDiscrete([2, 3])), spaces(MultiDiscrete([3, 2])), "(0 to 2, 0 to 1)"),
        (
            spaces(picture(side=3), layout="channels-last"),
            spaces(picture(side=3), layout="channels-first"),
            "is now a channels-first image",
        ),
        (spaces(picture()), spaces(picture(255)), "were 0 to 1 and are now 0 to 255"),
        (spaces(picture()), spaces(picture(), rendered=True), "are now rendered pictures"),
        (spaces(), spaces(stack=2), "stack was 1 and is now 2"),
        (spaces(), spaces(hold=3), "action repeat (env.hold) was 1 and is now 3"),
        (spaces(), spaces(actions=Discrete(5)), "n_actions was 4 and is now 5"),
        (spaces(), spaces(actions=Discrete(4, start=1)), "are now [1.] to [4.]"),
        (spaces(), spaces(actions=MultiDiscrete([2, 2])), "are now int64 of shape (2,)"),
        (spaces(actions=Discrete(3)), spaces(actions=Box(0, 2, ())), "are now float32"),
        (spaces(actions=POINT), spaces(actions=Box(-1, 0.99, (2,))), "actions were [-1. -1.]"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_change_of_meaning_is_refused_in_words(old, new, words, use):
    assert matched(old, old, use) == old
    with pytest.raises(BadInput, match=re.escape(words)):
        matched(old, new, use)


@pytest.mark.parametrize("change", [{"horizon": 9}, {"action_names": tuple("dcba")}], ids=str)
def test_only_a_new_task_may_change_the_horizon_and_what_actions_do(change):
    old = spaces(action_names=tuple("abcd"))
    new = replace(old, **change)
    assert matched(old, new, new_task("it")) == new
    with pytest.raises(BadInput, match="has changed"):
        matched(old, new, same_run("it"))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (spaces(), spaces(Box(-9, 9, (2,), np.float64))),
        (spaces(picture(5)), spaces(picture(6))),
        (spaces(picture(255)), spaces(picture(np.inf))),
        (spaces(actions=Box(0, 0.1, (1,))), spaces(actions=Box(0, 0.1, (1,), np.float64))),
        (Spaces((2,), "float32", 4, 5), spaces(action_names=tuple("abcd"))),
    ],
)
def test_what_keeps_its_meaning_is_accepted(old, new):
    assert matched(old, new, same_run("it")) == new


@pytest.mark.parametrize("keys", ["ab", "cd", "abcd"])
def test_a_dict_in_another_order_gives_the_frames_that_it_gave_before(keys):
    parts = {"a": picture(), "b": Box(0, 1, (8, 8)), "c": POINT, "d": Discrete(3)}
    space = Dict([(key, parts[key]) for key in keys], seed=0)
    old, new = spaces(space), spaces(Dict([(key, parts[key]) for key in keys[::-1]]))
    seen = [space.sample() for _ in range(3)]
    kept = matched(old, new, same_run("it"))
    before, after, fitted = (np.array([*map(x.frame, seen)]) for x in (old, new, kept))
    assert not np.array_equal(before, after)
    np.testing.assert_array_equal(fitted, before)
    np.testing.assert_array_equal(reordered(after, new, old), before)


@pytest.mark.parametrize(
    ("known", "offered", "fits"),
    [
        (Discrete(3), FOUR, True),
        (Discrete(3, start=-1), Box(-1, 1, (1,)), True),
        (Box(-0.5, 0.9, (2,)), POINT, True),
        (Box(0, 0.1, (1,)), Box(0, 0.1, (1,), np.float64), True),
        (Discrete(5), FOUR, False),
        (FOUR, Discrete(4, start=1), False),
        (Box(0, 3, (1,)), FOUR, False),
        (Box(-1.01, 1, (2,)), POINT, False),
        (Discrete(2), POINT, False),
    ],
    ids=str,
)
def test_an_agent_from_a_dataset_acts_inside_the_action_space_or_is_refused(known, offered, fits):
    agent, env = spaces(actions=known, declared=False), spaces(actions=offered)
    if not fits:
        with pytest.raises(BadInput, match="action"):
            matched(agent, env, FEWER)
        return
    acting = with_actions_of(agent, matched(agent, env, FEWER))
    for number in range(agent.n_actions):
        assert offered.contains(action := acting.env_action(number))
        assert np.ravel(action) == pytest.approx(np.ravel(agent.env_action(number)))


def test_declared_bounds_that_widened_are_a_change_of_scale():
    with pytest.raises(BadInput, match="actions were"):
        matched(spaces(actions=POINT), spaces(actions=Box(-2, 2, (2,))), FEWER)

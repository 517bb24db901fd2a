"""Gymnasium's MuJoCo and Atari environments, whose own habits would make episodes wrong or slow."""

import gc

import ale_py
import gymnasium
import numpy as np
import pytest

from glamor.envs.config import ControlConfig, GymConfig


def picture(env, seed=0):
    env.reset(seed=seed)
    return env.render().copy()


def test_a_mujoco_picture_does_not_depend_on_other_environments():
    make = GymConfig(id="Reacher-v5", kwargs={"width": 32, "height": 32}).make
    other = GymConfig(id="InvertedPendulum-v5", kwargs={"width": 48, "height": 48}).make
    expected = picture(env := make())
    assert expected.mean() > 20
    second = other()
    own = picture(second)
    assert np.array_equal(picture(env), expected)
    assert np.array_equal(picture(second), own)
    second.close()
    assert np.array_equal(picture(env), expected)
    picture(second := other())
    picture(env)
    del second
    gc.collect()
    assert np.array_equal(picture(env), expected)


def test_a_mujoco_picture_does_not_depend_on_the_first_that_was_taken():
    make = GymConfig(id="InvertedPendulum-v5", kwargs={"width": 32, "height": 32}).make

    expected, moved = picture(make()), make()
    moved.reset(seed=1)
    moved.unwrapped.set_state(np.array([0.9, 1.0]), np.zeros(2))
    moved.render()
    assert np.array_equal(picture(moved), expected)


@pytest.mark.slow
def test_dm_control_and_gymnasium_render_side_by_side():
    envs = ControlConfig().make(), GymConfig(id="Reacher-v5").make()
    expected = [picture(env) for env in envs]
    assert all(np.array_equal(picture(env), each) for env, each in zip(envs, expected, strict=True))


def play(env, seed, steps=60):
    frames = [env.reset(seed=seed)[0]]
    actions = np.random.default_rng(0).integers(env.action_space.n, size=steps)
    return np.array(frames + [env.step(action)[0] for action in actions])


@pytest.mark.parametrize("game", ["Pong", "Tennis", "Qbert"])
def test_an_ale_episode_follows_from_its_seed_without_loading_the_rom(game, monkeypatch):
    env = GymConfig(id=f"ALE/{game}-v5").make()
    monkeypatch.delattr(ale_py.ALEInterface, "loadROM")
    first = play(env, 1)
    play(env, 2, steps=150)
    assert np.array_equal(play(env, 1), first)


def test_sticky_actions_make_ale_episodes_differ_by_seed():
    env = GymConfig(id="ALE/Pong-v5").make()
    assert not np.array_equal(play(env, 1), play(env, 2))


def test_without_sticky_actions_an_ale_episode_is_ale_pys_own():
    options = {"repeat_action_probability": 0.0, "mode": 1, "difficulty": 1}
    ours = GymConfig(id="ALE/Pong-v5", kwargs=options).make()
    play(ours, 5)
    assert np.array_equal(play(ours, 1), play(gymnasium.make("ALE/Pong-v5", **options), 1))

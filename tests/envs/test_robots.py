"""Gymnasium-Robotics' and OGBench's real environments."""

import urllib.request
from contextlib import closing

import numpy as np
import pytest

from glamor.acting.env_pool import EnvPool
from glamor.acting.interference import find_interference
from glamor.config.overrides import with_dotted
from glamor.config.presets import PRESETS
from glamor.data.labels import Ball, Gaps
from glamor.envs.config import GymConfig
from glamor.envs.ogbench_names import dataset_file, env_name
from glamor.errors import BadInput
from glamor.runner.probe import probe_env

POWDER = {"env.id": "powderworld-easy-play-v0", "env.horizon": 9}


def probed(name):
    config = with_dotted(PRESETS["robotics"], {"env.id": name, "env.hold": 1})
    return config.env, probe_env(config)


def played(env, seed, film=False, steps=6):
    seen = [env.reset(seed=seed)]
    for action in np.random.default_rng(0).uniform(-1, 1, (steps, *env.action_space.shape)):
        film and env.render()
        seen.append(env.step(action)[0])
    return repr(np.hstack([x for each in seen[1:] for x in _arrays(each)]).tolist()), seen[0][1]


def _arrays(observation):
    return observation.values() if isinstance(observation, dict) else [observation]


@pytest.mark.slow
def test_fetch_runs_shares_one_renderer_and_is_not_moved_by_filming():
    config, probe = probed("FetchPush-v4")
    assert (probe.spaces.horizon, probe.spaces.goal_parts) == (50, ("achieved_goal",))
    assert set(probe.own_tolerances.values()) == {Ball(0.05, "achieved_goal")}
    one, other = config.make(), config.make()
    assert played(one, 3, film=True) == played(other, 3)
    assert np.array_equal(picture := one.render(), other.render())
    assert len({id(each.unwrapped.mujoco_renderer.viewer.con) for each in (one, other)}) == 1
    one.close()
    assert np.array_equal(other.render(), picture)
    other.unwrapped.goal[1] += 0.1
    assert not np.array_equal(other.render(), picture)


@pytest.mark.slow
@pytest.mark.parametrize(("kwargs", "rule"), [({}, "last"), ({"reset_target": True}, "first")])
def test_a_robotics_maze_has_its_whole_limit_and_its_own_radius(kwargs, rule):
    changes = {"env.id": "PointMaze_UMaze-v3", "env.kwargs": kwargs}
    probe = probe_env(with_dotted(PRESETS["robotics"], changes))
    assert probe.spaces.own_goals.rule == rule
    assert 300 <= probe.spaces.horizon * probe.spaces.hold < 300 + probe.spaces.hold
    assert set(probe.own_tolerances.values()) == {Ball(0.45, "achieved_goal")}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pointmaze-teleport-stitch-v0", "cube-single-play-v0"])
def test_a_seed_fixes_an_ogbench_episode_and_leaves_numpys_generator_alone(name):
    config, probe = probed(name)
    assert (probe.obeys_seed, probe.spaces.own_goals.tasks) == (True, 5)
    np.random.seed(0)
    expected = np.random.normal(size=2).tolist()
    with closing(config.make()) as env:
        np.random.seed(0)
        first = np.random.normal()  # which leaves the second waiting
        plays = [played(env, seed) for seed in (1, 2, 1)]
        assert [first, np.random.normal()] == expected
    episodes = [(frames, info["goal"].tolist()) for frames, info in plays]
    assert episodes[0] == episodes[2]
    assert episodes[0][1] != episodes[1][1]
    assert find_interference(EnvPool(config.make, probe.spaces), (0, 1), probe.spaces, True) == ""


@pytest.mark.slow
def test_a_seed_fixes_an_episode_of_powderworld():
    assert probe_env(with_dotted(PRESETS["ogbench"], POWDER)).obeys_seed


@pytest.mark.slow
def test_a_teleports_exit_follows_from_the_seed():
    env = GymConfig(id="pointmaze-teleport-v0").make()

    def exit_of(seed):
        env.reset(seed=seed)
        env.unwrapped.set_xy(np.array(env.unwrapped.ij_to_xy((4, 6))))
        env.step(np.zeros(2))
        return tuple(env.unwrapped.get_xy())

    exits = [exit_of(seed) for seed in range(12)]
    assert len(set(exits)) > 1
    assert exits == [exit_of(seed) for seed in range(12)]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["scene-play-v0", "antsoccer-arena-navigate-v0"])
def test_ogbenchs_labels_are_what_its_own_test_is_about(name):
    with closing(GymConfig(id=name).make()) as env:
        world, places = env.unwrapped, env.get_wrapper_attr("goal_labels")
        seen, info = env.reset(seed=0, options={"task_id": 4})
        here, there = (
            {name: x[int(place.split(".")[1])] for name, place in places.items()}
            for x in (seen, info["goal"])
        )
        if name.startswith("scene"):
            assert np.allclose(list(here.values()), world.compute_oracle_observation())
        else:
            assert np.allclose(list(there.values()), world.get_oracle_rep())
        here = {name: np.array([x, there[name]]) for name, x in here.items()}
        gaps = Gaps(here, there, env.get_wrapper_attr("goal_tolerances"))
        assert gaps.arrived.tolist() == [False, True]


@pytest.mark.parametrize(
    ("name", "env"),
    [
        ("cube-single-play-v0", "cube-single-v0"),
        ("visual-scene-noisy-v0", "visual-scene-v0"),
        ("puzzle-3x3-v0", "puzzle-3x3-v0"),
        ("scene-v0", "scene-v0"),
        ("Pendulum-v1", ""),
    ],
)
def test_a_datasets_name_gives_its_environment(name, env):
    assert env_name(name) == env


@pytest.mark.parametrize(
    "variant", ["play-singletask", "play-singletask-task2", "play-oraclerep", "singletask", "ply"]
)
def test_names_without_observations_as_goals_are_refused(variant):
    with pytest.raises(BadInput):
        env_name(f"cube-single-{variant}-v0")


@pytest.mark.slow
def test_a_dataset_comes_from_ogbenchs_folder_and_a_failed_download_is_one_line(
    tmp_path, monkeypatch
):
    def offline(url):
        raise OSError("no network")

    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(urllib.request, "urlopen", offline)
    with pytest.raises(BadInput, match=r"could not download .*no network.*--data$"):
        dataset_file("cube-single-play-v0")
    (path := tmp_path / ".ogbench/data/cube-single-play-v0.npz").touch()
    assert dataset_file("cube-single-play-v0") == path

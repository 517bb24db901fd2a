import collections
import itertools

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from glamor.config.presets import PRESETS
from glamor.envs.atari_games import GAMES
from glamor.envs.config import AtariConfig, ControlConfig, GridConfig, OneDecisionConfig
from glamor.envs.control import TASKS
from glamor.envs.grid import GridWorld
from glamor.envs.grid_layouts import LAYOUTS, read_layout
from glamor.errors import BadInput
from tests.suites import needs_dm_control

EVERY = [
    GridConfig(),
    GridConfig(id="maze", pixels=True, slip=0.3),
    OneDecisionConfig(),
    *(AtariConfig(id=game) for game in GAMES),
    AtariConfig(id="qbert", max_noops=0),  # its first frames do not fill the screen
    *(pytest.param(ControlConfig(id=task), marks=needs_dm_control) for task in TASKS),
]


def episode(env, seed, steps=40):
    """Yield all that can be seen at each step, and check it against what the environment says."""
    env.action_space.seed(seed)
    frame, info = env.reset(seed=seed)
    names, reward, terminated = list(info["labels"]), 0.0, False
    assert names
    assert set(getattr(env, "periods", {})) <= set(names)
    for _ in range(steps):
        assert frame in env.observation_space
        assert list(info["labels"]) == names
        assert np.isfinite([reward, *info["labels"].values()]).all()
        yield frame.tobytes(), dict(info["labels"]), reward, terminated
        if terminated:
            break
        frame, reward, terminated, truncated, info = env.step(env.action_space.sample())
        assert not truncated, "the horizon is the engine's"
    picture = env.render()
    assert (picture.dtype, picture.ndim, picture.shape[-1]) == (np.uint8, 3, 3)
    yield picture.tobytes()


@pytest.mark.parametrize("config", EVERY, ids=lambda config: config.id)
def test_every_environment_keeps_the_contract(config):
    used, neighbour = config.make(), config.make()
    check_env(used, skip_render_check=True, skip_close_check=True)
    for seed in range(2):
        # An episode follows its seed, whatever was played before it or is played beside it.
        in_turn = itertools.zip_longest(episode(used, seed), episode(neighbour, seed + 10))
        assert [ours for ours, _ in in_turn if ours] == list(episode(config.make(), seed))
    used.close()


def test_walls_and_edges_block():
    env = GridWorld("S.\n#.")
    env.reset()
    visited = [env.step(action)[0].tolist() for action in (0, 3, 2, 1, 1, 2, 3)]
    assert visited == [[0, 0], [0, 0], [0, 0], [1, 0], [1, 0], [1, 1], [1, 1]]


def test_slipping_goes_to_either_side():
    env, landed = GridWorld(LAYOUTS["open"], slip=0.4), collections.Counter()
    for seed in range(2000):
        env.reset(seed=seed)
        landed[tuple(env.step(0)[0])] += 1 / 2000
    assert landed == pytest.approx({(3, 2): 0.6, (2, 3): 0.2, (4, 3): 0.2}, abs=0.03)


@pytest.mark.parametrize("preset", ["gridworld", "maze"])
def test_the_listed_goals_are_the_cells_within_the_horizon_as_the_agent_sees_them(preset):
    config = PRESETS[preset].env
    env = config.make()
    paths = {env.reset()[0].tobytes(): []}
    for path in (queue := [[]]):
        for action in range(4):
            env.reset()
            frame = [env.step(each)[0] for each in [*path, action]][-1].tobytes()
            if frame not in paths:
                paths[frame] = [*path, action]
                queue.append(paths[frame])
    assert {goal.frame.tobytes() for goal in env.list_goals()} == set(paths)
    assert max(map(len, paths.values())) <= config.horizon


@pytest.mark.parametrize(
    ("layout", "cause"), [("..", "one start"), ("S.\n.", "line 2"), ("Sx", "line 1")]
)
def test_a_broken_map_is_named(layout, cause):
    with pytest.raises(BadInput, match=cause):
        read_layout(layout)


def test_the_one_decision_has_its_stated_odds():
    env = OneDecisionConfig().make()
    for action, chance in enumerate([0.8, 0.5]):
        wins = [
            env.reset(seed=seed) and env.step(action)[4]["labels"]["won"] for seed in range(2000)
        ]
        assert np.mean(wins) == pytest.approx(chance, abs=0.03)


def test_controls_order_the_moves_and_wind_blows_after_one():
    env = GridWorld(LAYOUTS["open"], controls=["left", "up", "down", "right"], wind=("down", 0.3))
    landed = collections.Counter()
    for seed in range(2000):
        env.reset(seed=seed)
        landed[tuple(env.step(0)[0].tolist())] += 1
    assert landed.keys() == {(2, 3), (2, 4)}
    assert landed[2, 4] / 2000 == pytest.approx(0.3, abs=0.03)

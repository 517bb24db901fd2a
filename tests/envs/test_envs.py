import collections

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from glamor.envs.config import AtariConfig, GridConfig, OneDecisionConfig
from glamor.envs.grid import LAYOUTS, GridWorld, read_layout
from glamor.errors import BadInput
from glamor.experiments.presets import PRESETS

EVERY = [
    GridConfig(),
    GridConfig(id="maze", pixels=True, slip=0.3),
    OneDecisionConfig(),
    AtariConfig(id="pong"),
    AtariConfig(id="seaquest"),
]


def history(env, seed, steps=60):
    seen = [env.reset(seed=seed)]
    for action in np.random.default_rng(0).integers(env.action_space.n, size=steps):
        frame, _, terminated, _, info = env.step(action)
        seen.append((frame, info))
        if terminated:
            break
    return [(frame.tobytes(), info) for frame, info in seen], env.render().tobytes()


@pytest.mark.parametrize("config", EVERY, ids=lambda config: config.id)
def test_an_episode_follows_its_seed_whatever_was_played_before(config):
    used = config.make()
    check_env(used, skip_render_check=True, skip_close_check=True)
    for seed in range(8):
        assert history(used, seed) == history(config.make(), seed)
    assert used.render().dtype == np.uint8
    assert used.render().shape[2] == 3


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
    ("layout", "cause"), [("..", "one start"), ("S.\n.", "row 2"), ("Sx", "row 1")]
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


@pytest.mark.parametrize(
    ("game", "label", "colour", "axis"),
    [
        ("pong", "player_y", (92, 186, 92), 0),
        ("seaquest", "player_x", (187, 187, 53), 1),
        ("seaquest", "player_y", (187, 187, 53), 0),
    ],
)
def test_atari_labels_follow_the_sprite_on_the_screen(game, label, colour, axis):
    env, values, places = AtariConfig(id=game).make(), [], []
    for seed in range(20):
        env.reset(seed=seed)
        for action in np.random.default_rng(seed).integers(env.action_space.n, size=50):
            *_, terminated, _, info = env.step(action)
            if terminated:
                break
        else:
            sprite = np.argwhere((env.render()[34:194] == colour).all(2))
            assert len(sprite), "an episode that lasts never ends on an explosion"
            values.append(info["labels"][label])
            places.append(np.median(sprite[:, axis]))
    assert len(values) >= 10
    assert np.corrcoef(values, places)[0, 1] > 0.97


def test_seaquest_ends_when_a_life_is_doomed():
    env, rng, deaths = AtariConfig(id="seaquest").make(), np.random.default_rng(0), 0
    for seed in range(15):
        env.reset(seed=seed)
        if any(env.step(action)[2] for action in rng.integers(18, size=150)):
            deaths += 1
            assert env._ale.lives() == 4
            for action in rng.integers(18, size=40):
                env.step(action)
            assert env._ale.lives() == 3
    assert deaths >= 5


def test_sticky_actions_change_what_the_same_actions_do():
    def outcomes(sticky):
        env = AtariConfig(id="pong", sticky=sticky, max_noops=0).make()
        return {str(history(env, seed, steps=30)[0]) for seed in range(3)}

    assert (len(outcomes(0.0)), len(outcomes(0.25))) == (1, 3)

import gymnasium
import numpy as np
import pytest

import glamor
from glamor.envs.config import GymConfig
from glamor.errors import BadInput
from tests.worlds import random_rollouts

OWN = "tests.own_worlds"
FULL_VIEW = {"wrappers": ("minigrid.wrappers:RGBImgObsWrapper",), "keys": ("image",)}


def sampler_of(**settings):
    config = GymConfig(**settings)
    return glamor.TrajectorySampler(config.make, config.spaces(config.make()))


@pytest.mark.parametrize(
    ("settings", "hold", "horizon"),
    [
        ({"id": "Pendulum-v1"}, 4, 50),
        ({"id": "Pendulum-v1", "horizon": 100}, 2, 50),
        ({"id": "Pendulum-v1", "hold": 1}, 1, 50),
        ({"id": "Pendulum-v1", "hold": 1, "horizon": 300}, 1, 300),
        ({"id": f"{OWN}:pendulum", "hold": 4, "horizon": 400}, 4, 100),
        ({"id": "MountainCar-v0"}, 4, 50),
        ({"id": "CartPole-v1"}, 1, 50),  # random episodes are short
        ({"id": "Acrobot-v1"}, 1, 50),  # it swings round in the 10 that its limit suggests
        ({"id": "FrozenLake-v1"}, 1, 50),
        ({"id": "Taxi-v4", "horizon": 200}, 1, 200),
        ({"id": f"{OWN}:Room-v0"}, 1, 8),
        ({"id": f"{OWN}:Room-v0", "horizon": 12}, 1, 12),
    ],
    ids=str,
)
def test_actions_are_held_only_in_long_smooth_episodes(settings, hold, horizon):
    sampler = sampler_of(**settings)
    assert (sampler.spaces.hold, sampler.spaces.horizon) == (hold, horizon)
    assert all(each.terminated or len(each) == horizon for each in random_rollouts(sampler, 2))


def test_a_trajectory_replays_in_the_bare_environment():
    sampler = sampler_of(id="Pendulum-v1", horizon=10, hold=4, labels=("speed=observation.2",))
    [rollout], env = random_rollouts(sampler, 1), gymnasium.make("Pendulum-v1")
    env.reset(seed=rollout.reset_seed)
    steps = [env.step(action) for action in sampler.spaces.env_actions(rollout.actions)[:10]]
    assert np.array_equal(rollout.frames[1:], [steps[i][0] for i in (3, 7, 9)])
    assert np.array_equal(rollout.labels["speed"], rollout.frames[:, 2])
    assert rollout.rewards.sum() == pytest.approx(sum(step[1] for step in steps))


def test_rendered_frames_are_the_pictures_shrunk():
    sampler = sampler_of(id="FrozenLake-v1", observation="render", image_size=64, horizon=3)
    [rollout] = random_rollouts(sampler, 1, film=range(4))
    assert sampler.spaces.stack == 3
    for step, picture in rollout.pictures.items():
        means = picture.reshape(64, 4, 64, 4, 3).mean((1, 3))
        assert np.abs(rollout.frames[step] - means).max() <= 1


def test_wrappers_take_their_arguments():
    sizes = {"RGBImgObsWrapper": {"tile_size": 4}}
    sampler = sampler_of(id="MiniGrid-Empty-5x5-v0", wrapper_kwargs=sizes, **FULL_VIEW)
    assert sampler.spaces.frame_shape == (20, 20, 3)


@pytest.mark.parametrize(
    ("world", "sources", "names", "exact"),
    [
        (f"{OWN}:Room", "info.labels", "x y floor", ""),
        (f"{OWN}:Room", "column=info.labels.x", "column", ""),
        (f"{OWN}:Room", f"{OWN}:cells", "sum cell_0 cell_1", ""),
        (f"{OWN}:Pair", "info.labels", "", ""),
        (f"{OWN}:Pair", "achieved_goal info.first", "achieved_goal_0 achieved_goal_1 first", ""),
        ("FrozenLake-v1", "cell=observation", "cell", "cell"),
        ("Blackjack-v1", "observation.1", "observation_1", "observation_1"),
        ("MiniGrid-Empty-5x5-v0", "minigrid", "x y direction", "x y direction"),
        ("MiniGrid-Empty-5x5-v0", "observation.direction", "direction", "direction"),
    ],
)
def test_labels_come_from_where_they_are_asked_for(world, sources, names, exact):
    env = GymConfig(id=world, labels=tuple(sources.split())).make()
    env.reset(seed=0)
    assert list(env.step(env.action_space.sample())[4]["labels"]) == names.split()
    assert env.tolerances == dict.fromkeys(exact.split(), glamor.EXACT)


def test_a_label_that_is_no_number_is_named():
    env = GymConfig(id=f"{OWN}:Pair", labels=("info.name",)).make()
    env.reset(seed=0)
    with pytest.raises(BadInput, match="'name' is 'pair'"):
        env.step(np.zeros(2, int))


@pytest.mark.slow
def test_minigrid_labels_follow_the_red_triangle_and_every_cell_is_found():
    sampler = sampler_of(id="MiniGrid-Empty-8x8-v0", labels=("minigrid",), **FULL_VIEW)
    goals = glamor.every_goal(sampler, 0, ["x", "y"], pictures=True)
    cells = [(goal.labels["x"], goal.labels["y"]) for goal in goals]
    assert cells == [(x, y) for x in range(1, 7) for y in range(1, 7)]
    for goal, cell in zip(goals, cells, strict=True):
        redness = goal.frame[..., 0].astype(int) - goal.frame[..., 2]
        y, x = np.unravel_index(redness.argmax(), redness.shape)
        assert (x // 8, y // 8) == cell


def test_every_goal_includes_the_endings_and_refuses_continuous_labels():
    lake = sampler_of(id="FrozenLake-v1", labels=("cell=observation",))
    goals = glamor.every_goal(lake, 0, ["cell"])
    assert [goal.labels["cell"] for goal in goals] == list(range(16))
    assert np.array_equal([goal.frame for goal in goals], np.eye(16))
    with pytest.raises(BadInput, match="more than 2,000 values"):
        glamor.every_goal(sampler_of(id="Pendulum-v1", labels=("a=observation.0",)), 0, ["a"])


def test_episodes_start_in_their_goals_layout_and_have_their_own_luck():
    def rollouts(sampler, goals, repeats, policy):
        trial = glamor.Trial("t", sampler, policy, goals, {}, repeats, own_starts=True)
        return trial.rollouts(glamor.Progress())

    room = sampler_of(id=f"{OWN}:Room-v0")
    for each in rollouts(room, glamor.terminal_goals(room, 10, 0, "g"), 2, glamor.IdlePolicy()):
        assert each.labels["floor"][0] == each.goal.labels["floor"]

    class Down:
        def act(self, situations):
            return [glamor.Chunk(np.ones(3, int)) for _ in situations.rngs]

    lake = sampler_of(id="FrozenLake-v1")
    first = list(lake.sample(Down(), [glamor.Episode(0, "g", n) for n in range(40)]))
    again = rollouts(lake, [each.as_goal(len(each)) for each in first], 1, Down())
    assert sum(np.array_equal(a.frames, b.frames) for a, b in zip(first, again, strict=True)) < 15
    env = gymnasium.make("FrozenLake-v1")
    for each in again:
        env.reset(seed=each.reset_seed)
        env.np_random = np.random.default_rng(each.chance_seed)
        assert [env.step(1)[0] for _ in each.actions] == each.frames[1:].argmax(1).tolist()

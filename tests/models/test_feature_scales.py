"""An agent learns to cross a 5×5 room, however its position and a third feature are reported."""

import itertools

import numpy as np
import pytest

import glamor
from glamor.runner.loading import agent_of
from tests.worlds import CPU

MOVES = np.array([[0, 1], [1, 0], [0, -1], [-1, 0]])
HORIZON, MIDDLE = 8, np.array([2, 2])
SPACES = glamor.Spaces((3,), "float32", 4, HORIZON)


def sensor(third=0.0, noise=0.0, offset=0.0, unit=1.0, sees_y=True):
    def see(place, rng):
        x, y = offset + unit * (place - MIDDLE)
        return np.array([x, y * sees_y, third + noise * rng.normal()], np.float32)

    return see


def spiky(place, rng):
    return sensor(unit=1e30 if rng.random() < 0.004 else 1)(place, rng)


def walk(see, rng):
    actions, places = rng.integers(4, size=HORIZON), [rng.integers(5, size=2)]
    for action in actions:
        places.append(np.clip(places[-1] + MOVES[action], 0, 4))
    frames = np.array([see(place, rng) for place in places])
    return glamor.Trajectory(frames, actions, np.zeros(HORIZON), {})


def trained(stages, seed):
    """Each stage adds random walks through its sensor to the buffer, and then trains."""
    rng, progress = np.random.default_rng(seed), glamor.Progress()
    config = glamor.ModelConfig(
        features=64, mixer_hidden=64, context=64, step_context=16, inverse_units=32, prior_units=8
    )
    model = glamor.GlamorModel(SPACES, config, seed)
    lengths = glamor.SegmentLengths(0.2, geometric_share=0.9, geometric_mean=2.5)
    buffer = glamor.FrameBuffer(SPACES, glamor.BufferConfig(10_000, lengths))
    total = sum(updates for *_, updates in stages)
    optimiser = glamor.OptimiserConfig(3e-3, glamor.LinearSchedule(1, 0.05, total // 2, total))
    learner = glamor.GlamorLearner(model, optimiser, CPU)
    for see, episodes, updates in stages:
        buffer.append([walk(see, rng) for _ in range(episodes)])
        for _ in range(updates):
            learner.update(buffer.sample(64, rng), progress)
            progress.updates = progress.env_steps = progress.updates + 1
    return agent_of(model, glamor.PlannerConfig(1, gamma=0.3, search="beam"), CPU)


def success(agent, see, see_goal=None):
    rng, reached = np.random.default_rng(0), []
    for goal in itertools.product(range(5), repeat=2):
        agent.reset()
        place, frame = MIDDLE, (see_goal or see)(np.array(goal), rng)
        while (action := agent.act(see(place, rng), frame)) is not None:
            place = np.clip(place + MOVES[action], 0, 4)
        reached.append(tuple(place) == goal)
    return np.mean(reached)


def throughout(see):
    return [(see, 300, 300)]


def changing(first, then, updates=260):
    return [(first, 60, 40), (then, 300, updates)]


def y_from(noise):
    """The third feature rests, and later is the only one that tells y, in steps of 0.38 mm."""

    def see(place, rng):
        return sensor(0.1 + 3.8e-4 * place[1], noise, sees_y=False)(place, rng)

    # Longer, as the model must first unlearn that no goal tells of a move in y.
    return changing(sensor(0.1, noise, sees_y=False), see, updates=560)


SEED = 7


@pytest.mark.slow
@pytest.mark.parametrize(
    "stages",
    [
        pytest.param(throughout(sensor(unit=1e-30)), id="tiny"),
        pytest.param(throughout(sensor(unit=1.5e38)), id="huge"),
        pytest.param(throughout(sensor(3e38, offset=1e7)), id="offset"),
        pytest.param(changing(sensor(0.1), sensor(0.2)), id="constant-then-moved"),
        pytest.param(changing(sensor(0, 1e-9), sensor(3.8e-4, 1e-9)), id="noise-then-moved"),
        pytest.param(y_from(0), id="constant-then-matters"),
        pytest.param(y_from(1e-8), id="noise-then-matters"),
    ],
)
def test_the_room_is_learned(stages):
    assert success(trained(stages, SEED), stages[-1][0]) >= 0.9


@pytest.mark.slow
def test_rare_spikes_in_the_position_do_not_hide_it():
    assert success(trained(throughout(spiky), SEED), sensor()) >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize(("rest", "noise"), [(0.1, 0), (0.1, 1e-8), (0, 1e-9)])
def test_a_feature_that_first_moves_after_training_does_no_harm(rest, noise):
    resting = sensor(rest, noise)
    agent = trained(throughout(resting), SEED)
    for moved in (sensor(rest + 3.8e-4, noise), sensor(-3e38)):
        assert success(agent, moved) >= 0.9
        assert success(agent, resting, see_goal=moved) >= 0.9

"""Small worlds with known answers, and a run assembled by hand around any of them."""

from dataclasses import dataclass

import gymnasium
import numpy as np
import torch

import glamor

CPU = glamor.Compute.choose("cpu", "fp32")


class ShortCut(gymnasium.Env):
    """From the start, action 0 leads home in two steps but kills 60%; action 1 takes three."""

    START, LEDGE, ROAD, BEND, HOME, DEAD = range(6)

    def __init__(self):
        self.observation_space = gymnasium.spaces.Box(0, 1, (6,), np.float32)
        self.action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.START
        return self.frame(self.place), {}

    def step(self, action):
        if self.place == self.START:
            risky = self.DEAD if self.np_random.random() < 0.6 else self.LEDGE
            self.place = self.ROAD if action else risky
        else:
            self.place = self.BEND if self.place == self.ROAD else self.HOME
        return self.frame(self.place), 0.0, self.place == self.DEAD, False, {}

    @staticmethod
    def frame(place):
        return np.eye(6, dtype=np.float32)[place]


@dataclass
class Rows:
    """A sink that keeps what it is given."""

    rows: list

    def write(self, row):
        self.rows.append(row)


def sampler_for(make_env, horizon, stack=1, **options):
    spaces = glamor.Spaces.of(make_env(), horizon, stack)
    return glamor.TrajectorySampler(make_env, spaces, **options)


def random_rollouts(sampler, count, **options):
    episodes = [glamor.Episode(0, "test", n, **options) for n in range(count)]
    return list(sampler.sample(glamor.RandomPolicy(sampler.spaces.n_actions), episodes))


def small_loop(
    sampler, goal, policy=None, epsilon=1.0, evaluators=None, folder=None, ratio=4, noise=0.3
):
    """A loop that collects with `policy` and ε noise, and learns from step 100 on."""
    model = glamor.GlamorModel(
        sampler.spaces, glamor.ModelConfig("mlp", (1,), 32, False, 32, 32, 16, 32, 32)
    )
    buffer = glamor.FrameBuffer(sampler.spaces, glamor.BufferConfig(50_000))
    collection = glamor.CollectionConfig(50, glamor.LinearSchedule(epsilon, epsilon), noise=noise)
    optimiser = glamor.OptimiserConfig(3e-3, glamor.LinearSchedule(1, 0.05, 5000, 10_000))
    return glamor.BatchTrainGLAMOR(
        glamor.Collection(sampler, policy or glamor.IdlePolicy(), [glamor.Goal(goal)], collection),
        buffer,
        glamor.GlamorLearner(model, optimiser, CPU),
        glamor.Reporter(evaluators or {}, [Rows([])], log_every=100),
        glamor.LoopConfig(128, ratio, 100),
        glamor.Checkpoints(folder, buffer) if folder else None,
    )


def frozen_encoder(shape, features):
    """A random projection: an encoder with no weight to train."""
    layer = torch.nn.Linear(int(np.prod(shape)), features).requires_grad_(False)
    return torch.nn.Sequential(torch.nn.Flatten(), layer)


def assert_only_the_encoders_stay_fixed(path):
    """Compare the first and last snapshots of a run with `frozen_encoder`."""
    first, last = (
        dict(glamor.load(path, step, encoder=frozen_encoder).model.named_parameters())
        for step in (0, None)
    )
    fixed = {name for name in first if torch.equal(first[name], last[name])}
    assert fixed == {name for name in first if "_encoder." in name} != set()

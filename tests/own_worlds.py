"""Environments and plug-ins as users write them, odd habits included."""

import random
from types import SimpleNamespace

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete
from torch import nn

import glamor


class Pair(gymnasium.Env):
    """Two agents on lines of five cells, with goal-style observations in arrays that it reuses."""

    def __init__(self, scale=1.0):
        self.scale, self.cells, self.shown = scale, np.zeros(2, int), np.zeros(2)
        place = Box(-np.inf, np.inf, (2,), np.float64)
        self.observation_space = Dict(observation=place, achieved_goal=place, desired_goal=place)
        self.action_space = MultiDiscrete([3, 3], start=[-1, -1])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cells[:] = self.np_random.integers(5, size=2)
        return self.observe(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.cells[:] = (self.cells + action).clip(0, 4)
        return self.observe(), 0.0, False, False, {"first": self.cells[0], "name": "pair"}

    def observe(self):
        self.shown[:] = (self.cells + 1000) * (self.scale, 1 / self.scale)
        wish = self.np_random.random(2)
        return {"observation": self.shown, "achieved_goal": self.cells, "desired_goal": wish}


class Room(gymnasium.Env):
    """A bright cell in a picture, on a floor whose shade each reset draws. Actions start at 5."""

    def __init__(self, look="colour", labelled=True, ends_at=0):
        self.look, self.labelled, self.ends_at = look, labelled, ends_at
        self.observation_space = {
            "colour": Box(0, 255, (20, 20, 3), np.uint8),
            "grey": Box(0, 255, (20, 20), np.uint8),
            "floats": Box(0, 1, (3, 20, 20), np.float32),
            "mixed": Dict(eye=Box(0, 255, (20, 20), np.uint8), row=Discrete(5)),
        }[look]
        self.action_space = Discrete(4, start=5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell, self.steps = self.np_random.integers(5, size=2), 0
        self.floor = int(self.np_random.integers(100))
        return self.observe()

    def step(self, action):
        move = {5: (0, 1), 6: (0, -1), 7: (1, 0), 8: (-1, 0)}[action]
        self.cell, self.steps = (self.cell + move).clip(0, 4), self.steps + 1
        observation, info = self.observe()
        return observation, 0.0, self.steps == self.ends_at, False, info

    def observe(self):
        (x, y), pixels = self.cell, np.full((20, 20, 3), self.floor, np.uint8)
        pixels[4 * y : 4 * y + 4, 4 * x : 4 * x + 4] = 250, 200, 0
        observation = {
            "colour": pixels,
            "grey": pixels[..., 0],
            "floats": pixels.transpose(2, 0, 1) / np.float32(255),
            "mixed": {"eye": pixels[..., 0], "row": y},
        }[self.look]
        return observation, {
            "labels": {"x": x, "y": y, "floor": self.floor}
        } if self.labelled else {}


class Faulty(Room):
    """It ignores its seed, has a constant and a NaN label, and cannot render."""

    render_mode = "rgb_array"

    def reset(self, *, seed=None, options=None):
        return super().reset(seed=random.getrandbits(32))

    def observe(self):
        observation, info = super().observe()
        return observation, {"labels": {**info["labels"], "level": 1, "speed": np.nan}}

    def render(self):
        raise RuntimeError("no display")


gymnasium.register("Room-v0", entry_point=Room, max_episode_steps=8)


class Cutting(gymnasium.Wrapper):
    def step(self, action):
        observation, reward, terminated, _, info = self.env.step(action)
        return observation, reward, terminated, self.unwrapped.steps == 2, info


def pendulum():
    return gymnasium.make("Pendulum-v1")


class Late(Room):
    def observe(self):
        observation, _ = super().observe()
        return observation, {"score": self.steps} if self.steps > 12 else {}


def bad_policy(planner, spaces):
    return SimpleNamespace(act=lambda now: [glamor.Chunk([0, -1]) for _ in now.rngs])


def cells(env, observation, info):
    return {"sum": env.unwrapped.cell.sum(), "cell": env.unwrapped.cell}


def noisy_encoder(shape, features):
    inputs = int(np.prod(shape))
    layers = nn.Linear(inputs, features), nn.BatchNorm1d(features), nn.Dropout(0.2)
    return nn.Sequential(nn.Flatten(), *layers)


class Returns:
    def __init__(self, trial, every, results):
        self.results = {
            "taken": {trial.key("total_achieved"): 2},
            "array": {"x": np.zeros(3)},
            "list": [],
            "clock": {"env_steps": 0},
        }[results]

    def evaluate(self, moment):
        return self.results


class Overshooting:
    """Plays its plan, and then walks on."""

    def __init__(self, planner, spaces):
        self.planner = planner

    def act(self, situations):
        return [glamor.Chunk([*plan, 3, 3, 2]) for plan in self.planner.plan(situations)]


class Timid(Overshooting):
    """Leaves out the last two actions of its plan."""

    def act(self, situations):
        return [glamor.Chunk(plan[:-2]) for plan in self.planner.plan(situations)]


class Rightwards(Overshooting):
    def act(self, situations):
        return [glamor.Chunk([1] * steps) for steps in situations.steps_left]

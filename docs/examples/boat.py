"""Your own environment, evaluator, encoder and policy. In this folder:

glamor check --env.id boat:Boat
glamor train gym --config boat.toml
"""

import math
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray
from torch import nn

import glamor


class Boat(gymnasium.Env[NDArray[np.float32], np.int64]):
    """A boat that turns left, turns right or moves ahead, on a lake with a steady `current`."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, current: float = 0.0, render_mode: str | None = None) -> None:
        self.current, self.render_mode = current, render_mode
        self.observation_space = gymnasium.spaces.Box(-1, 1, (4,), np.float32)
        self.action_space = gymnasium.spaces.Discrete(3)
        self.periods = {"heading": math.tau}  # optional: this label is an angle

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        super().reset(seed=seed)  # all chance must come from self.np_random
        self.place = self.np_random.uniform(-1, 1, 2)
        self.heading = self.np_random.uniform(0, math.tau)
        return self._observe()

    def step(
        self, action: np.int64
    ) -> tuple[NDArray[np.float32], float, bool, bool, dict[str, Any]]:
        self.heading = (self.heading + (-0.5, 0.5, 0)[action]) % math.tau
        self.place += self._bow() * (0.15 if action == 2 else 0) + (self.current, 0)
        self.place = self.place.clip(-1, 1)
        observation, info = self._observe()
        return observation, 0.0, False, False, info

    def render(self) -> Any:
        picture = np.full((64, 64, 3), (30, 90, 150), np.uint8)
        for length, colour in ((0, (240, 240, 240)), (0.1, (240, 90, 40))):
            x, y = ((self.place + length * self._bow()) * 26 + 32).astype(int)
            picture[y - 2 : y + 2, x - 2 : x + 2] = colour
        return picture

    def _bow(self) -> NDArray[np.float64]:
        return np.array([math.cos(self.heading), math.sin(self.heading)])

    def _observe(self) -> tuple[NDArray[np.float32], dict[str, Any]]:
        labels = {"x": self.place[0], "y": self.place[1], "heading": self.heading}
        return np.array([*self.place, *self._bow()], np.float32), {"labels": labels}


class Distance:
    """An evaluator: how far the boat travels in an episode."""

    def __init__(self, trial: glamor.Trial, every: int, unit: float = 1.0) -> None:
        self.trial, self.every, self.unit = trial, every, unit

    def evaluate(self, moment: glamor.Progress) -> dict[str, float]:
        distances = [
            np.hypot(np.diff(episode.labels["x"]), np.diff(episode.labels["y"])).sum()
            for episode in self.trial.rollouts(moment)
        ]
        return {self.trial.key("distance"): float(np.mean(distances)) / self.unit}


def wide_encoder(shape: tuple[int, ...], features: int) -> nn.Module:
    """An encoder: from a batch of normalised states of `shape`, stack first, to `features`."""
    hidden = nn.Linear(math.prod(shape), 512)
    return nn.Sequential(nn.Flatten(), hidden, nn.GELU(), nn.Linear(512, features))


class HalfWay:
    """A policy: it plays half of each plan and then plans again."""

    def __init__(self, planner: glamor.SamplingPlanner, spaces: glamor.Spaces) -> None:
        self.planner = planner

    def act(self, situations: glamor.Situations) -> list[glamor.Chunk]:
        plans = self.planner.plan(situations)
        return [glamor.Chunk(plan, math.ceil(len(plan) / 2) or None) for plan in plans]

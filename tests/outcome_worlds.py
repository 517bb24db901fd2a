"""Worlds in which the outcome model's answers are known."""

import gymnasium
import numpy as np

from glamor.envs.grid import MOVES

SIDE, SLIP = 5, 0.3
SLIPPERY = "..... .S... ..... ..... ....."
CELLS = [(x, y) for y in range(SIDE) for x in range(SIDE)]
START = CELLS.index((1, 1))


def transitions():
    """[action, from, to] on that grid, worked out apart from the environment's code."""
    chances = np.zeros((4, SIDE**2, SIDE**2))
    for action in range(4):
        for turn, chance in {0: 1 - SLIP, 1: SLIP / 2, 3: SLIP / 2}.items():
            for number, cell in enumerate(CELLS):
                to = np.clip(np.add(cell, MOVES[(action + turn) % 4]), 0, SIDE - 1)
                chances[action, number, CELLS.index(tuple(to))] += chance
    return chances


class Distracted(gymnasium.Env):
    """Shows its place on a line, a walker that no action moves, and noise."""

    def __init__(self):
        self.observation_space = gymnasium.spaces.Dict(
            {name: gymnasium.spaces.Box(-9, 9, (1,)) for name in ("own", "walker", "noise")}
        )
        self.action_space = gymnasium.spaces.Discrete(2)
        self.tolerances = {"own": 0.5, "walker": 0.5}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.places = dict.fromkeys(("own", "walker"), 0)
        return self.show()

    def step(self, action):
        self.places["own"] += 2 * action - 1
        self.places["walker"] += self.np_random.integers(0, 3)
        seen, info = self.show()
        return seen, 0.0, False, False, info

    def show(self):
        values = self.places | {"noise": self.np_random.normal()}
        return {name: np.float32([x]) for name, x in values.items()}, {"labels": dict(self.places)}

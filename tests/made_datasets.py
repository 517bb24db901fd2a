"""Datasets for the tests, and the worlds that they come from."""

import traceback
from typing import Any, ClassVar

import gymnasium
import numpy as np

from glamor.envs.grid import GridWorld
from glamor.envs.grid_layouts import LAYOUTS


def open_grid():
    return GridWorld(LAYOUTS["open"])


class OnlyForScoring(gymnasium.Wrapper):
    """Raises if the loop steps it for anything but an evaluation."""

    def step(self, action):
        callers = {frame.f_code.co_name for frame, _ in traceback.walk_stack(None)}
        if callers & {"_collect", "_update"}:
            raise RuntimeError("training touched the environment")
        return super().step(action)


def guarded_grid():
    return OnlyForScoring(open_grid())


class Lift(gymnasium.Env):
    """5 cells in a line. Actions 0 and 1 walk, and action 2 lifts from the first to the last."""

    def __init__(self):
        self.observation_space = gymnasium.spaces.Discrete(5)
        self.action_space = gymnasium.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        self.cell = 0
        return 0, {}

    def step(self, action):
        walked = min(max(self.cell + (-1, 1, 0)[action], 0), 4)
        self.cell = 4 if (action, self.cell) == (2, 0) else walked
        return self.cell, 0.0, False, False, {}


def played(env, episodes, steps, odds=None, seed=0):
    """The arrays of an .npz dataset of random play."""
    rng, rows = np.random.default_rng(seed), []
    odds = np.full(env.action_space.n, 1 / env.action_space.n) if odds is None else np.array(odds)
    for number in range(episodes):
        observation, info = env.reset(seed=seed + number)
        is_over = False
        for step, action in enumerate(rng.choice(len(odds), steps + 1, p=odds)):
            is_last = is_over or step == steps
            row = {
                "observations": np.copy(observation),
                "actions": action,
                "terminals": is_last,
                "timeouts": is_last and not is_over,
                "probabilities": odds[action],
                "rewards": 0.0,
                **{f"labels/{name}": x for name, x in info.get("labels", {}).items()},
            }
            rows.append(row)
            if is_last:
                break
            observation, row["rewards"], is_over, _, info = env.step(action)
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def saved(path, arrays):
    np.savez(path, **arrays)
    return path


class Plane(gymnasium.Env):
    """A walker on 5 by 5 cells whose spaces follow `SETUP`, as if its author edited the class."""

    SETUP: ClassVar[dict[str, Any]] = {}
    MOVES = ((1, 0), (0, 1), (-1, 0), (0, -1))

    def __init__(self):
        axis = gymnasium.spaces.Box(0, 4, (1,))
        self.observation_space = gymnasium.spaces.Dict(
            [(key, axis) for key in self.SETUP.get("order", "xy")]
        )
        self.action_space = self.SETUP.get("actions", gymnasium.spaces.Discrete(4))
        self.action_names = self.SETUP.get("names", "ESWN")
        self.tolerances = {"x_0": 0.5, "y_0": 0.5}

    def reset(self, *, seed=None, options=None):
        self.cell = np.array([1, 2], np.float32)
        return self.observe(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        move = self.MOVES[action] if np.ndim(action) == 0 else action
        self.cell = np.clip(self.cell + move, 0, 4, dtype=np.float32)
        return self.observe(), 0.0, False, False, {}

    def observe(self):
        values = {"x": self.cell[:1], "y": self.cell[1:]}
        return {key: values[key] for key in self.observation_space}

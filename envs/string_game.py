"""StringGame: a task with known optimal returns, to test planning on predicted reward."""

from typing import Any

import gymnasium
import numpy as np

from glamor.data.trajectory import Array

LETTERS, STEPS = "AB", 6
REWARDS = {"ABB": 5.0, "BBB": -5.0}  # for the latest three letters, at every step


class StringGame(gymnasium.Env[Array, np.int64]):
    """Each action adds a letter. The observation has −1 for an A, 1 for a B and 0 for none yet."""

    def __init__(self) -> None:
        self.action_names = list(LETTERS)
        self.action_space = gymnasium.spaces.Discrete(len(LETTERS))
        self.observation_space = gymnasium.spaces.Box(-1, 1, (STEPS,), np.float32)
        self._string = ""

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._string = ""
        return self._observe(), {}

    def step(self, action: np.int64) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        self._string += LETTERS[action]
        return (
            self._observe(),
            REWARDS.get(self._string[-3:], 0),
            len(self._string) == STEPS,
            False,
            {},
        )

    def _observe(self) -> Array:
        return np.array(
            ["A.B".index(each) - 1 for each in self._string.ljust(STEPS, ".")], np.float32
        )

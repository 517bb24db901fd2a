"""A minimal environment that needs memory."""

from typing import Any

import gymnasium
import numpy as np

from glamor.data.trajectory import Array, Goal


class Cue(gymnasium.Env[Array, np.int64]):
    """The first observation shows which of two actions wins, `delay` steps later.

    An observation is the cue, and then a one-hot position: each step of the delay, won, or lost.
    """

    def __init__(self, delay: int = 6) -> None:
        self.tolerances = {"won": 0.5}
        self.action_space = gymnasium.spaces.Discrete(2)
        self.observation_space = gymnasium.spaces.Box(-1, 1, (delay + 4,), np.float32)
        self._delay, self._won = delay, delay + 1
        self._place = self._cue = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._place, self._cue = 0, int(self.np_random.integers(2))
        now = self._state_at(0)
        return now.frame, {"labels": now.labels}

    def step(self, action: np.int64) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        is_last = self._place == self._delay
        self._place += 2 if is_last and action != self._cue else 1
        now = self._state_at(self._place)
        return now.frame, now.labels["won"], is_last, False, {"labels": now.labels}

    def list_goals(self) -> list[Goal]:
        return [self._state_at(self._won)]

    def _state_at(self, place: int) -> Goal:
        frame = np.zeros(self._delay + 4, np.float32)
        frame[0], frame[1 + place] = (2 * self._cue - 1) * (place == 0), 1
        return Goal(frame, {"won": float(place == self._won)})

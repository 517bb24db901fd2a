"""A minimal stochastic environment, in which the action prior matters."""

from typing import Any

import gymnasium
import numpy as np

from glamor.data.trajectory import Array, Goal

WIN_PROBABILITIES = (0.8, 0.5)  # of each action
START, WON, LOST = range(3)


class OneDecision(gymnasium.Env[Array, np.int64]):
    """One step. The observation is one-hot over start, won and lost; the label is `won`."""

    def __init__(self) -> None:
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": 10}
        self.render_mode = "rgb_array"
        self.tolerances = {"won": 0.5}
        self.action_space = gymnasium.spaces.Discrete(len(WIN_PROBABILITIES))
        self.observation_space = gymnasium.spaces.Box(0, 1, (3,), np.float32)
        self._now = _as_goal(START)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._now = _as_goal(START)
        return self._now.frame, {"labels": self._now.labels}

    def step(self, action: np.int64) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        won = self.np_random.random() < WIN_PROBABILITIES[action]
        self._now = _as_goal(WON if won else LOST)
        return self._now.frame, float(won), True, False, {"labels": self._now.labels}

    def render(self) -> Any:
        return self._now.picture

    def list_goals(self) -> list[Goal]:
        return [_as_goal(WON)]


def _as_goal(state: int) -> Goal:
    frame = np.eye(3, dtype=np.float32)[state]
    picture = (frame[None, :, None] * (172, 24, 0) + 60).astype(np.uint8)
    return Goal(frame, {"won": float(state == WON)}, picture)

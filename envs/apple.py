"""AppleRetrieval (Wołczyk et al. 2024): a minimal environment in which fine-tuning forgets."""

from typing import Any

import gymnasium
import numpy as np

from glamor.data.trajectory import Array, Goal

LEFT, RIGHT = range(2)
MARGIN = 5  # cells shown beyond home and the apple
WIDTH, HEIGHT = 300, 40
PAPER, LINE, HOME, APPLE, AGENT = (
    (236, 238, 242),
    (190, 196, 208),
    (52, 62, 84),
    (214, 48, 40),
    (34, 104, 201),
)


class AppleRetrieval(gymnasium.Env[Array, np.int64]):
    """A line without walls, with home at 0. The correct action pays 1, and the other −1."""

    def __init__(
        self,
        task: str = "full",
        distance: int = 20,
        cue: float = 0.5,
        bias: bool = True,
        position: bool = False,
    ) -> None:
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": 10}
        self.render_mode = "rgb_array"
        self.tolerances = {"position": 0.5, "apple": 0.5}
        self.action_names = ["left", "right"]
        self.task, self.distance = task, distance
        self._cue, self._shown = cue, np.array([bias, True, position])
        self.start = (distance, True) if task == "phase2" else (0, False)
        self.end = (distance, True) if task == "phase1" else (0, True)
        self.action_space = gymnasium.spaces.Discrete(2)
        shape = (int(self._shown.sum()),)
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, shape, np.float32)
        self._state = self.start

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._state = self.start
        return self.observe(*self._state), {"labels": _labels(*self._state)}

    def step(self, action: np.int64) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        reward = 1.0 if action == self.right_action() else -1.0
        self._state = state = self.after(*self._state, int(action))
        return self.observe(*state), reward, state == self.end, False, {"labels": _labels(*state)}

    def right_action(self) -> int:
        return LEFT if self._state[1] else RIGHT

    def after(self, position: int, has_apple: bool, action: int) -> tuple[int, bool]:
        position += 1 if action == RIGHT else -1
        return position, has_apple or position == self.distance

    def observe(self, position: int, has_apple: bool) -> Array:
        cue = self._cue if has_apple else -self._cue
        observation: Array = np.array([1, cue, position / self.distance], np.float32)[self._shown]
        return observation

    def render(self) -> Any:
        return self._picture(*self._state)

    def goal(self, position: int, has_apple: bool) -> Goal:
        state = position, has_apple
        return Goal(self.observe(*state), _labels(*state), self._picture(*state))

    def list_goals(self) -> list[Goal]:
        """Every state on the task's shortest path."""
        path = [self.start]
        while path[-1] != self.end:
            path.append(self.after(*path[-1], LEFT if path[-1][1] else RIGHT))
        return [self.goal(*state) for state in path]

    def _picture(self, position: int, has_apple: bool) -> Array:
        picture = np.full((HEIGHT, WIDTH, 3), PAPER, np.uint8)
        picture[30:32] = LINE

        def mark(cell: int, top: int, half: int, colour: tuple[int, int, int]) -> None:
            x = round(WIDTH * (cell + MARGIN) / (self.distance + 2 * MARGIN))
            x = min(max(x, half), WIDTH - half)  # what has left the picture stays at its edge
            picture[top : top + 2 * half, x - half : x + half] = colour

        mark(0, 14, 8, HOME)
        mark(position, 20, 5, AGENT)
        mark(*((position, 12) if has_apple else (self.distance, 22)), 4, APPLE)
        return picture


def _labels(position: int, has_apple: bool) -> dict[str, float]:
    return {"position": position, "apple": float(has_apple)}

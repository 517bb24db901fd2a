"""Grid worlds: open or walled, firm or slippery, seen as a position or as a picture."""

from typing import Any

import gymnasium
import numpy as np

from glamor.data.trajectory import Array, Goal, Labels
from glamor.envs.grid_layouts import read_layout

MOVES = ((0, -1), (1, 0), (0, 1), (-1, 0))  # up, right, down, left, as (x, y)
CELL_PIXELS = 4
WALL, FLOOR, AGENT = (52, 62, 84), (236, 238, 242), (232, 84, 40)


class GridWorld(gymnasium.Env[Array, np.int64]):
    """Four moves; one into a wall or off the edge does nothing. Labels are `x` and `y`."""

    def __init__(self, layout: str, pixels: bool = False, slip: float = 0.0) -> None:
        cells = read_layout(layout)
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": 10}
        self.render_mode = "rgb_array"
        self.tolerances = {"x": 0.5, "y": 0.5}  # the very cell
        self.action_names = ["up", "right", "down", "left"]
        self._pixels, self._slip = pixels, slip
        self._free = {(x, y) for y, x in np.argwhere(cells != "#").tolist()}
        self._start = self._cell = next((x, y) for x, y in self._free if cells[y, x] == "S")
        colours = np.where((cells == "#")[..., None], WALL, FLOOR).astype(np.uint8)
        self._background = colours.repeat(CELL_PIXELS, 0).repeat(CELL_PIXELS, 1)
        self.action_space = gymnasium.spaces.Discrete(len(MOVES))
        self.observation_space = (
            gymnasium.spaces.Box(0, 255, self._background.shape, np.uint8)
            if pixels
            else gymnasium.spaces.Box(0, max(cells.shape), (2,), np.float32)
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._cell = self._start
        return self._observe(self._cell), {"labels": _labels(self._cell)}

    def step(self, action: np.int64) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if self._slip and self.np_random.random() < self._slip:
            action = (action + self.np_random.choice((-1, 1))) % len(MOVES)
        target = (self._cell[0] + MOVES[action][0], self._cell[1] + MOVES[action][1])
        if target in self._free:
            self._cell = target
        return self._observe(self._cell), 0.0, False, False, {"labels": _labels(self._cell)}

    def render(self) -> Any:
        return self._picture(self._cell)

    def list_goals(self) -> list[Goal]:
        """Every free cell, row by row."""
        cells = sorted(self._free, key=lambda cell: cell[::-1])
        return [Goal(self._observe(cell), _labels(cell), self._picture(cell)) for cell in cells]

    def _observe(self, cell: tuple[int, int]) -> Array:
        return self._picture(cell) if self._pixels else np.array(cell, np.float32)

    def _picture(self, cell: tuple[int, int]) -> Array:
        picture = self._background.copy()
        left, top = cell[0] * CELL_PIXELS, cell[1] * CELL_PIXELS
        picture[top : top + CELL_PIXELS, left : left + CELL_PIXELS] = AGENT
        return picture


def _labels(cell: tuple[int, int]) -> Labels:
    return {"x": cell[0], "y": cell[1]}

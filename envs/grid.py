"""Grid worlds: open or walled, deterministic or slippery, seen as a position or as a picture."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from glamor.data.trajectory import Array, Goal, Labels
from glamor.envs.grid_layouts import DIRECTIONS, read_layout

MOVES = ((0, -1), (1, 0), (0, 1), (-1, 0))  # of DIRECTIONS, as (x, y)
CELL_PIXELS = 4
AGENT = (232, 84, 40)
COLOURS = {  # of wall, floor and agent
    "day": ((52, 62, 84), (236, 238, 242), AGENT),
    "night": ((150, 160, 190), (30, 38, 66), (250, 214, 70)),
}


class GridWorld(gymnasium.Env[Array, np.int64]):
    """Four moves; one into a wall or off the edge does nothing. Labels are `x` and `y`."""

    def __init__(
        self,
        layout: str,
        pixels: bool = False,
        slip: float = 0.0,
        controls: Sequence[str] = DIRECTIONS,
        wind: tuple[str, float] = ("right", 0.0),
        colours: str = "day",
    ) -> None:
        """`wind` is a direction, and the probability of being blown one cell after a move."""
        cells = read_layout(layout)
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": 10}
        self.render_mode = "rgb_array"
        self.tolerances = {"x": 0.5, "y": 0.5}  # the same cell
        self.action_names = list(controls)
        self._controls = [DIRECTIONS.index(each) for each in controls]
        self._wind, self._wind_probability = DIRECTIONS.index(wind[0]), wind[1]
        self._pixels, self._slip = pixels, slip
        self._free = {(x, y) for y, x in np.argwhere(cells != "#").tolist()}
        self._start = self._cell = next((x, y) for x, y in self._free if cells[y, x] == "S")
        wall, floor, self._agent = COLOURS[colours]
        ground = np.where((cells == "#")[..., None], wall, floor).astype(np.uint8)
        self._background = ground.repeat(CELL_PIXELS, 0).repeat(CELL_PIXELS, 1)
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
        direction = self._controls[action]
        if self._slip and self.np_random.random() < self._slip:
            direction = (direction + self.np_random.choice((-1, 1))) % len(MOVES)
        self._move(direction)
        if self._wind_probability and self.np_random.random() < self._wind_probability:
            self._move(self._wind)
        return self._observe(self._cell), 0.0, False, False, {"labels": _labels(self._cell)}

    def render(self) -> Any:
        return self._picture(self._cell)

    def list_goals(self) -> list[Goal]:
        """Every free cell, row by row."""
        cells = sorted(self._free, key=lambda cell: cell[::-1])
        return [Goal(self._observe(cell), _labels(cell), self._picture(cell)) for cell in cells]

    def _move(self, direction: int) -> None:
        target = (self._cell[0] + MOVES[direction][0], self._cell[1] + MOVES[direction][1])
        if target in self._free:
            self._cell = target

    def _observe(self, cell: tuple[int, int]) -> Array:
        return self._picture(cell) if self._pixels else np.array(cell, np.float32)

    def _picture(self, cell: tuple[int, int]) -> Array:
        picture = self._background.copy()
        left, top = cell[0] * CELL_PIXELS, cell[1] * CELL_PIXELS
        picture[top : top + CELL_PIXELS, left : left + CELL_PIXELS] = self._agent
        return picture


def _labels(cell: tuple[int, int]) -> Labels:
    return {"x": cell[0], "y": cell[1]}

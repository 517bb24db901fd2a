"""A frame buffer that also keeps each step's labels, reward and termination flag."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from glamor.data.buffer import FrameBuffer, Segments
from glamor.data.config import BufferConfig
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Array, Trajectory


@dataclass(frozen=True)
class Outcomes:
    """The outcomes of some segments' actions. A terminated episode keeps its last labels."""

    segments: Segments
    labels: Array  # [B, K + 1, L], from the state on; NaN where not known
    rewards: Array  # [B, K]
    continues: Array  # [B, K], false for a step that terminates
    is_played: Array  # [B, K]


class OutcomeBuffer(FrameBuffer):
    """A frame buffer that also stores rewards, endings and the labels that are named."""

    def __init__(self, spaces: Spaces, config: BufferConfig, labels: Iterable[str]) -> None:
        self._labels = list(labels)
        super().__init__(spaces, config)

    def clear(self) -> None:
        super().clear()
        # For each frame: its labels, the reward that came with it, and whether it is terminal.
        self._rows = np.zeros((0, len(self._labels) + 2), np.float32)

    def append(self, trajectories: Sequence[Trajectory]) -> None:
        super().append(trajectories)
        rows = np.concatenate([self._rows, *map(self._rows_of, trajectories)])
        self._rows = rows[len(rows) - len(self._frames) :]

    def sample_outcomes(self, count: int, steps: int, rng: np.random.Generator) -> Outcomes:
        starts = rng.integers(len(self), size=count)
        segments = self.segments(starts, np.full(count, steps))
        episodes, ahead = self._episodes_of(starts), np.arange(steps + 1)
        played = (self._step_edges[episodes + 1] - starts)[:, None]
        rows = self._rows[(starts + episodes)[:, None] + np.minimum(ahead, played)]
        labels = np.where((ahead <= segments.lengths[:, None])[..., None], rows[..., :-2], np.nan)
        return Outcomes(
            segments, labels, rows[:, 1:, -2], rows[:, 1:, -1] == 0, ahead[1:] <= played
        )

    def _rows_of(self, episode: Trajectory) -> Array:
        rows = np.zeros((len(episode) + 1, self._rows.shape[1]), np.float32)
        for column, name in enumerate(self._labels):
            rows[:, column] = episode.labels.get(name, np.nan)
        rows[1:, -2], rows[-1, -1] = episode.rewards, episode.terminated
        return rows

"""A frame buffer that also keeps what came of each step: its labels, its reward and its ending."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from glamor.data.buffer import FrameBuffer, Segments
from glamor.data.trajectory import Array, Trajectory


@dataclass(frozen=True)
class Outcomes:
    """What followed the actions of some segments. An ended episode stays as it ended."""

    segments: Segments
    labels: Array  # [B, K + 1, L], from the state on; NaN where not known
    rewards: Array  # [B, K]
    goes_on: Array  # [B, K], false for a step that terminates
    is_played: Array  # [B, K]


class OutcomeBuffer(FrameBuffer):
    _labels: Sequence[str] = ()

    def keep_labels(self, names: Iterable[str]) -> None:
        """It starts empty again."""
        self._labels = list(names)
        self.clear()

    def clear(self) -> None:
        super().clear()
        # For each frame: its labels, the reward that came with it, and whether it is terminal.
        self._facts = np.zeros((0, len(self._labels) + 2), np.float32)

    def append(self, trajectories: Sequence[Trajectory]) -> None:
        super().append(trajectories)
        facts = np.concatenate([self._facts, *map(self._facts_of, trajectories)])
        self._facts = facts[len(facts) - len(self._frames) :]

    def sample_outcomes(self, count: int, steps: int, rng: np.random.Generator) -> Outcomes:
        starts = rng.integers(len(self), size=count)
        segments = self.segments(starts, np.full(count, steps))
        episodes, ahead = self._episodes_of(starts), np.arange(steps + 1)
        played = (self._step_edges[episodes + 1] - starts)[:, None]
        facts = self._facts[(starts + episodes)[:, None] + np.minimum(ahead, played)]
        labels = np.where((ahead <= segments.lengths[:, None])[..., None], facts[..., :-2], np.nan)
        return Outcomes(
            segments, labels, facts[:, 1:, -2], facts[:, 1:, -1] == 0, ahead[1:] <= played
        )

    def _facts_of(self, episode: Trajectory) -> Array:
        facts = np.zeros((len(episode) + 1, self._facts.shape[1]), np.float32)
        for column, name in enumerate(self._labels):
            facts[:, column] = episode.labels.get(name, np.nan)
        facts[1:, -2], facts[-1, -1] = episode.rewards, episode.terminated
        return facts

"""Mixing batches: with a parent's data in fine-tuning, and with novel segments in exploration."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from glamor.data.buffer import Segments
from glamor.data.trajectory import Trajectory
from glamor.interfaces import Buffer


@dataclass
class MixedBuffer:
    """A buffer that draws a share of each batch from a second source."""

    buffer: Buffer
    sample_others: Callable[[int, np.random.Generator], Segments]
    share: float

    def __post_init__(self) -> None:
        self.capacity = self.buffer.capacity

    def __len__(self) -> int:
        return len(self.buffer)

    def append(self, trajectories: Sequence[Trajectory]) -> None:
        self.buffer.append(trajectories)

    def clear(self) -> None:
        self.buffer.clear()

    def sample(self, count: int, rng: np.random.Generator) -> Segments:
        others = round(self.share * count)
        own: Segments = self.buffer.sample(count - others, rng)
        return own.followed_by(self.sample_others(others, rng))

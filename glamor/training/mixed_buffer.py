"""A buffer whose batches are partly drawn elsewhere: a parent's data, or ways to rare frames."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from glamor.data.buffer import Segments
from glamor.data.trajectory import Trajectory
from glamor.interfaces import Buffer


@dataclass
class MixedBuffer:
    """It is `buffer` in all but the last `share` of each batch."""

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

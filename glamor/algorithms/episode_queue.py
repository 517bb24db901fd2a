"""The buffer of a learner that has a replay buffer of its own."""

from collections.abc import Sequence

import numpy as np

from glamor.data.trajectory import Trajectory


class EpisodeQueue:
    """Queues episodes for a learner whose own replay buffer keeps `size` steps."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.capacity = 2 * size  # frames; an episode of one step has two
        self.clear()

    def clear(self) -> None:
        self._episodes: list[Trajectory] = []
        self._steps = 0

    def __len__(self) -> int:
        return min(self._steps, self.size)

    def append(self, trajectories: Sequence[Trajectory]) -> None:
        self._episodes += trajectories
        self._steps += sum(map(len, trajectories))

    def sample(self, count: int, rng: np.random.Generator) -> np.random.Generator:
        """Pass the generator on, since the learner draws its own batch."""
        return rng

    def take(self) -> list[Trajectory]:
        """The episodes that were appended since the last call, oldest first."""
        episodes, self._episodes = self._episodes, []
        return episodes

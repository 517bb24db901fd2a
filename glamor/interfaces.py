"""The seams between parts. Read it as the glossary."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from glamor.data.progress import Progress
from glamor.data.results import Result
from glamor.data.situation import Chunk, Situations
from glamor.data.trajectory import Array, Goal, Trajectory


class Planner(Protocol):
    def plan(self, situations: Situations) -> list[Array]:
        """For each episode, the actions that should reach its goal; none if it is there."""


class Policy(Protocol):
    def act(self, situations: Situations) -> list[Chunk]:
        """For each episode, what to play before being asked again."""


class GoalSource(Protocol):
    def propose(self, progress: Progress, episodes: int) -> list[Goal]:
        """Goals for the first of the next round's `episodes`, if any. It changes no state."""


class TrajectorySource(Protocol):
    def collect(self, progress: Progress) -> list[Trajectory]:
        """The next round of episodes. It changes no state, so it can be dropped and redone."""

    def metrics(self, progress: Progress) -> dict[str, float]: ...


class Buffer(Protocol):
    """Appending the episodes of its last `capacity` frames to a clear one restores it."""

    capacity: int

    def __len__(self) -> int:
        """Steps held."""

    def append(self, trajectories: Sequence[Trajectory]) -> None: ...

    def sample(self, count: int, rng: np.random.Generator) -> Any:
        """A batch for the learner. It changes no state."""

    def clear(self) -> None: ...


class Stateful(Protocol):
    """State is a nested dict of numpy arrays and JSON values."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: Mapping[str, Any]) -> None: ...


class Learner(Stateful, Protocol):
    def update(self, batch: Any, progress: Progress, /) -> None:
        """One gradient step."""

    def take_metrics(self) -> dict[str, float]:
        """Means over the updates since the last call."""


class Evaluator(Protocol):
    @property
    def every(self) -> int:
        """Environment steps between evaluations."""

    def evaluate(self, moment: Progress) -> Mapping[str, Result]:
        """Named results for a row. Evaluators of one row are all given the same `moment`."""


class Sink(Protocol):
    def write(self, row: Mapping[str, Result]) -> None:
        """Show or keep one row; it always has `env_steps`."""


class Saver(Protocol):
    """Keeps what a resume needs: the buffer's episodes and the loop's state."""

    def record(self, trajectories: Sequence[Trajectory]) -> None:
        """Take note of episodes that have just entered the buffer."""

    def is_due(self) -> bool: ...

    def save(self, state: Mapping[str, Any]) -> None: ...

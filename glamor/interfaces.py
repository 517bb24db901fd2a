"""The interfaces between the parts of a run. Read it as the glossary."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from glamor.data.progress import Progress
from glamor.data.results import Result
from glamor.data.situation import Chunk, Situations
from glamor.data.trajectory import Array, Goal, Trajectory


class Planner(Protocol):
    """Finds a sequence of actions towards a goal."""

    def plan(self, situations: Situations) -> list[Array]:
        """Each episode's actions towards its goal; none if it is already there."""


class Policy(Protocol):
    """Decides what to play, often by asking a planner."""

    def act(self, situations: Situations) -> list[Chunk]:
        """Each episode's actions, to be played before the policy is asked again."""


class GoalSource(Protocol):
    """Chooses training goals, for exploration."""

    def propose(self, progress: Progress, episodes: int) -> list[Goal]:
        """Goals for the first of the next round's `episodes`, if any. It changes no state."""


class TrajectorySource(Protocol):
    """Where training episodes come from: the agent's own play, or a dataset."""

    def collect(self, progress: Progress) -> list[Trajectory]:
        """The next round of episodes. It changes no state, so it can be dropped and redone."""

    def metrics(self, progress: Progress) -> dict[str, float]: ...


class Buffer(Protocol):
    """A replay buffer. Clearing it and appending its episodes again must restore it exactly."""

    capacity: int

    def __len__(self) -> int:
        """The number of steps in the buffer."""

    def append(self, trajectories: Sequence[Trajectory]) -> None: ...

    def sample(self, count: int, rng: np.random.Generator) -> Any:
        """A batch for the learner. It changes no state."""

    def clear(self) -> None: ...


class Stateful(Protocol):
    """A part whose state a checkpoint holds, as a nested dict of numpy arrays and JSON values."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: Mapping[str, Any]) -> None: ...


class Learner(Stateful, Protocol):
    """Trains a model on batches from a buffer."""

    def update(self, batch: Any, progress: Progress, /) -> None:
        """One gradient step."""

    def take_metrics(self) -> dict[str, float]:
        """Means over the updates since the last call."""


class Evaluator(Protocol):
    """Measures or films the agent, on a schedule."""

    @property
    def every(self) -> int:
        """Environment steps between evaluations."""

    def evaluate(self, moment: Progress) -> Mapping[str, Result]:
        """Named results for a row. Evaluators of one row are all given the same `moment`."""


class Sink(Protocol):
    """Where rows of metrics go: the run folder, the report, the terminal or W&B."""

    def write(self, row: Mapping[str, Result]) -> None:
        """Show or keep one row; it always has `env_steps`."""


class Saver(Protocol):
    """Keeps what a resume needs: the buffer's episodes and the loop's state."""

    def record(self, trajectories: Sequence[Trajectory]) -> None:
        """Take note of episodes that have just entered the buffer."""

    def is_due(self) -> bool: ...

    def save(self, state: Mapping[str, Any]) -> None: ...

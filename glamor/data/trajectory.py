"""One episode, and how its frames are stacked.

Shapes, here and everywhere: B batch, T time, K tokens, N plans, A actions, S stack, L labels,
D numbers in a continuous action. Actions are action numbers [T], or if continuous, values [T, D].
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from glamor.data.finite import describe_value, first_non_finite, frame_fault
from glamor.errors import BadInput

Array: TypeAlias = NDArray[Any]
Labels: TypeAlias = dict[str, float]

NO_ACTIONS = np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class Goal:
    """A goal: a frame, with the labels and perhaps the rendered picture of the same state."""

    frame: Array
    labels: Labels = field(default_factory=dict)
    picture: Array | None = None
    reset_seed: int | None = None  # of the episode in which it was seen
    task: int | None = None  # if the environment set it at that reset: its task's id, or else 0


@dataclass(frozen=True, eq=False)
class Verdict:
    """The environment's own test of an episode towards the goal that it set."""

    hits: Array  # [T + 1] whether it passed at each step, or within that step's action repeat
    achieved: bool  # under the benchmark's rule


@dataclass(frozen=True, eq=False)
class Trajectory:
    """An episode: T actions and the T + 1 frames around them. Frames and rewards are finite."""

    frames: Array
    actions: Array
    rewards: Array
    labels: dict[str, Array]  # T + 1 values for each name
    terminated: bool = False
    # Planned and never played because the episode terminated first.
    unplayed: Array = field(default_factory=NO_ACTIONS.copy)
    reset_seed: int = 0
    goal: Goal | None = None
    plans: dict[int, Array] = field(default_factory=dict)  # by the step at which each was made
    pictures: dict[int, Array] = field(default_factory=dict)  # by step, where it was filmed
    chance_seed: int | None = None  # given to the environment's generator after the reset
    truncated: bool = False  # by the environment
    # The probability that the policy gave each action; NaN where it is not known.
    probabilities: Array = field(default_factory=NO_ACTIONS.copy)
    glitch: str = ""  # names a value that was not finite, for which the episode was played again
    ends_in_glitch: bool = False  # every replay met one too; the steps before it are kept here
    verdict: Verdict | None = None

    def __post_init__(self) -> None:
        if len(self.unplayed) == 0:
            object.__setattr__(self, "unplayed", np.asarray(self.actions)[:0])
        if len(self.probabilities) == 0:
            object.__setattr__(self, "probabilities", np.full(len(self), np.nan))
        per_frame = {len(self.frames), *(len(values) for values in self.labels.values())}
        if per_frame != {len(self) + 1} or len(self.rewards) != len(self):
            raise ValueError("T actions need T rewards, and T + 1 frames and values of each label")
        if fault := episode_fault(np.asarray(self.frames), np.asarray(self.rewards)):
            raise BadInput(f"a trajectory must be finite, but at {fault}")

    def __len__(self) -> int:
        return len(self.actions)

    def as_goal(self, step: int) -> Goal:
        labels = {name: float(values[step]) for name, values in self.labels.items()}
        return Goal(self.frames[step].copy(), labels, self.pictures.get(step), self.reset_seed)

    def pieces(self, longest: int) -> Iterator["Trajectory"]:
        """The episode in pieces of at most `longest` steps; neighbours share a frame."""
        for start in range(0, len(self), longest):
            done, seen = slice(start, start + longest), slice(start, start + longest + 1)
            is_last = start + longest >= len(self)
            yield Trajectory(
                self.frames[seen],
                self.actions[done],
                self.rewards[done],
                {name: values[seen] for name, values in self.labels.items()},
                self.terminated and is_last,
                self.unplayed if is_last else NO_ACTIONS,
                self.reset_seed,
                probabilities=self.probabilities[done],
            )

    def remaining_plan(self, step: int) -> Array:
        """The actions that the policy still planned at `step`."""
        made = max(made for made in self.plans if made <= step)
        return self.plans[made][step - made :]


def episode_fault(frames: Array, rewards: Array) -> str:
    """A description of an episode's first value that is not finite, or an empty string."""
    if (index := first_non_finite(frames)) is not None:
        step = index // frames[0].size
        return f"step {step}: {frame_fault(frames[step])}"
    if (index := first_non_finite(rewards)) is not None:
        return f"step {index + 1}: the reward is {describe_value(rewards[index])}"
    return ""


def joined_labels(episodes: Sequence[Trajectory]) -> dict[str, Array]:
    """Each label over all frames of `episodes`; NaN where an episode lacks it."""
    return {
        name: np.concatenate(
            [each.labels.get(name, np.full(len(each) + 1, np.nan)) for each in episodes]
        )
        for name in dict.fromkeys(name for each in episodes for name in each.labels)
    }


def stack_steps(step: ArrayLike, stack: int) -> Array:
    """The S steps that make the state at `step`; the first frame stands in for earlier ones."""
    steps: Array = np.maximum(np.asarray(step)[..., None] + np.arange(1 - stack, 1), 0)
    return steps


def past_steps(step: ArrayLike, memory: int) -> Array:
    """The M steps before `step`; those before the episode's start are negative."""
    steps: Array = np.asarray(step)[..., None] + np.arange(-memory, 0)
    return steps

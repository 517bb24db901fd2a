"""A policy's input and output."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from glamor.data.spaces import Spaces
from glamor.data.trajectory import Array, past_steps, stack_steps

View: TypeAlias = tuple[Array, ...]  # one episode's state, goal and past


@dataclass(frozen=True)
class Situations:
    """A policy's input for B episodes. It has no labels, since no policy may see them."""

    states: Array  # [B, S, ...]
    goals: Array  # [B, ...] frames; an episode without a goal has its own latest frame here
    steps_left: Array  # [B]
    rngs: Sequence[np.random.Generator]  # each episode's own
    past: tuple[Array, ...] = ()  # with memory: frames [B, M, ...] and actions [B, M, ...]

    @classmethod
    def of(
        cls, views: Sequence[View], steps_left: ArrayLike, rngs: Sequence[np.random.Generator]
    ) -> Self:
        states, goals, *past = map(np.array, zip(*views, strict=True))
        return cls(states, goals, np.full(len(views), steps_left), rngs, tuple(past))


def no_action(spaces: Spaces) -> Array:
    """What stands in a past for a step without an action: −1, or if continuous, NaN."""
    if spaces.is_continuous:
        return np.full(spaces.action_size, np.nan, np.float32)
    return np.array(-1, np.int64)


def view_of(
    frames: Sequence[Array] | Array, actions: Sequence[Any] | Array, goal: Array, spaces: Spaces
) -> View:
    """The state, goal and past at the last of `frames`. `actions` lie between the frames."""
    now, dtype = len(frames) - 1, spaces.frame_dtype
    state = np.array([frames[step] for step in stack_steps(now, spaces.stack)], dtype)
    if not spaces.memory:
        return state, np.asarray(goal, dtype)
    steps = past_steps(now, spaces.memory).tolist()
    seen = np.array([frames[max(step, 0)] for step in steps], dtype)
    done = np.array([no_action(spaces) if step < 0 else actions[step] for step in steps])
    done = done.astype(no_action(spaces).dtype)
    return state, np.asarray(goal, dtype), seen, done


@dataclass(frozen=True)
class Chunk:
    """A policy's output: a plan to play. Without `ask_again_after`, the episode ends with it."""

    plan: Array
    ask_again_after: int | None = None
    probabilities: Array | None = None  # the policy's probability of each action, if known

    def __post_init__(self) -> None:
        plan = np.asarray(self.plan)  # a list will do
        is_numbers = plan.ndim == 1 and (plan.dtype.kind in "iu" or not plan.size)
        if not (is_numbers or (plan.ndim == 2 and plan.dtype.kind == "f")):
            raise ValueError(
                f"a chunk's plan is {self.plan!r:.60}; "
                "give a list of action numbers, or an array [steps, D] of continuous actions"
            )
        object.__setattr__(self, "plan", plan.astype(np.int64, copy=False) if is_numbers else plan)
        if self.ask_again_after is not None and len(self.actions) == 0:
            raise ValueError("a chunk must play at least one action before asking again")

    @property
    def actions(self) -> Array:
        return self.plan[: self.ask_again_after]

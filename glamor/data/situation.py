"""What a policy is asked, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glamor.data.trajectory import Array


@dataclass(frozen=True)
class Situations:
    """B episodes that wait for actions. Labels are left out: no policy may see them."""

    states: Array  # [B, S, ...]
    goals: Array  # [B, ...] frames; an episode without a goal has its own latest frame here
    steps_left: Array  # [B]
    rngs: Sequence[np.random.Generator]  # each episode's own


@dataclass(frozen=True)
class Chunk:
    """A plan to play. The episode ends with it, unless the policy is to be asked again."""

    plan: Array
    ask_again_after: int | None = None
    probabilities: Array | None = None  # the chance that each action had, if it is known

    def __post_init__(self) -> None:
        plan = np.asarray(self.plan)  # a list will do
        if plan.ndim != 1 or (plan.size and plan.dtype.kind not in "iu"):
            raise ValueError(f"a chunk's plan is {self.plan!r:.60}; give a list of action numbers")
        object.__setattr__(self, "plan", plan.astype(np.int64, copy=False))
        if self.ask_again_after is not None and len(self.actions) == 0:
            raise ValueError("a chunk must play at least one action before asking again")

    @property
    def actions(self) -> Array:
        return self.plan[: self.ask_again_after]

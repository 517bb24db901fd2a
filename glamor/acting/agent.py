"""A trained model as something that plans and acts, one observation at a time."""

import numpy as np
from numpy.typing import ArrayLike

from glamor.acting.config import PlannerConfig
from glamor.acting.planner import SamplingPlanner
from glamor.data.situation import Situations
from glamor.data.trajectory import Array, latest_state
from glamor.errors import BadInput
from glamor.models.compute import Compute
from glamor.models.glamor_model import GlamorModel
from glamor.seeds import random_stream


class Agent:
    """Observations and goals go in as the environment returns them."""

    def __init__(self, model: GlamorModel, planner: PlannerConfig, compute: Compute) -> None:
        self.model = model
        self.planner = SamplingPlanner(model, planner, compute)
        self.reset()

    def reset(self, seed: int = 0) -> None:
        """Forget the episode so far. Call it between episodes."""
        self._frames: list[Array] = []
        self._rng = random_stream(seed, "agent")
        self._goal: Array | None = None
        self._steps_left = 0

    def plan(
        self, observation: ArrayLike, goal: ArrayLike, steps_left: int | None = None, seed: int = 0
    ) -> list[int]:
        """The actions that should lead to `goal` if an episode began here. Changes no state."""
        horizon = self.model.spaces.horizon  # the model has seen no longer plan
        steps_left = horizon if steps_left is None else min(steps_left, horizon)
        if steps_left < 0:
            raise BadInput(f"steps_left is {steps_left}; it must be 0 or more")
        frames, goal = [self._frame(observation, "observation")], self._frame(goal, "goal")
        return self._plan(frames, goal, steps_left, random_stream(seed, "agent"))

    def act(self, observation: ArrayLike, goal: ArrayLike) -> int | None:
        """Record the frame and plan afresh: the next action, or None when it has arrived.

        As in evaluation, a goal gets one horizon of steps, and then None as well. With no
        deadline, an agent that replans can put off arriving for ever.
        """
        frame, goal = self._frame(observation, "observation"), self._frame(goal, "goal")
        if self._goal is None or not np.array_equal(goal, self._goal):
            self._goal, self._steps_left = goal, self.model.spaces.horizon
        self._frames = [*self._frames, frame][-self.model.spaces.stack :]
        plan = self._plan(self._frames, goal, self._steps_left, self._rng)
        self._steps_left -= bool(plan)
        return plan[0] if plan else None

    def _plan(
        self, frames: list[Array], goal: Array, steps_left: int, rng: np.random.Generator
    ) -> list[int]:
        state = latest_state(frames, self.model.spaces.stack)
        [plan] = self.planner.plan(
            Situations(state[None], goal[None], np.array([steps_left]), [rng])
        )
        return [int(action) for action in plan]

    def _frame(self, value: ArrayLike, name: str) -> Array:
        frame, spaces = np.asarray(value), self.model.spaces
        if frame.shape != spaces.frame_shape:
            raise BadInput(f"the {name} has shape {frame.shape}; give {spaces.frame_shape}")
        if frame.dtype.kind == "f" and np.dtype(spaces.frame_dtype).kind != "f":
            raise BadInput(f"the {name} holds floats; give {spaces.frame_dtype}, as in training")
        return frame.astype(spaces.frame_dtype, order="C")

"""A trained model as something that plans and acts, one observation at a time."""

from typing import Any

import numpy as np

from glamor.acting.config import PlannerConfig
from glamor.acting.planners import make_planner
from glamor.data.situation import Situations
from glamor.data.trajectory import Array, latest_state
from glamor.errors import BadInput
from glamor.models.compute import Compute
from glamor.models.goal_model import GoalModel
from glamor.seeds import random_stream


class Agent:
    """Observations and goals go in as the environment returns them."""

    def __init__(self, model: GoalModel, planner: PlannerConfig, compute: Compute) -> None:
        self.model = model
        self.planner = make_planner(model, planner, compute)
        self._whole_planner = make_planner(model, planner.to_the_end(), compute)
        self.reset()

    def reset(self, seed: int = 0) -> None:
        """Forget the episode so far. Call it between episodes."""
        self._frames: list[Array] = []
        self._rng = random_stream(seed, "agent")
        self._goal: Array | None = None
        self._steps_left = 0
        self._held: list[Any] = []  # what is left of the action that is being held

    def plan(
        self, observation: Any, goal: Any, steps_left: int | None = None, seed: int = 0
    ) -> list[Any]:
        """The actions that should lead to `goal` if an episode began here. Changes no state."""
        spaces = self.model.spaces
        if steps_left is not None and steps_left < 0:
            raise BadInput(f"steps_left is {steps_left}; it must be 0 or more")
        steps = spaces.horizon  # the model has seen no longer plan
        if steps_left is not None:
            steps = min(steps, steps_left // spaces.hold)
        frames, rng = [spaces.frame(observation)], random_stream(seed, "agent")
        situation = self._situation(frames, spaces.frame(goal, "goal"), steps, rng)
        return spaces.env_actions(self._whole_planner.plan(situation)[0])

    def act(self, observation: Any, goal: Any) -> Any | None:
        """Record the frame and plan afresh: the next action, or None when it has arrived.

        As in evaluation, a goal gets one horizon of steps, and then None as well. With no
        deadline, an agent that replans can put off arriving for ever.
        """
        spaces = self.model.spaces
        frame, goal = spaces.frame(observation), spaces.frame(goal, "goal")
        if self._goal is None or not np.array_equal(goal, self._goal):
            self._goal, self._steps_left = goal, spaces.horizon
        if not self._held:
            self._frames = [*self._frames, frame][-spaces.stack :]
            situation = self._situation(self._frames, goal, self._steps_left, self._rng)
            [plan] = self.planner.plan(situation)
            self._steps_left -= len(plan[:1])
            self._held = spaces.env_actions(plan[:1])
        return self._held.pop() if self._held else None

    def _situation(
        self, frames: list[Array], goal: Array, steps_left: int, rng: np.random.Generator
    ) -> Situations:
        state = latest_state(frames, self.model.spaces.stack)
        return Situations(state[None], goal[None], np.array([steps_left]), [rng])

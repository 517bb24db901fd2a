"""A trained agent, which plans and acts one observation at a time."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from glamor.acting.config import PlannerConfig
from glamor.acting.predictor import Predictor
from glamor.data.situation import Situations, no_action, view_of
from glamor.data.trajectory import NO_ACTIONS, Array
from glamor.errors import BadInput
from glamor.interfaces import Planner
from glamor.models.goal_model import GoalModel
from glamor.seeds import random_stream


class Agent:
    """A model with its planner. Observations and goals go in as the environment returns them.

    Where only parts of a goal count, their values alone will do, such as a `desired_goal`.
    """

    def __init__(
        self,
        model: GoalModel,
        config: PlannerConfig,
        make_planner: Callable[[PlannerConfig], Planner],
        predictor: Predictor | None = None,
    ) -> None:
        self.model, self._make_planner, self.predictor = model, make_planner, predictor
        self.planner = self.make_planner(config)
        self._open_loop_planner = self.make_planner(config.to_the_end())
        self._needs_goal = config.rank != "reward"
        self.reset()

    def make_planner(self, config: PlannerConfig) -> Planner:
        """A planner for the model. Where the environment judges success, it never stops early."""
        may_stop = config.stops and not self.model.spaces.own_goals
        return self._make_planner(replace(config, stops=may_stop))

    def reset(self, seed: int = 0) -> None:
        """Forget the episode so far. Call it between episodes."""
        window = max(self.model.spaces.stack, self.model.spaces.memory + 1)
        self._frames, self._actions = deque[Array](maxlen=window), deque[Array](maxlen=window - 1)
        self._rng = random_stream(seed, "agent")
        self._goal: Array | None = None
        self._steps_left = 0
        self._repeats: list[Any] = []  # the remaining repeats of the current action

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
        start = self._start(observation, self._goal_frame(goal), steps, seed)
        return spaces.env_actions(self._open_loop_planner.plan(start)[0])

    def act(self, observation: Any, goal: Any) -> Any | None:
        """Replan from this observation, and return the next action, or None once at the goal.

        As in evaluation, it also returns None after one horizon of steps for a goal. With no
        deadline, an agent that replans can put off arriving for ever.
        """
        spaces = self.model.spaces
        frame, goal = spaces.frame(observation), self._goal_frame(goal)
        if self._goal is None or not np.array_equal(goal, self._goal):
            self._goal, self._steps_left = goal, spaces.horizon
        if not self._repeats:
            self._frames.append(frame)
            view = view_of(self._frames, self._actions, goal, spaces)
            [plan] = self.planner.plan(Situations.of([view], self._steps_left, [self._rng]))
            self._actions.append(plan[0] if len(plan) else no_action(spaces))
            self._steps_left -= len(plan[:1])
            self._repeats = spaces.env_actions(plan[:1])
        return self._repeats.pop() if self._repeats else None

    def chance(self, observation: Any, goal: Any, actions: Sequence[Any]) -> float:
        """The outcome model's probability that playing `actions` from here ends on `goal`."""
        predictor, plan = self._numbered(actions)
        if not predictor.tolerances:
            raise BadInput("this run had no labels, so its outcome model cannot predict success")
        start = self._start(observation, self.model.spaces.goal_frame(goal))
        return float(predictor.success_probabilities(start, [plan])[0])

    def expected_reward(self, observation: Any, actions: Sequence[Any]) -> float:
        """The outcome model's expected sum of rewards for playing `actions` from here."""
        predictor, plan = self._numbered(actions)
        start = self._start(observation, self.model.spaces.frame(observation))
        return float(predictor.returns(start, [plan])[0])

    def _numbered(self, actions: Sequence[Any]) -> tuple[Predictor, Array]:
        if self.predictor is None:
            raise BadInput("this run has no outcome model; train with --outcome.learn true")
        spaces = self.model.spaces
        try:
            given = np.array(actions, float)[:: spaces.hold]
        except (ValueError, TypeError, IndexError):
            raise BadInput(
                f"actions is {actions!r:.60}; give a list of the environment's actions"
            ) from None
        if len(given) > self.predictor.steps:
            limit = self.predictor.steps * spaces.hold
            raise BadInput(f"the plan has {len(actions)} actions, and the model knows {limit}")
        return self.predictor, spaces.actions.nearest(given)[0] if len(given) else NO_ACTIONS

    def _goal_frame(self, goal: Any) -> Array:
        spaces = self.model.spaces
        if goal is None and not self._needs_goal:
            return np.zeros(spaces.frame_shape, spaces.frame_dtype)
        return spaces.goal_frame(goal)

    def _start(self, observation: Any, goal: Array, steps: int = 0, seed: int = 0) -> Situations:
        view = view_of([self.model.spaces.frame(observation)], [], goal, self.model.spaces)
        return Situations.of([view], steps, [random_stream(seed, "agent")])

"""What the agent needs to know of an environment, as a value that can be saved."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from glamor.data.action_map import ActionMap
from glamor.data.goal_parts import frame_of_parts, goal_positions
from glamor.data.own_goals import OwnGoals
from glamor.data.preprocessing import Part, Preprocessing
from glamor.data.trajectory import Array
from glamor.errors import BadInput


@dataclass(frozen=True)
class Spaces:
    """An environment as the agent sees it: its frames, its actions and its horizon."""

    frame_shape: tuple[int, ...]  # (features,), (height, width) or (height, width, channels)
    frame_dtype: str
    n_actions: int  # with continuous actions, those that random play draws from
    horizon: int  # maximum steps in an episode
    stack: int = 1  # frames in a state
    preprocessing: Preprocessing | None = None  # without it, an observation is its own frame
    action_map: ActionMap | None = None  # without it, an action is its own number
    hold: int = 1  # the action repeat: steps of the environment in one of the agent's
    memory: int = 0  # earlier steps that the model recalls
    action_names: tuple[str, ...] = ()  # if the environment gives one for each action
    declared: bool = False  # known to come from Gymnasium spaces, not from a dataset's values
    goal_parts: tuple[str, ...] = ()  # all that the agent reads of a goal, if not the whole frame
    own_goals: OwnGoals | None = None  # if the environment sets the goals and tests success

    @classmethod
    def of(
        cls,
        env: gymnasium.Env[Any, Any],
        horizon: int,
        stack: int = 1,
        preprocessing: Preprocessing | None = None,
        action_map: ActionMap | None = None,
        hold: int = 1,
    ) -> Self:
        """An environment's spaces. By default a Box observation of 1 to 3 axes is its own frame."""
        observed, actions = env.observation_space, env.action_space
        if not preprocessing and isinstance(observed, Box) and 1 <= len(observed.shape) <= 3:
            shape, dtype = observed.shape, observed.dtype.name
        else:
            preprocessing = preprocessing or Preprocessing.of(observed)
            shape, dtype = preprocessing.frame_shape, preprocessing.dtype
        if not action_map and isinstance(actions, Discrete) and actions.start == 0:
            count = int(actions.n)
        else:
            action_map = action_map or ActionMap.of(actions)
            count = action_map.count
        names = _action_names(env, count)
        return cls(
            shape, dtype, count, horizon, stack, preprocessing, action_map, hold, 0, names, True
        )

    @property
    def is_image(self) -> bool:
        return len(self.frame_shape) > 1

    @property
    def image_shape(self) -> tuple[int, ...]:
        """The shape of the image in a frame; empty if there is none."""
        if self.preprocessing:
            return self.preprocessing.image_shape
        return self.frame_shape if self.is_image else ()

    @property
    def images(self) -> tuple[Part, ...]:
        """The parts of an observation that are joined into the frame's image."""
        if self.preprocessing:
            return self.preprocessing.images
        white = 255 if self.frame_dtype == "uint8" else 1
        image = Part((), self.frame_shape, "channels-last", value_range=(0, white))
        return (image,) if self.is_image else ()

    @property
    def parts(self) -> tuple[Part, ...]:
        """All parts of an observation that are read, in the frame's order."""
        if self.preprocessing:
            return self.images + self.preprocessing.vectors
        return self.images or (Part((), self.frame_shape),)

    @property
    def frame_bytes(self) -> int:
        """The raw size of a frame as the buffer stores it."""
        return self.array_bytes - (3 * math.prod(self.image_shape) if self.recipe.packed else 0)

    @property
    def array_bytes(self) -> int:
        return math.prod(self.frame_shape) * np.dtype(self.frame_dtype).itemsize

    @property
    def is_rendered(self) -> bool:
        return bool(self.preprocessing and self.preprocessing.rendered)

    @cached_property
    def actions(self) -> ActionMap:
        return self.action_map or ActionMap.numbered(self.n_actions)

    @property
    def is_continuous(self) -> bool:
        """Whether an action is `action_size` real numbers, and not the number of a choice."""
        return bool(self.action_map and self.action_map.continuous)

    @property
    def action_size(self) -> int:
        return len(self.actions.values)

    @cached_property
    def idle_action(self) -> Array:
        """A plan of one action that does least: the middle of a Box, or else the first."""
        if not self.actions.is_float:
            return np.zeros(1, np.int64)
        return self.actions.nearest(np.mean(self.actions.bounds, axis=0)[None])[0]

    def with_continuous_actions(self, wanted: bool = True) -> Self:
        """These spaces with real actions if they are `wanted` and the environment's are floats."""
        if not (self.action_map and self.action_map.is_float):
            return self
        return replace(self, action_map=replace(self.action_map, continuous=wanted))

    @cached_property
    def goal_positions(self) -> Array | None:
        """The indices in a flattened frame that the agent reads of a goal; None for all."""
        return self.positions(self.goal_parts) if self.goal_parts else None

    @property
    def recipe(self) -> Preprocessing:
        """The preprocessing, or one that leaves an observation as it is."""
        if self.is_image:
            size = self.frame_shape[0], self.frame_shape[1]
            return self.preprocessing or Preprocessing(self.images, size=size)
        return self.preprocessing or Preprocessing(vectors=self.parts)

    def positions(self, names: Sequence[str]) -> Array:
        """The indices in a flattened frame of parts such as `observation.19:22`."""
        return goal_positions(names, self.recipe)

    @cached_property
    def _label_positions(self) -> dict[str, int]:
        labels = self.own_goals.labels if self.own_goals else ()
        return {name: int(self.positions([part])[0]) for name, part in labels}

    def labels_in(self, frames: Array) -> dict[str, Array]:
        """The default labels [N] of the environment's own goals, which frames [N, ...] hold."""
        flat = frames.reshape(len(frames), -1)
        return {name: flat[:, at].astype(np.float64) for name, at in self._label_positions.items()}

    def goal_frame(self, goal: Any) -> Array:
        """The frame of a goal that is a whole observation, or only the values of its parts."""
        positions = self.goal_positions
        is_tuple = isinstance(goal, tuple) and self.parts[0].path[:1] == (0,)
        if positions is None or isinstance(goal, Mapping) or is_tuple:
            is_robot = isinstance(goal, Mapping) and self.own_goals and "desired_goal" in goal
            if is_robot and not np.array_equal(goal["desired_goal"], goal.get("achieved_goal")):
                raise BadInput(
                    'the goal is an observation with two goals in it; give its "desired_goal", '
                    'or its "achieved_goal" to return to that state'
                )
            return self.frame(goal, "goal")
        if (frame := frame_of_parts(goal, positions, self.recipe)) is None:
            raise BadInput(
                f"the goal is {goal!r:.40}; give the {len(positions)} values of "
                f"{', '.join(self.goal_parts)}, or a whole observation"
            )
        return frame.reshape(self.frame_shape).astype(self.frame_dtype)

    def frame(self, observation: Any, name: str = "observation") -> Array:
        """The network's input for an observation. A new array, as environments reuse theirs."""
        if self.preprocessing:
            try:
                return self.preprocessing.frame(observation)
            except BadInput as error:
                raise BadInput(f"the {name} {error}") from None
        frame = np.asarray(observation)
        if frame.shape != self.frame_shape:
            raise BadInput(f"the {name} has shape {frame.shape}; give {self.frame_shape}")
        if frame.dtype.kind == "f" and np.dtype(self.frame_dtype).kind != "f":
            raise BadInput(f"the {name} holds floats; give {self.frame_dtype}, as in training")
        return frame.astype(self.frame_dtype, order="C")

    def env_action(self, action: Any) -> Any:
        return self.action_map.env_action(action) if self.action_map else action

    def env_actions(self, plan: Array) -> list[Any]:
        """The environment's actions that play `plan`, with the action repeat applied."""
        return [self.env_action(action) for action in plan.repeat(self.hold, axis=0).tolist()]


def _action_names(env: gymnasium.Env[Any, Any], count: int) -> tuple[str, ...]:
    has_names = isinstance(env, gymnasium.Env) and env.has_wrapper_attr("action_names")
    names = tuple(map(str, env.get_wrapper_attr("action_names"))) if has_names else ()
    return names if len(names) == count else ()

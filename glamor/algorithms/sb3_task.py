"""Episodes in Stable-Baselines3's form: goal dictionaries, and a reward from the labels."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from glamor.data.labels import Gaps, Tolerances, label_matrix
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Array, Goal, Trajectory, stack_steps
from glamor.models.actions import ActionScale
from glamor.models.compute import Compute
from glamor.models.goal_model import GoalModel
from glamor.training.config import SB3Config


@dataclass(frozen=True)
class Transitions:
    """An episode of T steps."""

    observations: dict[str, Array]  # T + 1 under each key
    actions: Array  # if continuous, from −1 to 1
    rewards: Array
    terminated: bool  # if not, its last state still has a value


class RewardedTask(gymnasium.Env[Any, Any]):
    """The spaces and reward that Stable-Baselines3 reads. Episodes come from the sampler.

    A goal is a flat frame and then the bytes of its labels, because hindsight replay hands the
    reward nothing but goals. `ModelFeatures` cuts the labels off before the network reads it.
    """

    def __init__(
        self,
        spaces: Spaces,
        tolerances: Tolerances,
        config: SB3Config,
        goal_of: Callable[[int], Goal],
    ) -> None:
        """`goal_of` gives the goal of an episode by its number."""
        self.config = config
        self._stack, self._tolerances, self._goal_of = spaces.stack, tolerances, goal_of
        self._dtype: Any = np.uint8 if spaces.frame_dtype == "uint8" else np.float32
        self._size = math.prod(spaces.frame_shape)
        goal = self._packed(np.zeros((1, self._size)), np.zeros((1, len(tolerances)))).size
        sizes = {
            "observation": spaces.stack * self._size,
            "achieved_goal": goal,
            "desired_goal": goal,
        }
        self.action_space = gymnasium.spaces.Discrete(spaces.n_actions)
        self._scale = ActionScale(spaces) if spaces.is_continuous else None
        if self._scale:
            self.action_space = gymnasium.spaces.Box(-1, 1, (spaces.action_size,))
        self.observation_space = gymnasium.spaces.Dict(
            {key: gymnasium.spaces.Box(0, 255, (size,), self._dtype) for key, size in sizes.items()}
        )

    def compute_reward(self, achieved_goal: Array, desired_goal: Array, _infos: object) -> Array:
        """1 for each step that ends on the goal. Arriving ends no episode, as in evaluation."""
        columns = (
            x[:, self._size :].copy().view(np.float64).T for x in (achieved_goal, desired_goal)
        )
        here, there = (dict(zip(self._tolerances, each, strict=True)) for each in columns)
        return Gaps(here, there, self._tolerances).arrived.astype(np.float32)

    def transitions(self, episode: Trajectory, number: int) -> Transitions:
        goal, count = self._goal_of(number), len(episode) + 1
        absent = np.full(count, np.nan)
        labels = np.stack([episode.labels.get(name, absent) for name in self._tolerances], axis=1)
        achieved = self._packed(episode.frames, labels)
        desired = self._packed(goal.frame[None], label_matrix([goal], self._tolerances))
        states = achieved[stack_steps(np.arange(count), self._stack), : self._size]
        observations = {
            "observation": states.reshape(count, -1),
            "achieved_goal": achieved,
            "desired_goal": np.broadcast_to(desired, achieved.shape),
        }
        actions, rewards = episode.actions, self.compute_reward(achieved[1:], desired, None)
        if self._scale and len(actions):
            actions = self._scale(torch.tensor(actions)).numpy()
        return Transitions(observations, actions, rewards, episode.terminated)

    def _packed(self, frames: Array, labels: Array) -> Array:
        flat = frames.reshape(len(frames), -1).astype(self._dtype)
        return np.hstack([flat, np.ascontiguousarray(labels, np.float64).view(self._dtype)])


class ModelFeatures(BaseFeaturesExtractor):
    """A feature extractor made of the same encoders and mixer as GLAMOR's model."""

    def __init__(self, space: gymnasium.Space[Any], model: GoalModel, compute: Compute) -> None:
        is_mixed = not isinstance(model.mixer, nn.Identity)
        super().__init__(space, model.config.context if is_mixed else 2 * model.config.features)
        self.model, self.compute = model, compute

    def forward(self, observations: dict[str, Tensor]) -> Tensor:
        shape, stack = self.model.spaces.frame_shape, self.model.spaces.stack
        states = observations["observation"].reshape(-1, stack, *shape)
        goals = observations["desired_goal"][:, : math.prod(shape)].reshape(-1, *shape)
        with self.compute.autocast():
            context: Tensor = self.model(states, goals).context
        return context.float()


def copy_of(model: GoalModel, *without: str) -> GoalModel:
    """A copy that lacks the named layers, and shares the normaliser, which no loss trains."""
    stand_ins = {id(getattr(model, name)): nn.Identity() for name in without}
    return copy.deepcopy(model, {id(model.normaliser): model.normaliser, **stand_ins})

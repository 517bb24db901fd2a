"""Asking the outcome model about plans."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from glamor.data.labels import Tolerances
from glamor.data.situation import Situations, view_of
from glamor.data.trajectory import NO_ACTIONS, Array, Trajectory
from glamor.models.compute import Compute
from glamor.models.config import OutcomeConfig
from glamor.models.goal_model import GoalModel
from glamor.models.outcome_model import OutcomeModel


@dataclass(frozen=True)
class Forecaster:
    """Each plan is taken to be played to its end, whatever happens on the way."""

    model: GoalModel
    outcome: OutcomeModel
    compute: Compute

    @classmethod
    def new(
        cls, model: GoalModel, config: OutcomeConfig, tolerances: Tolerances, compute: Compute
    ) -> Self:
        features = model.config.features * (2 if model.spaces.memory else 1)
        with model.randomness("outcome"):
            outcome = OutcomeModel(config, features, model.spaces.n_actions, tolerances)
        return cls(model, outcome.to(compute.device), compute)

    @property
    def steps(self) -> int:
        """How far ahead it is trained to look."""
        return min(self.outcome.config.steps, self.model.spaces.horizon)

    @torch.no_grad()
    def features(self, states: Array, past: Sequence[Array] = ()) -> Tensor:
        self.model.set_training(False)
        with self.compute.autocast():
            return self.model.state_features(*map(self.compute.tensor, (states, *past)))

    @torch.no_grad()
    def goal_labels(self, goals: Array) -> Tensor:
        """Read off the goals' frames, so that a plain picture will do."""
        states = goals[:, None].repeat(self.model.spaces.stack, axis=1)
        hidden, _ = self.outcome.begin(self.features(states))
        labels: Tensor = self.outcome(hidden[0]).likeliest()
        return labels

    @torch.no_grad()
    def chances(self, situations: Situations, plans: Sequence[Array]) -> Array:
        """That each plan ends on its goal."""
        hidden, ends = self._along(situations, plans)
        goals = self.goal_labels(situations.goals)
        return self.outcome.chance(self.outcome(hidden[ends]), goals).numpy(force=True)

    def first_chances(self, rollouts: Sequence[Trajectory]) -> Array:
        """Of the first plan of each episode, which must have a goal."""
        spaces = self.model.spaces
        views = [view_of(x.frames[:1], [], x.goal.frame, spaces) for x in rollouts if x.goal]
        plans = [each.plans.get(0, NO_ACTIONS) for each in rollouts]
        return self.chances(Situations.of(views, spaces.horizon, []), plans)

    @torch.no_grad()
    def returns(self, situations: Situations, plans: Sequence[Array]) -> Array:
        hidden, ends = self._along(situations, plans)
        so_far = torch.nn.functional.pad(self.outcome(hidden[:, 1:]).returns(), (1, 0))
        return so_far[ends].numpy(force=True)

    def _along(
        self, situations: Situations, plans: Sequence[Array]
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """The hidden states [B, T + 1, units], and the index of each plan's last."""
        lengths, tensor = np.array([len(plan) for plan in plans]), self.compute.tensor
        actions = np.zeros((len(plans), max(lengths.max(), 1)), np.int64)
        actions[np.arange(actions.shape[1]) < lengths[:, None]] = np.concatenate(plans)
        hidden = self.outcome.along(
            self.features(situations.states, situations.past), tensor(actions)
        )
        return hidden, (tensor(np.arange(len(plans))), tensor(lengths))

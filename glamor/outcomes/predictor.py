"""The outcome model with the encoder that it reads: predictions for complete plans."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from glamor.acting.config import PlannerConfig
from glamor.acting.prefixes import Prefixes
from glamor.data.labels import Ball, Circular, Tolerances, label_matrix, tolerances_from
from glamor.data.results import Weights
from glamor.data.situation import Situations, view_of
from glamor.data.trajectory import NO_ACTIONS, Array, Goal, Trajectory
from glamor.models.arrays import as_tensors, copied_arrays
from glamor.models.compute import Compute
from glamor.models.config import OutcomeConfig
from glamor.models.decoder import IncrementalDecoder
from glamor.models.goal_model import GoalModel
from glamor.outcomes.model import OutcomeModel
from glamor.outcomes.ranking import PredictedPrefixes


@dataclass(frozen=True)
class OutcomePredictor:
    """Predicts where plans lead when they are played to their end, open loop."""

    model: GoalModel
    outcome: OutcomeModel
    compute: Compute

    @classmethod
    def new(
        cls, model: GoalModel, config: OutcomeConfig, tolerances: Tolerances, compute: Compute
    ) -> Self:
        seen, spaces = model.config.features, model.spaces
        with model.randomness("outcome"):
            recalled = seen if spaces.memory else 0
            outcome = OutcomeModel(config, seen, recalled, spaces.n_actions, tolerances)
        return cls(model, outcome.to(compute.device), compute)

    @classmethod
    def from_weights(cls, model: GoalModel, saved: Weights, compute: Compute) -> Self:
        config = OutcomeConfig(**saved.description["config"])
        tolerances = tolerances_from(saved.description["tolerances"])
        predictor = cls.new(model, config, tolerances, compute)
        predictor.outcome.load_state_dict(as_tensors(saved.arrays))
        return predictor

    def weights(self) -> Weights:
        """The outcome model's weights and settings, as a snapshot stores them."""
        stored = {
            k: asdict(x) if isinstance(x, Circular | Ball) else x
            for k, x in self.tolerances.items()
        }
        description = {"config": asdict(self.outcome.config), "tolerances": stored}
        return Weights(copied_arrays(self.outcome.state_dict()), description)

    @property
    def tolerances(self) -> Tolerances:
        return self.outcome.tolerances

    def prefixes(
        self, decoder: IncrementalDecoder, config: PlannerConfig, situations: Situations
    ) -> Prefixes:
        with torch.autocast(self.compute.device.type, enabled=False):
            features = self.features(situations.states, situations.past)
            goals = self.goal_labels(situations.goals)
            return PredictedPrefixes(
                decoder, config, situations, self.compute, self.outcome, features, goals
            )

    @property
    def steps(self) -> int:
        """The longest plan that it is trained on."""
        return min(self.outcome.config.lookahead, self.model.spaces.horizon)

    @torch.no_grad()
    def features(self, states: Array, past: Sequence[Array] = ()) -> Tensor:
        self.model.set_training(False)
        with self.compute.autocast():
            return self.model.state_features(*map(self.compute.tensor, (states, *past)))

    def with_tolerances(self, tolerances: Tolerances) -> Self | None:
        """Judge success by `tolerances` from now on. None if it does not predict their labels."""
        if not tolerances.keys() <= self.outcome.tolerances.keys():
            return None
        self.outcome.set_tolerances(tolerances)
        return self

    def frame_features(self, frames: Array) -> Tensor:
        return self.features(frames[:, None].repeat(self.model.spaces.stack, axis=1))

    @torch.no_grad()
    def goal_labels(self, goals: Array) -> Tensor:
        """The labels that it predicts from the goals' frames."""
        return self.outcome.labels_of(self.frame_features(goals))

    @torch.no_grad()
    def success_probabilities(
        self, situations: Situations, plans: Sequence[Array], goals: Sequence[Goal] = ()
    ) -> Array:
        """The probability that each plan ends on its goal; NaN if it is longer than `steps`.

        The labels that `goals` have are used in place of those read off their frames.
        """
        hidden, ends = self._along(situations, plans)
        labels = self.goal_labels(situations.goals)
        if goals:
            known = self.compute.tensor(label_matrix(goals, self.outcome.tolerances)).to(labels)
            labels = known.where(known.isfinite(), labels)
        probabilities = self.outcome.success_probability(self.outcome(hidden[ends]), labels)
        return probabilities.masked_fill(ends[1] > self.steps, math.nan).numpy(force=True)

    def first_plan_probabilities(self, rollouts: Sequence[Trajectory]) -> Array:
        """The probability of success of each episode's first plan."""
        spaces, goals = self.model.spaces, [each.goal for each in rollouts if each.goal]
        starts = zip(rollouts, goals, strict=True)
        views = [view_of(each.frames[:1], [], goal.frame, spaces) for each, goal in starts]
        plans = [each.plans.get(0, NO_ACTIONS) for each in rollouts]
        return self.success_probabilities(Situations.of(views, spaces.horizon, []), plans, goals)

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
        features = self.features(situations.states, situations.past)
        hidden = self.outcome.along(features, tensor(actions))
        return hidden, (tensor(np.arange(len(plans))), tensor(lengths))

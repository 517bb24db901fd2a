"""Prefixes that the outcome model ranks in place of the ratio, under any search."""

import math

import torch
from torch import Tensor

from glamor.acting.config import PlannerConfig
from glamor.acting.prefixes import Prefixes
from glamor.acting.score import score_tokens, unsupported
from glamor.data.situation import Situations
from glamor.models.compute import Compute
from glamor.models.decoder import IncrementalDecoder
from glamor.outcomes.model import OutcomeModel

STEP_COST = 0.002  # in probability, so that the shorter of two certain plans wins


class PredictedPrefixes(Prefixes):
    """Partial plans that are ranked by predicted success or reward.

    For success, the ratio still proposes the actions. For reward, the action prior does.
    """

    def __init__(
        self,
        decoder: IncrementalDecoder,
        config: PlannerConfig,
        situations: Situations,
        compute: Compute,
        outcome: OutcomeModel,
        features: Tensor,
        goal_labels: Tensor,
    ) -> None:
        super().__init__(decoder, config, situations, outcome.embedding.num_embeddings, compute)
        self._outcome, self._state, self._goals = outcome, outcome.begin(features), goal_labels
        self._reward = torch.zeros_like(self.totals)
        self._survival = torch.ones_like(self.totals)

    def options(self) -> tuple[Tensor, Tensor]:
        inverse, prior = self._decoder.step(self._last)
        with torch.autocast(self.totals.device.type, enabled=False):
            if self._length:
                _, self._state = self._outcome.unroll(self._state, self._last[:, None])
            predicted = self._outcome(self._state[0][0])
        is_dead, is_over = self.totals == -math.inf, self._steps_left == self._length
        if self._config.rank == "success":
            scores, excluded = score_tokens(inverse, prior, self._config)
            success = self._outcome.success_probability(predicted, self._goals)
            ended = success.double() - STEP_COST * self._length
        else:
            if self._length:
                self._reward = self._reward + self._survival * predicted.reward
                self._survival = self._survival * predicted.continue_logit.sigmoid()
            scores, excluded = prior, unsupported(prior, self._config)
            # It may not stop early, and a beam goes on from the prefixes that have earned most.
            is_early = ~is_over & (self._length < self._config.depth)
            ended = self._reward.masked_fill(is_early, -math.inf)
            self.totals = self._reward.masked_fill(is_dead, -math.inf)
        actions = scores[:-1].masked_fill(excluded[:-1] | is_over, -math.inf)
        return ended.masked_fill(is_dead, -math.inf), actions

    def keep(self, rows: Tensor) -> None:
        super().keep(rows)
        self._state = self._state[0][:, rows], self._state[1][:, rows]
        self._goals, self._reward, self._survival = (
            each[rows] for each in (self._goals, self._reward, self._survival)
        )

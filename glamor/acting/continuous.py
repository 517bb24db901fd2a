"""GLAMOR's planners for continuous actions: sampling, and the cross-entropy method."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from glamor.acting.config import PlannerConfig
from glamor.acting.score import pick, score_prefixes
from glamor.data.situation import Situations
from glamor.data.trajectory import Array
from glamor.errors import BadInput
from glamor.models.compute import Compute
from glamor.models.glamor_model import GlamorModel
from glamor.models.mixture import Mixture


@dataclass(frozen=True)
class ContinuousPlanner:
    """Draws plans from the inverse model, and plays the best, or with cem the mean of the best.

    The cross-entropy method fits only to plans from the best plan's own Gaussian, since the mean
    of two ways round an obstacle runs into it.
    """

    model: GlamorModel
    config: PlannerConfig
    compute: Compute

    def __post_init__(self) -> None:
        if self.config.search == "beam" or self.config.rank != "ratio":
            raise BadInput(
                "continuous plans are found by sampling or cem, and ranked by the ratio; "
                "for anything else, train with --env.bins 3"
            )

    def plan(self, situations: Situations) -> list[Array]:
        model = self.model
        model.set_training(False)
        with torch.inference_mode():
            with self.compute.autocast():
                mixtures = model.mixtures(model(*self.compute.situations(situations)))
            inverse, prior = (x.first(self.config.depth or model.config.chunk) for x in mixtures)
            plans, lengths = self._search(inverse, prior, situations)
            plans = model.action_scale.undo(plans)
        return [plan[:n] for plan, n in zip(plans.numpy(force=True), lengths.tolist(), strict=True)]

    def _search(
        self, inverse: Mixture, prior: Mixture, situations: Situations
    ) -> tuple[Tensor, Tensor]:
        """The best plans [B, K, D] and their lengths [B]."""
        config, tensor = self.config, self.compute.tensor
        is_cem, steps_left = config.search == "cem", tensor(situations.steps_left)
        gaussians = self._gaussians(inverse, situations)
        episodes = torch.arange(len(gaussians), device=gaussians.device)[:, None]
        means, deviations = inverse.means[episodes, gaussians], inverse.deviations
        deviations = config.temperature * deviations[episodes, gaussians]
        shape = means.shape[1:]
        for _ in range(config.rounds if is_cem else 1):
            noise = np.array([rng.standard_normal(shape, np.float32) for rng in situations.rngs])
            plans = (means + deviations * tensor(noise)).clamp(-1, 1)
            log_probs = inverse.log_probs(plans), prior.log_probs(plans)
            totals, lengths = score_prefixes(*log_probs, shape[-1], steps_left, config).max(2)
            top = totals.topk(math.ceil(config.elite_share * shape[0]) if is_cem else 1).indices
            best, elites = top[:, :1], plans[episodes, top]
            is_alike = gaussians[episodes, top] == gaussians[episodes, best]
            weights = (is_alike / is_alike.sum(1, keepdim=True))[..., None, None]
            means = (weights * elites).sum(1, keepdim=True)
            spread = (weights * (elites - means).square()).sum(1, keepdim=True).sqrt()
            # Half of the old width stays, so that a few elites cannot collapse the search.
            deviations = ((deviations[episodes, best] + spread) / 2).expand_as(plans)
            gaussians = torch.zeros_like(gaussians)
        return means[:, 0], lengths[episodes, best][:, 0]

    def _gaussians(self, inverse: Mixture, situations: Situations) -> Tensor:
        """The Gaussian [B, N] that each candidate is drawn from; the first is the likeliest."""
        odds = inverse.log_weights + functional.logsigmoid(-inverse.end_logits[..., 0])
        draws = np.array([rng.random(self.config.samples, np.float32) for rng in situations.rngs])
        drawn = pick(odds.T[..., None], 1, self.compute.tensor(draws))
        drawn[:, 0] = odds.argmax(1)
        return drawn

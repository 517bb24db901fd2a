"""A density over sequences of continuous actions that can end: a mixture of M Gaussians."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from glamor.models.config import ModelConfig


class Mixture(NamedTuple):
    """B densities over plans of up to K actions in [−1, 1]. Each Gaussian is a whole plan."""

    log_weights: Tensor  # [B, M]
    end_logits: Tensor  # [B, M, K], of END in place of each action, if it has not come before
    means: Tensor  # [B, M, K, D]
    deviations: Tensor  # [B, M, K, D]

    def first(self, count: int) -> "Mixture":
        """The density of the first `count` actions."""
        return Mixture(self.log_weights, *(each[:, :, :count] for each in self[1:]))

    def log_probs(self, plans: Tensor) -> tuple[Tensor, Tensor]:
        """The log-densities [B, N, K] of each action of plans [B, N, K, D], and of END instead.

        Both are conditioned on the actions before, as an autoregressive model's would be.
        """
        errors = (plans[:, None] - self.means[:, :, None]) / self.deviations[:, :, None]
        widths = (self.deviations * math.sqrt(2 * math.pi)).log().sum(3)
        actions = (functional.logsigmoid(-self.end_logits) - widths)[:, :, None]
        actions = actions - errors.square().sum(4) / 2
        weights = (actions.cumsum(3) - actions + self.log_weights[:, :, None, None]).log_softmax(1)
        ends = functional.logsigmoid(self.end_logits)[:, :, None]
        return (weights + actions).logsumexp(1), (weights + ends).logsumexp(1)

    def segment_log_probs(self, actions: Tensor, lengths: Tensor) -> Tensor:
        """The log-likelihood [B] of each segment's first K tokens: its actions, and then END."""
        position = torch.arange(self.means.shape[2], device=lengths.device)
        actions = functional.pad(actions, (0, 0, 0, len(position) - actions.shape[1]))
        played, ended = (each[:, 0] for each in self.log_probs(actions[:, None]))
        tokens = torch.where(position < lengths[:, None], played, ended)
        return (tokens * (position <= lengths[:, None])).sum(1)


class MixtureHead(nn.Module):
    """Gives the `Mixture` of a context, in one pass."""

    def __init__(self, body: nn.Module, width: int, config: ModelConfig, action_size: int) -> None:
        """`body` turns the context into `width` features."""
        super().__init__()
        self._shape, self._min_deviation = (config.chunk, action_size), config.min_deviation
        self._sizes = [1, config.chunk, *[config.chunk * action_size] * 2]
        self.body = body
        self.output = nn.Linear(width, config.components * sum(self._sizes))
        self.output.weight.data *= 0.3  # so that every Gaussian starts out covering the data

    def forward(self, context: Tensor) -> Mixture:
        outputs = self.output(self.body(context)).float().unflatten(1, (-1, sum(self._sizes)))
        weights, ends, means, spreads = outputs.split(self._sizes, dim=2)
        deviations = 0.7 * functional.softplus(spreads) + self._min_deviation
        return Mixture(
            weights[..., 0].log_softmax(1),
            ends,
            means.unflatten(2, self._shape),
            deviations.unflatten(2, self._shape),
        )

"""Mixers combine the features of a state and a goal into the inverse model's context."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from glamor.models.config import ModelConfig

OCTAVES = 8
NOISE = 1e-3  # the epsilon of the RMS norm, so that a tiny difference stays small


class Difference(nn.Module):
    """Replaces the goal's features with their RMS-normalised difference from the state's.

    What both show cancels, such as a layout, by which a network could otherwise recognise an
    episode and recall its actions. And a goal that is one cell away differs as clearly as any.
    """

    def forward(self, both: Tensor) -> Tensor:
        state, goal = both.float().chunk(2, dim=1)
        return torch.cat([state, functional.rms_norm(goal - state, goal.shape[1:], eps=NOISE)], 1)


class Gated(nn.Module):
    """A gated residual block. Its products can, for example, rotate a difference by a heading."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.inputs = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width))
        self.output = nn.Linear(width, width)

    def forward(self, features: Tensor) -> Tensor:
        gates, values = self.inputs(features).chunk(2, dim=1)
        change: Tensor = self.output(functional.silu(gates) * values)
        return features + change


class Deadline(nn.Module):
    """Embeds the number of steps left, most finely for the last few, which matter most."""

    scales: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.output = nn.Linear(OCTAVES, width)
        self.register_buffer("scales", 2.0 ** torch.arange(OCTAVES), persistent=False)

    def forward(self, steps_left: Tensor) -> Tensor:
        features: Tensor = self.output(4 * torch.exp(-steps_left[:, None] / self.scales))
        return features


def make_mixer(config: ModelConfig) -> nn.Module:
    inputs, hidden, context = 2 * config.features, config.mixer_hidden, config.context
    if config.relative:
        blocks = (Gated(context) for _ in range(2))
        return nn.Sequential(
            Difference(), nn.Linear(inputs, context), *blocks, nn.LayerNorm(context)
        )
    return nn.Sequential(
        nn.Linear(inputs, hidden),
        nn.LayerNorm(hidden),
        nn.ReLU(),
        nn.Linear(hidden, context),
        nn.ReLU(),
    )

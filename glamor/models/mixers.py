"""Mixers combine the features of a state and a goal into the inverse model's context."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from glamor.data.spaces import Spaces
from glamor.models.config import ModelConfig
from glamor.models.normaliser import Normaliser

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


class VectorGoal(nn.Module):
    """Encodes a goal vector with its difference from the state, as a size and as a direction.

    The size is compressed, so that the last small step is read as finely as the first large one.
    """

    positions: Tensor

    def __init__(self, spaces: Spaces, features: int) -> None:
        super().__init__()
        size, parts = spaces.frame_shape[0], spaces.goal_positions
        positions = torch.arange(size) if parts is None else torch.tensor(parts)
        self.register_buffer("positions", positions, persistent=False)
        self.output = nn.Linear(size + 3 * len(positions), features)

    def forward(self, frames: Tensor, goals: Tensor, normaliser: Normaliser) -> Tensor:
        """Features [B, F] of the latest frames [B, size] and their goals, as they are stored."""
        difference = normaliser.difference(goals, frames)[:, self.positions]
        frames, goals = normaliser(frames), normaliser(goals)[:, self.positions]
        direction = functional.rms_norm(difference, difference.shape[1:], eps=10 * NOISE)
        features: Tensor = self.output(
            torch.cat([frames, goals, torch.asinh(4 * difference), direction], dim=1)
        )
        return features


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


def gated_network(inputs: int, width: int, blocks: int) -> nn.Sequential:
    gated = (Gated(width) for _ in range(blocks))
    return nn.Sequential(nn.Linear(inputs, width), *gated, nn.LayerNorm(width))


def make_mixer(config: ModelConfig) -> nn.Module:
    inputs, hidden, context = 2 * config.features, config.mixer_hidden, config.context
    if config.relative == "vector":
        return gated_network(inputs, context, 2)
    if config.relative:
        return nn.Sequential(Difference(), *gated_network(inputs, context, 2))
    return nn.Sequential(
        nn.Linear(inputs, hidden),
        nn.LayerNorm(hidden),
        nn.ReLU(),
        nn.Linear(hidden, context),
        nn.ReLU(),
    )

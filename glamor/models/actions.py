"""Actions as a network's input, whether they are action numbers or continuous."""

import torch
from torch import Tensor, nn

from glamor.data.spaces import Spaces


class ActionScale(nn.Module):
    """Maps continuous actions [..., D] from the environment's units to [−1, 1], and back."""

    centre: Tensor
    radius: Tensor

    def __init__(self, spaces: Spaces) -> None:
        super().__init__()
        low, high = map(torch.tensor, spaces.actions.bounds)
        self.register_buffer("centre", (low + high) / 2, persistent=False)
        self.register_buffer(
            "radius", torch.where(high > low, (high - low) / 2, 1), persistent=False
        )

    def forward(self, actions: Tensor) -> Tensor:
        return (actions - self.centre) / self.radius

    def undo(self, scaled: Tensor) -> Tensor:
        return scaled * self.radius + self.centre


def action_embedding(spaces: Spaces, width: int) -> nn.Module:
    """A layer that turns a batch's actions, discrete or continuous, into `width` features each."""
    if spaces.is_continuous:
        return nn.Sequential(ActionScale(spaces), nn.Linear(spaces.action_size, width))
    return nn.Embedding(spaces.n_actions, width)

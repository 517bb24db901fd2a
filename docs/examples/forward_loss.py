"""GLAMOR with one more loss: from a state and an action, predict the next state's features.

glamor train gridworld --algo forward_loss:ForwardLoss --options.weight 0.5
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

import glamor


class ForwardModel(glamor.GlamorModel):
    def add_heads(self) -> None:
        super().add_heads()
        width = self.config.features
        self.action = glamor.action_embedding(self.spaces, width)
        self.dynamics = nn.Sequential(nn.Linear(2 * width, 256), nn.GELU(), nn.Linear(256, width))
        self.loss_weights["forward_loss"] = self.options.weight

    def losses(self, batch: glamor.Batch, features: glamor.Features) -> dict[str, Tensor]:
        predicted = self.dynamics(torch.cat([features.state, self.action(batch.actions[:, 0])], 1))
        with torch.no_grad():
            target = self.state_features(batch.next_states)
        errors = (predicted - target).square().mean(1) * (batch.lengths > 0)  # 0: no action
        return super().losses(batch, features) | {"forward_loss": errors.mean()}


@dataclass(frozen=True)
class ForwardLoss(glamor.GLAMOR):
    model = ForwardModel
    weight: float = glamor.setting(1.0, "Weight of the forward-prediction loss.", ge=0)

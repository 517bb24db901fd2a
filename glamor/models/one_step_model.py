"""The baselines' models, which choose one action, given a state and a goal."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from glamor.models.actions import ActionScale
from glamor.models.batch import Batch, Features
from glamor.models.goal_model import GoalModel

SAC_LOG_STD = (-20, 2)  # the range to which Stable-Baselines3 clips it


class OneStepModel(GoalModel):
    """A model with a linear head: logits or action values, or a Gaussian over real actions."""

    OUTPUTS: ClassVar[tuple[str, ...]] = ("head", "log_std")

    def add_heads(self) -> None:
        spaces, width = self.spaces, self.config.context
        if not spaces.is_continuous:
            self.head = nn.Linear(width, spaces.n_actions)
            return
        self.head, self.log_std = (nn.Linear(width, spaces.action_size) for _ in range(2))
        for each in self.log_std.parameters():
            nn.init.zeros_(each)
        self.action_scale = ActionScale(spaces)

    def action_scores(self, features: Features) -> Tensor:
        """A score [B, A] for each action. Acting takes the best, or draws from their softmax."""
        return _precisely(self.head, features)

    def draw_action(self, features: Features, noise: Tensor) -> Tensor:
        """Continuous actions [B, D] on a scale of −1 to 1. `noise` is N(0, temperature²)."""
        mean, std = self._gaussian(features)
        return mean + std * noise

    def _gaussian(self, features: Features) -> tuple[Tensor, Tensor]:
        std = _precisely(self.log_std, features).exp() + self.config.min_deviation
        return _precisely(self.head, features).tanh(), std

    def losses(self, batch: Batch, features: Features) -> dict[str, Tensor]:
        """GCSL's loss: the mean negative log-likelihood of each segment's first action."""
        first, has_action = batch.actions[:, 0], batch.lengths > 0
        if self.spaces.is_continuous:
            gaussian = torch.distributions.Normal(*self._gaussian(features), validate_args=False)
            each = -gaussian.log_prob(self.action_scale(first)).sum(1)
        else:
            each = functional.cross_entropy(self.action_scores(features), first, reduction="none")
        return {"policy_loss": (each * has_action).sum() / has_action.sum().clamp(min=1)}


class SquashedModel(OneStepModel):
    """SAC's actor, which squashes an action into its bounds after the noise is added."""

    def draw_action(self, features: Features, noise: Tensor) -> Tensor:
        std = _precisely(self.log_std, features).clamp(*SAC_LOG_STD).exp()
        return (_precisely(self.head, features) + std * noise).tanh()


def _precisely(head: nn.Module, features: Features) -> Tensor:
    """A head's output in full precision: the values of two actions can be very close."""
    with torch.autocast(features.context.device.type, enabled=False):
        output: Tensor = head(features.context.float())
    return output

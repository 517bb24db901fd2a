"""The baselines' model: a number for each action, given a state and a goal."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from glamor.models.goal_model import GoalModel


class OneStepModel(GoalModel):
    """Its head gives logits for GCSL and PPO, and values for DQN."""

    LOSSES = ("policy_loss",)
    OUTPUTS = ("head",)

    def _add_heads(self) -> None:
        self.head = nn.Linear(self.config.context, self.spaces.n_actions)

    def preferences(self, context: Tensor) -> Tensor:
        """[B, A], in full precision: the values of two actions can be very close."""
        with torch.autocast(context.device.type, enabled=False):
            preferences: Tensor = self.head(context.float())
        return preferences

    def losses(self, contexts: tuple[Tensor, Tensor], actions: Tensor, lengths: Tensor) -> Tensor:
        """GCSL's: the mean negative log-likelihood of a segment's first action, if it has one."""
        logits, has_action = self.preferences(contexts[0]), lengths > 0
        each = functional.cross_entropy(logits, actions[:, 0], reduction="none")
        return ((each * has_action).sum() / has_action.sum().clamp(min=1))[None]

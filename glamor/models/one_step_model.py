"""The baselines' model: a number for each action, given a state and a goal."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from glamor.models.batch import Batch, Features
from glamor.models.goal_model import GoalModel


class OneStepModel(GoalModel):
    """A model with one linear head: logits for GCSL and PPO, or action values for DQN."""

    OUTPUTS = ("head",)

    def add_heads(self) -> None:
        self.head = nn.Linear(self.config.context, self.spaces.n_actions)

    def action_scores(self, features: Features) -> Tensor:
        """A score [B, A] for each action. Acting takes the best, or draws from their softmax."""
        # In full precision: the values of two actions can be very close.
        with torch.autocast(features.context.device.type, enabled=False):
            scores: Tensor = self.head(features.context.float())
        return scores

    def losses(self, batch: Batch, features: Features) -> dict[str, Tensor]:
        """GCSL's loss: the mean negative log-likelihood of each segment's first action."""
        logits, has_action = self.action_scores(features), batch.lengths > 0
        each = functional.cross_entropy(logits, batch.actions[:, 0], reduction="none")
        return {"policy_loss": (each * has_action).sum() / has_action.sum().clamp(min=1)}

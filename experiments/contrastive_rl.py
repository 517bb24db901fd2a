"""Contrastive RL (Eysenbach et al. 2022) for discrete actions: a whole algorithm in one file.

A critic f(s, a, g) = φ(s, a) · ψ(g) learns to tell the goal that followed a state and an action
from the other goals in the batch. At its optimum it is log p(g | s, a) up to a term that no action
changes, so acting takes the action with the highest f, and no actor is needed.

    python experiments/contrastive_rl.py
    glamor train gridworld --algo experiments.contrastive_rl:ContrastiveRL
"""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

import glamor


class Critic(glamor.GoalModel):
    OUTPUTS = ("phi.4", "psi.4")

    def add_heads(self) -> None:
        size = self.options.representation
        self.phi, self.psi = self._head(self.spaces.n_actions * size), self._head(size)
        # InfoNCE leaves each row's level free; pinning it makes the actions' scores comparable.
        self.loss_weights["logsumexp_loss"] = self.options.logsumexp_weight

    def _head(self, outputs: int) -> nn.Module:
        inputs, hidden = self.config.features, self.options.hidden
        layers = nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, hidden), nn.GELU()
        return nn.Sequential(*layers, nn.Linear(hidden, outputs))

    def _represent(self, features: glamor.Features) -> tuple[Tensor, Tensor]:
        """φ(s, a) for every action [B, A, R], and ψ(g) [B, R]."""
        phi = self.phi(features.state).unflatten(1, (self.spaces.n_actions, -1))
        return phi.float() / math.sqrt(phi.shape[2]), self.psi(features.goal).float()

    def action_scores(self, features: glamor.Features) -> Tensor:
        phi, psi = self._represent(features)
        return (phi * psi[:, None]).sum(2)

    def losses(self, batch: glamor.Batch, features: glamor.Features) -> dict[str, Tensor]:
        phi, psi = self._represent(features)
        rows = torch.arange(len(psi), device=psi.device)
        with torch.autocast(psi.device.type, enabled=False):  # two actions' scores can be close
            logits = phi[rows, batch.actions[:, 0]] @ psi.T  # each pair against every goal
        return {
            "critic_loss": functional.cross_entropy(logits, rows),
            "logsumexp_loss": logits.logsumexp(1).square().mean(),
        }


@dataclass(frozen=True)
class ContrastiveRL(glamor.Algorithm):
    representation: int = glamor.setting(64, "Size of φ(s, a) and of ψ(g).", ge=1)
    hidden: int = glamor.setting(256, "Hidden width of the two heads.", ge=1)
    logsumexp_weight: float = glamor.setting(0.1, "Weight of the logsumexp penalty.", ge=0)

    @property
    def model(self) -> type[glamor.GoalModel]:
        return Critic

    def defaults(self, preset: str) -> dict[str, Any]:
        return super().defaults(preset) | {
            # Goals lie a geometric number of steps ahead: that is the discount.
            "buffer.lengths.geometric_share": 1,
            # The deadline is added to the goal's features, where it would give the answer away.
            "model.deadline": False,
        }

    def check(self, config: glamor.Config) -> None:
        if config.memory or config.model.deadline or config.buffer.lengths.zero_share:
            raise glamor.BadInput("contrastive RL takes no memory, deadline or empty segments")


if __name__ == "__main__":
    glamor.main(glamor.with_algorithm(glamor.preset("maze"), ContrastiveRL))

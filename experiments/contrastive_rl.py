"""Contrastive RL (Eysenbach et al. 2022) for discrete actions: a whole algorithm in one file.

A critic f(s, a, g) learns to tell the goal that followed a state and an action from the others in
the batch. At its optimum it is log p(g | s, a) up to a term that no action changes, so the agent
acts by f, and needs no actor.

The paper's critic is the dot product φ(s, a) · ψ(g), with a binary loss. This one is the distance
−‖φ(s, a) − ψ(g)‖, with InfoNCE in both directions.

    python experiments/contrastive_rl.py
    glamor train gridworld --algo experiments.contrastive_rl:ContrastiveRL
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

import glamor


class Critic(glamor.GoalModel):
    OUTPUTS = ("moves.4", "psi.4")

    def add_heads(self) -> None:
        size = self.options.representation
        self.moves, self.psi = self._head(self.spaces.n_actions * size), self._head(size)

    def _head(self, outputs: int) -> nn.Module:
        inputs, hidden = self.config.features, self.options.hidden
        layers = nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, hidden), nn.GELU()
        return nn.Sequential(*layers, nn.Linear(hidden, outputs))

    def _represent(self, features: glamor.Features) -> tuple[Tensor, Tensor]:
        """φ(s, a) for every action [B, A, R], which is ψ(s) plus a small move, and ψ(g) [B, R]."""
        moves = self.moves(features.state).unflatten(1, (self.spaces.n_actions, -1)).float()
        phi = self.options.move_scale * moves + self.psi(features.state).float()[:, None]
        return phi, self.psi(features.goal).float()

    def action_scores(self, features: glamor.Features) -> Tensor:
        phi, psi = self._represent(features)
        return -torch.cdist(phi, psi[:, None])[..., 0]

    def losses(self, batch: glamor.Batch, features: glamor.Features) -> dict[str, Tensor]:
        phi, psi = self._represent(features)
        rows = torch.arange(len(psi), device=psi.device)
        logits = -torch.cdist(phi[rows, batch.actions[:, 0]], psi)  # each (s, a) against each goal
        # The second direction compares different (s, a), which makes actions' scores comparable.
        both = functional.cross_entropy(logits, rows) + functional.cross_entropy(logits.T, rows)
        return {"critic_loss": both}


@dataclass(frozen=True)
class ContrastiveRL(glamor.Algorithm):
    model = Critic
    representation: int = glamor.setting(32, "Size of φ(s, a) and of ψ(g).", ge=1)
    hidden: int = glamor.setting(128, "Hidden width of the two heads.", ge=1)
    move_scale: float = glamor.setting(0.3, "Factor on the action's part of φ(s, a).", gt=0)

    def defaults(self, preset: str) -> dict[str, Any]:
        everywhere = {
            # Goals lie a geometric number of steps ahead: the discount is 1 − 1 / geometric_mean.
            "buffer.lengths.geometric_share": 1,
            # The deadline is added to the goal's features, where it would give the answer away.
            "model.deadline": False,
            # Two actions' scores differ by little, so the temperatures are low.
            "collection.planner.temperature": 0.1,
            "evaluation.planner.temperature": 0.1,
        }
        tuned: dict[str, dict[str, Any]] = {
            "gridworld": {"optimiser.learning_rate": 3e-3},
            "maze": {"buffer.lengths.geometric_mean": 5, "collection.epsilon.end": 0.1},
        }
        return super().defaults(preset) | everywhere | tuned.get(preset, {})

    def check(self, config: glamor.Config) -> None:
        if config.memory or config.model.deadline or config.buffer.lengths.zero_share:
            raise glamor.BadInput("contrastive RL takes no memory, deadline or empty segments")


if __name__ == "__main__":
    glamor.main(glamor.with_algorithm(glamor.preset("maze"), ContrastiveRL))

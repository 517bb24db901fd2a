"""Contrastive RL (Eysenbach et al. 2022): a whole algorithm in one file.

A critic f(s, a, g) learns to tell the goal that followed a state and an action from the others in
the batch. At its optimum it is log p(g | s, a) up to a term that no action changes, so with
discrete actions the agent acts by f. With continuous ones an actor learns to maximise f, and to
imitate the data a little, which keeps it to actions that the critic has seen.

The paper's critic is the dot product φ(s, a) · ψ(g), with a binary loss. This one is the distance
−‖φ(s, a) − ψ(g)‖, with InfoNCE in both directions.

    python experiments/contrastive_rl.py
    glamor train gridworld --algo experiments.contrastive_rl:ContrastiveRL
"""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

import glamor


class Critic(glamor.OneStepModel):
    OUTPUTS = ("moves.4", "psi.4", *glamor.OneStepModel.OUTPUTS)

    def add_heads(self) -> None:
        spaces, size = self.spaces, self.options.representation
        if spaces.is_continuous:
            super().add_heads()  # the actor is GCSL's Gaussian policy
            self.moves = self._head(size, spaces.action_size)
            share = self.options.cloning
            self.loss_weights |= {"actor_loss": 1 - share, "cloning_loss": share}
        else:
            self.moves = self._head(spaces.n_actions * size)
        self.psi = self._head(size)

    def _head(self, outputs: int, action_size: int = 0) -> nn.Module:
        inputs, hidden = self.config.features + action_size, self.options.hidden
        layers = nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, hidden), nn.GELU()
        return nn.Sequential(*layers, nn.Linear(hidden, outputs))

    def _represent(self, features: glamor.Features, moves: Tensor) -> tuple[Tensor, Tensor]:
        """φ(s, a) [B, A, R], which is ψ(s) plus the small `moves` of A actions, and ψ(g) [B, R]."""
        moves = moves.unflatten(1, (-1, self.options.representation)).float()
        phi = self.options.move_scale * moves + self.psi(features.state).float()[:, None]
        return phi, self.psi(features.goal).float()

    def action_scores(self, features: glamor.Features) -> Tensor:
        phi, psi = self._represent(features, self.moves(features.state))
        return -torch.cdist(phi, psi[:, None])[..., 0]

    def losses(self, batch: glamor.Batch, features: glamor.Features) -> dict[str, Tensor]:
        first = batch.actions[:, 0]
        if not self.spaces.is_continuous:
            phi, psi = self._represent(features, self.moves(features.state))
            return {"critic_loss": _info_nce(phi[torch.arange(len(first)), first], psi)}

        moves = self.moves(torch.cat([features.state, self.action_scale(first)], 1))
        phi, psi = self._represent(features, moves)
        # The actor reads frozen heads: its loss must move the action, and not the critic's view.
        frozen = {name: each.detach() for name, each in self.moves.named_parameters()}
        action = self.draw_action(features, torch.zeros_like(first))
        inputs = torch.cat([features.state.detach(), action], 1)
        change = torch.func.functional_call(self.moves, frozen, inputs).float() - moves.detach()
        gap = (phi[:, 0] - psi).detach() + self.options.move_scale * change
        return {
            "critic_loss": _info_nce(phi[:, 0], psi),
            "actor_loss": gap.norm(dim=1).mean(),
            "cloning_loss": super().losses(batch, features)["policy_loss"],
        }


def _info_nce(phi: Tensor, psi: Tensor) -> Tensor:
    logits = -torch.cdist(phi, psi)  # each (s, a) against each goal
    rows = torch.arange(len(psi), device=psi.device)
    # The second direction compares different (s, a), which makes actions' scores comparable.
    return functional.cross_entropy(logits, rows) + functional.cross_entropy(logits.T, rows)


@dataclass(frozen=True)
class ContrastiveRL(glamor.Algorithm):
    model = Critic
    continuous_actions = True
    representation: int = glamor.setting(32, "Size of φ(s, a) and of ψ(g).", ge=1)
    hidden: int = glamor.setting(128, "Hidden width of the two heads.", ge=1)
    move_scale: float = glamor.setting(0.3, "Factor on the action's part of φ(s, a).", gt=0)
    cloning: float = glamor.setting(
        0.05, "Behaviour cloning's share of the actor's loss.", ge=0, le=1
    )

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
            "robotics": {"evaluation.planner.temperature": 0},
            "gridworld": {"optimiser.learning_rate": 3e-3},
            "maze": {"buffer.lengths.geometric_mean": 5, "collection.epsilon.end": 0.1},
        }
        return super().defaults(preset) | everywhere | tuned.get(preset, {})

    def make_model(self, config: glamor.Config, *rest: Any) -> glamor.GoalModel:
        if config.model.relative == "vector":  # the goal's features would depend on the state
            config = replace(config, model=replace(config.model, relative="auto"))
        return super().make_model(config, *rest)

    def check(self, config: glamor.Config) -> None:
        if config.memory or config.model.deadline or config.buffer.lengths.zero_share:
            raise glamor.BadInput("contrastive RL takes no memory, deadline or empty segments")


if __name__ == "__main__":
    glamor.main(glamor.with_algorithm(glamor.preset("maze"), ContrastiveRL))

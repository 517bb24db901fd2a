"""The inverse model p(actions | state, goal) and the action prior p(actions | state)."""

import math
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from glamor.errors import BadInput
from glamor.models.actions import ActionScale
from glamor.models.batch import Batch, Features
from glamor.models.decoder import IncrementalDecoder
from glamor.models.goal_model import GoalModel
from glamor.models.heads import SequenceHead
from glamor.models.mixers import gated_network
from glamor.models.mixture import Mixture, MixtureHead


class GlamorModel(GoalModel):
    """GLAMOR's model: two heads over action sequences, of which only one sees the goal.

    They are LSTMs for discrete actions, and mixtures of Gaussians for continuous ones.
    """

    OUTPUTS = ("inverse.output", "prior.output")
    inverse: Any  # a SequenceHead or a MixtureHead
    prior: Any

    def add_heads(self) -> None:
        config, n_actions = self.config, self.spaces.n_actions
        if self.spaces.is_continuous:
            size, units = self.spaces.action_size, config.prior_units
            self.action_scale = ActionScale(self.spaces)
            self.inverse = MixtureHead(nn.Identity(), config.context, config, size)
            self.prior = MixtureHead(gated_network(config.features, units, 1), units, config, size)
            return
        self.inverse = SequenceHead(
            config.context, config.step_context, config.inverse_units, n_actions
        )
        self.prior = SequenceHead(
            config.features, config.step_context, config.prior_units, n_actions
        )

    def check_heads(self) -> None:
        if type(self).decoder is GlamorModel.decoder and not hasattr(self, "inverse"):
            raise BadInput(f"{type(self).__name__}.add_heads must call super().add_heads()")

    def decoder(self, features: Features) -> IncrementalDecoder:
        """Both heads, ready to be stepped token by token by a planner."""
        return IncrementalDecoder((self.inverse, self.prior), (features.context, features.state))

    def mixtures(self, features: Features) -> tuple[Mixture, Mixture]:
        """For continuous actions: the densities of the inverse model and of the prior."""
        return self.inverse(features.context), self.prior(features.state)

    def losses(self, batch: Batch, features: Features) -> dict[str, Tensor]:
        """Each head's mean negative log-likelihood of a token: the actions, and then END."""
        # The prior must be the behaviour policy's, so it skips segments picked for their outcome.
        is_used = torch.stack([torch.ones_like(batch.is_uniform), batch.is_uniform])
        tokens = batch.lengths + 1
        if self.spaces.is_continuous:
            actions = self.action_scale(batch.actions[:, : self.config.chunk])
            each = [x.segment_log_probs(actions, batch.lengths) for x in self.mixtures(features)]
            totals, tokens = (
                -(torch.stack(each) * is_used).sum(1),
                tokens.clamp(max=self.config.chunk),
            )
        else:
            totals = self._token_losses(batch, features, is_used)
        inverse, prior = totals / (tokens * is_used).sum(1)
        return {"inverse_loss": inverse, "prior_loss": prior}

    def _token_losses(self, batch: Batch, features: Features, is_used: Tensor) -> Tensor:
        """Each LSTM's summed negative log-likelihood of the segments that it uses [2, B]."""
        actions, lengths, contexts = (
            batch.actions,
            batch.lengths,
            (features.context, features.state),
        )
        position = torch.arange(actions.shape[1] + 1, device=actions.device)
        targets = functional.pad(actions, (0, 1))
        targets = targets.masked_fill(position == lengths[:, None], self.spaces.n_actions)
        is_token = (position <= lengths[:, None]) & is_used[..., None]

        totals = torch.zeros(2, device=actions.device)
        for rows, steps in _groups(lengths, actions.shape[1]):
            log_probs = torch.stack(
                [
                    head(context[rows], actions[rows, :steps])
                    for head, context in zip((self.inverse, self.prior), contexts, strict=True)
                ]
            )
            chosen = log_probs.gather(3, targets[rows, : steps + 1, None].expand(2, -1, -1, 1))
            totals = totals - (chosen[..., 0] * is_token[:, rows, : steps + 1]).sum((1, 2))
        return totals


def _groups(lengths: Tensor, horizon: int) -> list[tuple[Tensor | slice, int]]:
    """Rows to run together, and for how many steps.

    On a CPU, padding is most of an LSTM's work, so long and short segments run apart. A GPU
    gains more from shapes that never change.
    """
    if lengths.is_cuda or horizon <= 12 or len(lengths) < 8:
        return [(slice(None), horizon)]
    longest_first = lengths.argsort(descending=True, stable=True)
    edges = [0, len(lengths) // 8, len(lengths) * 3 // 8, len(lengths)]
    groups = [longest_first[first:last] for first, last in pairwise(edges)]
    # Rounded up, because oneDNN compiles a kernel for each new shape.
    return [(rows, min(4 * math.ceil(int(lengths[rows[0]]) / 4), horizon)) for rows in groups]

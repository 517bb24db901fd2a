"""The outcome model: after each action of a plan, a mixture over labels, a reward and termination.

R is plans, C components. It computes in float32, as a narrow Gaussian needs the precision.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch import Tensor, nn
from torch.nn import functional

from glamor.data.labels import Circular, Tolerances, width_of
from glamor.models.config import OutcomeConfig
from glamor.models.heads import EMBEDDING

NARROWEST = 0.25  # least standard deviation, in tolerances; discrete labels would shrink it to 0
EXACT_WITHIN = 0.5  # a label with zero tolerance is treated as an integer
State: TypeAlias = tuple[Tensor, Tensor]  # of the LSTM, [1, R, units] each


@dataclass(frozen=True)
class Prediction:
    """The predicted outcome of one action. Labels are in their own units."""

    log_weights: Tensor  # [..., C]
    means: Tensor  # [..., C, L]
    deviations: Tensor  # [..., C, L]
    reward: Tensor  # [...], the action's reward if it is played
    continue_logit: Tensor  # [...], of the episode not terminating at this action

    def mean(self) -> Tensor:
        return (self.log_weights.exp()[..., None] * self.means).sum(-2)

    def returns(self) -> Tensor:
        """Cumulative rewards [R, T], each weighted by the probability of surviving to it."""
        survives = functional.logsigmoid(self.continue_logit)
        return ((survives.cumsum(1) - survives).exp() * self.reward).cumsum(1)


class OutcomeModel(nn.Module):
    """An LSTM that reads a state's features and a plan, and predicts each action's outcome."""

    centre: Tensor
    spread: Tensor
    reward_size: Tensor
    resolution: Tensor
    within: Tensor
    periods: Tensor

    def __init__(
        self,
        config: OutcomeConfig,
        seen: int,
        recalled: int,
        n_actions: int,
        tolerances: Tolerances,
    ) -> None:
        """Predict the labels in `tolerances` from `seen` state and `recalled` memory features."""
        super().__init__()
        self.config, self.tolerances = config, dict(tolerances)
        units, labels = config.units, len(tolerances)
        self.start = nn.Sequential(
            nn.Linear(seen + recalled, units), nn.SiLU(), nn.Linear(units, 2 * units)
        )
        self.labeller = nn.Sequential(
            nn.Linear(seen, units), nn.SiLU(), nn.Linear(units, labels + 1)
        )
        self.embedding = nn.Embedding(n_actions, EMBEDDING)
        self.lstm = nn.LSTM(EMBEDDING, units, batch_first=True)
        self._sizes = [config.components * each for each in (1, labels, labels)] + [1, 1]
        outputs = nn.Linear(units, sum(self._sizes))
        self.output = nn.Sequential(nn.Linear(units, units), nn.SiLU(), outputs)
        with torch.no_grad():  # components that start apart learn different outcomes
            outputs.bias.split(self._sizes)[1].normal_()
        within, _ = _windows(tolerances, tolerances)
        self.register_buffer("centre", torch.zeros(labels))
        self.register_buffer("spread", torch.ones(labels))
        self.register_buffer("reward_size", torch.ones(()))
        self.register_buffer("resolution", within)
        self.set_tolerances(tolerances)

    def set_tolerances(self, tolerances: Tolerances) -> None:
        """Define success by these tolerances, whose labels the model must all predict."""
        within, periods = _windows(self.tolerances, tolerances)
        self.register_buffer("within", within.to(self.centre), persistent=False)
        self.register_buffer("periods", periods.to(self.centre), persistent=False)

    def fit(self, labels: Tensor, rewards: Tensor) -> None:
        """Set the output scales from labels [..., L] and rewards."""
        rows = labels.flatten(0, -2)
        self.centre.copy_(rows.nanmean(0).nan_to_num())
        spread = (rows - self.centre).square().nanmean(0).sqrt().nan_to_num()
        self.spread.copy_(spread.maximum(self.resolution))
        size = rewards.square().mean().sqrt()
        self.reward_size.copy_(size.where(size > 0, 1))

    def labels_of(self, seen: Tensor) -> Tensor:
        """Predict the labels [R, L] of single frames from the encoder's features."""
        # One output more than labels, since torch warns of a layer with none.
        labels: Tensor = self.centre + self.spread * self.labeller(seen.float())[:, 1:]
        return labels

    def labelling_loss(self, seen: Tensor, labels: Tensor) -> Tensor:
        is_known = labels.isfinite()
        errors = (self.labels_of(seen) - labels.where(is_known, 0)) / self.spread
        return (errors.abs() * is_known).sum() / is_known.sum().clamp(min=1)

    def begin(self, features: Tensor) -> State:
        hidden, cell = self.start(features.float())[None].chunk(2, dim=2)
        return hidden.tanh(), cell.contiguous()

    def unroll(self, state: State, actions: Tensor) -> tuple[Tensor, State]:
        """The hidden states [R, T, units] after each of actions [R, T], and the last state."""
        hidden, state = self.lstm(self.embedding(actions), state)
        return hidden, state

    def along(self, features: Tensor, actions: Tensor) -> Tensor:
        """The hidden states [R, T + 1, units] before any action and after each."""
        state = self.begin(features)
        return torch.cat([state[0][0][:, None], self.unroll(state, actions)[0]], dim=1)

    def forward(self, hidden: Tensor) -> Prediction:
        weights, means, sizes, reward, continues = self.output(hidden).split(self._sizes, dim=-1)
        shape = (*weights.shape, len(self.within))
        return Prediction(
            weights.log_softmax(-1),
            self.centre + self.spread * means.reshape(shape),
            NARROWEST * self.resolution
            + self.spread * functional.softplus(sizes.reshape(shape) - 1),
            self.reward_size * reward[..., 0],
            continues[..., 0],
        )

    def success_probability(self, prediction: Prediction, goals: Tensor) -> Tensor:
        """The probability that every label is within its tolerance of the goal labels [R, L]."""
        gaps, is_circular = prediction.means - goals[:, None], self.periods > 0
        half = self.periods.where(is_circular, 1) / 2
        gaps = torch.where(is_circular, (gaps + half) % (2 * half) - half, gaps)
        low, high = ((side * self.within - gaps) / prediction.deviations for side in (-1, 1))
        inside = (torch.special.ndtr(high) - torch.special.ndtr(low)).prod(-1)
        probability: Tensor = (prediction.log_weights.exp() * inside).sum(-1)
        return probability

    def loss(
        self, hidden: Tensor, labels: Tensor, rewards: Tensor, continues: Tensor, is_played: Tensor
    ) -> Tensor:
        """The training loss of hidden states [B, K + 1, units] against `Outcomes`' fields."""
        predicted: Prediction = self(hidden)
        is_known = labels.isfinite()[..., None, :]
        errors = (labels[..., None, :].where(is_known, 0) - predicted.means) / predicted.deviations
        nll = (errors.square() / 2 + (predicted.deviations / self.spread).log()) * is_known
        mixture = (predicted.log_weights - nll.sum(-1)).logsumexp(-1)
        ending = functional.binary_cross_entropy_with_logits(
            predicted.continue_logit[:, 1:], continues.float(), reduction="none"
        )
        reward = ((predicted.reward[:, 1:] - rewards) / self.reward_size).square()
        steps = ((ending + reward) * is_played).sum() / is_played.sum()
        return steps - mixture.sum() / is_known.sum().clamp(min=1)


def _windows(names: Iterable[str], tolerances: Tolerances) -> tuple[Tensor, Tensor]:
    """Each label's tolerance (infinite if it is not scored), and its period (0 if it has none)."""
    given = (tolerances.get(name, math.inf) for name in names)
    circulars = [x if isinstance(x, Circular) else Circular(width_of(x), 0) for x in given]
    within = torch.tensor([each.within or EXACT_WITHIN for each in circulars])
    return within, torch.tensor([float(each.period) for each in circulars])

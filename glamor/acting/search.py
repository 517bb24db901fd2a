"""The base of GLAMOR's planners, which differ only in how they find candidate plans."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from glamor.acting.config import PlannerConfig
from glamor.acting.predictor import Predictor
from glamor.acting.prefixes import Prefixes
from glamor.data.situation import Situations
from glamor.data.trajectory import Array
from glamor.errors import BadInput
from glamor.models.batch import Features
from glamor.models.compute import Compute
from glamor.models.glamor_model import GlamorModel


@dataclass(frozen=True)
class Search(ABC):
    """A planner that extends the candidates of all episodes together, in one tensor."""

    model: GlamorModel
    config: PlannerConfig
    compute: Compute
    predictor: Predictor | None = None  # needed unless plans are ranked by the ratio

    def __post_init__(self) -> None:
        if self.config.rank == "ratio":
            return
        if not self.predictor:
            raise BadInput(f"ranking by {self.config.rank} needs a run with --outcome.learn true")
        if self.config.rank == "success" and not self.predictor.tolerances:
            raise BadInput("ranking by success needs labels; give env.labels, or rank by reward")

    @property
    def depth(self) -> int:
        """The most actions in a plan, or 0 for as many as are left."""
        if self.config.rank == "ratio" or not self.predictor:
            return self.config.depth
        return min(self.config.depth or self.predictor.steps, self.predictor.steps)

    def plan(self, situations: Situations) -> list[Array]:
        longest = int(situations.steps_left.max())
        self.model.set_training(False)
        with torch.inference_mode(), self.compute.autocast():
            features = self.model(*self.compute.situations(situations))
            plans, lengths = self._search(features, situations, min(longest, self.depth or longest))
        return [plan[:n] for plan, n in zip(plans.numpy(force=True), lengths.tolist(), strict=True)]

    def _prefixes(self, features: Features, situations: Situations) -> Prefixes:
        decoder, config = self.model.decoder(features), self.config
        if self.predictor and config.rank != "ratio":
            return self.predictor.prefixes(decoder, replace(config, depth=self.depth), situations)
        return Prefixes(decoder, config, situations, self.model.spaces.n_actions, self.compute)

    @abstractmethod
    def _search(
        self, features: Features, situations: Situations, steps: int
    ) -> tuple[Tensor, Tensor]:
        """The best plans [B, steps or more] and their lengths [B]."""


def best_ending(endings: Tensor) -> tuple[Tensor, Tensor]:
    """The length [B] and the candidate [B] with the best of the totals [T + 1, B, N]."""
    best = endings.transpose(0, 1).flatten(1).argmax(1)  # a tie goes to the shorter plan
    return best // endings.shape[2], best % endings.shape[2]

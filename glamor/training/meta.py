"""Meta-learning: tasks adapt the shared weights θ to their own φ, and an outer Adam moves θ."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

import numpy as np
import torch

from glamor.data.progress import Progress
from glamor.data.trajectory import Array
from glamor.interfaces import Learner, Saver
from glamor.models.compute import Compute
from glamor.models.goal_model import GoalModel
from glamor.training.config import MetaConfig, OptimiserConfig
from glamor.training.learner import check_finite
from glamor.training.optimiser import Optimiser
from glamor.training.reported_loop import ReportedLoop
from glamor.training.reporter import Reporter

Arrays: TypeAlias = dict[str, Array]


class Adaptation(Protocol):
    """One visit to one task."""

    def adapt(self, weights: Arrays) -> Arrays:
        """φ: where ordinary updates with a fresh optimiser lead from `weights`."""

    def gradient(self) -> Arrays:
        """Of the task's loss at φ, on fresh data."""


def outer_gradient(method: str, weights: Arrays, adaptation: Adaptation) -> Arrays:
    """One task's. For what no gradient trains, such as the normaliser, it is θ − φ in any case."""
    moved = {name: weights[name] - each for name, each in adaptation.adapt(weights).items()}
    return moved | adaptation.gradient() if method == "fomaml" else moved


@dataclass(frozen=True)
class InnerLoopResult:
    gradient: Arrays
    env_steps: int
    episodes: int
    metrics: dict[str, float]  # of its own updates


class MetaLearner:
    """Its batch is the visits of one outer step."""

    def __init__(self, model: GoalModel, config: MetaConfig, compute: Compute) -> None:
        self._model, self._compute = model, compute
        outer = OptimiserConfig(config.outer_rate, config.outer_share, weight_decay=0)
        self._optimiser = Optimiser(model, outer, compute)
        self._sums: dict[str, float] = {}
        self._count = 0

    def update(self, visits: Sequence[InnerLoopResult], progress: Progress) -> None:
        trained = dict(self._model.named_parameters())
        for name, values in self._model.state_dict().items():
            mean = np.mean([each.gradient[name] for each in visits], axis=0)
            gradient = torch.tensor(mean).to(values)
            if name in trained:
                trained[name].grad = gradient
            else:
                values.sub_(gradient)
        self._optimiser.step(progress.env_steps)
        check_finite(*trained.values())
        for visit in visits:
            self._sums = {key: self._sums.get(key, 0) + x for key, x in visit.metrics.items()}
        self._count += len(visits)

    def take_metrics(self) -> dict[str, float]:
        means = {key: total / self._count for key, total in self._sums.items()}
        self._sums, self._count = {}, 0
        return means

    def state_dict(self) -> dict[str, Any]:
        return {
            "model": self._model.arrays(),
            "adam": self._optimiser.state_dict(),
            "sums": self._sums,
            "count": self._count,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._model.load_arrays(state["model"])
        self._optimiser.load_state_dict(state["adam"])
        self._sums, self._count = state["sums"], state["count"]


@dataclass
class MetaLoop(ReportedLoop):
    """Steps count those of all tasks, and updates the outer ones."""

    visit: Callable[
        [Progress], Sequence[InnerLoopResult]
    ]  # the next outer step's; it changes no state
    learner: Learner
    reporter: Reporter
    saver: Saver | None = None
    progress: Progress = field(default_factory=Progress)

    def _work(self) -> None:
        with self._droppable():
            visits = self.visit(self.progress)
        self.learner.update(visits, self.progress)
        self.progress.updates += 1
        self.progress.env_steps += sum(each.env_steps for each in visits)
        self.progress.episodes += sum(each.episodes for each in visits)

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
from glamor.training.bookkeeper import Bookkeeper
from glamor.training.config import MetaConfig, OptimiserConfig
from glamor.training.optimiser import Optimiser
from glamor.training.reporter import Reporter
from glamor.training.running_means import RunningMeans, check_finite

Arrays: TypeAlias = dict[str, Array]


class Adaptation(Protocol):
    """One inner loop on one task."""

    def adapt(self, weights: Arrays) -> Arrays:
        """Return φ, the weights after ordinary updates from `weights` with a fresh optimiser."""

    def gradient(self) -> Arrays:
        """The gradient of the task's loss at φ, on fresh data."""


def outer_gradient(method: str, weights: Arrays, adaptation: Adaptation) -> Arrays:
    """One task's outer gradient. For buffers, such as the normaliser's, it is always θ − φ."""
    moved = {name: weights[name] - each for name, each in adaptation.adapt(weights).items()}
    return moved | adaptation.gradient() if method == "fomaml" else moved


@dataclass(frozen=True)
class InnerLoopResult:
    """One task's outer gradient, and what its inner loop collected."""

    gradient: Arrays
    env_steps: int
    episodes: int
    metrics: dict[str, float]  # of its own updates
    glitched_episodes: int = 0


class MetaLearner:
    """The outer update. Its batch is the results of one outer step's inner loops."""

    def __init__(self, model: GoalModel, config: MetaConfig, compute: Compute) -> None:
        self._model, self._compute = model, compute
        outer = OptimiserConfig(config.outer_rate, config.outer_share, weight_decay=0)
        self._optimiser = Optimiser(model, outer, compute)
        self._means = RunningMeans()

    def update(self, results: Sequence[InnerLoopResult], progress: Progress) -> None:
        trained = dict(self._model.named_parameters())
        for name, values in self._model.state_dict().items():
            dtype = None if name in trained else np.float64  # a feature's mean may be 3e38
            mean = np.mean([each.gradient[name] for each in results], axis=0, dtype=dtype)
            gradient = torch.tensor(mean).to(values)
            if name in trained:
                trained[name].grad = gradient
            else:
                values.sub_(gradient)
        self._optimiser.step(progress.env_steps)
        check_finite("a weight", *trained.values())
        for result in results:
            self._means.add(result.metrics)

    def take_metrics(self) -> dict[str, float]:
        return self._means.take()

    def state_dict(self) -> dict[str, Any]:
        return {
            "model": self._model.arrays(),
            "adam": self._optimiser.state_dict(),
            "means": self._means.state_dict(),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._model.load_arrays(state["model"])
        self._optimiser.load_state_dict(state["adam"])
        self._means.load_state_dict(state["means"])


@dataclass
class MetaLoop:
    """The outer loop. Its steps count those of all tasks, and its updates the outer ones."""

    run_inner_loops: Callable[[Progress], Sequence[InnerLoopResult]]  # it changes no state
    learner: Learner
    reporter: Reporter
    saver: Saver | None = None
    progress: Progress = field(default_factory=Progress)

    def __post_init__(self) -> None:
        self._books = Bookkeeper(
            self.progress, self.reporter, self.saver, self.learner.take_metrics, self.state_dict
        )

    def run(self, total_steps: int) -> None:
        books = self._books
        books.start(total_steps)
        while not books.is_finished():
            if books.has_unreported_steps():
                books.report()
            else:
                self._outer_step()
            books.save_if_due()

    def _outer_step(self) -> None:
        with self._books.training():
            with self._books.droppable():
                results = self.run_inner_loops(self.progress)
            self.learner.update(results, self.progress)
            self.progress.updates += 1
            self.progress.env_steps += sum(each.env_steps for each in results)
            self.progress.episodes += sum(each.episodes for each in results)
            self.progress.glitched_episodes += sum(each.glitched_episodes for each in results)

    def state_dict(self) -> dict[str, Any]:
        return {**self._books.state_dict(), "learner": self.learner.state_dict()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._books.load_state_dict(state)
        self.learner.load_state_dict(state["learner"])

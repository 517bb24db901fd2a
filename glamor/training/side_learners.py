"""Further networks that learn beside the agent, from the same batches."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from glamor.data.buffer import Segments
from glamor.data.progress import Progress
from glamor.interfaces import Learner
from glamor.models.arrays import as_arrays, as_tensors
from glamor.models.compute import Compute
from glamor.training.config import OptimiserConfig
from glamor.training.learner import check_finite
from glamor.training.optimiser import Optimiser


@dataclass(frozen=True)
class Learners:
    """The agent's learner, and then the others. Each one's state is kept under its name."""

    agent: Learner
    others: Mapping[str, Learner]

    def update(self, batch: Any, progress: Progress) -> None:
        for learner in (self.agent, *self.others.values()):
            learner.update(batch, progress)

    def take_metrics(self) -> dict[str, float]:
        learners = (self.agent, *self.others.values())
        return {key: x for learner in learners for key, x in learner.take_metrics().items()}

    def state_dict(self) -> dict[str, Any]:
        return self.agent.state_dict() | {name: x.state_dict() for name, x in self.others.items()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.agent.load_state_dict(state)
        for name, learner in self.others.items():
            learner.load_state_dict(state[name])


class SideLearner(ABC):
    """Trains `network` alone, and logs its loss under `key`."""

    def __init__(
        self, key: str, network: nn.Module, config: OptimiserConfig, compute: Compute
    ) -> None:
        self._key, self._network = key, network.to(compute.device)
        self._optimiser = Optimiser(network, config, compute)
        self._limit = config.max_gradient_norm
        self._sum, self._count = torch.zeros((), device=compute.device), 0

    @abstractmethod
    def _loss(self, segments: Segments, progress: Progress) -> Tensor: ...

    def update(self, segments: Segments, progress: Progress) -> None:
        self._network.zero_grad()
        (loss := self._loss(segments, progress)).backward()
        nn.utils.clip_grad_norm_(self._network.parameters(), self._limit, foreach=True)
        self._optimiser.step(progress.env_steps)
        self._sum += loss.detach()
        self._count += 1

    def take_metrics(self) -> dict[str, float]:
        metrics = {self._key: self._sum.item() / self._count} if self._count else {}
        self._sum.zero_()
        self._count = 0
        return metrics

    def state_dict(self) -> dict[str, Any]:
        check_finite(self._sum, *self._network.parameters())
        return {
            "network": as_arrays(self._network.state_dict()),
            "adam": self._optimiser.state_dict(),
            "sum": self._sum.item(),
            "count": self._count,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._network.load_state_dict(as_tensors(state["network"]))
        self._optimiser.load_state_dict(state["adam"])
        self._sum.fill_(state["sum"])
        self._count = state["count"]

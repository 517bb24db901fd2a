"""Further networks that learn beside the agent, from the same batches."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from glamor.data.buffer import Segments
from glamor.data.progress import Progress
from glamor.errors import BadInput
from glamor.interfaces import Learner
from glamor.models.arrays import as_arrays, as_tensors
from glamor.models.compute import Compute
from glamor.training.config import OptimiserConfig
from glamor.training.optimiser import Optimiser
from glamor.training.running_means import RunningMeans, check_finite


@dataclass(frozen=True)
class Learners:
    """A learner that updates the agent's and then the `others`, saving each under its name."""

    agent: Learner
    others: Mapping[str, Learner]

    def __post_init__(self) -> None:
        if self.others and (taken := self.others.keys() & self.agent.state_dict().keys()):
            raise BadInput(f"the agent's learner saves its own {min(taken)!r}; choose another name")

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
        self._means = RunningMeans()

    @abstractmethod
    def _loss(self, segments: Segments, progress: Progress) -> Tensor: ...

    def update(self, segments: Segments, progress: Progress) -> None:
        self._network.zero_grad()
        (loss := self._loss(segments, progress)).backward()
        nn.utils.clip_grad_norm_(self._network.parameters(), self._limit, foreach=True)
        self._optimiser.step(progress.env_steps)
        self._means.add({self._key: loss.detach()})

    def take_metrics(self) -> dict[str, float]:
        return self._means.take()

    def state_dict(self) -> dict[str, Any]:
        check_finite("a weight", *self._network.parameters())
        return {
            "network": as_arrays(self._network.state_dict()),
            "adam": self._optimiser.state_dict(),
            "means": self._means.state_dict(),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._network.load_state_dict(as_tensors(state["network"]))
        self._optimiser.load_state_dict(state["adam"])
        self._means.load_state_dict(state["means"])

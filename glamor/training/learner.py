"""The update step."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from glamor.data.buffer import Segments
from glamor.data.progress import Progress
from glamor.errors import RunFailed
from glamor.models.compute import Compute
from glamor.models.glamor_model import GlamorModel
from glamor.training.config import OptimiserConfig
from glamor.training.cuda_graph import CudaGraphed
from glamor.training.loss import segment_losses

METRICS = ("train/inverse_loss", "train/prior_loss", "train/gradient_norm")


class GlamorLearner:
    """Trains the model by AdamW, and gives out no metrics or state once either is not finite."""

    def __init__(self, model: GlamorModel, config: OptimiserConfig, compute: Compute) -> None:
        self.model = model.to(compute.device)
        self.config = config
        self.compute = compute
        self.optimiser = torch.optim.AdamW(
            model.parameters(), weight_decay=config.weight_decay, fused=True
        )
        self._backward = CudaGraphed(self._gradients) if compute.is_cuda else self._gradients
        # Summed on the device, so that no update waits for its loss.
        self._sums = torch.zeros(len(METRICS), device=compute.device)
        self._count = 0

    def update(self, segments: Segments, progress: Progress) -> None:
        arrays = (segments.states, segments.goals, segments.actions, segments.lengths)
        states, goals, actions, lengths = map(self.compute.tensor, arrays)
        if progress.updates == 0:
            self.model.normaliser.fit(torch.cat([states[:, -1], goals]))
        self._sums += self._backward(states, goals, actions, lengths)
        self._count += 1
        share = self.config.rate_share.at(progress.env_steps)
        self.optimiser.param_groups[0]["lr"] = self.config.learning_rate * share
        self.optimiser.step()

    def _gradients(self, *batch: Tensor) -> Tensor:
        """Leave the clipped gradients in the parameters, and return the values of METRICS."""
        self.optimiser.zero_grad()
        with self.compute.autocast():
            losses = segment_losses(self.model, *batch)
        losses.sum().backward()
        norm = torch.nn.utils.clip_grad_norm_(
            self.model.parameters(), self.config.max_gradient_norm, foreach=True
        )
        return torch.cat([losses.detach(), norm[None]])

    def take_metrics(self) -> dict[str, float]:
        if self._count == 0:
            return {}
        self._check_finite()
        means = (self._sums / self._count).tolist()
        self._sums.zero_()
        self._count = 0
        return dict(zip(METRICS, means, strict=True))

    def _check_finite(self) -> None:
        if not all(each.isfinite().all() for each in (self._sums, *self.model.parameters())):
            raise RunFailed(
                "the loss is no longer finite; "
                "check the observations for NaN, or start a run with a lower learning rate"
            )

    def state_dict(self) -> dict[str, Any]:
        self._check_finite()
        return {
            "model": self.model.arrays(),
            "optimiser": {
                name: {key: value.numpy(force=True).copy() for key, value in moments.items()}
                for name, weight in self.model.named_parameters()
                if (moments := self.optimiser.state.get(weight))
            },
            "sums": self._sums.tolist(),
            "count": self._count,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.model.load_arrays(state["model"])
        for name, moments in state["optimiser"].items():
            self.optimiser.state[self.model.get_parameter(name)] = {
                key: torch.tensor(value, device=self.compute.device)
                for key, value in moments.items()
            }
        self._sums.copy_(torch.tensor(state["sums"]))
        self._count = state["count"]

"""The update step."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils import clip_grads_with_norm_, get_total_norm

from glamor.data.buffer import Segments
from glamor.data.progress import Progress
from glamor.errors import RunFailed
from glamor.models.compute import Compute
from glamor.models.goal_model import GoalModel
from glamor.training.config import OptimiserConfig
from glamor.training.cuda_graph import CudaGraphed
from glamor.training.optimiser import Optimiser


class GlamorLearner:
    """Trains the model, and gives out no metrics or state once either is not finite."""

    def __init__(
        self, model: GoalModel, config: OptimiserConfig, compute: Compute, log_parts: bool = False
    ) -> None:
        """With `log_parts`, metrics include the gradient and weight norms of each part."""
        self.model = model.to(compute.device)
        self.config = config
        self.compute = compute
        parts = {name: list(part.parameters()) for name, part in model.named_children()}
        self._parts = {name: weights for name, weights in parts.items() if weights}
        self._log_parts = log_parts
        self._metrics = [f"train/{name}" for name in (*model.LOSSES, "gradient_norm")]
        self._optimiser = Optimiser(model, config, compute)
        self._backward = CudaGraphed(self._gradients) if compute.is_cuda else self._gradients
        # Summed on the device, so that no update waits for its loss.
        self._sums = torch.zeros(len(self._metrics) + len(self._parts), device=compute.device)
        self._count = 0

    def update(self, segments: Segments, progress: Progress) -> None:
        states, goals, *others = self.compute.segments(segments)
        if progress.updates == 0 and not self.model.normaliser.is_fitted():
            self.model.normaliser.fit(torch.cat([states[:, -1], goals]))
        self.model.set_training(True)
        with self.model.randomness("update", progress.updates):
            self._sums += self._backward(states, goals, *others)
        self._count += 1
        self._optimiser.step(progress.env_steps)

    def _gradients(self, *segments: Tensor) -> Tensor:
        """Leave the clipped gradients in the parameters, and return metrics and part norms."""
        self.model.zero_grad()
        with self.compute.autocast():
            losses = self.model.segment_losses(*segments)
        losses.sum().backward()
        gradients = ([w.grad for w in part if w.grad is not None] for part in self._parts.values())
        norms = torch.stack([get_total_norm(each).to(losses.device) for each in gradients])
        norm, limit = torch.linalg.vector_norm(norms), self.config.max_gradient_norm
        clip_grads_with_norm_(self.model.parameters(), limit, norm, foreach=True)
        return torch.cat([losses.detach(), norm[None], norms])

    def take_metrics(self) -> dict[str, float]:
        if self._count == 0:
            return {}
        self._check_finite()
        means = (self._sums / self._count).tolist()
        self._sums.zero_()
        self._count = 0
        metrics = dict(zip(self._metrics, means, strict=False))
        if self._log_parts:
            for (name, weights), norm in zip(
                self._parts.items(), means[len(self._metrics) :], strict=True
            ):
                metrics[f"gradients/{name}/norm"] = norm
                metrics[f"weights/{name}/norm"] = get_total_norm(weights).item()
        return metrics

    def _check_finite(self) -> None:
        check_finite(self._sums, *self.model.parameters())

    def state_dict(self) -> dict[str, Any]:
        self._check_finite()
        return {
            "model": self.model.arrays(),
            "adam": self._optimiser.state_dict(),
            "sums": self._sums.tolist(),
            "count": self._count,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.model.load_arrays(state["model"])
        self._optimiser.load_state_dict(state["adam"])
        self._sums[: len(state["sums"])] = torch.tensor(state["sums"])  # format 1 has no parts
        self._count = state["count"]


def check_finite(*tensors: Tensor) -> None:
    if not all(each.isfinite().all() for each in tensors):
        raise RunFailed(
            "the loss is no longer finite; "
            "check the observations for NaN, or start a run with a lower learning rate"
        )

"""The update step: one gradient step on a model's losses."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils import clip_grads_with_norm_, get_total_norm

from glamor.data.buffer import Segments
from glamor.data.progress import Progress
from glamor.errors import BadInput, RunFailed
from glamor.models.batch import Batch
from glamor.models.compute import Compute
from glamor.models.goal_model import GoalModel
from glamor.training.config import OptimiserConfig
from glamor.training.cuda_graph import CudaGraphed
from glamor.training.optimiser import Optimiser
from glamor.training.running_means import RunningMeans, check_finite


class GlamorLearner:
    """Trains any `GoalModel` on hindsight segments, and logs each of its losses."""

    def __init__(
        self, model: GoalModel, config: OptimiserConfig, compute: Compute, log_parts: bool = False
    ) -> None:
        """`log_parts` adds the gradient and weight norms of each module to the metrics."""
        self.model = model.to(compute.device)
        self.config = config
        self.compute = compute
        parts = {name: list(part.parameters()) for name, part in model.named_children()}
        parts |= {name: [weights] for name, weights in model.named_parameters(recurse=False)}
        self._parts = {name: weights for name, weights in parts.items() if weights}
        self._log_parts = log_parts
        self._optimiser = Optimiser(model, config, compute)
        # A graph would replay the branches and random draws of a user's first batch for ever.
        is_graphed = compute.is_cuda and not model.has_user_code
        self._graph = CudaGraphed(self._graphed_gradients) if is_graphed else None
        self._metric_names: list[str] = []
        self._means = RunningMeans()

    def update(self, segments: Segments, progress: Progress) -> None:
        batch = Batch.of(segments, self.compute)
        self.model.normaliser.observe(batch.states[:, -1], batch.goals, updates=progress.updates)
        self.model.set_training(True)
        with self.model.randomness("update", progress.updates):
            values = self._graph(*batch.tensors()) if self._graph else self._gradients(batch)
        metrics = dict(zip(self._metric_names, values, strict=True))
        # After one more step every loss would be NaN, and the one that began it unknown.
        if self.model.has_user_code and not values.isfinite().all():
            name = next(name for name, value in metrics.items() if not value.isfinite())
            raise RunFailed(
                f"{name} is not finite at update {progress.updates:,}; look for a log, root or "
                "division of 0 in your code, or start a run with a lower learning rate"
            )
        self._means.add(metrics)
        self._optimiser.step(progress.env_steps)

    def _graphed_gradients(self, *tensors: Tensor) -> Tensor:
        return self._gradients(Batch.from_tensors(*tensors))

    def _gradients(self, batch: Batch) -> Tensor:
        """Leave the clipped gradients in the parameters, and return the metrics as one vector."""
        self.model.zero_grad()
        with self.compute.autocast():
            losses = _checked(self.model.batch_losses(batch), self.model)
        (total := self.model.total_loss(losses)).backward()
        norms = {}
        for name, part in self._parts.items():
            gradients = [each.grad for each in part if each.grad is not None]
            norms[name] = get_total_norm(gradients) if gradients else total.new_zeros(())
        norm = torch.linalg.vector_norm(torch.stack(list(norms.values())).float())
        limit = self.config.max_gradient_norm
        clip_grads_with_norm_(self.model.parameters(), limit, norm, foreach=True)
        metrics = {f"train/{name}": x for name, x in (*losses.items(), ("gradient_norm", norm))}
        if self._log_parts:
            metrics |= {f"gradients/{name}/norm": each for name, each in norms.items()}
        self._metric_names = list(metrics)
        return torch.stack(list(metrics.values())).detach()

    def take_metrics(self) -> dict[str, float]:
        metrics = self._means.take()
        check_finite("a weight", *self.model.parameters())
        if metrics and self._log_parts:
            for name, weights in self._parts.items():
                metrics[f"weights/{name}/norm"] = get_total_norm(weights).item()
        return metrics

    def state_dict(self) -> dict[str, Any]:
        means = self._means.state_dict()
        check_finite("a weight", *self.model.parameters())
        return {"model": self.model.arrays(), "adam": self._optimiser.state_dict(), "means": means}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.model.load_arrays(state["model"])
        self._optimiser.load_state_dict(state["adam"])
        self._means.load_state_dict(state["means"])


def _checked(losses: Any, model: GoalModel) -> dict[str, Tensor]:
    method = f"{type(model).__name__}.losses"
    if not (isinstance(losses, dict) and losses):
        raise BadInput(f"{method} returned {losses!r:.40}; return a dict of losses by name")
    for name, loss in losses.items():
        if not isinstance(loss, Tensor) or loss.ndim:
            given = f"shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else f"{loss!r:.40}"
            raise BadInput(f"{method} gave {given} for {name!r}; give one number, as a tensor")
    return losses

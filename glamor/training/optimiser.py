"""AdamW, and Muon for the hidden layers' matrices.

Torch's classes would import its compiler, a second and 100 MB at start-up, and its Muon computes in
bfloat16 even where the hardware has none.
"""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from glamor.data.trajectory import Array
from glamor.models.arrays import as_arrays
from glamor.models.compute import Compute
from glamor.models.goal_model import GoalModel
from glamor.training.config import OptimiserConfig

MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # the published coefficients (Jordan et al. 2024)
NEWTON_SCHULZ_STEPS = 4
ADAM_STEP_SIZE = 0.2  # of its rate, typically; Muon's steps are scaled to match


class Optimiser:
    """AdamW on a model's weights; with a `muon_rate`, Muon on its hidden matrices."""

    def __init__(self, model: nn.Module, config: OptimiserConfig, compute: Compute) -> None:
        self._config, self._dtype = config, compute.dtype
        self._weights: dict[str, Tensor] = {
            name: each for name, each in model.named_parameters() if each.requires_grad
        }
        self._matrices = (
            model.hidden_matrices() if config.muon_rate and isinstance(model, GoalModel) else set()
        )
        self._state = {
            "mean": {name: torch.zeros_like(each) for name, each in self._weights.items()},
            "square": {name: torch.zeros_like(each) for name, each in self._weights.items()},
            "step": {name: torch.zeros((), device=compute.device) for name in self._weights},
        }

    @torch.no_grad()
    def step(self, env_steps: int) -> None:
        """Apply the gradients that the weights hold."""
        share = self._config.rate_share.at(env_steps)
        gradients = {name: w.grad for name, w in self._weights.items() if w.grad is not None}
        for name in self._matrices & gradients.keys():
            self._muon(name, gradients.pop(name), share * self._config.muon_rate)
        weights, means, squares, steps = (
            [tensors[name] for name in gradients]
            for tensors in (self._weights, *self._state.values())
        )
        adamw(
            weights,
            list(gradients.values()),
            means,
            squares,
            [],
            steps,
            fused=True,
            amsgrad=False,
            beta1=MOMENTUM,
            beta2=0.999,
            lr=share * self._config.learning_rate,
            weight_decay=self._config.weight_decay,
            eps=1e-8,
            maximize=False,
        )

    def _muon(self, name: str, gradient: Tensor, rate: float) -> None:
        weights, mean = self._weights[name], self._state["mean"][name]
        mean.lerp_(gradient, 1 - MOMENTUM)
        direction = orthogonalised(gradient.lerp(mean, MOMENTUM).flatten(1), self._dtype)
        size = rate * ADAM_STEP_SIZE * math.sqrt(max(direction.shape))
        weights.mul_(1 - rate * self._config.weight_decay)
        weights.sub_(direction.reshape(weights.shape), alpha=size)

    def state_dict(self) -> dict[str, dict[str, Array]]:
        return {kind: as_arrays(tensors) for kind, tensors in self._state.items()}

    def load_state_dict(self, state: Mapping[str, Mapping[str, Array]]) -> None:
        for kind, tensors in self._state.items():
            for name, each in tensors.items():
                each.copy_(torch.tensor(state[kind][name]))


def orthogonalised(matrix: Tensor, dtype: torch.dtype) -> Tensor:
    """A matrix with the same singular vectors, and singular values near 1."""
    is_tall = matrix.shape[0] > matrix.shape[1]
    wide: Tensor = (matrix / (matrix.norm() + 1e-12)).to(dtype)
    wide = wide.T.contiguous() if is_tall else wide
    linear, cubic, quintic = NEWTON_SCHULZ
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = wide @ wide.T
        higher = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        wide = torch.addmm(wide, higher, wide, beta=linear)
    return wide.T if is_tall else wide

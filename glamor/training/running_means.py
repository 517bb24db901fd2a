"""Means of named values between two rows of metrics, with state that a checkpoint can hold."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from glamor.errors import RunFailed


class RunningMeans:
    """Means of named values. Tensors are summed on their device, so that no update waits."""

    def __init__(self) -> None:
        self._sums: dict[str, Tensor | float] = {}
        self._counts = Counter[str]()

    def add(self, values: Mapping[str, Tensor | float]) -> None:
        for name, value in values.items():
            self._sums[name] = self._sums.get(name, 0.0) + value
        self._counts.update(values.keys())

    def take(self) -> dict[str, float]:
        """The means since the last call."""
        means = {name: total / count for name, (total, count) in self.state_dict().items()}
        self.load_state_dict({})
        return means

    def state_dict(self) -> dict[str, Any]:
        """Each name's sum and count. A sum that is not finite ends the run."""
        for name, total in self._sums.items():
            check_finite(name, torch.as_tensor(total))
        return {name: (float(total), self._counts[name]) for name, total in self._sums.items()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._sums = {name: total for name, (total, _) in state.items()}
        self._counts = Counter({name: count for name, (_, count) in state.items()})


def check_finite(what: str, *tensors: Tensor) -> None:
    if not all(each.isfinite().all() for each in tensors):
        raise RunFailed(f"{what} is no longer finite; start a run with a lower learning rate")

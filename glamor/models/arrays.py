"""Named tensors as the numpy arrays that checkpoints and snapshots hold, and back."""

from collections.abc import Mapping

import torch
from torch import Tensor

from glamor.data.trajectory import Array


def as_arrays(tensors: Mapping[str, Tensor]) -> dict[str, Array]:
    """On a CPU they share the tensors' memory."""
    return {name: each.numpy(force=True) for name, each in tensors.items()}


def copied_arrays(tensors: Mapping[str, Tensor]) -> dict[str, Array]:
    return {name: each.copy() for name, each in as_arrays(tensors).items()}


def as_tensors(arrays: Mapping[str, Array]) -> dict[str, Tensor]:
    return {name: torch.tensor(each) for name, each in arrays.items()}

"""Converting between named tensors and the numpy arrays in checkpoints and snapshots."""

from collections.abc import Mapping

import torch
from torch import Tensor

from glamor.data.trajectory import Array


def as_arrays(tensors: Mapping[str, Tensor]) -> dict[str, Array]:
    """The tensors as arrays, which on a CPU share their memory."""
    return {name: each.numpy(force=True) for name, each in tensors.items()}


def copied_arrays(tensors: Mapping[str, Tensor]) -> dict[str, Array]:
    return {name: each.copy() for name, each in as_arrays(tensors).items()}


def as_tensors(arrays: Mapping[str, Array]) -> dict[str, Tensor]:
    return {name: torch.tensor(each) for name, each in arrays.items()}

"""Where the model runs and in which precision."""

from dataclasses import dataclass
from typing import Literal, Self

import torch
from torch import Tensor

from glamor.data.situation import Situations
from glamor.data.trajectory import Array
from glamor.errors import BadInput


@dataclass(frozen=True)
class Compute:
    device: torch.device
    precision: Literal["bf16", "fp32"]  # weights are fp32 in both

    @classmethod
    def choose(
        cls, device: str = "auto", precision: Literal["auto", "bf16", "fp32"] = "auto"
    ) -> Self:
        """By default CUDA if there is one, and bfloat16 where the hardware computes in it."""
        gpus = torch.cuda.device_count()
        usable = ["cpu", *(["cuda"] if gpus else []), *(f"cuda:{each}" for each in range(gpus))]
        if device == "auto":
            device = "cuda" if gpus else "cpu"
        if device not in usable:
            raise BadInput(f"there is no device {device!r} here; choose from {', '.join(usable)}")
        if precision == "auto":
            if device == "cpu":
                native = torch.cpu._is_avx512_bf16_supported()
            else:
                native = torch.cuda.get_device_capability(device) >= (8, 0)
            precision = "bf16" if native else "fp32"
        return cls(torch.device(device), precision)

    @property
    def is_cuda(self) -> bool:
        return self.device.type == "cuda"

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.precision == "bf16" else torch.float32

    def autocast(self) -> torch.autocast:
        # A CUDA graph cannot record casts that autocast's cache skips.
        enabled, cache = self.precision == "bf16", not self.is_cuda
        return torch.autocast(self.device.type, torch.bfloat16, enabled, cache_enabled=cache)

    def situations(self, situations: Situations) -> list[Tensor]:
        """As a model takes them."""
        arrays = situations.states, situations.goals, situations.steps_left, *situations.past
        return [self.tensor(each) for each in arrays]

    def tensor(self, array: Array) -> Tensor:
        """On the device with its dtype unchanged, so frames travel as bytes."""
        tensor = torch.from_numpy(array)
        return tensor.pin_memory().to(self.device, non_blocking=True) if self.is_cuda else tensor

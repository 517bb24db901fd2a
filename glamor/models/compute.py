"""Where the model runs and in which precision."""

import sys
from dataclasses import dataclass
from typing import Literal, Self

import torch
from torch import Tensor

from glamor.data.situation import Situations
from glamor.data.trajectory import Array
from glamor.errors import BadInput
from glamor.models.gpus import gpu_problem


@dataclass(frozen=True)
class Compute:
    """The device on which a model runs, and its precision."""

    device: torch.device
    precision: Literal["bf16", "fp32"]  # weights are fp32 in both

    @classmethod
    def choose(
        cls, device: str = "auto", precision: Literal["auto", "bf16", "fp32"] = "auto"
    ) -> Self:
        """Choose a GPU if torch can use one, and bfloat16 if the hardware computes in it.

        Choosing fp32 on a GPU turns off cuDNN's TF32 for the whole process.
        """
        device = _choose_device(device)
        if precision == "auto":
            if device == "cpu":
                native = torch.cpu._is_avx512_bf16_supported()
            else:
                native = torch.cuda.get_device_capability(device) >= (8, 0)
            precision = "bf16" if native else "fp32"
        if device != "cpu" and precision == "fp32":
            # cuDNN would round the inputs of LSTMs and convolutions to 10 bits. The switch cannot
            # be scoped like autocast, since backward passes read it too.
            torch.backends.cudnn.allow_tf32 = False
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
        """A policy's input as the tensors that a model's `forward` takes."""
        arrays = situations.states, situations.goals, situations.steps_left, *situations.past
        return [self.tensor(each) for each in arrays]

    def tensor(self, array: Array) -> Tensor:
        """Move `array` to the device with its dtype unchanged, so frames travel as bytes."""
        tensor = torch.from_numpy(array)
        return tensor.pin_memory().to(self.device, non_blocking=True) if self.is_cuda else tensor


def _choose_device(wanted: str) -> str:
    gpus = [f"cuda:{each}" for each in range(torch.cuda.device_count())]
    known = ["cpu", *(["cuda"] if gpus else []), *gpus]
    fix = "install a build of torch that fits this GPU and its driver"
    if wanted == "auto":
        problem = ""
        for device in ["cuda", *gpus[1:]] if gpus else []:
            if not (problem := gpu_problem(device)):
                return device
        if problem:
            print(f"using the CPU: torch cannot use the GPU ({problem}); {fix}", file=sys.stderr)
        return "cpu"
    if wanted not in known:
        raise BadInput(f"there is no device {wanted!r} here; choose from {', '.join(known)}")
    if wanted != "cpu" and (problem := gpu_problem(wanted)):
        raise BadInput(f"torch cannot use {wanted} ({problem}); {fix}, or choose cpu")
    return wanted

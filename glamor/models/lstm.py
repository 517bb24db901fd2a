"""An LSTM that is safe under bfloat16 autocast."""

from typing import Any

import torch
from torch import Tensor, nn

FLOAT16_DEVICE = "cuda"  # where autocast runs an LSTM in float16, whichever type was asked for


class LSTM(nn.LSTM):
    """Runs in fp32 on a GPU, since float16 without loss scaling rounds small gradients to zero."""

    def forward(self, inputs: Any, state: tuple[Tensor, Tensor] | None = None) -> Any:
        if inputs.device.type != FLOAT16_DEVICE:
            return super().forward(inputs, state)
        with torch.autocast(FLOAT16_DEVICE, enabled=False):
            return super().forward(inputs.float(), state and (state[0].float(), state[1].float()))

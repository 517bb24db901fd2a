"""Random network distillation (Burda et al. 2019): novelty as a predictor's error."""

import math

import torch
from torch import Tensor, nn

CODE, HIDDEN, TARGETS = 128, 256, 64


class Distillation(nn.Module):
    """A fixed target and a trained predictor, which both read one random projection of a frame."""

    projection: Tensor
    target: Tensor

    def __init__(self, frame_shape: tuple[int, ...]) -> None:
        super().__init__()
        size = math.prod(frame_shape)
        self.register_buffer("projection", torch.randn(size, CODE) / math.sqrt(size))
        self.register_buffer("target", torch.randn(CODE, TARGETS) / math.sqrt(CODE))
        self.predictor = nn.Sequential(
            nn.Linear(CODE, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, TARGETS)
        )

    def forward(self, frames: Tensor) -> Tensor:
        """The novelty [B] of normalised frames [B, ...]."""
        code = (frames.flatten(1) @ self.projection).float()
        with torch.autocast(code.device.type, enabled=False):
            # Bounded, or the brightest frames would always be the most novel.
            code = code.sin()
            gap: Tensor = self.predictor(code) - torch.sin(2 * code @ self.target)
        return gap.square().mean(1)

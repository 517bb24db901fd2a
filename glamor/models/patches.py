"""An encoder that applies the same small MLP to each square patch of an image.

Matrix products train several times as fast on a CPU as convolutions do.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

SIDE = 8


class Patches(nn.Module):
    """Maps frames [B, S, H, W] or [B, S, H, W, C] to the features of all patches, flattened."""

    def __init__(self, channels: tuple[int, ...]) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for inputs, outputs in pairwise((channels[0] * SIDE**2, *channels[1:])):
            self.layers.extend([nn.Linear(inputs, outputs), nn.ReLU(inplace=True)])

    def forward(self, frames: Tensor) -> Tensor:
        patches = cut_into_patches(frames)
        features: Tensor = self.layers(patches.flatten(0, 1))
        return features.view(len(frames), -1)


def cut_into_patches(frames: Tensor) -> Tensor:
    """The patches [B, patches, S × SIDE × SIDE × C] of frames, zero-padded at the edges."""
    count, stack, height, width = frames.shape[:4]
    rows = frames.flatten(3)
    line = SIDE * rows.shape[3] // width  # the numbers in one line of a patch
    if height % SIDE or width % SIDE:
        rows = functional.pad(rows, (0, -rows.shape[3] % line, 0, -height % SIDE))
    # Moving 16 bytes at a time takes less than half as long as moving each number.
    chunks = rows.contiguous().view(-1).view(torch.complex128)
    chunks = chunks.view(count, stack, -1, SIDE, rows.shape[3] // line, line * rows.itemsize // 16)
    patches = chunks.permute(0, 2, 4, 1, 3, 5).contiguous().view(count, -1)
    return patches.view(frames.dtype).view(count, -1, stack * SIDE * line)

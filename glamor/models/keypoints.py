"""A spatial-softmax encoder: it finds a few keypoints in an image and gives their coordinates.

Coordinates carry over to places that were never seen, where a layer on a flattened map must learn
each place anew.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from glamor.data.preprocessing import STRIDE

POINTS = 8
WAVES = 3  # octaves of sines of each coordinate; they tell near places apart


class Keypoints(nn.Module):
    """Maps images [B, C, H, W] to the features and the position of each keypoint."""

    places: Tensor

    def __init__(self, channels: tuple[int, ...], height: int, width: int) -> None:
        super().__init__()
        self.stem = nn.Conv2d(channels[0], channels[1], STRIDE, STRIDE)
        self.body = nn.Sequential(nn.ReLU(inplace=True))
        for inputs, outputs in pairwise(channels[1:]):
            self.body.extend([nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(inplace=True)])
        self.heat = nn.Linear(channels[-1], POINTS, bias=False)

        axes = (torch.linspace(-1, 1, side // STRIDE) for side in (height, width))
        grid = torch.cartesian_prod(*axes)
        angles = [grid * math.pi * 2**octave for octave in range(WAVES)]
        places = torch.cat([2 * grid, *map(torch.sin, angles), *map(torch.cos, angles)], dim=1)
        self.register_buffer("places", places, persistent=False)
        self.place_bias = nn.Parameter(torch.zeros(POINTS, len(grid)))

    def forward(self, images: Tensor) -> Tensor:
        maps = self.body(self.stem(images).contiguous(memory_format=torch.channels_last))
        maps = maps.flatten(2).transpose(1, 2)  # [B, H × W, C]
        heat = self.heat(maps).transpose(1, 2)
        attention = (heat + self.place_bias.to(heat.dtype)).contiguous().softmax(2)
        return torch.cat([attention @ maps, attention @ self.places], dim=2).flatten(1)

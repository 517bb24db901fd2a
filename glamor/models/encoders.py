"""Encoders: normalised frames [B, S, ...] to features [B, F]."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise

import torch
from torch import Tensor, nn

from glamor.data.preprocessing import STRIDE
from glamor.data.spaces import Spaces
from glamor.errors import BadInput
from glamor.models.config import ModelConfig
from glamor.models.keypoints import Keypoints
from glamor.models.patches import Patches

FRAMES_PER_CHUNK = 50


class StackToChannels(nn.Module):
    """[B, S, H, W] or [B, S, H, W, C] to [B, S × C, H, W]."""

    def forward(self, frames: Tensor) -> Tensor:
        return frames if frames.ndim == 4 else frames.movedim(-1, 2).flatten(1, 2)


class ChannelsLast(nn.Module):
    """Switches to channels-last memory, in which all but the first convolution are faster."""

    def forward(self, maps: Tensor) -> Tensor:
        return maps.contiguous(memory_format=torch.channels_last)


class GroupNorm(nn.GroupNorm):
    """Group norm that runs channels-first on a CPU, where its backward pass is then far faster."""

    def forward(self, input: Tensor) -> Tensor:
        if input.is_cuda or not input.requires_grad:
            return super().forward(input)
        return super().forward(input.contiguous()).contiguous(memory_format=torch.channels_last)


class InChunks(nn.Sequential):
    """Runs a CPU batch in chunks, whose feature maps are small enough for malloc to reuse."""

    def forward(self, input: Tensor) -> Tensor:
        chunks = [input] if input.is_cuda else input.split(FRAMES_PER_CHUNK)
        return torch.cat(list(map(super().forward, chunks)))


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.branch = nn.Sequential()
        for in_place in (False, True):
            self.branch.extend([nn.ReLU(in_place), *_normed_convolution(channels, channels)])

    def forward(self, maps: Tensor) -> Tensor:
        change: Tensor = self.branch(maps)
        return maps + change


def _normed_convolution(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, padding=1), GroupNorm(math.gcd(4, outputs), outputs)]


def _conv(channels: tuple[int, ...]) -> Iterator[nn.Module]:
    yield from (nn.Conv2d(channels[0], channels[1], STRIDE, STRIDE), ChannelsLast())
    for inputs, outputs in pairwise(channels[1:]):
        yield from (nn.ReLU(inplace=True), nn.Conv2d(inputs, outputs, 3, stride=2, padding=1))


def _impala(channels: tuple[int, ...]) -> Iterator[nn.Module]:
    yield ChannelsLast()
    for inputs, outputs in pairwise(channels):
        yield from _normed_convolution(inputs, outputs)
        yield from (nn.MaxPool2d(3, stride=2, padding=1), Residual(outputs), Residual(outputs))


_IMAGE_LAYERS: dict[str, Callable[[tuple[int, ...]], Iterator[nn.Module]]] = {
    "conv": _conv,
    "impala": _impala,
}


class ImageAndVector(nn.Module):
    """Encodes the flattened image and the vector of a frame separately, and adds the features."""

    def __init__(self, config: ModelConfig, stack: int, spaces: Spaces) -> None:
        super().__init__()
        self.shape, pixels = spaces.image_shape, math.prod(spaces.image_shape)
        self.sizes = [pixels, spaces.frame_shape[0] - pixels]
        self.image = _encoder(config, stack, self.shape)
        self.vector = _encoder(replace(config, encoder="mlp"), stack, (self.sizes[1],))

    def forward(self, frames: Tensor) -> Tensor:
        image, vector = frames.split(self.sizes, dim=2)
        features: Tensor = self.image(image.unflatten(2, self.shape)) + self.vector(vector)
        return features


def make_encoder(config: ModelConfig, stack: int, spaces: Spaces) -> nn.Module:
    if config.encoder == "none":
        return nn.Flatten()
    if (
        config.encoder in ("conv", "keypoints")
        and min(spaces.image_shape[:2], default=STRIDE) < STRIDE
    ):
        raise BadInput(f"the {config.encoder} encoder needs a larger image; use the mlp encoder")
    if config.encoder == "mlp" or spaces.is_image:
        return _encoder(config, stack, spaces.frame_shape)
    if not spaces.image_shape:
        raise BadInput(f"the {config.encoder} encoder reads images only; use the mlp encoder")
    return ImageAndVector(config, stack, spaces)


def _encoder(config: ModelConfig, stack: int, frame_shape: tuple[int, ...]) -> nn.Module:
    channels = (stack * math.prod(frame_shape[2:]), *config.channels)
    if config.encoder == "mlp":
        inputs = stack * math.prod(frame_shape)
        body = nn.Sequential(nn.Flatten(), nn.Linear(inputs, config.features), nn.ReLU())
    elif config.encoder == "patches":
        body = nn.Sequential(Patches(channels))
    elif config.encoder == "keypoints":
        body = nn.Sequential(StackToChannels(), Keypoints(channels, *frame_shape[:2]))
    else:
        layers = _IMAGE_LAYERS[config.encoder](channels)
        sequence = InChunks if config.encoder == "impala" else nn.Sequential
        body = sequence(StackToChannels(), *layers, nn.Flatten(), nn.ReLU())
    with torch.no_grad():
        width = body(torch.zeros(1, stack, *frame_shape)).shape[1]
    return body.extend([nn.Linear(width, config.features), nn.LayerNorm(config.features)])

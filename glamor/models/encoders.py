"""Encoders: normalised frames [B, S, ...] to features [B, F]."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise

import torch
from torch import Tensor, nn

from glamor.models.config import ModelConfig


class Normaliser(nn.Module):
    """Centres and scales frames. Without its background, a sprite of a few pixels stands out."""

    mean: Tensor
    scale: Tensor

    def __init__(self, frame_shape: tuple[int, ...]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(frame_shape))
        self.register_buffer("scale", torch.ones(frame_shape))

    def fit(self, frames: Tensor) -> None:
        """Take the statistics of frames [B, ...]: a scale per feature, or one per image."""
        self.mean.copy_(frames.float().mean(0))
        variance = (frames - self.mean).square().mean(0)
        if variance.ndim > 1:
            variance = variance.mean()
        self.scale.copy_(torch.where(variance > 0, variance.rsqrt(), 1.0))

    def forward(self, frames: Tensor) -> Tensor:
        device = frames.device.type
        # Bytes are exact in bfloat16; floats far from zero must be centred before rounding.
        narrow = frames.dtype == torch.uint8 and torch.is_autocast_enabled(device)
        dtype = torch.get_autocast_dtype(device) if narrow else torch.float32
        return frames.to(dtype, copy=True).sub_(self.mean.to(dtype)).mul_(self.scale.to(dtype))


class StackToChannels(nn.Module):
    """[B, S, H, W] or [B, S, H, W, C] to [B, S × C, H, W]."""

    def forward(self, frames: Tensor) -> Tensor:
        return frames if frames.ndim == 4 else frames.movedim(-1, 2).flatten(1, 2)


class ChannelsLast(nn.Module):
    """Convolutions are faster in this layout, except over the few channels of a frame."""

    def forward(self, maps: Tensor) -> Tensor:
        return maps.contiguous(memory_format=torch.channels_last)


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.branch = nn.Sequential()
        for _ in range(2):
            self.branch.extend([nn.ReLU(), *_normed_convolution(channels, channels)])

    def forward(self, maps: Tensor) -> Tensor:
        change: Tensor = self.branch(maps)
        return maps + change


def _normed_convolution(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, padding=1), nn.GroupNorm(math.gcd(4, outputs), outputs)]


def _conv(channels: tuple[int, ...]) -> Iterator[nn.Module]:
    yield from (nn.Conv2d(channels[0], channels[1], 4, stride=4), ChannelsLast())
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


def make_encoder(config: ModelConfig, stack: int, frame_shape: tuple[int, ...]) -> nn.Module:
    if config.encoder == "mlp":
        inputs = stack * math.prod(frame_shape)
        body = nn.Sequential(nn.Flatten(), nn.Linear(inputs, config.features))
    else:
        channels = (stack * math.prod(frame_shape[2:]), *config.channels)
        layers = _IMAGE_LAYERS[config.encoder](channels)
        body = nn.Sequential(StackToChannels(), *layers, nn.Flatten())
    with torch.no_grad():
        width = body(torch.zeros(1, stack, *frame_shape)).shape[1]
    return body.extend(
        [nn.ReLU(), nn.Linear(width, config.features), nn.LayerNorm(config.features)]
    )

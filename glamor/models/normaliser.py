"""Centring, scaling and clipping frames, so that no feature can drown out the others.

Statistics are kept for groups of numbers: each feature of a vector is a group, and so is each
image. A batch of B frames is viewed as [B, G, P, C]: G groups of P pixels with C channels.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from glamor.data.spaces import Spaces

LIMIT = 4.0  # normalised features are clipped here
NO_LIMIT = 1e12  # before a fit; the network's squares of it are still finite
FAR = 16  # times the limit; if training never came this far, the mean stands in for the value
HEADROOM = 1.25  # the limit is at least this times the largest value that was fitted
RARE = 0.02  # the share of frames that may be clipped without a refit
OUTLIER = 8  # times the largest deviation in all but the rare frames
ROUNDING = 8  # times the type's relative precision; a smaller spread is not scaled up to 1
VISIBLE = 0.01  # the smallest normalised difference that counts as variation
CHECK_EVERY = 8  # updates
SMOOTHING = 0.1  # the weight of one check in the running shares


class Normaliser(nn.Module):
    """Normalises frames with the statistics of the first batch.

    A group is refitted only when it is often clipped or its variation has become invisible, so
    the network's inputs otherwise keep their meaning. A group that has never moved has a limit of
    0, and so is ignored. A frame that is one uint8 image is fitted once and never clipped: its
    values are bounded and all share one scale.
    """

    mean: Tensor
    scale: Tensor
    limit: Tensor
    clipped: Tensor  # the running share of frames that exceed the limit
    varied: Tensor  # the running share of pairs of frames that differ visibly
    jumped: Tensor  # above 0 once a value in training was FAR out

    def __init__(self, spaces: Spaces) -> None:
        super().__init__()
        shape = spaces.frame_shape
        self._pixels = math.prod(spaces.image_shape) if spaces.image_shape else 0
        self._channels = [part.image_shape[2] for part in spaces.images]
        self._adapts = spaces.frame_dtype != "uint8" or len(self._channels) != 1
        dtype = torch.float64 if spaces.frame_dtype == "float64" else torch.float32
        self.register_buffer("mean", torch.zeros(shape, dtype=dtype))
        self.register_buffer("scale", torch.ones(shape, dtype=dtype))
        if self._adapts:
            for name, start in _unfitted_state(shape).items():
                self.register_buffer(name, start)

    def forward(self, frames: Tensor) -> Tensor:
        if self._adapts:
            scaled, limit = self._scaled(frames, self.mean.dtype).float(), self.limit
            if self.mean.ndim == 1:  # an image alone has no other feature to disturb
                scaled.masked_fill_((scaled.abs() > FAR * limit) & (self.jumped == 0), 0)
            return scaled.clamp_(-limit, limit)
        # Bytes are exact in bfloat16; floats far from zero must be centred before rounding.
        device = frames.device.type
        narrow = frames.dtype == torch.uint8 and torch.is_autocast_enabled(device)
        return self._scaled(frames, torch.get_autocast_dtype(device) if narrow else torch.float32)

    def difference(self, goals: Tensor, frames: Tensor) -> Tensor:
        """The scaled difference of two vectors, which counts even where both would be clipped."""
        scaled = ((goals.to(self.mean.dtype) - frames) * self.scale).float()
        return scaled.clamp_(-LIMIT * self.limit, LIMIT * self.limit)

    def observe(self, *frames: Tensor, updates: int, every: int = CHECK_EVERY) -> None:
        """Fit or check the statistics. Call it before each update, with its frames [B, ...].

        Buffers change in place, and only the first update waits for the device.
        """
        if updates == 0 and not (self.mean.any() or (self.scale != 1).any()):
            self.fit(torch.cat(frames))
        elif self._adapts and updates % every == 0:
            self._check(torch.cat(frames))

    def fit(self, frames: Tensor) -> None:
        """Take all statistics from frames [B, ...], whatever they were before."""
        for values, *buffers in self._groups(frames, *self.buffers()):
            for buffer, new in zip(buffers, _fitted(values, self._adapts), strict=False):
                buffer.copy_(new)

    def _check(self, frames: Tensor) -> None:
        """Update the running shares, and refit the groups whose scale no longer suits them."""
        scaled = self._scaled(frames, self.mean.dtype).clamp_(-NO_LIMIT, NO_LIMIT)
        for values, normal, *buffers in self._groups(frames, scaled, *self.buffers()):
            _, _, limit, clipped, varied, jumped = buffers
            limit.clamp_(max=LIMIT * math.sqrt(values[0, 0].numel()))  # old weights have none
            peaks, bound = _peak(normal), _peak(limit)
            is_out = (peaks > bound) | (normal.square().mean((2, 3), keepdim=True) > LIMIT**2)
            jumped.masked_fill_(peaks.amax(0) > FAR * bound, 1)
            half = len(values) // 2
            is_visible = _peak(normal - normal.roll(half, 0)) > VISIBLE
            clipped.lerp_(_share(is_out), SMOOTHING)
            varied.lerp_(_share(is_visible), SMOOTHING)

            has_outgrown = clipped > RARE * (limit > 0)
            moves = _share((values != values.roll(half, 0)).any((2, 3), keepdim=True)) > 5 * RARE
            is_stale = has_outgrown | (moves & (varied < RARE / 4))
            if not is_stale.is_cpu or is_stale.any():  # asking a GPU would wait for it
                for buffer, new in zip(buffers, _fitted(values, robust=True), strict=True):
                    buffer.copy_(torch.where(is_stale, new, buffer))

    def _scaled(self, frames: Tensor, dtype: torch.dtype) -> Tensor:
        return frames.to(dtype, copy=True).sub_(self.mean.to(dtype)).mul_(self.scale.to(dtype))

    def _groups(self, *tensors: Tensor) -> Iterator[Sequence[Tensor]]:
        """Views of each image [B, 1, P, C] and then of the vector [B, G, 1, 1]."""
        rows = [each.reshape(-1, self.mean.numel()) for each in tensors]
        if self._pixels:
            shape = (1, -1, sum(self._channels))
            joined = (each[:, : self._pixels].unflatten(1, shape) for each in rows)
            yield from zip(*(each.split(self._channels, 3) for each in joined), strict=True)
        if self._pixels < self.mean.numel():
            yield [each[:, self._pixels :, None, None] for each in rows]

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        """Load weights. Those that were saved without limits get none until training goes on."""
        if self._adapts:
            for name, start in _unfitted_state(self.mean.shape).items():
                state_dict.setdefault(prefix + name, start)
        super()._load_from_state_dict(state_dict, prefix, *rest)


def _unfitted_state(shape: tuple[int, ...]) -> dict[str, Tensor]:
    return {
        "limit": torch.full(shape, NO_LIMIT),
        "clipped": torch.zeros(shape),
        "varied": torch.ones(shape),
        "jumped": torch.zeros(shape),
    }


def _share(flags: Tensor) -> Tensor:
    return flags.float().mean(0, keepdim=True)


def _peak(values: Tensor) -> Tensor:
    """The largest magnitude of each group in each frame."""
    return values.abs().amax((2, 3), keepdim=True)


def _fitted(values: Tensor, robust: bool) -> tuple[Tensor, ...]:
    """New values for all buffers. With `robust`, a few far-off frames are left out."""
    dtype = torch.promote_types(values.dtype, torch.float32)
    values, tiny = values.double(), torch.finfo(dtype).tiny
    middle = values.sort(0).values[len(values) // 2] if robust else values[0]
    if robust:
        distances = _peak(values - middle)
        usual = distances.sort(0).values[-1 - int(RARE * len(values))]
        values = torch.where((distances > OUTLIER * usual) & (usual > 0), middle, values)
    mean = middle + ((values - middle) / len(values)).sum(0)  # exact for a constant
    deviations = values - mean.to(dtype)
    peak = _peak(deviations).amax(0)
    # Dividing by a power of two is exact, and keeps the squares from overflowing.
    unit = peak.log2().floor().exp2()
    variance = (deviations / unit).float().square().mean(0).mean((1, 2), keepdim=True)
    rounding = ROUNDING * torch.finfo(dtype).eps * _peak(mean[None])[0]
    scale = (variance.rsqrt() / unit).minimum(1 / rounding)
    if values[0, 0].numel() == 1 and robust:  # a seldom-set feature must fit the limit too
        scale = scale.minimum(LIMIT / HEADROOM / peak)
    scale = torch.where(peak > 0, scale.clamp(tiny, 1 / tiny), 1)
    limit = torch.where(peak > 0, (peak * scale * HEADROOM).clamp(min=LIMIT), 0)
    zeros = torch.zeros_like(limit)
    return mean, scale, limit, zeros, zeros + 1, zeros

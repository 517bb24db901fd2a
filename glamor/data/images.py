"""Resizing images, the same way for observations and for the pictures that users give."""

import math

import numpy as np

from glamor.data.trajectory import Array


def resized(image: Array, height: int, width: int) -> Array:
    """Resize a uint8 or float32 image [H, W] or [H, W, C] by averaging the pixels covered."""
    if image.shape[:2] == (height, width):
        return image
    from PIL import Image

    if image.ndim == 3 and (image.dtype != np.uint8 or image.shape[2] != 3):
        return np.stack([resized(each, height, width) for each in np.moveaxis(image, 2, 0)], 2)
    return np.asarray(Image.fromarray(image).resize((width, height), Image.Resampling.BOX))


def unenlarged(image: Array) -> Array:
    """The smallest image that gives this one when each pixel is repeated as a square."""
    factor = math.gcd(*image.shape[:2])
    for lines in (image, image.swapaxes(0, 1)):
        changes = (lines[1:] != lines[:-1]).any(axis=tuple(range(1, image.ndim)))
        factor = math.gcd(factor, *(np.flatnonzero(changes) + 1).tolist())
    return image[::factor, ::factor]


def shrunk_size(height: int, width: int, longest: int) -> tuple[int, int]:
    """The size divided by the least whole number that fits `longest`, so tiles stay aligned."""
    factor = math.ceil(max(height, width) / longest)
    return math.ceil(height / factor), math.ceil(width / factor)

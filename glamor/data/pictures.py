"""Converting between frames and the pictures that people view and give as goals."""

import io
import math
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, PngImagePlugin

from glamor.data.images import resized, unenlarged
from glamor.data.preprocessing import Part
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Array
from glamor.errors import BadInput

ASPECT_SLACK = 0.03  # an Atari screenshot has two rows more than its frame shows
BARS = (120, 90)  # width and height of a vector's picture
MOST_BARS = 60
FEW_CODES = 16  # a uint8 image with no larger value is taken for a map of category codes


def is_picture(spaces: Spaces) -> bool:
    """Whether a frame is one grey or colour image, and nothing else."""
    return (
        spaces.is_image and len(spaces.images) == 1 and spaces.frame_shape[2:] in ((), (1,), (3,))
    )


def is_exact_picture(spaces: Spaces) -> bool:
    """Whether a frame can be saved as an 8-bit picture without loss."""
    is_bytes = is_picture(spaces) and spaces.frame_dtype == "uint8"
    return is_bytes and spaces.images[0].value_range == (0, 255)


def picture_of(frame: Array, spaces: Spaces, others: Array | None = None) -> Image.Image:
    """A picture of a frame: the image, its channels side by side, or a vector as bars.

    Each bar is scaled by the largest value that its feature takes among the `others` [B, ...].
    """
    if not (shape := spaces.image_shape):
        reach = np.abs(np.vstack([frame, frame if others is None else others])).max(0)
        return _bars(np.nan_to_num(frame / np.where(reach > 0, reach, 1)))
    ranges = [part.value_range for part in spaces.images for _ in range(part.image_shape[2])]
    low, high = np.array(ranges, np.float32).T
    if others is not None and others.dtype == np.uint8 and 0 < others.max() <= FEW_CODES:
        high = np.minimum(high, others.max())  # or it would look black
    image = frame.ravel()[: math.prod(shape)].reshape(*shape[:2], -1).astype(np.float32)
    pixels = np.nan_to_num((image - low) * (255 / (high - low))).clip(0, 255).round()
    if pixels.shape[2] != 3:
        pixels = np.hstack(list(np.moveaxis(pixels, 2, 0)))
    return Image.fromarray(pixels.astype(np.uint8))


def frame_from(picture: Image.Image, spaces: Spaces) -> Array:
    """The frame for an `opaque` picture of any size, preprocessed as an observation is.

    An error's message is meant to follow the picture's name.
    """
    if not is_picture(spaces):
        raise BadInput(
            "cannot be the goal of an agent that sees more than a grey or colour picture; "
            "give one that `glamor goals --export` wrote, unedited"
        )
    height, width = spaces.frame_shape[:2]
    # A frame's sides were rounded, so the observation may have other proportions.
    [image] = spaces.images
    sizes = [(height, width), image.image_shape[:2]]
    if all(abs(picture.width * h / (picture.height * w) - 1) > ASPECT_SLACK for h, w in sizes):
        raise BadInput(
            f"is {picture.width}×{picture.height} and the agent sees {width}×{height}; "
            "crop it to the same proportions"
        )
    is_colour = spaces.frame_shape[2:] == (3,)
    pixels = unenlarged(np.asarray(picture.convert("RGB" if is_colour else "L")))
    # A picture of a frame, as exported, has been preprocessed already.
    is_frame = _divides(pixels, (height, width)) and not _divides(pixels, image.image_shape[:2])
    pixels = resized(pixels, *((height, width) if is_frame else image.image_shape[:2]))
    low, high = image.value_range
    values: Array = low + np.atleast_3d(pixels) / 255 * (high - low)
    if np.dtype(spaces.frame_dtype).kind != "f":
        values = values.round()
    values = values.astype(spaces.frame_dtype)
    if is_frame:
        return values.reshape(spaces.frame_shape)
    return spaces.frame(_observation_of(values, image), "picture")


def _divides(pixels: Array, size: tuple[int, ...]) -> bool:
    """Whether enlarging `pixels` by a whole factor gives this height and width."""
    factor = size[0] // len(pixels)
    return (factor * pixels.shape[0], factor * pixels.shape[1]) == size


def _observation_of(values: Array, image: Part) -> Any:
    """An observation, nested as the environment's are, that holds the image [H, W, C]."""
    ordered = np.moveaxis(values, 2, 0) if image.layout == "channels-first" else values
    observation: Any = ordered.reshape(image.shape)
    for key in reversed(image.path):
        observation = {key: observation}
    return observation


def png_of(picture: Image.Image, notes: PngImagePlugin.PngInfo | None = None) -> bytes:
    picture.save(file := io.BytesIO(), "PNG", pnginfo=notes)
    return file.getvalue()


def opaque(picture: Image.Image) -> Image.Image:
    """The picture in RGB as a viewer shows it: on white, with 16-bit grey scaled down."""
    if picture.mode.startswith("I;16") or (picture.mode == "I" and np.asarray(picture).max() > 255):
        picture = Image.fromarray((np.asarray(picture) / 257).round().clip(0, 255).astype(np.uint8))
    white = Image.new("RGBA", picture.size, "white")
    return Image.alpha_composite(white, picture.convert("RGBA")).convert("RGB")


def _bars(shares: Array) -> Image.Image:
    """A bar chart of values from −1 to 1. A long vector is averaged into fewer bars."""
    picture = Image.new("RGB", BARS, "#232a36")
    draw, middle = ImageDraw.Draw(picture), BARS[1] // 2
    groups = np.array_split(shares, min(len(shares), MOST_BARS))
    step = BARS[0] / len(groups)
    for number, group in enumerate(groups):
        top, bottom = sorted([middle, middle - round(float(group.mean()) * (middle - 4))])
        draw.rectangle((step * (number + 0.15), top, step * (number + 0.85), bottom), "#5aa2f0")
    return picture

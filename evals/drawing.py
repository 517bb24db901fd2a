"""Colours, text and pictures for videos and contact sheets."""

import math
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from glamor.data.pictures import picture_of
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Array, Trajectory

PAPER, INK = "#14181f", "#e8eaee"
MOST_FILMED_STEPS, LONG_EPISODE_STEPS = 100, 50


def filmed_steps(horizon: int) -> range:
    """Every step of a short episode, and of a long one every second, or third, and so on."""
    stride = math.ceil(horizon / LONG_EPISODE_STEPS) if horizon > MOST_FILMED_STEPS else 1
    return range(0, horizon + 1, stride)


class Views:
    """An episode's steps and goal in RGB: as rendered, or else as the agent saw them."""

    def __init__(self, rollout: Trajectory, spaces: Spaces) -> None:
        assert rollout.goal is not None
        self._rollout, self._goal, self._spaces = rollout, rollout.goal, spaces
        self._value_range = np.array(
            [rollout.frames.min(0), rollout.frames.max(0), rollout.goal.frame]
        )

    def at(self, step: int) -> Image.Image:
        return self._view(self._rollout.pictures.get(step), self._rollout.frames[step])

    def steps(self) -> list[int]:
        """The steps that a video shows."""
        last = len(self._rollout)
        return [*range(0, last, filmed_steps(self._spaces.horizon).step), last]

    def goal(self) -> Image.Image:
        return self._view(self._goal.picture, self._goal.frame)

    def _view(self, picture: Array | None, frame: Array) -> Image.Image:
        if picture is None:
            return picture_of(frame, self._spaces, self._value_range).convert("RGB")
        return Image.fromarray(picture).convert("RGB")


def enlarged_size(picture: Image.Image, width: int) -> tuple[int, int]:
    """The picture's size times the whole factor that brings it nearest to `width`."""
    factor = max(1, round(width / max(picture.width, picture.height * 3 / 4)))
    return picture.width * factor, picture.height * factor


def write(image: Image.Image, x: int, y: int, text: str, colour: str = INK, size: int = 16) -> None:
    ImageDraw.Draw(image).text((x, y), text, colour, _font(size))


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)

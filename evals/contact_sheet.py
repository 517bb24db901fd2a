"""Many pictures on one page, each with a caption."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageOps

from glamor.data.pictures import picture_of
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Goal
from glamor.evals.drawing import PAPER, enlarged_size, write

TILE, GAP, LINE, COLUMNS = 160, 10, 15, 8
MOST_GOALS, MOST_LABELS = 256, 4


def contact_sheet(
    pictures: Sequence[Image.Image],
    captions: Sequence[str],
    columns: int = COLUMNS,
    tile: int = TILE,
) -> Image.Image:
    size = enlarged_size(pictures[0], tile)
    width = max(size[0], tile * 3 // 4) + GAP
    height = size[1] + LINE * max(len(caption.splitlines()) for caption in captions) + 2 * GAP
    columns = min(columns, len(pictures))
    rows = math.ceil(len(pictures) / columns)
    sheet = Image.new("RGB", (GAP + columns * width, GAP + rows * height), PAPER)
    for number, (picture, caption) in enumerate(zip(pictures, captions, strict=True)):
        x, y = GAP + number % columns * width, GAP + number // columns * height
        sheet.paste(ImageOps.contain(picture, size, Image.Resampling.NEAREST), (x, y))
        for line, text in enumerate(caption.splitlines()):
            write(sheet, x, y + size[1] + 3 + line * LINE, text, size=12)
    return sheet


def goal_sheet(goals: Sequence[Goal], spaces: Spaces, labels: Sequence[str]) -> Image.Image:
    """A sheet of the first MOST_GOALS goals as the agent sees them, or rendered if not images."""
    goals = goals[:MOST_GOALS]
    frames = np.array([goal.frame for goal in goals])
    pictures = [
        picture_of(goal.frame, spaces, frames)
        if goal.picture is None or spaces.image_shape
        else Image.fromarray(goal.picture)
        for goal in goals
    ]
    captions = [caption(f"goal {number}", goal, labels) for number, goal in enumerate(goals)]
    return contact_sheet(pictures, captions)


def caption(title: str, goal: Goal, labels: Sequence[str]) -> str:
    shown = [name for name in labels if name in goal.labels][:MOST_LABELS]
    return "\n".join([title, *(f"{name[-16:]} {goal.labels[name]:.3g}" for name in shown)])

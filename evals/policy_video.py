"""Filming: scored episodes beside their goals, one after another."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from glamor.data.labels import Comparison
from glamor.data.progress import Progress
from glamor.data.results import Result, Video
from glamor.data.trajectory import Array, Trajectory
from glamor.evals.trial import Trial

HELD_FRAMES = 10
PANEL = 320  # pictures are enlarged by the whole factor that brings them nearest to this width
MARGIN, HEADER, FOOTER = 12, 36, 68
PAPER, INK, TRACK, BAR = "#14181f", "#e8eaee", "#343c4a", "#5aa2f0"
REACHED, MISSED = "#4cc878", "#ff6e64"


class PolicyVideoEval:
    """Shows `episodes` of the very rollouts that `trial`'s other evaluators score."""

    def __init__(self, trial: Trial, every: int, episodes: int = 8) -> None:
        self.trial = trial
        self.every = every
        self._numbers = trial.film(episodes)

    def evaluate(self, moment: Progress) -> dict[str, Result]:
        rollouts = self.trial.rollouts(moment)
        frames = (frame for n in self._numbers for frame in self._frames(n, rollouts[n]))
        return {self.trial.key("video"): Video.encode(frames)}

    def _frames(self, number: int, rollout: Trajectory) -> Iterator[Array]:
        result = Comparison(rollout, self.trial.tolerances)
        goal = _enlarged(result.goal.picture, result.goal.frame)
        width, height = max(goal.width, PANEL * 3 // 4), goal.height
        left, right, foot = MARGIN, 2 * MARGIN + width, HEADER + height + MARGIN
        page = Image.new("RGB", (right + width + MARGIN, _even(HEADER + height + FOOTER)), PAPER)
        page.paste(goal, (right, HEADER))
        _write(page, right, MARGIN, "goal")
        longest_plan = max(1, *(len(plan) for plan in rollout.plans.values()))

        for step in range(len(rollout) + 1):
            frame = page.copy()
            frame.paste(_enlarged(rollout.pictures.get(step), rollout.frames[step]), (left, HEADER))
            _write(frame, left, MARGIN, f"episode {number}, step {step}")
            planned = len(rollout.remaining_plan(step))
            _write(frame, left, foot + 18, f"plan: {planned} left")
            frame.paste(TRACK, (left, foot, left + width, foot + 10))
            frame.paste(BAR, (left, foot, left + width * planned // longest_plan, foot + 10))
            if step < len(rollout):
                yield np.asarray(frame)
        colour = REACHED if result.achieved else MISSED
        outline = (left - 3, HEADER - 3, left + goal.width + 2, HEADER + height + 2)
        ImageDraw.Draw(frame).rectangle(outline, outline=colour, width=3)
        _write(frame, right, foot - 4, _outcome(result), colour)
        yield from [np.asarray(frame)] * HELD_FRAMES


def _outcome(result: Comparison) -> str:
    misses = [name for name, within in result.within.items() if not within]
    if not misses:
        return "reached"
    others = f" (and {len(misses) - 1} more)" if len(misses) > 1 else ""
    return f"missed\n{misses[0]} off by {result.diffs[misses[0]]:.3g}{others}"


def _enlarged(picture: Array | None, observation: Array) -> Image.Image:
    """The rendered picture, or else what the agent saw."""
    pixels = observation if picture is None else picture
    if pixels.ndim < 2:
        raise ValueError("nothing to film; make the environment with render_mode='rgb_array'")
    image = Image.fromarray(pixels).convert("RGB")
    factor = max(1, round(PANEL / max(image.width, image.height * 3 / 4)))
    return image.resize((image.width * factor, image.height * factor), Image.Resampling.NEAREST)


def _write(image: Image.Image, x: int, y: int, text: str, colour: str = INK) -> None:
    ImageDraw.Draw(image).text((x, y), text, colour, _font())


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(16)


def _even(size: int) -> int:
    return size + size % 2

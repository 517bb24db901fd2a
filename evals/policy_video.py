"""A video of scored episodes beside their goals, one after another."""

import math
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from glamor.data.labels import Ball, Tolerances, compared
from glamor.data.progress import Progress
from glamor.data.results import Result, Video
from glamor.data.trajectory import Array, Trajectory
from glamor.evals.drawing import INK, PAPER, Views, enlarged_size, write
from glamor.evals.trial import Trial

END_FRAMES = 10  # for which an episode's last picture is shown
PANEL = 320
MARGIN, HEADER, FOOTER = 12, 36, 68
TRACK, BAR = "#343c4a", "#5aa2f0"
REACHED, MISSED = "#4cc878", "#ff6e64"


class PolicyVideoEval:
    """Films `episodes` of the same rollouts that the trial's other evaluators score."""

    def __init__(self, trial: Trial, every: int, episodes: int = 8) -> None:
        self.trial = trial
        self.every = every
        self._numbers = trial.film(episodes)

    def evaluate(self, moment: Progress) -> dict[str, Result]:
        return {self.trial.key("video"): self.film(moment)}

    def film(self, moment: Progress) -> Video:
        rollouts = self.trial.rollouts(moment)
        frames = (frame for n in self._numbers for frame in self._frames(n, rollouts[n]))
        return Video.encode(frames)

    def _frames(self, number: int, rollout: Trajectory) -> Iterator[Array]:
        views = Views(rollout, self.trial.sampler.spaces)
        size = enlarged_size(views.at(0), PANEL)
        goal = ImageOps.contain(views.goal(), size, Image.Resampling.NEAREST)
        width, height = max(size[0], PANEL * 3 // 4), size[1]
        left, right, foot = MARGIN, 2 * MARGIN + width, HEADER + height + MARGIN
        page = Image.new("RGB", (right + width + MARGIN, _even(HEADER + height + FOOTER)), PAPER)
        page.paste(goal, (right, HEADER))
        write(page, right, MARGIN, "goal")
        longest_plan = max([1, *map(len, rollout.plans.values())])

        for step in views.steps():
            frame = page.copy()
            frame.paste(views.at(step).resize(size, Image.Resampling.NEAREST), (left, HEADER))
            write(frame, left, MARGIN, f"episode {number}, step {step}")
            planned = len(rollout.remaining_plan(step))
            write(frame, left, foot + 18, f"plan: {planned} left")
            frame.paste(TRACK, (left, foot, left + width, foot + 10))
            frame.paste(BAR, (left, foot, left + width * planned // longest_plan, foot + 10))
            if step < len(rollout):
                yield np.asarray(frame)
        words, colour = _outcome(rollout, self.trial.tolerances)
        outline = (left - 3, HEADER - 3, left + size[0] + 2, HEADER + height + 2)
        ImageDraw.Draw(frame).rectangle(outline, outline=colour, width=3)
        write(frame, right, foot - 4, words, colour)
        yield from [np.asarray(frame)] * END_FRAMES


def _outcome(rollout: Trajectory, tolerances: Tolerances) -> tuple[str, str]:
    """The caption for an episode's outcome, and its colour."""
    if not (result := compared(rollout, tolerances)):
        return "success not measured", INK
    if not (misses := result.missed):
        return ("reached", REACHED) if result.achieved else ("missed", MISSED)
    if isinstance(ball := tolerances[misses[0]], Ball):
        distance = math.hypot(*(result.diffs[x] for x in misses if tolerances[x] == ball))
        return f"missed\n{ball.point} off by {distance:.3g}", MISSED
    others = f" (and {len(misses) - 1} more)" if len(misses) > 1 else ""
    return f"missed\n{misses[0]} off by {result.diffs[misses[0]]:.3g}{others}", MISSED


def _even(size: int) -> int:
    return size + size % 2

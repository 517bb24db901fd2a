"""A sheet of stored frames, ordered by novelty."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from glamor.data.buffer import FrameBuffer
from glamor.data.pictures import picture_of, png_of
from glamor.data.progress import Progress
from glamor.data.results import Picture, Result
from glamor.data.trajectory import Array
from glamor.evals.contact_sheet import contact_sheet
from glamor.seeds import random_stream

SIDE, TILE = 10, 100
SAMPLE = 2000


@dataclass(frozen=True)
class NoveltySheet:
    """100 different stored frames, evenly spaced in rank from the least to the most novel."""

    buffer: FrameBuffer
    novelty: Callable[[Array], Array]
    every: int

    def evaluate(self, moment: Progress) -> dict[str, Result]:
        if moment.updates == 0:
            return {}
        sample = self.buffer.sample_frames(SAMPLE, random_stream(0, "novelty sheet"))
        frames = np.stack(list({frame.tobytes(): frame for frame in sample}.values()))
        scores = self.novelty(frames)
        ranks = np.linspace(0, len(frames) - 1, min(SIDE**2, len(frames))).round().astype(int)
        shown = scores.argsort()[ranks]
        pictures = [picture_of(frames[n], self.buffer.spaces, frames[shown]) for n in shown]
        sheet = contact_sheet(pictures, [f"{scores[n]:.2g}" for n in shown], SIDE, TILE)
        return {"novelty/least_to_most": Picture(png_of(sheet))}

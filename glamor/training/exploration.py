"""Exploration: stored frames as training goals, to reach states that random play does not."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from glamor.data.buffer import FrameBuffer, Segments
from glamor.data.progress import Progress
from glamor.data.trajectory import Array, Goal
from glamor.models.compute import Compute
from glamor.models.goal_model import GoalModel
from glamor.models.novelty import Distillation
from glamor.seeds import random_stream
from glamor.training.config import ExplorationConfig, OptimiserConfig
from glamor.training.side_learners import SideLearner

FRAMES_PER_UPDATE = 64
CANDIDATES_PER_SEGMENT = 10


class NoveltyLearner(SideLearner):
    """Learns novelty by random network distillation.

    It reads frames through the agent's normaliser, so it must update after the agent.
    """

    def __init__(self, model: GoalModel, compute: Compute) -> None:
        self._normaliser, self._compute = model.normaliser, compute
        with model.randomness("novelty"):
            network = Distillation(model.spaces.frame_shape)
        super().__init__("novelty/mean", network, OptimiserConfig(1e-3), compute)

    def _loss(self, segments: Segments, progress: Progress) -> Tensor:
        return self._gaps(segments.goals[:FRAMES_PER_UPDATE]).mean()

    def novelty(self, frames: Array) -> Array:
        with torch.inference_mode():
            return self._gaps(frames).numpy(force=True)

    def _gaps(self, frames: Array) -> Tensor:
        with self._compute.autocast():
            gaps: Tensor = self._network(self._normaliser(self._compute.tensor(frames)))
        return gaps


@dataclass(frozen=True)
class StoredGoals:
    """A goal source: the most novel of a sample of stored frames or, without `novelty`, any."""

    buffer: FrameBuffer
    config: ExplorationConfig
    novelty: Callable[[Array], Array] | None = None
    seed: int = 0

    def propose(self, progress: Progress, episodes: int) -> list[Goal]:
        if progress.updates == 0:
            return []
        rng = random_stream(self.seed, "stored goals", progress.episodes)
        count = math.floor(self.config.share * episodes + rng.random())
        return [Goal(self._choose(rng)) for _ in range(count)]

    def _choose(self, rng: np.random.Generator) -> Array:
        frames = self.buffer.sample_frames(self.config.candidates if self.novelty else 1, rng)
        frame: Array = frames[self.novelty(frames).argmax() if self.novelty else 0].copy()
        return frame


@dataclass(frozen=True)
class NoveltySampler:
    """Samples segments that end on novel frames, which uniform sampling draws too seldom."""

    buffer: FrameBuffer
    novelty: Callable[[Array], Array]

    def sample(self, count: int, rng: np.random.Generator) -> Segments:
        steps = rng.integers(len(self.buffer), size=CANDIDATES_PER_SEGMENT * count)
        novel = self.novelty(self.buffer.frames_after(steps)).argsort(kind="stable")[::-1]
        return self.buffer.sample_ending_at(steps[novel[:count]], rng)

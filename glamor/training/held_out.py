"""The loss on episodes that are never trained on."""

from collections.abc import Iterable, Sequence
from statistics import fmean

import torch

from glamor.data.buffer import FrameBuffer
from glamor.data.config import BufferConfig
from glamor.data.trajectory import Trajectory
from glamor.models.batch import Batch
from glamor.models.compute import Compute
from glamor.models.goal_model import GoalModel
from glamor.seeds import random_stream

BATCHES, BATCH_SIZE = 4, 256


class HeldOutLosses:
    """The model's losses on a fixed sample of segments from the held-out episodes."""

    def __init__(
        self,
        episodes: Iterable[Sequence[Trajectory]],
        config: BufferConfig,
        model: GoalModel,
        compute: Compute,
    ) -> None:
        self._model, self._compute = model, compute
        buffer, rng = FrameBuffer(model.spaces, config), random_stream(0, "held-out segments")
        for some in episodes:
            buffer.append(some)
        self._batches = [buffer.sample(BATCH_SIZE, rng) for _ in range(BATCHES) if len(buffer)]

    def __call__(self) -> dict[str, float]:
        if not self._batches:
            return {}
        model, losses = self._model, []
        model.set_training(False)
        with torch.inference_mode(), self._compute.autocast():
            for segments in self._batches:
                losses.append(model.batch_losses(Batch.of(segments, self._compute)))
        return {f"held_out/{name}": fmean(float(x[name]) for x in losses) for name in losses[0]}

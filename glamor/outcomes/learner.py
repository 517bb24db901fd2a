"""Training the outcome model, on features that it cannot change."""

import numpy as np
from torch import Tensor

from glamor.data.buffer import Segments
from glamor.data.progress import Progress
from glamor.outcomes.buffer import OutcomeBuffer
from glamor.outcomes.predictor import OutcomePredictor
from glamor.seeds import random_stream
from glamor.training.config import LinearSchedule, OptimiserConfig
from glamor.training.side_learners import SideLearner


class OutcomeLearner(SideLearner):
    """Trains the outcome model on batches of its own, so that the agent's are unaffected."""

    def __init__(
        self,
        predictor: OutcomePredictor,
        buffer: OutcomeBuffer,
        rate_share: LinearSchedule,
        seed: int,
    ) -> None:
        self._predictor, self._buffer, self._seed = predictor, buffer, seed
        outcome = predictor.outcome
        optimiser = OptimiserConfig(outcome.config.learning_rate, rate_share)
        super().__init__("outcome/loss", outcome, optimiser, predictor.compute)

    def _loss(self, segments: Segments, progress: Progress) -> Tensor:
        predictor, outcome = self._predictor, self._predictor.outcome
        rng = random_stream(self._seed, "outcomes", progress.updates)
        tensor = predictor.compute.tensor
        batch = self._buffer.sample_outcomes(outcome.config.batch_size, predictor.steps, rng)
        labels, rewards, is_played = map(tensor, (batch.labels, batch.rewards, batch.is_played))
        if progress.updates == 0:
            outcome.fit(labels, rewards[is_played])
        features = predictor.features(batch.segments.states, batch.segments.past)
        hidden = outcome.along(features, tensor(batch.segments.actions[:, : predictor.steps]))
        loss = outcome.loss(hidden, labels, rewards, tensor(batch.continues), is_played)
        # Every other frame is a segment's last: a goal may be one that no state ever is.
        rows, segments = np.arange(len(labels)), batch.segments
        frames = segments.goals.copy()
        frames[::2] = segments.states[::2, -1]
        own = tensor(batch.labels[rows, segments.lengths * (rows % 2)])
        return loss + outcome.labelling_loss(predictor.frame_features(frames), own)

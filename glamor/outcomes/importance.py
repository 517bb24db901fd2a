"""Which inputs the agent relies on, and which labels respond to its actions."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch

from glamor.data.buffer import Segments
from glamor.data.config import BufferConfig
from glamor.data.labels import label_range
from glamor.data.preprocessing import Part
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Array, Labels, Trajectory, joined_labels
from glamor.models.batch import Batch
from glamor.outcomes.buffer import OutcomeBuffer, Outcomes
from glamor.outcomes.predictor import OutcomePredictor
from glamor.seeds import random_stream

SEGMENTS = 1024
MOST_GROUPS = 24  # of a vector's numbers; beyond it, neighbours count as one input
ROWS, COLUMNS = ("top", "middle", "bottom"), ("left", "centre", "right")
UNCONTROLLED_SHARE = 0.2  # of the most sensitive label's sensitivity


class FeatureImportance:
    """Feature importance and label sensitivity, on `held_out` episodes that are fetched once."""

    def __init__(
        self,
        predictor: OutcomePredictor,
        held_out: Callable[[], Sequence[Trajectory]],
        config: BufferConfig,
    ) -> None:
        self._predictor, self._held_out, self._config = predictor, held_out, config

    def importance(self) -> Labels:
        """The rise in the inverse model's loss when an input is replaced by its mean."""
        segments, rises = self._data[0], {}
        mean, plain = segments.goals.mean(0).astype(segments.goals.dtype), self._loss(segments)
        for name, mask in input_masks(self._predictor.model.spaces):
            states, goals = (np.where(mask, mean, x) for x in (segments.states, segments.goals))
            past = (*(np.where(mask, mean, x) for x in segments.past[:1]), *segments.past[1:])
            rises[f"state {name}"] = self._loss(replace(segments, states=states, past=past)) - plain
            rises[f"goal {name}"] = self._loss(replace(segments, goals=goals)) - plain
        return rises

    @torch.no_grad()
    def sensitivity(self) -> Labels:
        """How far each predicted label moves under another segment's actions, over its range."""
        predictor, outcome = self._predictor, self._predictor.outcome
        _, batch, ranges = self._data
        features = predictor.features(batch.segments.states, batch.segments.past)
        actions = predictor.compute.tensor(batch.segments.actions[:, : predictor.steps])
        own, other = (
            outcome(outcome.along(features, each)[:, 1:]).mean().numpy(force=True)
            for each in (actions, actions.roll(1, 0))
        )
        has_action = np.arange(predictor.steps) < batch.segments.lengths[:, None]
        moves = np.abs(own - other)[has_action & np.roll(has_action, 1, 0)].mean(0).tolist()
        return {
            name: move / extent if (extent := ranges[name]) > 0 else 0.0
            for name, move in zip(outcome.tolerances, moves, strict=True)
        }

    def uncontrolled(self) -> Labels:
        """The labels that hardly respond, each with its share of the greatest sensitivity."""
        each = self.sensitivity()
        shares = {name: x / max(each.values()) for name, x in each.items() if max(each.values())}
        return {name: share for name, share in shares.items() if share < UNCONTROLLED_SHARE}

    def _loss(self, segments: Segments) -> float:
        model, compute = self._predictor.model, self._predictor.compute
        model.set_training(False)
        with torch.inference_mode(), compute.autocast():
            return model.batch_losses(Batch.of(segments, compute))["inverse_loss"].item()

    @cached_property
    def _data(self) -> tuple[Segments, Outcomes, Labels]:
        predictor, episodes, rng = self._predictor, self._held_out(), random_stream(0, "reliance")
        names, labels = list(predictor.outcome.tolerances), joined_labels(episodes)
        buffer = OutcomeBuffer(predictor.model.spaces, self._config, names)
        buffer.append(episodes)
        ranges = {name: label_range(labels.get(name, np.zeros(0))) for name in names}
        outcomes = buffer.sample_outcomes(SEGMENTS, predictor.steps, rng)
        return buffer.sample(SEGMENTS, rng), outcomes, ranges


def input_masks(spaces: Spaces) -> Iterator[tuple[str, Array]]:
    """Nine regions of a frame's image, and then the numbers or choices of its vector."""
    places = np.arange(math.prod(spaces.frame_shape))
    pixels = math.prod(spaces.image_shape) if spaces.image_shape else 0
    groups: dict[str, Array] = {}
    if pixels:
        bands = np.array_split(places[:pixels].reshape(spaces.image_shape), len(ROWS))
        for row, band in zip(ROWS, bands, strict=True):
            regions = zip(COLUMNS, np.array_split(band, len(COLUMNS), axis=1), strict=True)
            groups |= {f"{row} {column}": region for column, region in regions if region.size}
    parts = spaces.preprocessing.vectors if spaces.preprocessing else ()
    if not parts and not pixels:
        parts = (Part((), spaces.frame_shape),)
    for part in parts:
        own, pixels = places[pixels : pixels + part.features], pixels + part.features
        count = 1 if part.one_hot else min(part.features, max(MOST_GROUPS // len(parts), 1))
        for group in np.array_split(own, count):
            first, last = group[[0, -1]] - own[0]
            span = "" if count == 1 else f"[{first}]" if first == last else f"[{first}:{last + 1}]"
            groups[f"{part.name}{span}" or "observation"] = group
    for name, group in groups.items():
        yield name, np.isin(places, group).reshape(spaces.frame_shape)

"""Drawing how many steps lie between a segment's start and its goal."""

import numpy as np

from glamor.data.config import SegmentLengths
from glamor.data.trajectory import Array


def sample_lengths(
    mix: SegmentLengths, rng: np.random.Generator, count: int, horizon: int
) -> Array:
    geometric = np.minimum(rng.geometric(1 / mix.geometric_mean, count), horizon)
    uniform = rng.integers(1, horizon + 1, count)
    lengths = np.where(rng.random(count) < mix.geometric_share, geometric, uniform)
    return np.where(rng.random(count) < mix.zero_share, 0, lengths)


def sample_slack(rng: np.random.Generator, count: int, horizon: int) -> Array:
    """Draw the spare steps before a deadline: half geometric (few or none), half uniform."""
    few, many = rng.geometric(0.6, count) - 1, rng.integers(horizon + 1, size=count)
    return np.where(rng.random(count) < 0.5, few, many)

"""The interval of a mean over seeds."""

import math

import numpy as np
from scipy.special import ndtr, stdtrit

from glamor.data.trajectory import Array

RESAMPLES = 10_000
ENOUGH_SEEDS = 5  # with fewer, no interval inside the seeds' range comes near 95%


def mean_and_interval(values: Array) -> Array:
    """The mean and 95% interval [points, 3] of values [seeds, points]; one seed gives NaN ends.

    Plain percentiles of the resampled means are too narrow for a few seeds, so they are moved
    outwards by as much as Student's t exceeds the normal (the expanded percentile interval).
    """
    count, mean = len(values), values.mean(0)
    if count == 1:
        return np.column_stack([mean, np.full((len(mean), 2), math.nan)])
    tail = ndtr(math.sqrt(count / (count - 1)) * stdtrit(count - 1, 0.025))
    draws = np.random.default_rng(0).multinomial(count, [1 / count] * count, RESAMPLES)
    # Sorted, so that the order of the runs does not matter; centred, so that equal seeds are exact.
    means = np.sort((np.sort(values, 0) - mean).T @ draws.T / count)
    rank = int(tail * RESAMPLES)
    return np.column_stack([mean, mean + means[:, rank], mean + means[:, -1 - rank]])

"""Importance-sampling estimates of a policy's success rate. N is episodes."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from glamor.data.intervals import Z, wilson_interval
from glamor.data.trajectory import Array

LEAST_SAMPLE = 50  # below this effective size, intervals are too narrow too often
# Importance weights average 1, unless the dataset lacks the episodes that would weigh most.
WEIGHT_SLACK, WEIGHT_STANDARD_ERRORS = 0.35, 3


@dataclass(frozen=True)
class Steps:
    """Arrays [N, T] over a dataset's steps. Past an episode's end, ratios are 1 and the rest 0."""

    ratios: Array  # π(a | s) / μ(a | s) of the dataset's action
    rewards: Array
    action_values: Array  # the fitted Q of that action
    state_values: Array  # the fitted Q, averaged over π's actions


@dataclass(frozen=True)
class Estimate:
    """A success rate with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def clipped(cls, value: float, low: float, high: float) -> Self:
        """The estimate within [0, 1], with an interval that holds it."""
        value, low, high = np.clip([value, low, high], 0, 1).tolist()
        return cls(value, min(low, value), max(high, value))


def weights_of(steps: Steps) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        weights: Array = np.where(steps.ratios.all(1), steps.ratios.prod(1), 0)
    return weights


def effective_size(weights: Array) -> float:
    scaled = weights / weights.max() if 0 < weights.max() < np.inf else np.zeros(1)
    return float(scaled.sum() ** 2 / max(np.square(scaled).sum(), 1))


def weights_problem(weights: Array) -> str:
    """Why estimates that use these importance weights would mislead; empty if they would not."""
    if (size := effective_size(weights)) < LEAST_SAMPLE:
        return (
            f"the effective sample size is {size:.1f}, under {LEAST_SAMPLE}: "
            "too few of the dataset's episodes act as the agent would"
        )
    gap = abs(weights.mean() - 1)
    if gap > WEIGHT_SLACK or gap > WEIGHT_STANDARD_ERRORS * _standard_error(weights, weights):
        return (
            f"the importance weights average {weights.mean():.2f} instead of 1: the dataset lacks "
            "much of what the agent would do, or its action probabilities are wrong"
        )
    return ""


def importance_sampling(steps: Steps) -> Estimate:
    weights = weights_of(steps)
    return _mean(weights * steps.rewards.sum(1), weights)


def weighted(steps: Steps) -> Estimate:
    """Self-normalised importance sampling, with Wilson's interval at the effective sample size."""
    weights = weights_of(steps)
    value = min(float(np.average(steps.rewards.sum(1), weights=weights)), 1)
    size = effective_size(weights)
    return Estimate.clipped(value, *wilson_interval(value * size, size))


def doubly_robust(steps: Steps) -> Estimate:
    later = np.zeros(len(steps.ratios))
    for step in reversed(range(steps.ratios.shape[1])):
        error = steps.rewards[:, step] + later - steps.action_values[:, step]
        later = steps.state_values[:, step] + steps.ratios[:, step] * error
    return _mean(later, weights_of(steps))


def _mean(terms: Array, weights: Array) -> Estimate:
    # Clipping only brings the value nearer to the truth, so the margin still holds around it.
    value, margin = float(terms.mean().clip(0, 1)), Z * _standard_error(terms, weights)
    return Estimate.clipped(value, value - margin, value + margin)


def _standard_error(terms: Array, weights: Array) -> float:
    """The mean's standard error, allowing for one unseen outcome at the largest weight."""
    return math.hypot(terms.std() / math.sqrt(max(len(terms) - 1, 1)), weights.max() / len(terms))

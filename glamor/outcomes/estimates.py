"""A policy's mean reward, estimated from the episodes of another. N is episodes."""

from dataclasses import dataclass

import numpy as np

from glamor.data.intervals import Z, wilson_interval
from glamor.data.trajectory import Array

LEAST_SAMPLE = 50  # below this effective size, intervals are too narrow too often
WEIGHT_SLACK = 0.35  # weights average 1, unless the log lacks the episodes that would weigh most


@dataclass(frozen=True)
class Steps:
    """All [N, T]. Past an episode's end, ratios are 1 and the others 0."""

    ratios: Array  # π(a | s) / μ(a | s) of the logged action
    rewards: Array
    action_values: Array  # the model's, of that action
    state_values: Array  # the model's, over π's actions


@dataclass(frozen=True)
class Estimate:
    """With its 95% interval."""

    value: float
    low: float
    high: float


def weights_of(steps: Steps) -> Array:
    with np.errstate(over="ignore"):
        weights: Array = steps.ratios.prod(1)
    return weights


def effective_size(weights: Array) -> float:
    scaled = weights / weights.max() if 0 < weights.max() < np.inf else np.zeros(1)
    return float(scaled.sum() ** 2 / max(np.square(scaled).sum(), 1))


def distrust(weights: Array) -> str:
    """Why estimates that use these weights would mislead; nothing if they would not."""
    if (size := effective_size(weights)) < LEAST_SAMPLE:
        return (
            f"the effective sample size is {size:.1f} and must be {LEAST_SAMPLE}: "
            "too few logged episodes act as the agent would, as with any long plan"
        )
    if abs(weights.mean() - 1) > WEIGHT_SLACK:
        return (
            f"the weights average {weights.mean():.2f} and should 1: the log lacks most of what "
            "the agent would do, or its probabilities are wrong"
        )
    return ""


def direct(steps: Steps) -> Estimate:
    return _mean(steps.state_values[:, 0])


def importance_sampling(steps: Steps) -> Estimate:
    return _mean(weights_of(steps) * steps.rewards.sum(1))


def weighted(steps: Steps) -> Estimate:
    """Its interval is Wilson's at the effective size, which holds where all rewards are alike."""
    weights = weights_of(steps)
    value = float(np.average(steps.rewards.sum(1), weights=weights))
    size = effective_size(weights)
    return Estimate(value, *wilson_interval(value * size, size))


def doubly_robust(steps: Steps) -> Estimate:
    later = np.zeros(len(steps.ratios))
    for step in reversed(range(steps.ratios.shape[1])):
        surprise = steps.rewards[:, step] + later - steps.action_values[:, step]
        later = steps.state_values[:, step] + steps.ratios[:, step] * surprise
    return _mean(later)


def _mean(terms: Array) -> Estimate:
    value, margin = float(terms.mean()), Z * float(terms.std()) / max(len(terms) - 1, 1) ** 0.5
    return Estimate(value, *np.clip([value - margin, value + margin], 0, 1).tolist())

"""Finding resets of the environment that a dataset's end flags do not mark.

A large jump alone proves nothing, since stochastic environments teleport. A reset also comes at a
regular place or state, and what follows it is independent of what came before.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from glamor.data.trajectory import Array
from glamor.seeds import random_stream

MAX_ROWS = 100_000  # from the start of a dataset
MAX_FEATURES = 128
MIN_RESETS = 20
MAX_CANDIDATES = 20
JUMP = 2  # times the mean squared change of the other steps


def sketch(frames: Array) -> Array:
    """Frames as at most MAX_FEATURES numbers each, by a fixed random projection."""
    flat = frames.reshape(len(frames), -1)
    if (size := flat.shape[1]) <= MAX_FEATURES:
        return flat.astype(np.float64)
    rng = random_stream(0, "sketch")
    order, signs = rng.permutation(size), rng.choice(np.array([-1, 1], np.int8), size)
    edges = np.arange(MAX_FEATURES) * size // MAX_FEATURES
    rows = [np.add.reduceat(row[order] * signs, edges, dtype=np.float64) for row in flat]
    return np.array(rows)


def hidden_resets(episodes: Sequence[Array]) -> str:
    """Where the sketched `episodes` [T + 1, F] hide resets, in words; empty if they hide none."""
    sizes = np.array([len(each) for each in episodes])
    starts, number = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
    rows = np.flatnonzero(np.diff(number) == 0)  # those from which a step was taken
    if len(rows) < 3 * MIN_RESETS:
        return ""
    features = _slow_features(values := np.concatenate(episodes), rows)
    if features.shape[1] == 0:
        return ""
    changes = np.square(np.diff(features, axis=0))
    units = np.maximum(changes[rows].mean(0), 1e-4)
    jumps = (changes / units).mean(1)

    def is_reset(chosen: Array, is_regular: bool) -> bool:
        at, limit = rows[chosen], JUMP * jumps[rows[~chosen]].mean()
        before, after, first = features[at], features[at + 1], features[starts]
        if np.quantile(jumps[at], 0.5 if is_regular else 0.1) <= limit:
            return False
        is_start = (_gaps(after, first) / units).mean() < jumps[at].mean() / 4
        # Flags that are too few, or that lie in the midst of play, do not show what a start is.
        shows_starts = len(starts) >= MIN_RESETS and np.median(jumps[starts[1:] - 1]) > limit
        return _are_independent(before, after) and (is_start or (is_regular and not shows_starts))

    steps = rows - starts[number[rows]]
    regular = _regular_steps(jumps[rows], rows, steps, sizes[number[rows]] - 2 - steps)
    for candidates, is_regular in ((regular, True), (_extreme_steps(values[rows]), False)):
        for chosen in (each for each in candidates if is_reset(each, is_regular)):
            example = np.where(chosen, jumps[rows], 0).argmax()
            return (
                f"its end flags miss resets of the environment: observations jump as at a reset "
                f"in at least {chosen.sum():,} places, such as at step {steps[example]} of episode "
                f"{number[rows[example]]}"
            )
    return ""


def _slow_features(values: Array, rows: Array) -> Array:
    """Slow feature analysis: the uncorrelated mixtures of `values` that a step changes little.

    Distances between these mean something for pictures and one-hot vectors too.
    """
    values = values[:, np.ptp(values, axis=0) > 0]
    values = (values - values.mean(0)) / values.std(0)
    variances, axes = np.linalg.eigh(values.T @ values / len(values))
    white = values @ (axes[:, variances > 1e-6] / np.sqrt(variances[variances > 1e-6]))
    changes = white[rows + 1] - white[rows]
    speeds, axes = np.linalg.eigh(changes.T @ changes / len(changes))
    slow: Array = white @ axes[:, speeds < 1]  # correlated above 0.5 with their next values
    return slow


def _regular_steps(jumps: Array, rows: Array, steps: Array, steps_left: Array) -> Iterator[Array]:
    """Masks of the regular sets of steps that jump most.

    A set lies at one distance from the flags, as when those are shifted, or has a period from the
    start of the episode or of the file, as when a time limit was not flagged.
    """
    found = []
    for places, is_periodic in ((steps, False), (steps_left, False), (steps, True), (rows, True)):
        counts, sums = np.bincount(places), np.bincount(places, jumps)
        for place in range(2 * is_periodic, min(len(counts), MAX_ROWS // MIN_RESETS)):
            period = place + 1 if is_periodic else len(counts)
            count = int(counts[place::period].sum())
            if MIN_RESETS <= count <= len(jumps) / 2:
                excess = sums[place::period].sum() / count - jumps.mean()
                found.append((excess * math.sqrt(count), places, place, period))
    for _, places, place, period in sorted(found, key=lambda each: -each[0])[:MAX_CANDIDATES]:
        yield places % period == place


def _extreme_steps(values: Array) -> Iterator[Array]:
    """Masks of the steps from the extremes of each continuous feature, where episodes terminate."""
    for column in (sign * each for each in values.T for sign in (1, -1)):
        extremes = np.partition(column, MIN_RESETS)[: MIN_RESETS + 1]
        if len(np.unique(extremes)) > MIN_RESETS:
            yield column < extremes[-1]


def _gaps(landings: Array, starts: Array) -> Array:
    """Each feature's squared distance between two samples, less what few `starts` can explain."""
    noise = 4 * landings.var(0) / len(starts)
    means = np.maximum(np.square(landings.mean(0) - starts.mean(0)) - noise, 0)
    gaps: Array = means + np.maximum(np.square(landings.std(0) - starts.std(0)) - noise, 0)
    return gaps


def _are_independent(before: Array, after: Array) -> bool:
    """Whether features varied before these steps, and none kept its value through them."""
    varies = before.var(0) > 0.05
    if not varies.any():
        return False
    before, after = before[:, varies], after[:, varies]
    kept = 1 - (after - before).var(0) / (before.var(0) + after.var(0))
    return bool(kept.max() < min(0.25 + 2.5 / math.sqrt(len(before)), 0.75))

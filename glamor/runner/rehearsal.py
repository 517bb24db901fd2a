"""Deciding whether a fine-tuned run should rehearse its parent's data.

Rehearsal harms where the new environment looks the same and moves differently, since nothing then
tells the model which of the two it is in. To find out, the actions of some of the parent's
episodes are played again in the new environment.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial.distance import cdist

from glamor.acting.policies import IdlePolicy
from glamor.acting.sampler import Episode
from glamor.config.identity import saved_config
from glamor.config.schema import Config
from glamor.data.trajectory import Array, Trajectory
from glamor.runner.offline import probe_run
from glamor.runner.parent import open_parent, parent_episodes
from glamor.runner.samplers import make_sampler

EPISODES = 64  # half are played again, and half are the reference
TRANSITIONS, NUMBERS = 500, 10_000_000  # the most that one set holds
ALIKE_SHARE = 0.25  # if so many new frames could be the parent's, the environments look alike
DIVERGED_SHARE = 0.4  # of exact replays; a few also diverge where a glitch made the parent retry
LEAST_RISE, STANDARD_ERRORS = 0.15, 4  # the size and significance of a rise in mean error


def reason_not_to_rehearse(config: Config) -> str:
    """Why the parent's data would not help the run of `config`; nothing if it would."""
    probe, _ = probe_run(config)
    stored = [x for file in parent_episodes(config.parent) for x in file[-EPISODES:] if len(x)]
    if not stored:
        return "the parent had collected nothing at that step"
    if not config.has_env:
        return ""
    stored = stored[:: math.ceil(len(stored) / EPISODES)]
    reference, old = stored[::2], stored[1::2] or stored
    has_seeds = probe.obeys_seed and not saved_config(open_parent(config.parent)).data.path
    episodes = []
    for number, each in enumerate(old):
        actions = tuple(each.actions[: probe.spaces.horizon].tolist())
        seed = each.reset_seed if has_seeds else None
        episodes.append(
            Episode(
                0, "rehearsal", number, stop_after=len(actions), reset_seed=seed, opening=actions
            )
        )
    with make_sampler(config, probe) as sampler:
        new = list(sampler.sample(IdlePolicy(), episodes))

    known = _Transitions.of(reference)
    before, after = (known.predict(_Transitions.of(each)) for each in (old, new))
    if not len(before.errors):  # too few steps to compare
        return ""
    near = np.quantile(before.distances, 0.9)
    if np.sum(after.distances <= near) <= ALIKE_SHARE * len(after.distances):
        return ""
    if (has_seeds and _replays_diverge(old, new)) or _errors_rise(before, after, near):
        return "the new environment looks like the parent's and moves differently"
    return ""


def _replays_diverge(old: Sequence[Trajectory], new: Sequence[Trajectory]) -> bool:
    """Whether the same start, seed and actions often lead elsewhere. It sees the least change."""
    diverged = [
        not np.allclose(x.frames[: len(y) + 1], y.frames[: len(x) + 1], rtol=1e-4, atol=1e-6)
        for x, y in zip(old, new, strict=True)
        if np.array_equal(x.frames[0], y.frames[0])
    ]
    return sum(diverged) > DIVERGED_SHARE * len(diverged)


class _Predictions(NamedTuple):
    distances: Array  # of each step's frame from the one that predicted its change
    errors: Array  # squared, as a share of the mean squared change


def _errors_rise(old: _Predictions, new: _Predictions, near: float) -> bool:
    """Whether `near` new steps are predicted clearly worse than old ones at the same distance."""
    distances, group = np.unique(old.distances, return_inverse=True)
    usual = np.bincount(group, old.errors) / np.bincount(group)
    rises = (new.errors - np.interp(new.distances, distances, usual))[new.distances <= near]
    noise = math.sqrt(rises.var() / len(rises) + old.errors.var() / len(old.errors))
    return bool(rises.mean() > max(LEAST_RISE, STANDARD_ERRORS * noise))


@dataclass(frozen=True)
class _Transitions:
    """A sample of steps: each one's flattened frame, its action, and the change that followed."""

    frames: Array
    actions: Array
    changes: Array

    @classmethod
    def of(cls, episodes: Sequence[Trajectory]) -> Self:
        steps = [(x.frames[t : t + 2], x.actions[t]) for x in episodes for t in range(len(x))]
        count = min(TRANSITIONS, NUMBERS // episodes[0].frames[0].size)
        chosen = [steps[n] for n in np.random.default_rng(0).permutation(len(steps))[:count]]
        pairs = np.array([pair.reshape(2, -1) for pair, _ in chosen], np.float64)
        return cls(pairs[:, 0], np.array([a for _, a in chosen]), pairs[:, 1] - pairs[:, 0])

    def predict(self, other: "_Transitions") -> _Predictions:
        """Predict each change in `other` by that of the nearest frame here with the same action."""
        # A feature that never moved tells the environments apart by any change at all.
        scale = np.maximum(self.frames.std(0), 1e-4 * np.abs(self.frames).max(0) + 1e-12)
        scale = np.maximum(scale, self.changes.std(0))
        distances = cdist(other.frames / scale, self.frames / scale, "sqeuclidean")
        if self.actions.ndim > 1:  # no two continuous actions are the same, so nearer is better
            spread = self.actions.std(0) + 1e-12
            distances += cdist(other.actions / spread, self.actions / spread, "sqeuclidean")
        else:
            distances[other.actions[:, None] != self.actions] = np.inf
        errors = np.square((other.changes - self.changes[distances.argmin(1)]) / scale).sum(1)
        errors /= max(np.square(self.changes / scale).sum(1).mean(), 1e-12)
        is_known = np.isfinite(distances.min(1))
        return _Predictions(distances.min(1)[is_known], errors[is_known])

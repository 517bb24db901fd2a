"""Finding out whether two instances of an environment disturb each other.

They do if they share a simulator (pybullet's default client), a global generator that `reset`
seeds, or a rendering context.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from glamor.acting.env_pool import Pool, StepRequest, StepResult
from glamor.data.spaces import Spaces
from glamor.data.trajectory import NO_ACTIONS, Array
from glamor.errors import RunFailed

STEPS = 8
REPEATS = 5  # a difference must come back each time, or it may be unseeded noise
# Wald's sequential test, whose false alarms are rarer than e ** -SHARED_EVIDENCE.
MAX_TRIALS, SHARED_EVIDENCE, SEPARATE_EVIDENCE = 100, 10, -5
FOLLOWS_SHARE = 0.85  # of trials in which a shared instance goes on from where the other was


def find_interference(pool: Pool, slots: tuple[int, int], spaces: Spaces, film: bool) -> str:
    """How the environment in the second slot disturbs that in the first, or an empty string.

    An environment that fails even when alone is left for its real episodes to report.
    """
    pair = _Pair(pool, *slots, spaces, film)
    try:
        for _ in range(REPEATS):
            pair.close()
            try:
                alone, again = pair.play_alone(), pair.play_alone()
            except RunFailed:
                return find_interference(pool, slots, spaces, False) if film else ""
            try:
                disturbed, noise = pair.play_disturbed(), _differences(alone, again)
                if "observations" in noise or not alone.rewards:
                    return pair.compare_by_distance()
            except RunFailed as error:
                return f"with a second instance, {error}"
            if not (changes := [x for x in _differences(alone, disturbed) if x not in noise]):
                return ""
        return f"a second instance changes the {changes[0]} of the first"
    finally:
        pair.close()


@dataclass(frozen=True)
class _Pair:
    pool: Pool
    first: int
    second: int
    spaces: Spaces
    film: bool

    def play_alone(self) -> StepResult:
        return self._ask(self.first, replace(self._request(self._actions(0)), reset_seed=0))

    def play_disturbed(self) -> StepResult:
        """The same episode, while another instance is made, reset, stepped, rendered and closed."""
        actions = self._actions(0)
        result = self._ask(self.first, replace(self._request(NO_ACTIONS), reset_seed=0))
        for step in range(len(actions)):
            if result.has_ended:
                break
            if step < (len(actions) + 1) // 2:
                other = self._request(self._actions(step + 1)[:3])
                self._ask(self.second, replace(other, reset_seed=step + 1))
            else:
                self.pool.play({self.second: None})
            result.extend(self._ask(self.first, self._request(actions[step : step + 1])))
        return result

    def compare_by_distance(self) -> str:
        """The test for an environment that ignores its seed, and so cannot replay an episode.

        Both instances play at random, and the first takes one more step. If they are separate,
        it is at least as likely to land near its own last observation as near the other's.
        """
        evidence = 0.0
        for trial in range(MAX_TRIALS):
            mine, theirs = self._actions(2 * trial), self._actions(2 * trial + 1)
            count = trial % len(mine)  # short episodes get trials too
            own = self._ask(self.first, StepRequest(mine[:count], reset_seed=2 * trial))
            other = self._ask(self.second, StepRequest(theirs[:count], reset_seed=2 * trial + 1))
            if own.has_ended or other.has_ended:
                continue
            for frame in self._ask(self.first, StepRequest(mine[count:][:1])).frames:
                here, there = (
                    np.abs(frame.astype(np.float64) - each.frames[-1]).sum()
                    for each in (own, other)
                )
                if here != there:
                    evidence += math.log(2 * (FOLLOWS_SHARE if there < here else 1 - FOLLOWS_SHARE))
            if not SEPARATE_EVIDENCE < evidence < SHARED_EVIDENCE:
                break
        is_shared = evidence >= SHARED_EVIDENCE
        return "each instance goes on from where another left off" if is_shared else ""

    def close(self) -> None:
        for slot in (self.second, self.first):
            with suppress(RunFailed):  # the other may have closed what they share
                self.pool.play({slot: None})

    def _actions(self, seed: int) -> Array:
        steps = min(STEPS, self.spaces.horizon)
        return np.random.default_rng(seed).integers(self.spaces.n_actions, size=steps)

    def _request(self, actions: Array) -> StepRequest:
        return StepRequest(actions, range(1, STEPS + 1, STEPS - 1) if self.film else range(0))

    def _ask(self, slot: int, request: StepRequest) -> StepResult:
        return self.pool.play({slot: request})[slot]


def _differences(one: StepResult, other: StepResult) -> list[str]:
    """The kinds of output in which two plays of an episode differ."""
    pictures = ((x, other.pictures.get(step, ())) for step, x in one.pictures.items())
    is_same = {
        "observations": np.array_equal(one.frames, other.frames),
        "rewards": one.rewards == other.rewards,
        "labels": repr(one.labels) == repr(other.labels),  # as text, NaN equals NaN
        "pictures": all(np.array_equal(*each) for each in pictures),
    }
    return [kind for kind, same in is_same.items() if not same]

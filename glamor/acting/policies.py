"""Policies: each turns a batch of situations into a chunk of actions per episode."""

from dataclasses import dataclass

import numpy as np

from glamor.data.situation import Chunk, Situations
from glamor.data.trajectory import NO_ACTIONS, Array
from glamor.interfaces import Planner, Policy


@dataclass(frozen=True)
class OpenLoopPolicy:
    """Plans once and plays the plan to its end."""

    planner: Planner

    def act(self, situations: Situations) -> list[Chunk]:
        return [Chunk(plan) for plan in self.planner.plan(situations)]


@dataclass(frozen=True)
class ClosedLoopPolicy:
    """Plans again every few steps, and stops when the best plan is empty."""

    planner: Planner
    replan_every: int = 1

    def act(self, situations: Situations) -> list[Chunk]:
        plans = self.planner.plan(situations)
        return [Chunk(plan, self.replan_every if len(plan) else None) for plan in plans]


@dataclass(frozen=True)
class IdlePolicy:
    """Stops at step 0."""

    def act(self, situations: Situations) -> list[Chunk]:
        return [Chunk(NO_ACTIONS) for _ in situations.rngs]


@dataclass(frozen=True)
class RandomPolicy:
    """Uniform actions up to the horizon, each held for `hold` steps on average."""

    n_actions: int
    hold: float = 1.0

    def act(self, situations: Situations) -> list[Chunk]:
        episodes = zip(situations.rngs, situations.steps_left, strict=True)
        return [Chunk(self.draw(rng, steps)) for rng, steps in episodes]

    def draw(self, rng: np.random.Generator, steps: int) -> Array:
        return rng.integers(self.n_actions, size=steps + 1)[self.runs(rng, steps)]

    def runs(self, rng: np.random.Generator, steps: int) -> Array:
        """For each step, the number (at most `steps`) of the run of held actions that it is in."""
        return np.cumsum(rng.random(steps) < 1 / self.hold)


@dataclass(frozen=True)
class EpsilonGreedyPolicy:
    """Makes a share ε of a policy's actions random, and plays randomly once it would stop.

    The noise never looks at the state, so around an open-loop policy it stays open loop.
    """

    policy: Policy
    noise: RandomPolicy
    epsilon: float

    def act(self, situations: Situations) -> list[Chunk]:
        if self.epsilon >= 1:
            return self.noise.act(situations)
        chunks = self.policy.act(situations)
        episodes = zip(chunks, situations.rngs, situations.steps_left, strict=True)
        return [self._disturb(chunk, rng, steps) for chunk, rng, steps in episodes]

    def _disturb(self, chunk: Chunk, rng: np.random.Generator, steps_left: int) -> Chunk:
        planned = chunk.plan[:steps_left]
        steps = len(planned)
        plan = self.noise.draw(rng, steps if chunk.ask_again_after else steps_left)
        is_random = (rng.random(steps + 1) < self.epsilon)[self.noise.runs(rng, steps)]
        plan[:steps] = np.where(is_random, plan[:steps], planned)
        return Chunk(plan, chunk.ask_again_after)

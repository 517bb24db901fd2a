"""Policies: each turns a batch of situations into a chunk of actions per episode."""

from dataclasses import dataclass

import numpy as np

from glamor.data.action_map import ActionMap
from glamor.data.situation import Chunk, Situations
from glamor.data.trajectory import NO_ACTIONS, Array
from glamor.interfaces import Planner, Policy


@dataclass(frozen=True)
class OpenLoopPolicy:
    """A policy that plans once and plays the plan to its end."""

    planner: Planner

    def act(self, situations: Situations) -> list[Chunk]:
        return [Chunk(plan) for plan in self.planner.plan(situations)]


@dataclass(frozen=True)
class ClosedLoopPolicy:
    """A policy that replans every few steps, and stops when the best plan is empty."""

    planner: Planner
    replan_every: int = 1

    def act(self, situations: Situations) -> list[Chunk]:
        plans = self.planner.plan(situations)
        return [Chunk(plan, self.replan_every if len(plan) else None) for plan in plans]


@dataclass(frozen=True)
class IdlePolicy:
    """A reference policy that stops at step 0."""

    def act(self, situations: Situations) -> list[Chunk]:
        return [Chunk(NO_ACTIONS) for _ in situations.rngs]


@dataclass(frozen=True)
class RandomPolicy:
    """A reference policy that plays uniformly random actions up to the horizon."""

    n_actions: int

    def act(self, situations: Situations) -> list[Chunk]:
        episodes = zip(situations.rngs, situations.steps_left, strict=True)
        probability = 1 / self.n_actions
        return [
            Chunk(rng.integers(self.n_actions, size=steps), None, np.full(steps, probability))
            for rng, steps in episodes
        ]


@dataclass(frozen=True)
class EpsilonGreedyPolicy:
    """Makes a share ε of a policy's actions random, and plays randomly once it would stop.

    The noise never looks at the state, so around an open-loop policy it stays open loop.
    """

    policy: Policy
    n_actions: int
    epsilon: float

    def act(self, situations: Situations) -> list[Chunk]:
        noise = RandomPolicy(self.n_actions).act(situations)
        if self.epsilon >= 1:
            return noise
        episodes = zip(self.policy.act(situations), noise, situations.rngs, strict=True)
        return [self._mix(chunk, random.plan, rng) for chunk, random, rng in episodes]

    def _mix(self, chunk: Chunk, plan: Array, rng: np.random.Generator) -> Chunk:
        """Write the chunk's actions over the random `plan`, each with probability 1 − ε."""
        steps = min(len(chunk.plan), len(plan))
        kept = np.flatnonzero(rng.random(steps) >= self.epsilon)
        plan[kept] = chunk.plan[kept]
        # Probabilities given the plan, which counts as part of what the policy knew.
        probabilities = np.full(len(plan), 1 / self.n_actions)
        probabilities[:steps] *= self.epsilon
        probabilities[:steps] += (1 - self.epsilon) * (plan[:steps] == chunk.plan[:steps])
        end = steps if chunk.ask_again_after else None
        return Chunk(plan[:end], chunk.ask_again_after, probabilities[:end])


@dataclass(frozen=True)
class NoisyPolicy:
    """ε-greedy for continuous actions: adds Gaussian noise, and makes a share ε of them random.

    One draw lasts for `steps` steps, since noise that is new at every step mostly cancels out.
    """

    policy: Policy
    actions: ActionMap
    epsilon: float
    noise: float  # its standard deviation, as a share of half the range of actions
    steps: int

    def act(self, situations: Situations) -> list[Chunk]:
        policy = IdlePolicy() if self.epsilon >= 1 else self.policy
        episodes = zip(policy.act(situations), situations.steps_left, situations.rngs, strict=True)
        return [self._mix(*each) for each in episodes]

    def _mix(self, chunk: Chunk, steps_left: int, rng: np.random.Generator) -> Chunk:
        (low, high), planned = self.actions.bounds, self.actions.plan(chunk.plan)[:steps_left]
        length = len(planned) if chunk.ask_again_after else steps_left
        draw = np.arange(length) // self.steps  # the number of each step's draw
        shape = (length, len(low))
        plan = rng.uniform(low, high, shape)[draw]
        noise = rng.normal(0, self.noise * (high - low) / 2, shape)[draw]
        kept = np.flatnonzero(rng.random(length)[draw][: len(planned)] >= self.epsilon)
        plan[kept] = planned[kept] + noise[kept]
        return Chunk(plan, chunk.ask_again_after)

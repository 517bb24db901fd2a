"""The source of training data: the agent's own play, with noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from glamor.acting.glitches import finite_goals, replace_glitched
from glamor.acting.policies import EpsilonGreedyPolicy, NoisyPolicy
from glamor.acting.sampler import Episode, TrajectorySampler
from glamor.data.progress import Progress
from glamor.data.trajectory import Goal, Trajectory
from glamor.interfaces import GoalSource, Policy, TrajectorySource
from glamor.seeds import random_stream
from glamor.training.config import CollectionConfig


@dataclass(frozen=True)
class Collection:
    """Collects rounds of ε-greedy episodes, towards goals from `other_goals`, or else `goals`.

    If those are the environment's own, each episode aims at the one that its reset sets.
    GLAMOR's `policy` is open loop: in a stochastic environment, its ratio is causal only for
    actions that do not react to what happens.
    """

    sampler: TrajectorySampler
    policy: Policy
    goals: Sequence[Goal]
    config: CollectionConfig
    seed: int = 0
    other_goals: GoalSource | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "goals", finite_goals(self.goals))

    def collect(self, progress: Progress) -> list[Trajectory]:
        policy = self._exploring(self.config.epsilon.at(progress.env_steps))
        numbers = range(progress.episodes, progress.episodes + self.config.episodes_per_round)
        goals = self.other_goals.propose(progress, len(numbers)) if self.other_goals else []
        episodes = [Episode(self.seed, "collection", *x) for x in zip(numbers, goals, strict=False)]
        episodes += map(self._episode, numbers[len(goals) :])
        played = zip(episodes, self.sampler.sample(policy, episodes), strict=True)
        return [replace_glitched(self.sampler, *each, policy)[1] for each in played]

    @property
    def _env_sets_goals(self) -> bool:
        return any(goal.task is not None for goal in self.goals[:1])

    def _episode(self, number: int) -> Episode:
        if not self._env_sets_goals:
            return Episode(self.seed, "collection", number, self.goal(number))
        return Episode(self.seed, "collection", number, task=0)

    def _exploring(self, epsilon: float) -> Policy:
        spaces, config = self.sampler.spaces, self.config
        if not spaces.is_continuous:
            return EpsilonGreedyPolicy(self.policy, spaces.n_actions, epsilon)
        return NoisyPolicy(self.policy, spaces.actions, epsilon, config.noise, config.replan_every)

    def metrics(self, progress: Progress) -> dict[str, float]:
        return {"train/epsilon": self.config.epsilon.at(progress.env_steps)}

    def goal(self, number: int) -> Goal:
        """The goal of the episode with that number: drawn from `goals`, or set at its reset."""
        if self._env_sets_goals:
            [reset] = self.sampler.sample(
                self.policy, [replace(self._episode(number), stop_after=0)]
            )
            assert reset.goal is not None
            return reset.goal
        rng = random_stream(self.seed, "goal choice", number)
        return self.goals[int(rng.integers(len(self.goals)))]


@dataclass(frozen=True)
class SwitchingSource:
    """A source that collects from `first` until `step`, and from `second` after that."""

    first: TrajectorySource
    second: TrajectorySource
    step: int

    def collect(self, progress: Progress) -> list[Trajectory]:
        return (self.first if progress.env_steps < self.step else self.second).collect(progress)

    def metrics(self, progress: Progress) -> dict[str, float]:
        metrics = self.first.metrics(
            replace(progress, env_steps=min(progress.env_steps, self.step))
        )
        return (
            metrics | self.second.metrics(progress) if progress.env_steps > self.step else metrics
        )

"""The source of training data: the agent's own play, with noise."""

from collections.abc import Sequence
from dataclasses import dataclass

from glamor.acting.policies import EpsilonGreedyPolicy
from glamor.acting.sampler import Episode, TrajectorySampler
from glamor.data.progress import Progress
from glamor.data.trajectory import Goal, Trajectory
from glamor.interfaces import Policy
from glamor.seeds import random_stream
from glamor.training.config import CollectionConfig


@dataclass(frozen=True)
class Collection:
    """Rounds of ε-greedy episodes, each towards a goal drawn from `goals`.

    GLAMOR's `policy` is open loop: its ratio is causal only for actions that ignore chance events.
    """

    sampler: TrajectorySampler
    policy: Policy
    goals: Sequence[Goal]
    config: CollectionConfig
    seed: int = 0

    def collect(self, progress: Progress) -> list[Trajectory]:
        epsilon = self.config.epsilon.at(progress.env_steps)
        policy = EpsilonGreedyPolicy(self.policy, self.sampler.spaces.n_actions, epsilon)
        numbers = range(progress.episodes, progress.episodes + self.config.episodes_per_round)
        episodes = [Episode(self.seed, "collection", n, self.goal(n)) for n in numbers]
        return list(self.sampler.sample(policy, episodes))

    def metrics(self, progress: Progress) -> dict[str, float]:
        return {"train/epsilon": self.config.epsilon.at(progress.env_steps)}

    def goal(self, number: int) -> Goal:
        """Of the episode with that number."""
        rng = random_stream(self.seed, "goal choice", number)
        return self.goals[int(rng.integers(len(self.goals)))]

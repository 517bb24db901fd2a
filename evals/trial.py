"""A policy on a goal set: the rollouts that evaluators share."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from glamor.acting.sampler import Episode, TrajectorySampler
from glamor.data.labels import Tolerances, check_label_names
from glamor.data.progress import Progress
from glamor.data.trajectory import Goal, Trajectory
from glamor.interfaces import Policy


class Trial:
    """Every evaluation plays the same episodes, so scores differ only as the policy does."""

    def __init__(
        self,
        name: str,
        sampler: TrajectorySampler,
        policy: Policy,
        goals: Sequence[Goal],
        tolerances: Tolerances,
        episodes_per_goal: int = 1,
        seed: int = 0,
        own_starts: bool = False,
    ) -> None:
        """`name` is `<policy>_<goals>`; `tolerances` names the labels that are scored, if any.

        With `own_starts`, an episode is reset with the seed under which its goal was seen.
        """
        check_label_names(tolerances, goals[0].labels)
        self.name = name
        self.sampler = sampler
        self.policy = policy
        self.goals = list(goals) * episodes_per_goal
        self.tolerances = tolerances
        self.seed = seed
        self._own_starts = own_starts
        self._distinct_goals = len(goals)
        self._filmed: set[int] = set()
        self._played = WeakKeyDictionary[Progress, list[Trajectory]]()

    def film(self, count: int) -> list[int]:
        """Render `count` episodes from now on, spread over the goals; returns their numbers."""
        count = min(count, len(self.goals))
        numbers = np.linspace(0, len(self.goals) - 1, count).round().astype(int).tolist()
        self._filmed.update(numbers)
        return [int(number) for number in numbers]

    def rollouts(self, moment: Progress) -> list[Trajectory]:
        """The episodes of one evaluation: played when first asked for, and freed with `moment`."""
        if moment not in self._played:
            episodes = [self._episode(n, goal) for n, goal in enumerate(self.goals)]
            self._played[moment] = list(self.sampler.sample(self.policy, episodes))
        return self._played[moment]

    def _episode(self, number: int, goal: Goal) -> Episode:
        start = goal.reset_seed if self._own_starts else None
        return Episode(
            self.seed,
            "evaluation",
            number,
            goal,
            film=range(self.sampler.spaces.horizon + 1 if number in self._filmed else 0),
            reset_seed=start,
            # Or all episodes on one goal would have the same luck.
            new_chances=start is not None and number >= self._distinct_goals,
        )

    def key(self, metric: str) -> str:
        return f"eval/{self.name}/{metric}"

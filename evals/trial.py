"""A policy on a goal set: the rollouts that evaluators share."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from glamor.acting.glitches import as_scored, finite_goals
from glamor.acting.policies import IdlePolicy
from glamor.acting.sampler import Episode, TrajectorySampler, keeps_glitching
from glamor.data.labels import Tolerances, check_label_names
from glamor.data.metric_keys import EvalKey
from glamor.data.progress import Progress
from glamor.data.trajectory import Goal, Trajectory
from glamor.evals.drawing import filmed_steps
from glamor.interfaces import Policy


class Trial:
    """A policy's evaluation episodes on a goal set, with the same starts at every evaluation."""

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
        privileged: bool = False,
        named_parts: bool = False,
        interim: tuple[int, int] = (0, 0),
    ) -> None:
        """`name` is `<policy>_<goals>`; `tolerances` names the labels that are scored, if any.

        With `own_starts`, an episode is reset with the seed under which its goal was seen.
        A `privileged` policy has learned from labels, and its scores are marked as such;
        so are those of one that the user has told the goals' parts (`named_parts`).
        With `interim` as (count, step), only the first `count` episodes are played before `step`.
        """
        check_label_names(tolerances, goals[0].labels)
        self.name = name
        self.sampler = sampler
        self.policy = policy
        self.goals = list(finite_goals(goals)) * episodes_per_goal
        self.tolerances = tolerances
        self.seed = seed
        self.privileged = privileged
        self.named_parts = named_parts
        self.is_scored = bool(tolerances) or self.goals[0].task is not None
        self._interim = self.goals[: interim[0] or None]
        self._last_step = interim[1]
        self._own_starts = own_starts
        self._filmed: set[int] = set()
        self._film_endings = False
        self._played = WeakKeyDictionary[Progress, list[Trajectory]]()

    def film(self, count: int) -> list[int]:
        """Render `count` episodes from now on, spread over the goals; returns their numbers."""
        count = min(count, len(self._interim))
        numbers = np.linspace(0, len(self._interim) - 1, count).round().astype(int).tolist()
        if self.goals[0].task:  # tasks take turns
            numbers = list(range(count))
        self._filmed.update(numbers)
        return [int(number) for number in numbers]

    def film_endings(self) -> None:
        """Render the last step of every episode from now on."""
        self._film_endings = True

    def rollouts(self, moment: Progress) -> list[Trajectory]:
        """The episodes of one evaluation: played when first asked for, and freed with `moment`."""
        if moment not in self._played:
            goals = self._interim if moment.env_steps < self._last_step else self.goals
            episodes = [self._episode(n, n in self._filmed) for n in range(len(goals))]
            if self._film_endings:
                episodes = [replace(each, film_end=True) for each in episodes]
            rollouts = list(self.sampler.sample(self.policy, episodes))
            glitches = [each.glitch for each in rollouts if each.ends_in_glitch]
            if 2 * len(glitches) > len(rollouts):  # a score would say nothing about the policy
                raise keeps_glitching(glitches[0])
            self._played[moment] = list(map(as_scored, rollouts))
        return self._played[moment]

    def play(self, numbers: Sequence[int], policy: Policy) -> Iterator[Trajectory]:
        """Play the numbered episodes under another policy, with the same goals and starts."""
        episodes = [self._episode(n, False) for n in numbers]
        return map(as_scored, self.sampler.sample(policy, episodes))

    def replay(self, numbers: Sequence[int], rollouts: list[Trajectory]) -> Iterator[Trajectory]:
        """Film the numbered `rollouts` by playing their actions again.

        A rollout gets no pictures if its replay differs, as when the environment ignores its seed.
        """
        for number in numbers:  # one by one, since pictures are large
            rollout = rollouts[number]
            opening = tuple(rollout.actions.tolist())
            episode = replace(self._episode(number, True), opening=opening, stop_after=len(opening))
            [again] = self.sampler.sample(IdlePolicy(), [episode])
            is_same = np.array_equal(again.frames, rollout.frames)
            yield replace(rollout, pictures=again.pictures if is_same else {})

    def _episode(self, number: int, is_filmed: bool) -> Episode:
        goal = self.goals[number]
        start = goal.reset_seed if self._own_starts or goal.task is not None else None
        return Episode(
            self.seed,
            "evaluation",
            number,
            goal,
            film=filmed_steps(self.sampler.spaces.horizon) if is_filmed else range(0),
            reset_seed=start,
            # Otherwise the random events that led to the goal would repeat under any policy.
            new_chances=start is not None,
            film_end=is_filmed,
            task=goal.task,
        )

    def key(self, metric: str) -> str:
        """The key under which this trial's `metric` is logged."""
        return str(EvalKey(self.name, metric))

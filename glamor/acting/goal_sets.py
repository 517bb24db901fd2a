"""Goal sets and tolerances made from random rollouts. A goal set is a list of `Goal`."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from glamor.acting.glitches import replace_glitched
from glamor.acting.policies import IdlePolicy, RandomPolicy
from glamor.acting.sampler import Episode, TrajectorySampler
from glamor.data.labels import label_matrix, tolerances_from_ranges
from glamor.data.trajectory import Array, Goal, Labels, Trajectory
from glamor.seeds import random_stream

T = TypeVar("T")
QUIET_SECONDS = 3  # before a progress bar appears
TOLERANCE_ROLLOUTS = 500
ROLLOUTS_PER_GOAL = 4  # the most that are tried, so that short episodes cannot stall the search


def with_progress(rollouts: Iterable[T], count: int | None, name: str) -> Iterable[T]:
    """`rollouts`, with a progress bar once they have taken a few seconds."""
    layout = f"making {name}: {{percentage:3.0f}}%|{{bar}}| {{n}}/{{total}} [{{remaining}} left]"
    layout = layout if count else f"making {name}: {{n}} rounds [{{elapsed}}]"
    pause = 0.1 if sys.stderr.isatty() else 10
    return tqdm(
        rollouts,
        total=count,
        leave=False,
        delay=QUIET_SECONDS,
        mininterval=pause,
        bar_format=layout,
    )


def measure_tolerances(
    sampler: TrajectorySampler,
    seed: int,
    periods: Labels | None = None,
    rollouts: int = TOLERANCE_ROLLOUTS,
) -> Labels:
    """Each label's tolerance: a tenth of its range at the ends of random rollouts."""
    rng = random_stream(seed, "tolerance lengths")
    lengths = rng.integers(1, sampler.spaces.horizon + 1, rollouts).tolist()
    episodes = [Episode(seed, "tolerances", i, stop_after=n) for i, n in enumerate(lengths)]
    ends = [each.as_goal(len(each)) for _, each in random_rollouts(sampler, episodes)]
    return tolerances_from_ranges(ends, periods)


def terminal_goals(
    sampler: TrajectorySampler, count: int, seed: int, stream: str, pictures: bool = False
) -> list[Goal]:
    """Goals that are the last observations of random rollouts of a full horizon."""
    found = _find_endings(sampler, count, seed, stream)
    return filmed_goals(sampler, list(found)) if pictures else list(found.values())


def own_goals(
    sampler: TrajectorySampler, count: int, seed: int, stream: str, pictures: bool = False
) -> list[Goal]:
    """The goals that the environment sets at `count` resets, taking its tasks in turn."""
    tasks = sampler.spaces.own_goals.tasks if sampler.spaces.own_goals else 0
    episodes = [
        Episode(seed, stream, n, stop_after=0, task=tasks and n % tasks + 1, film_goal=pictures)
        for n in range(count)
    ]
    rollouts = with_progress(sampler.sample(IdlePolicy(), episodes), count, stream)
    return [each.goal for each in rollouts if each.goal]


def diverse_goals(
    sampler: TrajectorySampler,
    count: int,
    seed: int,
    stream: str,
    labels: Sequence[str],
    pictures: bool = False,
) -> list[Goal]:
    """Terminal goals that are spread out in `labels`, picked from twice as many."""
    found = _find_endings(sampler, 2 * count, seed, stream)
    episodes, goals = list(found), list(found.values())
    kept = spread_out(label_matrix(goals, labels), count, random_stream(seed, f"{stream} spread"))
    return (
        filmed_goals(sampler, [episodes[i] for i in kept]) if pictures else [goals[i] for i in kept]
    )


def spread_out(points: Array, count: int, rng: np.random.Generator) -> list[int]:
    """Indices of `count` points: each further one replaces a random member if it is more remote."""
    members = np.arange(count)
    for candidate in range(count, len(points)):
        rival = rng.integers(count)
        others = points[np.delete(members, rival)]
        pair = points[[candidate, members[rival]], None]
        gaps = np.linalg.norm(others - pair, axis=2).min(axis=1, initial=np.inf)
        if gaps[0] > gaps[1]:
            members[rival] = candidate
    return [int(member) for member in members]


def _find_endings(
    sampler: TrajectorySampler, count: int, seed: int, stream: str
) -> dict[Episode, Goal]:
    """Goals, keyed by the episode that ends on each.

    If too few rollouts last the horizon, those that terminated give a random earlier frame.
    """
    lasting: dict[Episode, Goal] = {}
    early: dict[Episode, Goal] = {}
    tried = 0
    while len(lasting) < count and tried < ROLLOUTS_PER_GOAL * count:
        episodes = [Episode(seed, stream, tried + i) for i in range(count - len(lasting))]
        tried += len(episodes)
        for episode, rollout in random_rollouts(sampler, episodes):
            step = len(rollout)
            if rollout.terminated:
                step = int(random_stream(seed, f"{stream} early", episode.number).integers(step))
            found = early if rollout.terminated else lasting
            found[replace(episode, stop_after=step)] = rollout.as_goal(step)
    return dict([*lasting.items(), *early.items()][:count])


def filmed_goals(sampler: TrajectorySampler, episodes: list[Episode]) -> list[Goal]:
    """Play the chosen episodes again, rendering only the last frame of each."""
    steps = [episode.stop_after or 0 for episode in episodes]
    filmed = [replace(each, film=range(n, n + 1)) for each, n in zip(episodes, steps, strict=True)]
    rollouts = sampler.sample(RandomPolicy(sampler.spaces.n_actions), filmed)
    return [x.as_goal(len(x)) for x in with_progress(rollouts, len(filmed), "pictures of goals")]


def random_rollouts(
    sampler: TrajectorySampler, episodes: list[Episode]
) -> Iterator[tuple[Episode, Trajectory]]:
    """Random rollouts with their episodes. A rollout that ends in a glitch is replaced."""
    policy = RandomPolicy(sampler.spaces.n_actions)
    name = episodes[0].stream if episodes else ""
    rollouts = with_progress(sampler.sample(policy, episodes), len(episodes), name)
    for episode, rollout in zip(episodes, rollouts, strict=True):
        yield replace_glitched(sampler, episode, rollout, policy)

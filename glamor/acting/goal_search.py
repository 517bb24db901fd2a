"""A goal for every value that some labels can take, such as every cell of a grid."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glamor.acting.goal_sets import filmed_goals, random_rollouts, with_progress
from glamor.acting.sampler import Episode, TrajectorySampler
from glamor.data.labels import label_matrix
from glamor.data.trajectory import Goal, Trajectory
from glamor.errors import BadInput

MAX_VALUES = 2000
ROUND = 32  # rollouts
PATIENCE = 6  # rounds in a row that find nothing new


@dataclass
class _Find:
    episode: Episode  # the shortest known one that ends on the goal
    goal: Goal
    is_final: bool
    tries: int = 0  # rollouts that went on from here


def every_goal(
    sampler: TrajectorySampler, seed: int, labels: Sequence[str], pictures: bool = False
) -> list[Goal]:
    """One goal for each combination of values that `labels` can take, sorted by those values.

    The search plays at random, also from earlier finds. Terminal states count too.
    """
    if not labels:
        raise BadInput("goals.kind every needs labels to tell goals apart; set env.labels")
    finds: dict[tuple[float, ...], _Find] = {}
    played = stale_rounds = 0
    for _ in with_progress(itertools.count(), None, "every goal"):
        episodes = [_next_episode(finds, seed, played + i) for i in range(ROUND)]
        played, known = played + ROUND, len(finds)
        for episode, rollout in random_rollouts(sampler, episodes):
            _add_finds(finds, episode, rollout, labels)
        if len(finds) > MAX_VALUES:
            raise BadInput(
                f"the labels {', '.join(labels)} take more than {MAX_VALUES:,} values; "
                "score fewer with goals.labels, or set goals.kind to diverse"
            )
        stale_rounds = stale_rounds + 1 if len(finds) == known else 0
        if stale_rounds == PATIENCE:
            break
    if not finds:
        raise BadInput(f"the labels {', '.join(labels)} are never all finite; fix or drop one")
    ordered = [finds[key] for key in sorted(finds)]
    goals = [find.goal for find in ordered]
    filmed = filmed_goals(sampler, [find.episode for find in ordered]) if pictures else goals
    # An environment that ignores its seed ends elsewhere when an episode is played again.
    is_same = np.array_equal(label_matrix(filmed, labels), label_matrix(goals, labels))
    return filmed if is_same else goals


def _next_episode(finds: dict[tuple[float, ...], _Find], seed: int, number: int) -> Episode:
    """One episode in four starts afresh; the others continue from the least tried find."""
    open_finds = [find for find in finds.values() if not find.is_final]
    if number % 4 == 0 or not open_finds:
        return Episode(seed, "every goal", number)
    find = min(open_finds, key=lambda find: find.tries)
    find.tries += 1
    route = find.episode
    return Episode(seed, "every goal", number, reset_seed=route.reset_seed, opening=route.opening)


def _add_finds(
    finds: dict[tuple[float, ...], _Find],
    episode: Episode,
    rollout: Trajectory,
    labels: Sequence[str],
) -> None:
    for step in range(len(rollout) + 1):
        goal = rollout.as_goal(step)
        key = tuple(label_matrix([goal], labels)[0].tolist())
        if np.isfinite(key).all() and (key not in finds or step < len(finds[key].episode.opening)):
            route = Episode(
                episode.seed,
                episode.stream,
                episode.number,
                stop_after=step,
                reset_seed=rollout.reset_seed,
                opening=tuple(rollout.actions[:step].tolist()),
            )
            finds[key] = _Find(route, goal, is_final=step == len(rollout))

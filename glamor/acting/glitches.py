"""Handling episodes whose glitch came back in every replay, and goals that contain one.

A glitch is an observation or reward that is not finite.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from glamor.acting.policies import RandomPolicy
from glamor.acting.sampler import Episode, TrajectorySampler, keeps_glitching
from glamor.console import say
from glamor.data.finite import frame_fault
from glamor.data.trajectory import Goal, Trajectory
from glamor.errors import BadInput
from glamor.interfaces import Policy

REPLACEMENTS = 12


def replace_glitched(
    sampler: TrajectorySampler, episode: Episode, rollout: Trajectory, policy: Policy
) -> tuple[Episode, Trajectory]:
    """`episode` and its rollout or, if that ends in a glitch, a new episode in its place.

    The new one has the same number and goal. Only the first replacement follows `policy`, whose
    own actions may be the cause; later ones act at random.
    """
    glitch, new, count = rollout.glitch, episode, 0
    while rollout.ends_in_glitch:
        if (count := count + 1) > REPLACEMENTS:
            raise keeps_glitching(glitch)
        new = replace(episode, stream=f"{episode.stream} replacement {count}")
        actor = policy if count == 1 else RandomPolicy(sampler.spaces.n_actions)
        [rollout] = sampler.sample(actor, [new])
    return new, replace(rollout, glitch=glitch) if count else rollout


def as_scored(rollout: Trajectory) -> Trajectory:
    """A rollout for scoring: if it ends in a glitch it has no last labels, and misses its goal.

    Dropping or replacing it would reward a policy for breaking the simulator.
    """
    if not rollout.ends_in_glitch:
        return rollout
    labels = {name: np.append(values[:-1], np.nan) for name, values in rollout.labels.items()}
    verdict = rollout.verdict and replace(rollout.verdict, achieved=False)
    return replace(rollout, labels=labels, verdict=verdict)


def finite_goals(goals: Sequence[Goal]) -> Sequence[Goal]:
    """The goals whose frames are finite. Any others are named and left out."""
    faults = {n: x for n, goal in enumerate(goals) if (x := frame_fault(np.asarray(goal.frame)))}
    if not faults:
        return goals
    first = f"in goal {min(faults)}, {faults[min(faults)]}"
    if len(faults) == len(goals):
        raise BadInput(f"no goal is finite: {first}; make the goals again")
    say(f"{len(faults)} of {len(goals)} goals are not finite, and are left out: {first}")
    return [goal for number, goal in enumerate(goals) if number not in faults]

"""The policy whose success is estimated, as a function of a dataset's numbered states."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from glamor.data.labels import Gaps, Tolerances
from glamor.data.situation import Situations, View, view_of
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Array, Goal, Trajectory
from glamor.interfaces import Planner
from glamor.outcomes.transitions import Transitions
from glamor.seeds import random_stream

BATCH = 256


@dataclass(frozen=True)
class TargetPolicy:
    """The policy to evaluate, with what counts as its success."""

    # From a step, states [B] and goals [B]: action probabilities [B, A], all 0 where it stops.
    act: Callable[[int, Array, Array], Array]
    success: Array  # [states, goals]: whether an episode that ends in the state reached the goal
    horizon: int
    is_random: bool = False  # whether each row of `act` is a fresh draw of a random planner

    def probabilities(self, data: Transitions, step: int, states: Array, goals: Array) -> Array:
        """`act`, but all 0 in terminal states and at the horizon."""
        result = np.zeros((len(states), data.n_actions))
        if step < self.horizon and (can_act := ~data.is_terminal[states]).any():
            result[can_act] = self.act(step, states[can_act], goals[can_act])
        return result


def closed_loop(
    planner: Planner,
    spaces: Spaces,
    episodes: Sequence[Trajectory],
    goals: Sequence[Goal],
    tolerances: Tolerances,
    horizon: int,
    epsilon: float = 0,
) -> tuple[Transitions, TargetPolicy]:
    """The episodes as a table, and the policy that replans at each step and stops on an empty plan.

    A share `epsilon` of its actions is random.
    """
    data = Transitions.of(episodes, spaces, tolerances)
    numbers, firsts = np.unique(data.states, return_index=True)
    examples = [divmod(int(each), data.states.shape[1]) for each in firsts[numbers >= 0]]
    rng = random_stream(0, "target policy")

    def view(state: int, goal: int) -> View:
        number, step = examples[state]
        frames, actions = episodes[number].frames[: step + 1], episodes[number].actions[:step]
        return view_of(frames, actions, goals[goal].frame, spaces)

    def plan(step: int, rows: Array) -> Array:
        result = np.zeros((len(rows), spaces.n_actions))
        for first in range(0, len(rows), BATCH):
            views = [view(*row) for row in rows[first : first + BATCH].tolist()]
            plans = planner.plan(Situations.of(views, horizon - step, [rng] * len(views)))
            for row, actions in zip(result[first:], plans, strict=False):
                row += epsilon / spaces.n_actions * bool(len(actions))
                row[actions[:1]] += 1 - epsilon
        return result

    def act(step: int, states: Array, goals: Array) -> Array:
        rows = np.column_stack([states, goals])
        if is_random:
            return plan(step, rows)
        rows, indices = np.unique(rows, axis=0, return_inverse=True)
        return plan(step, rows)[indices.ravel()]

    unused = rng.bit_generator.state
    plan(0, np.column_stack(np.broadcast_arrays(data.states[0, 0], np.arange(len(goals)))))
    is_random = rng.bit_generator.state != unused

    labels = {x: np.array([episodes[n].labels[x][t] for n, t in examples]) for x in tolerances}
    success = np.column_stack([Gaps(labels, each.labels, tolerances).arrived for each in goals])
    return data, TargetPolicy(act, success, horizon, is_random)

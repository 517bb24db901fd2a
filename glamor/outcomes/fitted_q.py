"""Tabular fitted Q evaluation of a goal-conditioned policy, over a finite horizon.

A task is a goal, with one set of draws if the planner is random. A node is a task in a state.
Every transition of the dataset serves every task. K is nodes, E edges and R resamples.
"""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from glamor.data.trajectory import Array
from glamor.outcomes.estimates import Estimate
from glamor.outcomes.target_policy import TargetPolicy
from glamor.outcomes.transitions import Transitions
from glamor.seeds import random_stream

RANDOM_TASKS = 128  # at least, for a random planner
NEGLIGIBLE = 1e-3  # the probability of the unlikeliest nodes together, which are not planned for
RESAMPLES, RESAMPLES_AT_ONCE = 400, 20


@dataclass(frozen=True)
class _Layer:
    """The nodes that the policy can be in at one step, and the transitions that leave them."""

    nodes: Array  # [K], sorted: task × states + state
    success: Array  # [K]; 0 unless the policy stops there
    choices: Array  # sorted, of the actions that it may take: index of the node × actions + action
    policy: csr_array  # [K, choices], their probabilities
    pairs: Array  # the state-action pair of each choice
    visits: Array  # the probability that an episode makes each choice
    edges: csr_array  # [choices, E], 1 where the edge follows the choice
    transitions: Array  # [E], indices of the dataset's distinct transitions
    next_nodes: Array  # [E]


class FittedQ:
    """The policy's values under the dataset's transition frequencies.

    Where the policy takes an action that the dataset lacks, its success is unknown.
    """

    def __init__(self, data: Transitions, policy: TargetPolicy) -> None:
        self._data, self._policy = data, policy
        self._goals = policy.success.shape[1]
        draws = max(2, math.ceil(RANDOM_TASKS / self._goals)) if policy.is_random else 1
        self._tasks = np.arange(draws * self._goals)
        pairs, _, indices = data.distinct
        self._counts = _sums(indices, data.is_played.nonzero()[0], len(pairs))  # [M, episodes]
        self._pair_of = np.unique(pairs, return_inverse=True)[1]
        starts, indices = np.unique(data.states[:, 0], return_inverse=True)
        self._start_counts = _sums(indices, np.arange(len(indices)), len(starts))
        self._starts = self._tasks[:, None] * data.n_states + starts
        self._once = np.ones((len(data.states), 1))  # the weights of the dataset as it is
        self._layers = list(self._explore())
        self._low, self._high = (self._task_values(self._once, x)[:, 0] for x in (0, 1))

    @property
    def unknown_share(self) -> float:
        """The share of the policy's episodes that take an action which the dataset lacks."""
        return float((self._high - self._low).mean())

    def estimate(self) -> Estimate:
        """The mean success over goals and starts, with a Bayesian bootstrap over episodes.

        Unknown episodes count as failures for the lower end, and as successes for the upper.
        """
        rng = random_stream(0, "bootstrap")
        resampled: tuple[list[Array], list[Array]] = [], []
        for _ in range(RESAMPLES // RESAMPLES_AT_ONCE):
            weights = rng.exponential(size=(len(self._once), RESAMPLES_AT_ONCE))
            for unknown, values in enumerate(resampled):
                values.append(self._task_values(weights, unknown).mean(0))
        noise = self._planner_error() * rng.standard_normal(RESAMPLES)
        ends = []
        for unknown, fitted, sign in ((0, self._low.mean(), -1), (1, self._high.mean(), 1)):
            errors = sign * (np.concatenate(resampled[unknown]) - fitted)
            # The fit is biased by about the errors' mean. Allow for that bias in either direction.
            errors += abs(errors.mean()) - errors.mean()
            # No resample holds an outcome that was never seen, so add half an observation of one,
            # as Jeffreys' interval does.
            errors += noise + self._largest_surprise(unknown) * rng.gamma(0.5, size=RESAMPLES)
            ends.append(fitted + sign * np.quantile(errors, 0.975))
        return Estimate.clipped(self._low.mean() / max(1 - self.unknown_share, 1e-9), *ends)

    def action_values(self, goals: Array, is_used: Array) -> Array:
        """Q [N, horizon, A] at the dataset's states for its episodes' `goals`.

        The fit sees only the episodes that `is_used` marks. Unknown values are its mean success.
        """
        data, weights = self._data, is_used[:, None].astype(float)
        usual = float(self._task_values(weights, 0.5).mean())
        result = np.full((len(goals), self._policy.horizon, data.n_actions), usual)
        for step, values, _ in self._backups(weights, usual):
            if step < min(self._policy.horizon, data.actions.shape[1]):
                layer, states = self._layers[step], data.states[:, step]
                nodes = _find(layer.nodes, goals * data.n_states + states)
                choices = nodes[:, None] * data.n_actions + np.arange(data.n_actions)
                result[:, step] = np.append(values, usual)[_find(layer.choices, choices)]
        return result

    def _explore(self) -> Iterator[_Layer]:
        """Follow the policy from the starts, so that it plans only for nodes that it can reach."""
        data, policy = self._data, self._policy
        all_pairs, next_states, _ = data.distinct
        frequencies, starts = (each[:, 0] for each in self._frequencies(self._once))
        nodes, mass = self._starts.ravel(), np.tile(starts, len(self._tasks)) / len(self._tasks)
        for step in range(policy.horizon + 1):
            order = mass.argsort()
            kept = np.sort(order[mass[order].cumsum() > NEGLIGIBLE / (policy.horizon + 1)])
            nodes, mass = nodes[kept], mass[kept]
            tasks, states = np.divmod(nodes, data.n_states)
            goals = tasks % self._goals
            probabilities = policy.probabilities(data, step, states, goals)
            rows, actions = probabilities.nonzero()
            taken, pairs = probabilities[rows, actions], states[rows] * data.n_actions + actions
            first, end = (all_pairs.searchsorted(pairs, side) for side in ("left", "right"))
            choices = np.arange(len(pairs)).repeat(end - first)
            edges = np.arange(len(choices))
            transitions = edges + (end - (end - first).cumsum())[choices]
            layer = _Layer(
                nodes,
                policy.success[states, goals] & ~probabilities.any(1),
                rows * data.n_actions + actions,
                _sums(rows, np.arange(len(rows)), len(nodes), taken),
                pairs,
                mass[rows] * taken,
                _sums(choices, edges, len(pairs)),
                transitions,
                tasks[rows[choices]] * data.n_states + next_states[transitions],
            )
            yield layer
            nodes, indices = np.unique(layer.next_nodes, return_inverse=True)
            mass = np.bincount(indices, layer.visits[choices] * frequencies[transitions])

    def _frequencies(self, weights: Array) -> tuple[Array, Array]:
        """The probabilities of transitions [M, R] and of starts, with episodes weighted [N, R]."""
        counts, pairs = self._counts @ weights, self._pair_of
        totals = np.add.reduceat(counts, np.flatnonzero(np.diff(pairs, prepend=-1)))[pairs]
        starts = self._start_counts @ weights / weights.sum(0)
        return counts / np.where(totals > 0, totals, 1), starts

    def _backups(self, weights: Array, unknown: float) -> Iterator[tuple[int, Array, Array]]:
        """Yield each step, the last first, with its Q [choices, R] and V [K + 1, R].

        V's last row is `unknown`, which `_find` points to for a node that was not planned for.
        """
        frequencies, _ = self._frequencies(weights)
        nodes = np.zeros(0, np.int64)
        values = last = np.full((1, weights.shape[1]), float(unknown))
        for step, layer in reversed(list(enumerate(self._layers))):
            later = values[_find(nodes, layer.next_nodes)] - unknown
            action_values = unknown + layer.edges @ (frequencies[layer.transitions] * later)
            nodes = layer.nodes
            values = np.vstack([layer.success[:, None] + layer.policy @ action_values, last])
            yield step, action_values, values

    def _task_values(self, weights: Array, unknown: float) -> Array:
        """[tasks, R]: each task's success, averaged over the starts."""
        [(_, _, values)] = deque(self._backups(weights, unknown), maxlen=1)
        at_starts = values[_find(self._layers[0].nodes, self._starts)]
        result: Array = (at_starts * self._frequencies(weights)[1]).sum(1)
        return result

    def _largest_surprise(self, outcome: int) -> float:
        """How far one more transition or start, leading straight to `outcome`, could move it."""
        data = self._data
        counts = np.bincount(data.pairs[data.is_played], minlength=data.n_states * data.n_actions)
        stakes = np.zeros(len(counts))
        for step, values, _ in self._backups(self._once, outcome):
            layer = self._layers[step]
            np.add.at(stakes, layer.pairs, layer.visits * abs(outcome - values[:, 0]))
        of_a_start = abs(outcome - self._low.mean()) / (len(self._once) + 1)
        return float(max((stakes / (counts + 1)).max(), of_a_start))

    def _planner_error(self) -> float:
        """The standard error that comes from using only a few draws of a random planner."""
        if not self._policy.is_random:
            return 0
        variance = self._low.reshape(-1, self._goals).var(0, ddof=1).mean()
        return math.sqrt((variance + 1 / len(self._tasks)) / len(self._tasks))


def _sums(rows: Array, columns: Array, height: int, values: Array | None = None) -> csr_array:
    """A sparse matrix that adds each of `columns` to its row, times its value."""
    values = np.ones(len(rows)) if values is None else values
    return csr_array((values, (rows, columns)), (height, columns.max(initial=-1) + 1))


def _find(keys: Array, wanted: Array) -> Array:
    """The index of each of `wanted` among the sorted `keys`; their count if it is absent."""
    indices = keys.searchsorted(wanted)
    return np.where(np.append(keys, -1)[indices] == wanted, indices, len(keys))

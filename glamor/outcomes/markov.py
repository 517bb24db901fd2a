"""A test of the Markov property: does the past say more about the next state than the present?"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import gammaln

from glamor.data.trajectory import Array
from glamor.outcomes.transitions import Transitions

FALSE_ALARMS = 0.02  # the share of Markov datasets that may fail the test
LONGEST_LAG = 32
STANDARD_ERRORS = 3  # by which unlikely transitions may cluster in episodes
CONCENTRATIONS = (1, 8, 64)  # of the Dirichlet prior: the past matters much, or little
AFFECTED_SHARES = (0.01, 0.5, 0.99)  # of the state-action pairs, at which it matters


def hidden_dependence(data: Transitions) -> str:
    """What else the next state depends on, in words; empty if the dataset shows nothing."""
    evidence = {name: _log_bayes_factor(data, each) for name, each in _histories(data)}
    strongest = max(evidence, key=evidence.__getitem__)
    tests = len(evidence) * len(CONCENTRATIONS) * len(AFFECTED_SHARES)
    if evidence[strongest] > math.log(tests / FALSE_ALARMS):
        return strongest
    return "something that differs between episodes" if _surprises_cluster(data) else ""


def _frequencies(data: Transitions) -> tuple[Array, Array, Array]:
    """Each distinct transition's pair (numbered from 0), count, and probability given the pair."""
    pairs, _, indices = data.distinct
    pairs, counts = np.unique(pairs, return_inverse=True)[1], np.bincount(indices)
    return pairs, counts, counts / np.bincount(pairs, counts)[pairs]


def _surprises_cluster(data: Transitions) -> bool:
    """Whether unlikely transitions fall in the same episodes, as under a hidden wind.

    This pools all states, so it finds effects that are too weak to show in any one.
    """
    pairs, _, shared = _frequencies(data)
    centred = np.log(shared) - np.bincount(pairs, shared * np.log(shared))[pairs]
    surprises = np.zeros(data.actions.shape)
    surprises[data.is_played] = centred[data.distinct[2]]
    products = np.square(surprises.sum(1)) - np.square(surprises).sum(1)
    return bool(products.sum() > STANDARD_ERRORS * np.linalg.norm(products) + 1e-6)


def _histories(data: Transitions) -> Iterator[tuple[str, Array]]:
    """Facts [N, T] about each step's past, as integers."""
    shape = data.actions.shape
    yield "the step's number", np.broadcast_to(np.arange(shape[1]), shape)
    yield "the episode's first state", np.broadcast_to(data.states[:, :1], shape)
    for lag in range(1, min(shape[1], LONGEST_LAG + 1)):
        earlier = np.pad(data.pairs[:, :-lag] + 1, ((0, 0), (lag, 0)))
        yield f"what happened {lag} step{'s' * (lag > 1)} earlier", earlier


def _log_bayes_factor(data: Transitions, history: Array) -> float:
    """The evidence that each history has its own transition probabilities, against shared ones."""
    pairs, counts, shared = _frequencies(data)
    indices, history = data.distinct[2], history[data.is_played]
    size = history.max() + 1
    transitions, transition_counts = np.unique(indices * size + history, return_counts=True)
    cells, cell_counts = np.unique(pairs[indices] * size + history, return_counts=True)
    transitions, best = transitions // size, -math.inf
    for concentration in CONCENTRATIONS:
        prior = concentration * shared[transitions]
        by_pair = (  # Dirichlet-multinomial likelihood, over that of the shared probabilities
            np.bincount(pairs[transitions], gammaln(prior + transition_counts) - gammaln(prior))
            - np.bincount(
                cells // size, gammaln(concentration + cell_counts) - gammaln(concentration)
            )
            - np.bincount(pairs, counts * np.log(shared))
        )
        for share in AFFECTED_SHARES:
            best = max(best, np.logaddexp(math.log1p(-share), math.log(share) + by_pair).sum())
    return best

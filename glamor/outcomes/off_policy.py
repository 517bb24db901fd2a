"""Off-policy evaluation: each estimate of a policy's success that a dataset can support."""

from dataclasses import dataclass

import numpy as np

from glamor.data.trajectory import Array
from glamor.outcomes import estimates
from glamor.outcomes.estimates import Estimate, Steps
from glamor.outcomes.fitted_q import FittedQ
from glamor.outcomes.markov import hidden_dependence
from glamor.outcomes.target_policy import TargetPolicy
from glamor.outcomes.transitions import Transitions
from glamor.seeds import random_stream

METHODS = ("direct", "importance_sampling", "weighted", "doubly_robust")
MOST_UNREPEATED = 0.5  # share of steps in states that occur once
MOST_UNKNOWN = 0.05  # share of the policy's episodes that leave the dataset
MOST_CUT_OFF = 0.02  # share of the dataset's episodes that stop short of the horizon
FOLDS = 5


@dataclass(frozen=True)
class Evaluation:
    results: dict[str, Estimate | str]  # by method: its estimate, or why there is none
    effective_sample_size: float | None
    too_short: int  # episodes that were cut off before the horizon, and have no importance weight


def evaluate_policy(data: Transitions, policy: TargetPolicy, behaviour: Array) -> Evaluation:
    """Every estimate. `behaviour` [N, T] has the behaviour policy's probabilities, or NaN."""
    fitted, no_fit = None, ""
    if (share := data.unrepeated_share()) > MOST_UNREPEATED:
        no_fit = f"fitted Q evaluation needs states that repeat, and {share:.0%} occur only once"
    else:
        fitted = FittedQ(data, policy)

    lengths = data.is_played.sum(1)
    last_states = data.states[np.arange(len(lengths)), lengths]
    is_complete = (lengths >= policy.horizon) | data.is_terminal[last_states]
    too_short, size = int((~is_complete).sum()), None
    if np.isnan(behaviour[data.is_played]).any():
        no_weights = "the dataset lacks the behaviour policy's action probabilities"
    elif too_short > MOST_CUT_OFF * len(lengths):
        no_weights = f"{too_short:,} episodes were cut off early, which would bias the others"
    else:
        steps = weighted_steps(data, policy, behaviour, np.flatnonzero(is_complete), fitted)
        weights = estimates.weights_of(steps)
        no_weights, size = estimates.weights_problem(weights), estimates.effective_size(weights)

    results = (
        _direct(data, fitted) if fitted else no_fit,
        no_weights or estimates.importance_sampling(steps),
        no_weights or estimates.weighted(steps),
        no_weights or no_fit or estimates.doubly_robust(steps),
    )
    return Evaluation(dict(zip(METHODS, results, strict=True)), size, too_short)


def _direct(data: Transitions, fitted: FittedQ) -> Estimate | str:
    if (share := fitted.unknown_share) > MOST_UNKNOWN:
        return (
            f"in {share:.0%} of its episodes the agent would take an action that the dataset "
            "never takes in that state"
        )
    if history := hidden_dependence(data):
        return f"the environment is partially observed: the next state also depends on {history}"
    return fitted.estimate()


def weighted_steps(
    data: Transitions,
    policy: TargetPolicy,
    behaviour: Array,
    episodes: Array,
    fitted: FittedQ | None,
) -> Steps:
    """Follow the policy along the numbered `episodes`, each with one of the goals.

    Stopping is a last step, which needs no action from the dataset and is paid the success.
    """
    order = random_stream(0, "logged goals").permutation(len(data.states))
    goals = order % policy.success.shape[1]
    values = np.zeros((len(goals), policy.horizon, data.n_actions))
    if fitted and len(goals) > 1:
        # An episode's values come from the other folds, or its errors would look too small.
        folds = order * FOLDS // len(order)
        for fold in np.unique(folds):
            values[folds == fold] = fitted.action_values(goals, folds != fold)[folds == fold]

    shape = (len(goals), policy.horizon + 1)
    steps = Steps(np.ones(shape), np.zeros(shape), np.zeros(shape), np.zeros(shape))
    going = episodes
    for step in range(policy.horizon + 1):
        states = data.states[going, step]
        probabilities = policy.probabilities(data, step, states, goals[going])
        stops = ~probabilities.any(1)
        for each in (steps.rewards, steps.action_values, steps.state_values):
            each[going[stops], step] = policy.success[states[stops], goals[going[stops]]]
        going, probabilities = going[~stops], probabilities[~stops]
        if len(going) == 0:
            break
        actions = data.actions[going, step]
        ratios = probabilities[np.arange(len(going)), actions] / behaviour[going, step]
        steps.ratios[going, step] = ratios
        steps.action_values[going, step] = values[going, step, actions]
        steps.state_values[going, step] = (probabilities * values[going, step]).sum(1)
        going = going[ratios > 0]
    return Steps(*(each[episodes] for each in vars(steps).values()))

"""The one score under every planner.

A plan scores log p(plan, END | state, goal) − w · log p(plan, END | state) + |plan| · log γ,
which is the sum of its tokens' scores. With a foresight f below 1, token t counts f^t of its score.
Tokens lie along the first axis, since reducing over a short last one is slow.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from glamor.acting.config import PlannerConfig

# A plan with an excluded token counts only if there is no other.
LAST_RESORT_PENALTY = 1e4


def score_tokens(inverse: Tensor, prior: Tensor, config: PlannerConfig) -> tuple[Tensor, Tensor]:
    """Each token's score and whether it is excluded, from log-probabilities [A + 1, ...].

    A ratio of two tiny probabilities means nothing, hence the thresholds. Each is relative to the
    likeliest token not yet excluded, so one is always allowed.
    """
    scores = _ratio(inverse, prior, config)
    scores[:-1].add_(math.log(config.gamma))

    excluded = unsupported(prior, config)
    likeliest = inverse.masked_fill(excluded, -math.inf).amax(0)
    return scores, excluded.logical_or_(inverse < likeliest.add_(_log(config.inverse_floor)))


def unsupported(prior: Tensor, config: PlannerConfig) -> Tensor:
    """A mask of the tokens whose prior probability is under the threshold `prior_floor`."""
    is_under = prior < prior[:-1].amax(0).add_(_log(config.prior_floor))
    is_under[-1].fill_(False)  # END's prior is always small
    return is_under


def score_prefixes(
    inverse: tuple[Tensor, Tensor],
    prior: tuple[Tensor, Tensor],
    action_size: int,
    steps_left: Tensor,
    config: PlannerConfig,
) -> Tensor:
    """The score [B, N, K + 1] of each prefix of continuous plans, from `Mixture.log_probs`.

    A prefix of all K actions needs no END. The thresholds compare an action with the other
    candidates', per dimension, and END with going on.
    """
    (inverse_actions, inverse_ends), (prior_actions, prior_ends) = inverse, prior
    position = torch.arange(inverse_ends.shape[2] + 1, device=steps_left.device)
    weights, steps_left = config.foresight ** position[:-1].double(), steps_left[:, None, None]

    def is_under(actions: Tensor, floor: float) -> Tensor:
        return actions < actions.amax(1, keepdim=True) + action_size * _log(floor)

    end_odds, floor = inverse_ends.exp().logit(), _log(config.inverse_floor)
    excluded = is_under(inverse_actions, config.inverse_floor) | (-end_odds < floor)
    excluded |= is_under(prior_actions, config.prior_floor)
    actions = _ratio(inverse_actions, prior_actions, config) + math.log(config.gamma)
    actions = weights * actions - LAST_RESORT_PENALTY * excluded
    ends = weights * _ratio(inverse_ends, prior_ends, config)
    ends -= LAST_RESORT_PENALTY * (end_odds < floor)
    totals = functional.pad(actions.cumsum(2), (1, 0)) + functional.pad(ends, (0, 1))
    shortest = 0 if config.stops else steps_left.clamp(max=1)
    return totals.masked_fill((position > steps_left) | (position < shortest), -math.inf)


def _ratio(inverse: Tensor, prior: Tensor, config: PlannerConfig) -> Tensor:
    return inverse.sub(prior, alpha=config.prior_weight)


def pick(scores: Tensor, temperature: float, draws: Tensor) -> Tensor:
    """Sample a row from the softmax of each column, given uniform `draws`; any if all are −inf."""
    if temperature == 0:
        return scores.max(0).indices
    cumulative = (scores / temperature).softmax(0).cumsum(0)
    return (cumulative[:-1] <= draws * cumulative[-1]).sum(0)


def _log(share: float) -> float:
    return math.log(share) if share else -math.inf

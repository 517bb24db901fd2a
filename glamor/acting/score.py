"""The one score under every planner.

A plan scores log p(plan, END | state, goal) − w · log p(plan, END | state) + |plan| · log γ,
which is the sum of its tokens' scores. With a foresight f below 1, token t counts f^t of its score.
Tokens lie along the first axis, since reducing over a short last one is slow.
"""

import math

from torch import Tensor

from glamor.acting.config import PlannerConfig


def score_tokens(inverse: Tensor, prior: Tensor, config: PlannerConfig) -> tuple[Tensor, Tensor]:
    """Each token's score and whether it is excluded, from log-probabilities [A + 1, ...].

    A ratio of two tiny probabilities means nothing, hence the thresholds. Each is relative to the
    likeliest token not yet excluded, so one is always allowed.
    """
    scores = inverse.sub(prior, alpha=config.prior_weight)
    scores[:-1].add_(math.log(config.gamma))

    excluded = unsupported(prior, config)
    likeliest = inverse.masked_fill(excluded, -math.inf).amax(0)
    return scores, excluded.logical_or_(inverse < likeliest.add_(_log(config.inverse_floor)))


def unsupported(prior: Tensor, config: PlannerConfig) -> Tensor:
    """A mask of the tokens whose prior probability is under the threshold `prior_floor`."""
    is_under = prior < prior[:-1].amax(0).add_(_log(config.prior_floor))
    is_under[-1].fill_(False)  # END's prior is always small
    return is_under


def pick(scores: Tensor, temperature: float, draws: Tensor) -> Tensor:
    """Sample a row from the softmax of each column, given uniform `draws`; any if all are −inf."""
    if temperature == 0:
        return scores.max(0).indices
    cumulative = (scores / temperature).softmax(0).cumsum(0)
    return (cumulative[:-1] <= draws * cumulative[-1]).sum(0)


def _log(share: float) -> float:
    return math.log(share) if share else -math.inf

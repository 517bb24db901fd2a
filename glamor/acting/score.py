"""The one score under every planner.

A plan scores log p(plan, END | state, goal) − w · log p(plan, END | state) + |plan| · log γ,
which is the sum of its tokens' scores. With a foresight f below 1, token t counts f^t of its score.
"""

import math

from torch import Tensor

from glamor.acting.config import PlannerConfig


def score_tokens(inverse: Tensor, prior: Tensor, config: PlannerConfig) -> tuple[Tensor, Tensor]:
    """Each token's score and whether it is allowed, from log-probabilities [..., A + 1].

    A ratio of two tiny probabilities means nothing, hence the floors. Each is relative to the
    likeliest token still standing, so one is always allowed.
    """
    scores = inverse.sub(prior, alpha=config.prior_weight)
    scores[..., :-1] += math.log(config.gamma)

    supported = prior >= prior[..., :-1].amax(-1, keepdim=True) + _log(config.prior_floor)
    supported[..., -1] = True  # END's prior is always small
    likeliest = inverse.where(supported, -math.inf).amax(-1, keepdim=True)
    return scores, supported & (inverse >= likeliest + _log(config.inverse_floor))


def pick(scores: Tensor, temperature: float, draws: Tensor) -> Tensor:
    """A column of each row, from its softmax by a uniform draw; any where all scores are −inf."""
    if temperature == 0:
        return scores.argmax(1)
    cumulative = (scores / temperature).softmax(1).cumsum(1)
    return (cumulative[:, :-1] <= draws[:, None] * cumulative[:, -1:]).sum(1)


def _log(share: float) -> float:
    return math.log(share) if share else -math.inf

"""Partial plans and their scores, which every search extends one token at a time."""

import math

import torch
from torch import Tensor

from glamor.acting.config import PlannerConfig
from glamor.acting.score import LAST_RESORT_PENALTY, score_tokens
from glamor.data.situation import Situations
from glamor.models.compute import Compute
from glamor.models.decoder import IncrementalDecoder

# Asking whether any prefix is still alive makes a GPU wait, so there it is done only this often.
CUDA_TOKENS_PER_LOOK = 8


class Prefixes:
    """R partial plans of equal length. At first there is an empty one for each episode."""

    def __init__(
        self,
        decoder: IncrementalDecoder,
        config: PlannerConfig,
        situations: Situations,
        n_actions: int,
        compute: Compute,
    ) -> None:
        self._decoder, self._config, self._is_cuda = decoder, config, compute.is_cuda
        self._deadlines = set(situations.steps_left.tolist())
        self._steps_left = compute.tensor(situations.steps_left)
        self._last = torch.full_like(self._steps_left, n_actions)
        self._length = 0
        # Doubles, so that a late token still counts under a low foresight.
        self.totals = torch.zeros_like(self._steps_left, dtype=torch.float64)

    def options(self) -> tuple[Tensor, Tensor]:
        """The total [R] of ending each prefix here, and the scores [A, R] of going on."""
        inverse, prior = self._decoder.step(self._last)
        scores, excluded = score_tokens(inverse, prior, self._config)
        allowed = scores.masked_fill(excluded, -math.inf)
        actions, endings = allowed[:-1], allowed[-1]
        if self._length == self._config.depth > 0:
            endings = torch.where(self._steps_left > self._length, allowed.amax(0), endings)
        ended = self.after(endings)
        if self._length == 0 and not self._config.stops:
            # END alone may have been allowed; the likeliest action then takes its place.
            likeliest = inverse[:-1] == inverse[:-1].amax(0)
            actions = torch.where(likeliest & excluded[:-1].all(0), scores[:-1], actions)
            ended = ended.masked_fill(self._steps_left > 0, -math.inf)
        if self._length in self._deadlines:
            is_over = self._steps_left == self._length
            last_resort = self.after(scores[-1]) - LAST_RESORT_PENALTY
            ended = torch.where(is_over & excluded[-1], last_resort, ended)
            actions.masked_fill_(is_over, -math.inf)
        return ended, actions

    def after(self, scores: Tensor) -> Tensor:
        """The totals that tokens with these scores [..., R] would give."""
        return self.totals.add(scores, alpha=max(self._config.foresight**self._length, 1e-300))

    def extend(self, actions: Tensor, totals: Tensor) -> None:
        self._last, self.totals = actions, totals
        self._length += 1

    def keep(self, rows: Tensor) -> None:
        """Keep only the prefixes in `rows`, which may repeat."""
        self._decoder.reorder(rows)
        self._last, self.totals, self._steps_left = (
            each.index_select(0, rows) for each in (self._last, self.totals, self._steps_left)
        )

    def count_alive(self) -> int:
        """The number of prefixes that can still be extended; on a GPU, an upper bound."""
        if self._is_cuda and self._length % CUDA_TOKENS_PER_LOOK:
            return len(self.totals)
        return int(torch.count_nonzero(self.totals > -math.inf))
